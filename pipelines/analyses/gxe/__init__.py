"""Gene-by-environment interaction."""
