"""Fit the null model in which a trait is a smooth function of one additive index."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.stats.covariates import residualize
from compute.terms.regression import extend_basis

_KNOT_QUANTILES = (0.025, 0.18, 0.39, 0.61, 0.82, 0.975)
_INDEX_ITERATIONS = 3
_VARIANCE_ITERATIONS = 5
# The ridge penalty on a standardised predictor's weight in the index. If the link is linear, that
# weight is aliased with the predictor's additive effect, and the penalty keeps it at zero.
_INDEX_PENALTY = 10.0
_MIN_RELATIVE_VARIANCE = 0.05  # of the mean, which bounds the weight of a sample


@dataclass(frozen=True)
class IndexModel:
    """The mean m(T) and the variance of a trait, given an index T.

    Attributes:
        index: The standardised index T, shape (n_samples,).
        slope: The derivative m'(T), shape (n_samples,).
        sd: The residual SD given T, shape (n_samples,).
    """

    index: FloatArray
    slope: FloatArray
    sd: FloatArray


def build_spline_basis(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a natural cubic spline basis that spans the constant, and its first derivative.

    Args:
        values: Shape (n_samples,). The knots are at their quantiles.

    Returns:
        Two arrays of shape (n_samples, n_knots).

    Raises:
        UntestableError: If nearly all values are equal.
    """
    from scipy.interpolate import CubicSpline

    knots = np.unique(np.quantile(values, _KNOT_QUANTILES).round(6))
    if len(knots) < 2:
        raise UntestableError("nearly all samples have the same score")
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inner = values.clip(knots[0], knots[-1])
    derivative = spline(inner, 1)
    return spline(inner) + derivative * (values - inner)[:, None], derivative


def fit_index_model(trait: FloatArray, score: FloatArray, predictors: FloatArray) -> IndexModel:
    """Fit trait = m(score + predictors @ a) + predictors @ b + noise, by Gauss-Newton steps.

    Args:
        trait: Shape (n_samples,), with a variance near 1.
        score: The initial index, shape (n_samples,).
        predictors: Uncorrelated columns with mean 0 and variance 1, shape (n_samples, k). Each
            may act through the link, additively, or both.
    """
    index, sd = score / score.std(), np.ones(len(trait))
    for iteration in range(_INDEX_ITERATIONS + 1):
        spline, derivative = build_spline_basis(index)
        design, response = np.hstack([spline, predictors]) / sd[:, None], trait / sd
        coefficients = np.linalg.lstsq(design.T @ design, design.T @ response, rcond=1e-10)[0]
        slope = derivative @ coefficients[: spline.shape[1]]
        residuals = response - design @ coefficients
        step = np.zeros(predictors.shape[1])
        if iteration < _INDEX_ITERATIONS:
            basis = extend_basis(np.empty((len(trait), 0)), design)
            gradient = residualize(predictors * (slope / sd)[:, None], basis)
            penalty = _INDEX_PENALTY * np.eye(len(step))
            step[:] = np.linalg.solve(gradient.T @ gradient + penalty, gradient.T @ residuals)
        sd = _fit_residual_sd(residuals * sd, spline)
        index = index + predictors @ step
        index = index / index.std()
    return IndexModel(index - index.mean(), slope, sd)


def _fit_residual_sd(residuals: FloatArray, spline: FloatArray) -> FloatArray:
    """Fit the log variance of `residuals` on the basis `spline`, and return each sample's SD."""
    mean_square = np.mean(residuals**2) + 1e-12
    # The constant keeps the fit finite where a trait is at its floor in every sample.
    squares = residuals**2 / mean_square + _MIN_RELATIVE_VARIANCE
    solver = np.linalg.pinv(spline.T @ spline) @ spline.T
    log_variance: FloatArray = np.zeros(len(residuals))
    for _ in range(_VARIANCE_ITERATIONS):  # Fisher scoring for a gamma model with a log link
        log_variance += (spline @ (solver @ (squares * np.exp(-log_variance) - 1))).clip(-1, 1)
    return np.sqrt(mean_square * np.exp(log_variance))
