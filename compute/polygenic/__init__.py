"""Heritability and polygenic risk scores (PRS)."""
