"""The reader of GWAS summary statistics, in the dialects that `dialects.yaml` describes.

Start with `reader.open_sumstats`. A role is the meaning of a column, such as `beta` or `chrom`.
"""
