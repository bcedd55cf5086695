"""Sample IDs, and tables of per-sample traits, covariates and repeated measurements."""
