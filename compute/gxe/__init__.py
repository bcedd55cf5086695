"""Gene-by-environment interaction: variant by exposure, and variant by environment."""
