"""Sparse Bayesian regression by variational inference, on packed genotypes or on LD.

It gives the mixed model its large effects, polygenic scores their weights, and fine-mapping its
posterior. Predictors have unit length, so an effect is on the scale of a z-score.
"""
