"""Validation of every method's interaction candidates."""
