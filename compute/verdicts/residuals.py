"""Residuals that are not normal: how to detect them, and how to limit their influence."""

import numpy as np
import scipy  # loads `scipy.stats`, which is slow to import, on first use
from scipy import special

from compute.core.arrays import FloatArray
from compute.stats.covariates import residualize
from compute.terms.regression import extend_basis

_MIN_DIAGNOSTIC_P = 0.01
_HUBER_THRESHOLD = 1.345  # in residual SDs, for 95% efficiency under normal errors
_HUBER_ITERATIONS = 50


def has_normal_errors(values: FloatArray, basis: FloatArray, term: FloatArray) -> bool:
    """Return whether a regression's residuals are consistent with one normal distribution.

    They must pass the Jarque-Bera test, and Koenker's test that their variance depends on neither
    the fitted value nor the tested term and its square.

    Args:
        values: The trait, shape (n_samples,).
        basis: An orthonormal basis of the full model, with the intercept first.
        term: The tested predictor, residualized on its lower-order terms.
    """
    residuals = residualize(values, basis)
    if residuals.var() <= 1e-12 * values.var():
        return False
    squares = residuals**2 - np.mean(residuals**2)
    fitted = values - residuals - values.mean()
    predictors = extend_basis(basis[:, :1], np.column_stack([fitted, term, term**2]))[:, 1:]
    chi2 = np.sum((squares @ predictors) ** 2) / max(squares.var(), 1e-300)
    variance_p = special.chdtrc(predictors.shape[1], chi2)
    return bool(min(variance_p, scipy.stats.jarque_bera(residuals).pvalue) > _MIN_DIAGNOSTIC_P)


def winsorize_residuals(values: FloatArray, basis: FloatArray, residual_sd: float) -> FloatArray:
    """Return the pseudo-observations of Huber's regression: its fit plus its clipped residuals.

    Unlike ranks, they keep effects that are additive on the measured scale additive.

    Args:
        values: The trait, shape (n_samples,).
        basis: An orthonormal basis of the additive model, shape (n_samples, rank).
        residual_sd: A robust estimate of the residuals' standard deviation.
    """
    limit, fitted = _HUBER_THRESHOLD * residual_sd, np.full(len(values), np.median(values))
    for _ in range(_HUBER_ITERATIONS):
        winsorized = fitted + np.clip(values - fitted, -limit, limit)
        fitted = basis @ (winsorized @ basis)
    return winsorized
