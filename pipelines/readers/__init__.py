"""Readers of the input files that study files name. No reader depends on the warehouse layout.

Each layer imports only those below it:

- `annotations`: genes, intervals, epigenomic tracks, expression, sequences and score weights.
- `sumstats`: summary statistics.
- `genotypes` and `signals`: genotype formats; waveforms, images and cell measurements.
- `samples`: sample IDs, traits, covariates and repeated measurements.
- `crosses`: the R/qtl and R/qtl2 layouts, which hold both genotypes and traits.
- `tables` and `variants`: the shared table reader; variant naming and genome build checks.
- `files`: file specifications, and errors that name a file and line.
"""
