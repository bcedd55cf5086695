"""Genomic prediction within and across families."""
