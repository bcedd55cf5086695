"""Representation learning for genetic discovery on low-dimensional embeddings (REGLE).

Traits are learned from physiological curves (Yun et al., medRxiv 2023.04.28.23289285).
"""
