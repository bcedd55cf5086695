"""Regression tests of one model term given others."""
