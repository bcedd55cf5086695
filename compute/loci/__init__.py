"""Loci: their definition, conditional analysis and colocalisation."""
