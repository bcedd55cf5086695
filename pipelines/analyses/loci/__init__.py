"""Loci and the independent signals within them."""
