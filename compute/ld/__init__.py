"""Linkage disequilibrium (LD): correlations, clumping and LD scores."""
