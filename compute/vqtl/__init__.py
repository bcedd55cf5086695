"""Variance quantitative trait loci (vQTLs): effects on the variance, given the mean."""
