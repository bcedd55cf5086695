"""Low-signal signed iterative random forests (lo-siRF)."""
