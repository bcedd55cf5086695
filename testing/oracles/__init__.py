"""Wrappers of independent programs that results are compared with."""
