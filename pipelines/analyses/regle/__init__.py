"""REGLE: traits learned from curves, and their genetics."""
