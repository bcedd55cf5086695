"""Variance quantitative trait loci (vQTLs)."""
