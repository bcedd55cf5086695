"""Round statistics so that the difference between two releases says little about one sample."""

import numpy as np

from compute.core.arrays import FloatArray
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.pvalues import neglog10p_to_z, z_to_neglog10p
from compute.stats.transforms import apply_inverse_normal_transform

LOG_SE_STEP = 0.04  # so an SE changes by at most 2%
Z_STEP = 0.098  # with `LOG_SE_STEP`, an effect changes by at most 5% of its SE
EXACT_NEGLOG10P = 3  # stronger p-values are not rounded, so that they cross no threshold
_GOLDEN_RATIO = (5**0.5 - 1) / 2
# A trait is dominated if its k most extreme samples have the k-th share of its sum of squares.
DOMINANCE_SHARES = (0.5, 0.6, 0.7, 0.8)


def compute_rounding_steps(min_steps: FloatArray) -> FloatArray:
    """Round each of `min_steps`, which are positive, up to 1, 2 or 5 times a power of ten."""
    powers = 10.0 ** np.floor(np.log10(min_steps))
    factors = np.round(min_steps / powers, 9)
    return powers * np.select([factors <= 1, factors <= 2, factors <= 5], [1, 2, 5], 10)


def round_to_steps(values: FloatArray, steps: FloatArray) -> FloatArray:
    """Round `values` to multiples of `steps`, which come from `compute_rounding_steps`."""
    multiples, inverse_steps = np.rint(values / steps), np.rint(1 / np.minimum(steps, 1))
    # Dividing by an integer gives the nearest double to a decimal; 3 * 0.1 does not.
    return np.where(steps < 1, multiples / inverse_steps, multiples * steps)


def round_proportions(proportions: FloatArray, sample_counts: FloatArray) -> FloatArray:
    """Round frequencies to a step of at least `MIN_GROUP_SIZE` samples.

    None becomes 0 or 1, which would tell a variant with one carrier from one with none.

    Args:
        proportions: Between 0 and 1. NaN is preserved.
        sample_counts: The number of samples behind each.
    """
    if np.size(sample_counts) and np.ptp(sample_counts) == 0:
        sample_counts = np.ravel(sample_counts)[:1]  # the steps are slow to compute
    steps = compute_rounding_steps(np.minimum(MIN_GROUP_SIZE / np.maximum(sample_counts, 1), 1))
    return round_to_steps(proportions, steps).clip(steps / 2, 1 - steps / 2)


def round_ld_r2(r2: FloatArray, sample_counts: FloatArray) -> FloatArray:
    """Round `r2` to a step of `MIN_GROUP_SIZE` / `sample_counts`, or of 0.1 if that is smaller."""
    min_steps = np.minimum(MIN_GROUP_SIZE / np.maximum(sample_counts, 1), 0.1)
    return round_to_steps(r2, compute_rounding_steps(min_steps))


def round_moments(
    means: FloatArray, sds: FloatArray, sample_counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Round means and SDs to the step by which `MIN_GROUP_SIZE` typical samples move a mean.

    Args:
        means: One per group of samples.
        sds: The groups' SDs. A group whose SD is 0 or NaN is not rounded.
        sample_counts: The groups' sizes.
    """
    is_varying = sds > 0
    scales = np.where(is_varying, sds, 1)
    steps = compute_rounding_steps(MIN_GROUP_SIZE * scales / np.fmax(sample_counts, 1))
    sd_steps = np.minimum(steps, compute_rounding_steps(scales / 10))
    return (
        np.where(is_varying, round_to_steps(means, steps), means),
        np.where(is_varying, round_to_steps(sds, sd_steps), sds),
    )


def round_significant_digits(values: FloatArray) -> FloatArray:
    """Round `values` to two significant digits."""
    magnitudes = np.where(np.abs(values) > 1e-100, np.abs(values), 1)
    return round_to_steps(values, 10.0 ** (np.floor(np.log10(magnitudes)) - 1))


def compute_grid_offsets(positions: FloatArray) -> FloatArray:
    """Return a number in [0, 1) for each of `positions`, by which its variant's grid is shifted.

    A variant then has one grid in every trait and release, while the rounded z-scores of a scan
    keep their continuous distribution, and with it their genomic inflation factor.
    """
    multiples = np.nan_to_num(positions) * _GOLDEN_RATIO
    return multiples - np.floor(multiples)


def round_z_scores(z_scores: FloatArray, offsets: FloatArray) -> FloatArray:
    """Move `z_scores` to the centres of bins of width `Z_STEP`, which are shifted by `offsets`."""
    centres = np.floor(np.abs(z_scores) / Z_STEP + offsets) + 0.5 - offsets
    return np.sign(z_scores) * np.abs(centres) * Z_STEP


def round_effects(
    betas: FloatArray, ses: FloatArray, offsets: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Round SEs on a logarithmic grid, and effects in units of the rounded SE.

    Args:
        betas: The effects. One without a positive SE keeps two significant digits.
        ses: Their standard errors.
        offsets: From `compute_grid_offsets`.
    """
    has_se = ses > 0
    rounded_ses = np.exp(np.rint(np.log(np.where(has_se, ses, 1)) / LOG_SE_STEP) * LOG_SE_STEP)
    rounded_betas = round_z_scores(betas / rounded_ses, offsets) * rounded_ses
    rounded_betas[~has_se] = round_significant_digits(betas[~has_se])
    return rounded_betas, np.where(has_se, rounded_ses, ses)


def round_neglog10p(neglog10p: FloatArray, offsets: FloatArray) -> FloatArray:
    """Round the values of `neglog10p` below `EXACT_NEGLOG10P`, as `round_z_scores` does theirs.

    Args:
        neglog10p: Two-sided p-values, as -log10 p.
        offsets: From `compute_grid_offsets`.
    """
    rounded = np.abs(z_to_neglog10p(round_z_scores(neglog10p_to_z(neglog10p), offsets)))
    return np.where(neglog10p < EXACT_NEGLOG10P, np.minimum(rounded, EXACT_NEGLOG10P), neglog10p)


def is_dominated(values: FloatArray) -> bool:
    """Return whether fewer than `MIN_GROUP_SIZE` samples hold most of the variance of `values`.

    Args:
        values: Shape (n_samples,). NaN is missing.
    """
    observed = values[~np.isnan(values)]
    if len(observed) < MIN_GROUP_SIZE:
        return True
    squares = np.sort((observed - observed.mean()) ** 2)[::-1]
    largest_sums = np.cumsum(squares[: len(DOMINANCE_SHARES)])
    return bool(np.any(largest_sums > np.multiply(DOMINANCE_SHARES, squares.sum())))


def has_dominated_ranks(values: FloatArray) -> bool:
    """Return whether the normal scores of `values` are dominated, as when nearly all are tied."""
    return is_dominated(apply_inverse_normal_transform(values))
