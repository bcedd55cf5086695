"""Quantitative trait locus (QTL) mapping in experimental crosses, on genotype probabilities."""
