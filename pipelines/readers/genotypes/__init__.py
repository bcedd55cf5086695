"""Readers of genotype formats: PLINK, VCF, BGEN, HapMap, BIMBAM, matrices, R/qtl and R/qtl2.

Start with `reader.read_genotypes`. To add a format, write a function from a `base.ReadRequest` to
a `base.OpenGenotypeFile`, and register it in `reader.FORMAT_READERS`.
"""
