"""Stored outputs: Parquet parts, the manifest, checkpoints and the genotype store."""
