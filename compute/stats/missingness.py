"""How much a trait varies among the samples that have a genotype call."""

import numpy as np
from scipy import sparse

from compute.core.arrays import BoolArray, FloatArray

_MIN_DISPERSION = 1.05  # a smaller ratio hardly changes a test
_MIN_Z = 2  # the excess over 1, in standard errors under random missingness


def compute_called_dispersion(
    residuals: FloatArray, is_missing: BoolArray | sparse.csr_array
) -> FloatArray:
    """Return the residual variance among each variant's called samples, relative to all samples.

    A mean-imputed dosage is constant among the other samples, so this is the factor by which its
    test's variance is understated, as under selective genotyping. A ratio that does not clearly
    exceed 1 is returned as 1.

    Args:
        residuals: The trait given the covariates, shape (n_samples,).
        is_missing: Shape (n_variants, n_samples).
    """
    powers = np.vander(residuals, 3, increasing=True)
    count, total, squares = (powers.sum(axis=0) - is_missing @ powers).T
    count = np.maximum(count, 1)
    dispersion = (squares - total**2 / count) / count / residuals.var()
    standard_error = np.sqrt(2 * np.abs(1 / count - 1 / len(residuals)))
    is_excessive = dispersion > np.maximum(1 + _MIN_Z * standard_error, _MIN_DISPERSION)
    return np.where(is_excessive, dispersion, 1.0)
