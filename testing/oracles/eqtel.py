"""A slow reference for eQTeL's sampler: the Bayes factor of every set of causal variants."""

from itertools import combinations

import numpy as np
from scipy import integrate, stats


def integrate_log_bayes_factor(dosages, expression):
    """Return a set's log Bayes factor, integrating over the g-prior's scale by quadrature.

    Args:
        dosages: The set's residual dosages, shape (set_size, df).
        expression: The residual expression, shape (df,).
    """
    set_size, df = dosages.shape
    if set_size == 0:
        return 0.0
    if np.linalg.matrix_rank(dosages, 1e-3) < set_size:
        return -np.inf
    unexplained = np.linalg.lstsq(dosages.T, expression)[1][0] / (expression @ expression)
    g = np.exp(np.linspace(-4, 25, 800))
    log_integrand = (df - set_size) / 2 * np.log1p(g) - df / 2 * np.log1p(g * unexplained)
    log_integrand += stats.invgamma.logpdf(g, 0.5, scale=(df + 1) / 2) + np.log(g)
    maximum = log_integrand.max()
    return maximum + np.log(integrate.trapezoid(np.exp(log_integrand - maximum), np.log(g)))


def enumerate_causal_sets(regression):
    """Return every set as a row of inclusion flags, and each set's log Bayes factor.

    Args:
        regression: A `GeneRegression` with few variants.
    """
    dosages, expression = regression.x.astype(float), regression.y.astype(float)
    variants = np.arange(len(dosages))
    sets = []
    for size in range(len(variants) + 1):
        sets += map(list, combinations(variants, size))
    inclusion = np.array([np.isin(variants, members) for members in sets])
    log_bayes_factors = [
        integrate_log_bayes_factor(dosages[members], expression) for members in sets
    ]
    return inclusion, np.array(log_bayes_factors)
