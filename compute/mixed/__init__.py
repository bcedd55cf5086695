"""Null models with a polygenic random effect, for any method that tests against one.

The trait's covariance is proportional to I + variance_ratio * GRM, where GRM is the genetic
relationship matrix. Binary traits take that form once they are linearized and weighted (penalized
quasi-likelihood, Breslow and Clayton 1993).
"""
