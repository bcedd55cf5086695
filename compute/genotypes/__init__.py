"""Genotype sources, and operations on packed genotypes."""

from compute.genotypes.blocks import InMemoryGenotypes

__all__ = ["InMemoryGenotypes"]
