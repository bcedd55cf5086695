"""Selection of the scale on which a quantitative trait is tested.

A least-squares test of a rare genotype averages few residuals, so it is calibrated only if they
are nearly normal. A skewed or heavy-tailed trait is therefore tested by its ranks.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from compute.core.arrays import FloatArray
from compute.stats.covariates import residualize
from compute.stats.transforms import apply_inverse_normal_transform

Transform = Literal["auto", "none", "rank_normal"]
Scale = Literal["original", "rank_rescaled", "rank_normal", "log_odds"]
RANK_SCALES = ("rank_rescaled", "rank_normal")

MAX_SKEWNESS = 1.0
MAX_EXCESS_KURTOSIS = 3.0
_NORMALITY_Z = 2.5  # smaller departures from normality, in standard errors, are sampling noise
_WINSORIZED_QUANTILES = (0.01, 0.99)
# Residuals are ranked instead of values if ranking the values would multiply the proportion of
# variance that the covariates leave unexplained by more than this.
_MAX_UNEXPLAINED_RATIO = 1.05


@dataclass(frozen=True)
class ScaledTrait:
    """A trait's values on the scale of its tests, and the name of that scale."""

    values: FloatArray
    scale: Scale


def is_non_normal(
    residuals: FloatArray, *, max_skewness: float = 0, max_excess_kurtosis: float = 0
) -> bool:
    """Return whether residuals are significantly skewed or heavy-tailed, and beyond the limits.

    Light tails make a test conservative, so they do not count.

    Args:
        residuals: Shape (n_samples,), with mean 0.
        max_skewness: The largest absolute skewness to accept, however large the sample.
        max_excess_kurtosis: The largest excess kurtosis to accept, however large the sample.
    """
    standardized = residuals / residuals.std()
    squares = standardized**2
    skewness, excess_kurtosis = np.mean(squares * standardized), np.mean(squares**2) - 3
    skewness_se, kurtosis_se = np.sqrt(np.array([6, 24]) / len(residuals))
    return bool(
        abs(skewness) > max(max_skewness, _NORMALITY_Z * skewness_se)
        or excess_kurtosis > max(max_excess_kurtosis, _NORMALITY_Z * kurtosis_se)
    )


def needs_ranks(residuals: FloatArray) -> bool:
    """Return whether `residuals` exceed `MAX_SKEWNESS` or `MAX_EXCESS_KURTOSIS`."""
    return is_non_normal(
        residuals, max_skewness=MAX_SKEWNESS, max_excess_kurtosis=MAX_EXCESS_KURTOSIS
    )


def choose_trait_scale(
    values: FloatArray, basis: FloatArray, transform: Transform = "auto"
) -> ScaledTrait:
    """Return a quantitative trait on the scale on which to test it. No genotype affects the choice.

    Under `auto`, a trait with strongly non-normal residuals is replaced by its normal scores,
    multiplied to match its winsorized standard deviation. Effects are then comparable with those
    of a study in which the same trait kept its original scale.

    Args:
        values: The trait, shape (n_samples,), without missing values.
        basis: An orthonormal basis of the intercept and the covariates, shape (n_samples, rank).
            It must not span `values`.
        transform: `none` keeps the values, and `rank_normal` gives normal scores of variance 1.
    """
    if transform == "none":
        return ScaledTrait(values, "original")
    if transform == "rank_normal":
        return ScaledTrait(apply_inverse_normal_transform(values), "rank_normal")

    residuals = residualize(values - values[0], basis)
    # The ranks of two values are linear in them.
    if not needs_ranks(residuals) or len(np.unique(values)) <= 2:
        return ScaledTrait(values, "original")
    scores = _compute_rescaled_scores(values)
    unexplained_in_scores = residualize(scores, basis).var() / scores.var()
    if unexplained_in_scores > _MAX_UNEXPLAINED_RATIO * residuals.var() / values.var():
        # The covariates act linearly on the original scale. Rounding preserves ties.
        rounded = (residuals / residuals.std()).round(9) * residuals.std()
        scores = values - residuals + _compute_rescaled_scores(rounded)
    return ScaledTrait(scores, "rank_rescaled")


def _compute_rescaled_scores(values: FloatArray) -> FloatArray:
    """Return the normal scores of `values`, with the same median and winsorized variance."""
    scores = apply_inverse_normal_transform(values)
    value_sd, score_sd = (
        column.clip(*np.quantile(column, _WINSORIZED_QUANTILES, method="nearest")).std()
        for column in (values, scores)
    )
    if score_sd < 1e-9:  # nearly all values are tied
        value_sd, score_sd = values.std(), scores.std()
    return np.median(values) + (scores - np.median(scores)) * value_sd / score_sd
