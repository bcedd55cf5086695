"""The sums that every association test starts from, and the estimates that it returns."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.stats.covariates import COLLINEARITY_TOLERANCE
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.pvalues import t_to_neglog10p

REASONS = ("constant", "too_few_samples", "collinear", "perfect_fit")
TESTED = -1  # the reason code of a test that was made
MIN_UNEXPLAINED = 1e-13  # of the trait's sum of squares; a smaller residual is rounding error


@dataclass(frozen=True)
class VariantSums:
    """Sums over samples for a block of variants.

    For one trait, fields have shape (n_variants,). For traits with the same samples, `score` has
    shape (n_variants, n_traits) and the other fields (n_variants, 1).
    """

    n: FloatArray  # the number of samples with a call
    dosage_sum: FloatArray
    dosage_squares: FloatArray
    centred_squares: FloatArray  # the dosages' sum of squares about their mean
    variance: FloatArray  # the same, adjusted for the null model: the variance of the score
    score: FloatArray


@dataclass(frozen=True)
class VariantEstimates:
    """Test results for a block of variants, with the shapes of `VariantSums`."""

    n: FloatArray
    dosage_sum: FloatArray
    dosage_squares: FloatArray
    variance: FloatArray  # of the score, up to a factor that is the same for every coding
    df: FloatArray | float  # of the t statistic; infinite for a binary trait
    beta: FloatArray
    se: FloatArray
    neglog10p: FloatArray
    reason: IntArray  # `TESTED`, or an index into `REASONS` where the estimates are NaN

    @classmethod
    def from_sums(
        cls,
        sums: VariantSums,
        df: FloatArray | float,
        beta: FloatArray,
        se: FloatArray,
        neglog10p: FloatArray,
        reason: IntArray,
    ) -> "VariantEstimates":
        """Combine `sums` with the fields `df`, `beta`, `se`, `neglog10p` and `reason`."""
        moments = (sums.n, sums.dosage_sum, sums.dosage_squares, sums.variance)
        return cls(*moments, df, beta, se, neglog10p, reason)


def find_failure_reasons(
    sums: VariantSums, df: FloatArray | float, unexplained: FloatArray | float = 1.0
) -> IntArray:
    """Return each test's first applicable index into `REASONS`, or `TESTED`.

    Args:
        sums: The variants' sums.
        df: The residual degrees of freedom with the variant in the model.
        unexplained: The proportion of the null model's residual sum of squares that remains.
    """
    failures = np.broadcast_arrays(
        ~(sums.centred_squares > COLLINEARITY_TOLERANCE * sums.dosage_squares),
        np.less(df, 1) | (sums.n < MIN_GROUP_SIZE),
        sums.variance <= COLLINEARITY_TOLERANCE * sums.dosage_squares,
        np.less_equal(unexplained, MIN_UNEXPLAINED),
    )
    return np.select(failures, range(len(REASONS)), TESTED)


def estimate_least_squares(
    sums: VariantSums, null_rss: FloatArray | float, df: FloatArray | float
) -> VariantEstimates:
    """Estimate each variant's effect and test it by Student's t.

    Args:
        sums: The variants' sums.
        null_rss: The residual sum of squares without the variant.
        df: The residual degrees of freedom with the variant in the model.
    """
    beta = sums.score / sums.variance
    rss = null_rss - beta * sums.score
    reason = find_failure_reasons(sums, df, rss / null_rss)
    beta[reason != TESTED] = np.nan
    se = np.where(reason == TESTED, np.sqrt(rss / df / sums.variance), np.nan)
    neglog10p = t_to_neglog10p(beta / se, df)
    return VariantEstimates.from_sums(sums, df, beta, se, neglog10p, reason)
