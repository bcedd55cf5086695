"""Quantitative trait locus (QTL) mapping in experimental crosses."""
