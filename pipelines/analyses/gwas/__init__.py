"""Genome-wide association studies (GWAS)."""
