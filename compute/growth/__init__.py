"""Logistic growth curves."""
