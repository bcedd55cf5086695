"""Readers of genomic annotations: genes, intervals, tracks, expression, sequences and weights."""
