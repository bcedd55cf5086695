"""P-values on the -log10 scale, which stay finite however small p is, and multiple testing."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from compute.core.arrays import FloatArray

LN10 = np.log(10)
Z95 = float(special.ndtri(0.975))  # the half-width of a 95% confidence interval, in SEs
GENOME_WIDE_P = 5e-8
_MIN_DIRECT_P = 1e-280  # smaller p-values are computed on the log scale, to avoid underflow
_CONTINUED_FRACTION_TERMS = 40
_INFINITE_DF = 1e10  # a denominator df at which numerator_df * F is a chi-square
# Within these limits, an expansion gives a t test's -log10 p to 12 digits, in a tenth of the time.
_MIN_EXPANSION_DF = 200
_MAX_EXPANSION_T = 8


def t_to_neglog10p(t: ArrayLike, df: ArrayLike) -> FloatArray:
    """Return -log10 of the two-sided p-value of Student's t. NaN is preserved.

    Args:
        t: The statistics.
        df: The degrees of freedom, broadcast against `t`.
    """
    abs_t, df_array = np.broadcast_arrays(np.abs(np.asarray(t, float)), np.asarray(df, float))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        p = np.asarray(special.erfc(_normalize_t(abs_t, np.asarray(df, float)) / np.sqrt(2)))
        is_outside = ~((df_array >= _MIN_EXPANSION_DF) & (df_array < np.inf)) | (
            abs_t > _MAX_EXPANSION_T
        )
    p[is_outside] = 2 * special.stdtr(df_array[is_outside], -abs_t[is_outside])
    return _to_finite_neglog10p(p, abs_t, 1, df_array)


def _normalize_t(abs_t: FloatArray, df: FloatArray) -> FloatArray:
    """Return the z-score with the same p-value, by the expansion of Hill (1970, Algorithm 395)."""
    b = 48 * (df - 0.5) ** 2
    y = (df - 0.5) * np.log1p(abs_t**2 / df)
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y**2 + 100 + b) + y + 3
    return (correction / b + 1) * np.sqrt(y)


def f_to_neglog10p(f: ArrayLike, numerator_df: float, df: ArrayLike) -> FloatArray:
    """Return -log10 of the upper tail probability of Fisher's F.

    Args:
        f: The statistics.
        numerator_df: The number of tested parameters.
        df: The residual degrees of freedom, broadcast against `f`.
    """
    f_array, df_array = np.broadcast_arrays(np.asarray(f, float), np.asarray(df, float))
    p = special.fdtrc(numerator_df, df_array, f_array)
    return _to_finite_neglog10p(p, np.sqrt(numerator_df * f_array), numerator_df, df_array)


def chi2_to_neglog10p(chi2: ArrayLike, df: float) -> FloatArray:
    """Return -log10 of the upper tail probability of a chi-square statistic.

    Args:
        chi2: The statistics.
        df: The degrees of freedom.
    """
    statistic = np.asarray(chi2, float)
    p = special.chdtrc(df, statistic)
    return _to_finite_neglog10p(p, np.sqrt(statistic), df, np.full(statistic.shape, _INFINITE_DF))


def _to_finite_neglog10p(
    p: FloatArray, t: FloatArray, numerator_df: float, df: FloatArray
) -> FloatArray:
    """Return -log10 p, recomputed from t = sqrt(numerator_df * F) where p nearly underflows."""
    is_extreme = np.asarray(p < _MIN_DIRECT_P)
    neglog10p = np.asarray(0.0 - np.log10(np.where(is_extreme, 1.0, p)))  # never negative zero
    if is_extreme.any():
        log_p = _compute_extreme_log_p(np.asarray(t)[is_extreme], numerator_df, df[is_extreme])
        neglog10p[is_extreme] = -log_p / LN10
    return neglog10p


def _compute_extreme_log_p(t: FloatArray, numerator_df: float, df: FloatArray) -> FloatArray:
    """Return log I_x(a, b) at x = df / (df + t²), by the continued fraction of DLMF 8.17.22."""
    a, b = df / 2, numerator_df / 2
    log_x = -np.logaddexp(0, 2 * np.log(t) - np.log(df))
    x = np.exp(log_x)
    fraction = np.ones_like(x)
    for m in range(_CONTINUED_FRACTION_TERMS, -1, -1):
        even_term = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd_term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd_term / (1 + even_term / fraction)
    return a * log_x + b * np.log(-np.expm1(log_x)) - np.log(a * fraction) - special.betaln(a, b)


def z_to_neglog10p(z: ArrayLike) -> FloatArray:
    """Return -log10 of the two-sided p-value of a standard normal statistic.

    Args:
        z: The z-scores.
    """
    return -(special.log_ndtr(-np.abs(z)) + np.log(2)) / LN10


def neglog10p_to_z(neglog10p: ArrayLike) -> FloatArray:
    """Return the absolute z-score that has a given two-sided p-value.

    Args:
        neglog10p: The p-values, as -log10 p.
    """
    return -special.ndtri_exp(-np.asarray(neglog10p) * LN10 - np.log(2))


def compute_bonferroni_threshold(n_tests: int) -> float:
    """Return -log10 of the per-test level that gives a family-wise error rate of 5%.

    Args:
        n_tests: The number of tests. Zero counts as one.
    """
    return float(np.log10(20 * max(n_tests, 1)))


def adjust_benjamini_hochberg(p: ArrayLike) -> FloatArray:
    """Return each test's false discovery rate (FDR), by the Benjamini-Hochberg procedure.

    Args:
        p: P-values, shape (n_tests,). NaN is preserved, and does not count as a test.
    """
    p_values = np.asarray(p, float)
    n_tests = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:n_tests]  # NaN sorts last
    scaled = p_values[order] * n_tests / np.arange(1, n_tests + 1)
    adjusted = p_values.copy()
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def compute_significance_threshold(n_tests: int) -> float:
    """Return the Bonferroni threshold as -log10 p, but no stricter than `GENOME_WIDE_P`.

    Args:
        n_tests: The number of tested variants.
    """
    return min(compute_bonferroni_threshold(n_tests), float(-np.log10(GENOME_WIDE_P)))


def compute_genomic_inflation(median_neglog10p: float) -> float:
    """Return the genomic inflation factor: the median chi-square divided by its null value.

    Args:
        median_neglog10p: The median of a scan's -log10 p.
    """
    return float((neglog10p_to_z(median_neglog10p) / special.ndtri(0.75)) ** 2)


def compute_null_quantiles(rank: FloatArray, n_tests: FloatArray, level: float) -> FloatArray:
    """Return a quantile of -log10 p for order statistics of independent null p-values.

    Args:
        rank: The rank of each p-value, where 1 is the smallest.
        n_tests: The number of tests, broadcast against `rank`.
        level: The quantile, such as 0.975 for the upper edge of a QQ plot's confidence band.
    """
    return -np.log10(special.betaincinv(rank, n_tests + 1 - rank, 1 - level))
