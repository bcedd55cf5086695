"""A trait's model given an exposure: its covariates, its scale, and the variance of its noise."""

from dataclasses import replace

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.errors import UntestableError
from compute.gwas.heteroscedasticity import fit_residual_variances
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, residualize
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.scales import Scale, Transform, choose_trait_scale, is_non_normal
from compute.stats.transforms import apply_inverse_normal_transform

# Ranking must leave at most this proportion of the spread of the log variance along the exposure.
_MAX_REMAINING_SPREAD = 0.5


def build_exposure_covariates(
    exposure: FloatArray, covariates: FloatArray, *, has_interactions: bool
) -> FloatArray:
    """Return `covariates` and the exposure, optionally with its square and its products with them.

    Without the products, a covariate that is correlated with a variant and interacts with the
    exposure confounds the test (Keller, Biol Psychiatry 75:18, 2014). The square does the same for
    a variant that affects the exposure.

    Args:
        exposure: Shape (n_samples,), with NaN for missing values.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        has_interactions: Whether to add the square and the products.
    """
    centred = exposure - np.nanmean(exposure)
    columns = np.column_stack([covariates, centred])
    if not has_interactions:
        return columns
    return np.hstack([columns, centred[:, None] * (columns - np.nanmean(columns, axis=0))])


def require_varied_exposure(exposure: FloatArray, outcome: Outcome) -> None:
    """Raise `UntestableError` if too few samples differ in `exposure` to test `outcome` with it."""
    levels, codes, counts = np.unique(exposure, return_inverse=True, return_counts=True)
    if len(exposure) - counts.max() < 2 * MIN_GROUP_SIZE:
        raise UntestableError(f"all but under {2 * MIN_GROUP_SIZE} samples have the same exposure")
    if outcome.is_binary and len(levels) == 2:
        case_counts = np.bincount(codes, outcome.values)
        if min(*case_counts, *(counts - case_counts)) < MIN_GROUP_SIZE:
            raise UntestableError(f"an exposure group has under {MIN_GROUP_SIZE} cases or controls")


def fit_noise_variances(outcome: Outcome, exposure: FloatArray) -> FloatArray:
    """Return each sample's relative residual variance, or ones if it does not follow `exposure`.

    Args:
        outcome: A quantitative trait, with the exposure among its covariates.
        exposure: One value per sample of `outcome`.
    """
    scores = apply_inverse_normal_transform(exposure)
    basis = build_covariate_projection(np.column_stack([scores, scores**2]), min_df=1).basis
    residuals = residualize(outcome.values - outcome.values[0], outcome.basis)
    fit = fit_residual_variances(replace(outcome, values=residuals, basis=basis))
    return fit.variances if fit else np.ones(len(exposure))


def choose_interaction_scale(
    outcome: Outcome, exposure: FloatArray, transform: Transform
) -> tuple[Outcome, Scale]:
    """Return a quantitative trait on the scale on which to test interactions, and that scale.

    Ranking residuals of unequal variance would stretch an additive effect more at some exposures
    than at others. Under `auto`, a skewed trait is therefore ranked only if that evens out its
    variance along the exposure, as it does for a multiplicative trait, or if that is even already.

    Args:
        outcome: The trait, with the exposure among its covariates.
        exposure: One value per sample of `outcome`.
        transform: As in `choose_trait_scale`.
    """
    scaled = choose_trait_scale(outcome.values, outcome.basis, transform)
    scaled_outcome = replace(outcome, values=scaled.values)
    if transform == "auto" and scaled.scale != "original":
        spread, remaining_spread = (
            np.log(fit_noise_variances(each, exposure)).std() for each in (outcome, scaled_outcome)
        )
        if remaining_spread > _MAX_REMAINING_SPREAD * spread:
            return outcome, "original"
    return scaled_outcome, scaled.scale


def choose_second_scale(outcome: Outcome, scale: Scale) -> Outcome | None:
    """Return a skewed trait on the scale that its tests do not use, or None if it is not skewed.

    Args:
        outcome: The trait on its original scale.
        scale: The scale of its tests.
    """
    if scale != "original":
        return outcome
    residuals = residualize(outcome.values - outcome.values[0], outcome.basis)
    if not is_non_normal(residuals, max_excess_kurtosis=np.inf):
        return None
    return replace(outcome, values=apply_inverse_normal_transform(outcome.values))
