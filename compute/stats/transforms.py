"""Monotonic transformations of a trait's scale."""

import numpy as np
import pandas as pd
from scipy import special

from compute.core.arrays import FloatArray


def apply_inverse_normal_transform(values: FloatArray) -> FloatArray:
    """Return the rank-based inverse normal transform: the normal quantile of (rank - 1/2) / n.

    Args:
        values: Shape (n_samples,). Ties share their mean rank, and NaN is preserved.
    """
    ranks = pd.Series(values).rank().to_numpy()
    return special.ndtri((ranks - 0.5) / np.count_nonzero(~np.isnan(values)))


def transform_to_additive_scale(values: FloatArray, basis: FloatArray) -> FloatArray:
    """Apply the shifted logarithm under which an additive model fits best.

    The candidates are log(1 + curvature * z) / curvature of the standardized trait z, for a grid of
    positive and negative curvatures, and z itself. As in the Box-Cox method, the one with the
    highest normal likelihood is chosen.

    Args:
        values: The trait, shape (n_samples,), without missing values.
        basis: An orthonormal basis of the additive model, shape (n_samples, rank).
    """
    z = (values - values.mean()) / values.std()
    # Fractions of the curvature at which the most extreme value would leave the domain of log.
    fractions = -np.expm1(-np.linspace(0.05, 10, 50))
    best_log_likelihood, best_values = -np.inf, values
    for curvature in (0.0, *(fractions / -z.min()), *(fractions / -z.max())):
        logs = np.log1p(curvature * z)
        transformed = logs / curvature if curvature else z
        rss = max(transformed @ transformed - np.sum((transformed @ basis) ** 2), 1e-12)
        log_likelihood = -len(z) / 2 * np.log(rss) - logs.sum()  # the last term is the Jacobian
        if log_likelihood > best_log_likelihood:
            best_log_likelihood, best_values = log_likelihood, transformed
    return best_values
