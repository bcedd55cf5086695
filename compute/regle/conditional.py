"""Approximate conditional analysis from z-scores and LD, as in GCTA-COJO (Yang et al., 2012)."""

import numpy as np

from compute.core.arrays import FloatArray

MAX_R2 = 0.9  # GCTA's default limit on collinearity


def condition_z_scores(z_scores: FloatArray, correlations: FloatArray) -> tuple[FloatArray, int]:
    """Condition the last variant's z-scores on the other variants.

    Each trait's residual variance is taken as unchanged, which is conservative.

    Args:
        z_scores: Shape (n_variants, n_traits). A variant that earlier ones explain with an R² above
            `MAX_R2` is skipped.
        correlations: Of the variants' dosages, shape (n_variants, n_variants).

    Returns:
        The z-scores, shape (n_traits,), which are 0 if the others explain the last variant, and
        the number of variants that were conditioned on.
    """
    z_scores, covariance, conditioned_count = z_scores.copy(), correlations.copy(), 0
    for index in range(len(covariance) - 1):
        if covariance[index, index] > 1 - MAX_R2:
            slopes = covariance[index] / covariance[index, index]
            z_scores -= np.outer(slopes, z_scores[index])
            covariance -= np.outer(slopes, covariance[index])
            conditioned_count += 1
    if not covariance[-1, -1] > 1 - MAX_R2:
        return np.zeros(z_scores.shape[1]), conditioned_count
    return z_scores[-1] / np.sqrt(covariance[-1, -1]), conditioned_count
