"""Genome scans by weighted regression with sandwich variances, corrected for relatedness."""
