"""Tests of log-scale p-values against arbitrary-precision arithmetic, and of thresholds."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from compute.stats.pvalues import (
    chi2_to_neglog10p,
    compute_genomic_inflation,
    compute_significance_threshold,
    f_to_neglog10p,
    t_to_neglog10p,
)


def integrate_t_neglog10p(t, df):
    """Return the two-sided -log10 p, by integrating the density relative to its value at `t`."""
    with mpmath.workdps(40):
        t, df = mpmath.mpf(t), mpmath.mpf(df)

        def compute_log_density(x):
            constant = mpmath.loggamma((df + 1) / 2) - mpmath.loggamma(df / 2)
            return (
                constant - mpmath.log(df * mpmath.pi) / 2 - (df + 1) / 2 * mpmath.log1p(x**2 / df)
            )

        scale = (df + t**2) / ((df + 1) * max(t, 1))
        tail = mpmath.quad(
            lambda u: mpmath.exp(compute_log_density(t + u * scale) - compute_log_density(t)),
            [0, 1, 10, 100, mpmath.inf],
        )
        return float(-(compute_log_density(t) + mpmath.log(2 * tail * scale)) / mpmath.log(10))


@pytest.mark.parametrize("df", [3, 30, 1000, 100_000, 5_000_000])
@pytest.mark.parametrize("t", [0.1, 5, 35, 37, 60, 1000, 1e8])
def test_t_p_value_matches_arbitrary_precision(t, df):
    assert t_to_neglog10p(-t, df) == pytest.approx(integrate_t_neglog10p(t, df), rel=1e-8)


def test_nan_is_preserved_and_zero_is_not_negative():
    neglog10p = t_to_neglog10p([np.nan, 0], 10)
    assert np.isnan(neglog10p[0])
    assert str(neglog10p[1]) == "0.0"


def test_genomic_inflation_is_the_ratio_of_median_chi_squares():
    median_neglog10p = -np.log10(stats.chi2.sf(1.3 * stats.chi2.median(1), 1))
    assert compute_genomic_inflation(median_neglog10p) == pytest.approx(1.3)


def test_threshold_is_bonferroni_up_to_the_genome_wide_level():
    assert compute_significance_threshold(500) == pytest.approx(4)
    assert compute_significance_threshold(10**8) == pytest.approx(-np.log10(5e-8))


@pytest.mark.parametrize(
    ("f", "numerator_df", "df"), [(1.2, 231, 9000), (30, 231, 9000), (4e3, 6, 900)]
)
def test_f_and_chi2_p_values_are_accurate_below_float_underflow(f, numerator_df, df):
    chi2 = numerator_df * f
    f_tail = mpmath.betainc(df / 2, numerator_df / 2, 0, df / (df + chi2), regularized=True)
    assert f_to_neglog10p(f, numerator_df, df) == pytest.approx(float(-mpmath.log10(f_tail)))
    chi2_tail = mpmath.gammainc(numerator_df / 2, chi2 / 2, regularized=True)
    expected = float(-mpmath.log10(chi2_tail))
    assert chi2_to_neglog10p(chi2, numerator_df) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("df", [1, 30, 199, 200, 1000, 500_000, np.inf])
def test_t_pvalues_equal_those_of_the_distribution_function(df):
    t = np.linspace(-12, 12, 481)
    expected = -np.log10(2 * stats.t.sf(np.abs(t), df))
    np.testing.assert_allclose(t_to_neglog10p(t, df), expected, rtol=1e-12, atol=1e-14)
