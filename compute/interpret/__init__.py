"""Biological interpretation: from loci to genes, gene sets and co-expression networks.

Reference: Wang et al., Nature Cardiovascular Research 4:740, 2025.
"""
