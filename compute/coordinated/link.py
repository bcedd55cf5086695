"""Test a term on the scale at which an additive model is homoscedastic.

If some increasing function makes the trait additive with identically distributed noise, then on
that scale the dispersion of the residuals does not depend on the fitted value. The normal scores z
are transformed to (exp(curvature * z) - 1) / curvature until that holds. This finds the scale for
any noise distribution, and gives the same result for every monotone transformation of the trait.
"""

from typing import NamedTuple

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.stats.covariates import residualize
from compute.stats.pvalues import t_to_neglog10p
from compute.terms.regression import Effect, ResidualizedTerm

MAX_CURVATURE = 1.5
_FINITE_DIFFERENCE = 1e-3  # also the convergence tolerance of the curvature
_MAX_NEWTON_STEP = 0.4
_MAX_ITERATIONS = 20


class _LinkFit(NamedTuple):
    """The fit at one curvature."""

    values: FloatArray  # the transformed trait, with a residual variance of 1
    beta: float
    beta_influence: FloatArray  # each sample's contribution to the error of beta
    dispersion_trend: FloatArray  # each sample's term in the curvature's estimating equation


def fit_on_estimated_link(
    term: ResidualizedTerm,
    normal_scores: FloatArray,
    genetic_score: FloatArray,
    clusters: IntArray | None = None,
) -> Effect:
    """Estimate the curvature by Newton's method, and test `term` on that scale.

    The SE accounts for the estimation of the curvature, and is at least the robust SE that treats
    the curvature as known.

    Args:
        term: The tested predictor, residualised on the null model.
        normal_scores: The rank-normalised trait, shape (n_samples,).
        genetic_score: A centred PRS that is positively correlated with the trait.
        clusters: Each sample's cluster index, if samples within a cluster are correlated.
    """
    curvature = 0.0
    for _ in range(_MAX_ITERATIONS):
        fit = _fit_at_curvature(term, normal_scores, genetic_score, curvature)
        shifted = _fit_at_curvature(
            term, normal_scores, genetic_score, curvature + _FINITE_DIFFERENCE
        )
        trend = fit.dispersion_trend.sum()
        trend_derivative = max((shifted.dispersion_trend.sum() - trend) / _FINITE_DIFFERENCE, 1e-9)
        step = np.clip(trend / trend_derivative, -_MAX_NEWTON_STEP, _MAX_NEWTON_STEP)
        next_curvature = float(np.clip(curvature - step, -MAX_CURVATURE, MAX_CURVATURE))
        if abs(next_curvature - curvature) < _FINITE_DIFFERENCE:
            break
        curvature = next_curvature

    beta_derivative = (shifted.beta - fit.beta) / _FINITE_DIFFERENCE
    influence = fit.beta_influence - beta_derivative / trend_derivative * fit.dispersion_trend
    if clusters is not None:
        influence = np.bincount(clusters, influence).astype(float)
    fixed_link = term.fit_robust(fit.values, clusters)
    se = max(float(np.linalg.norm(influence)), fixed_link.se)
    neglog10p = min(float(t_to_neglog10p(fit.beta / se, len(influence) - 1)), fixed_link.neglog10p)
    inverse_sd = 1 / residualize(fit.values, term.basis[:, :1]).std()
    return Effect(fit.beta * inverse_sd, se * inverse_sd, neglog10p)


def _fit_at_curvature(
    term: ResidualizedTerm, normal_scores: FloatArray, genetic_score: FloatArray, curvature: float
) -> _LinkFit:
    values = np.expm1(curvature * normal_scores) / curvature if curvature else normal_scores
    residuals = values - term.basis @ (values @ term.basis)
    residual_sd = residuals.std()
    values, residuals = values / residual_sd, residuals / residual_sd
    term_ss = term.values @ term.values
    beta = term.values @ residuals / term_ss
    residuals -= beta * term.values
    # Absolute residuals are more robust than squared ones. The last term corrects for the
    # estimation error of the fitted slope.
    magnitudes = np.abs(residuals)
    dispersion = magnitudes - magnitudes.mean() - np.sign(residuals).mean() * residuals
    return _LinkFit(values, beta, term.values * residuals / term_ss, genetic_score * dispersion)
