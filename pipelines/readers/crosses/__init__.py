"""The file layouts of R/qtl and R/qtl2 crosses, as tables for the genotype and trait readers."""
