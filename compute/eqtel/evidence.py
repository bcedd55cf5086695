"""Tabulate the Bayes factor of a set of causal variants under the Zellner-Siow g-prior.

The effects, the residual variance and the prior's scale g are integrated out, so the Bayes factor
depends only on the size of the set and its R².
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray

MAX_CAUSAL_VARIANTS = 10
R2_GRID_STEPS = 2048  # the sampler interpolates between the grid points
_LOG_SCALES = np.linspace(-8, 22, 151)  # the quadrature points of log(g / n)


class BayesFactorTable(NamedTuple):
    """Two arrays indexed by set size and by R² times `R2_GRID_STEPS`.

    Attributes:
        log_bayes_factors: Against the empty set.
        shrinkage: The posterior mean of g / (1 + g), which scales the least-squares effects.
    """

    log_bayes_factors: FloatArray
    shrinkage: FloatArray


@lru_cache(maxsize=8)
def build_bayes_factor_table(df: int) -> BayesFactorTable:
    """Integrate over g for every set size and every R² on the grid.

    Args:
        df: The number of samples minus the rank of the covariates.
    """
    g = (df + 1) * np.exp(_LOG_SCALES)
    log_prior = -_LOG_SCALES / 2 - np.exp(-_LOG_SCALES) / 2
    unexplained = np.maximum(1 - np.arange(R2_GRID_STEPS + 2) / R2_GRID_STEPS, 0.5 / R2_GRID_STEPS)
    log_integrand = (
        log_prior
        - special.logsumexp(log_prior)
        - df / 2 * np.log1p(np.outer(unexplained, g))
        + df / 2 * np.log1p(g)
    )
    log_offsets = log_integrand.max(axis=1, keepdims=True)
    integrand = np.exp(log_integrand - log_offsets)
    set_sizes = np.arange(min(MAX_CAUSAL_VARIANTS, df - 2) + 1)
    size_penalties = (1 + g) ** (-set_sizes[:, None] / 2)
    integrals = size_penalties @ integrand.T
    log_bayes_factors = np.log(integrals) + log_offsets.T
    log_bayes_factors[0] = 0
    shrinkage = (size_penalties * g / (1 + g)) @ integrand.T / integrals
    return BayesFactorTable(log_bayes_factors, shrinkage)
