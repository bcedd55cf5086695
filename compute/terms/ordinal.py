"""The ordered probit model, for a trait with a floor, a ceiling or only a few levels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.stats.pvalues import z_to_neglog10p
from compute.terms.regression import Effect, ResidualizedTerm

HEAVY_TIE_PROPORTION = 0.1
_MAX_LEVELS = 20
_OUTER_CUTPOINT = 1e3  # effectively infinite on the latent scale


def is_heavily_tied(values: FloatArray) -> bool:
    """Return whether one value accounts for at least `HEAVY_TIE_PROPORTION` of the samples.

    Args:
        values: The trait, shape (n_samples,), without missing values.
    """
    _, counts = np.unique(values, return_counts=True)
    return bool(counts.max() >= HEAVY_TIE_PROPORTION * len(values))


def fit_ordinal_effect(values: FloatArray, basis: FloatArray, predictor: FloatArray) -> Effect:
    """Return the score test of one more predictor, and its one-step estimate on the latent scale.

    Args:
        values: The trait, shape (n_samples,), without missing values.
        basis: An orthonormal basis of the other terms with the intercept first, shape
            (n_samples, rank).
        predictor: Shape (n_samples,).

    Raises:
        UntestableError: If the predictor is collinear with the other terms.
    """
    scores, information = compute_latent_residuals(values, basis)
    sqrt_weights = np.sqrt(information)
    weighted_basis = np.linalg.qr(sqrt_weights[:, None] * basis).Q
    term = ResidualizedTerm.from_predictor(weighted_basis, sqrt_weights * predictor)
    se = 1 / float(np.linalg.norm(term.values))
    z = float(term.values @ (scores / sqrt_weights)) * se
    return Effect(z * se, se, float(z_to_neglog10p(z)))


def compute_latent_residuals(
    values: FloatArray, basis: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Fit an ordered probit model, and return each sample's score and information.

    Both are with respect to the sample's latent mean.

    Args:
        values: The trait, shape (n_samples,). It is binned at quantiles into at most 20 levels.
        basis: An orthonormal basis of the predictors with the intercept first, shape
            (n_samples, rank).
    """
    from scipy.optimize import minimize  # slow to import, and seldom needed

    edges = np.unique(np.quantile(values, np.linspace(0, 1, _MAX_LEVELS + 1), method="lower"))
    _, levels = np.unique(np.searchsorted(edges, values), return_inverse=True)
    model = _OrderedProbit(levels, design=basis[:, 1:] * np.sqrt(len(values)))
    initial = model.compute_initial_parameters()
    bounds = [(-30, 10)] * len(initial)
    optimum = minimize(
        model.compute_loss, initial, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12
    )
    interval = model.compute_intervals(optimum.x)
    scores = interval.lower_density - interval.upper_density
    information = (
        scores**2
        + interval.upper * interval.upper_density
        - interval.lower * interval.lower_density
    )
    return scores, np.maximum(information, 1e-8)


class _LatentIntervals(NamedTuple):
    """The interval of each sample's latent residual, given its observed level."""

    lower: FloatArray
    upper: FloatArray
    lower_density: FloatArray  # the normal density at the bound, divided by `probability`
    upper_density: FloatArray
    probability: FloatArray


@dataclass(frozen=True)
class _OrderedProbit:
    """The likelihood of an ordered probit model.

    Its parameters are the first cutpoint, the log gaps between cutpoints, and the coefficients.
    """

    levels: IntArray  # shape (n_samples,), from 0
    design: FloatArray  # shape (n_samples, n_predictors), without an intercept

    def compute_initial_parameters(self) -> FloatArray:
        """Return the maximum-likelihood parameters when all coefficients are zero."""
        cutpoints = special.ndtri(np.bincount(self.levels).cumsum()[:-1] / len(self.levels))
        log_gaps = np.log(np.diff(cutpoints))
        return np.concatenate([cutpoints[:1], log_gaps, np.zeros(self.design.shape[1])])

    def compute_intervals(self, parameters: FloatArray) -> _LatentIntervals:
        """Return each sample's interval under `parameters`."""
        n_cutpoints = self.levels.max()
        inner = parameters[0] + np.append(0, np.exp(parameters[1:n_cutpoints]).cumsum())
        cutpoints = np.concatenate([[-_OUTER_CUTPOINT], inner, [_OUTER_CUTPOINT]])
        bounds = cutpoints[[self.levels, self.levels + 1]] - self.design @ parameters[n_cutpoints:]
        lower, upper = bounds
        sign = np.where(lower + upper > 0, -1, 1)  # subtract in the lower tail, for accuracy
        difference = special.ndtr(sign * upper) - special.ndtr(sign * lower)
        probability = np.maximum(sign * difference, 1e-300)
        lower_density, upper_density = np.exp(-(bounds**2) / 2) / np.sqrt(2 * np.pi) / probability
        return _LatentIntervals(lower, upper, lower_density, upper_density, probability)

    def compute_loss(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        """Return the mean negative log likelihood at `parameters`, and its gradient."""
        _, _, lower_density, upper_density, probability = self.compute_intervals(parameters)
        cutpoint_gradient = (
            np.bincount(self.levels, upper_density)[:-1]
            - np.bincount(self.levels, lower_density)[1:]
        )
        # Each gap moves every later cutpoint.
        gap_derivatives = np.append(1, np.exp(parameters[1 : self.levels.max()]))
        gap_gradient = cutpoint_gradient[::-1].cumsum()[::-1] * gap_derivatives
        gradient = np.append(gap_gradient, (lower_density - upper_density) @ self.design)
        return -np.log(probability).mean(), -gradient / len(self.levels)
