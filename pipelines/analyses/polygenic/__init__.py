"""LD-score regression and polygenic risk scores (PRS)."""
