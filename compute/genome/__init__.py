"""Chromosomes, genome builds, intervals and allele alignment."""
