"""The least-squares association scan."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from compute.core.chunks import Runner, ThreadExecutor
from compute.mixed.models import fit_nulls
from testing.gwas import run_gwas

ESTIMATE_COLUMNS = ["n", "beta", "se", "neglog10p"]


def fit_reference_regression(dosage, trait, covariates):
    """Return `ESTIMATE_COLUMNS` from one statsmodels regression on the complete rows."""
    design = np.column_stack([dosage, np.ones(len(trait)), covariates])
    fit = sm.OLS(trait, design, missing="drop").fit()
    return [fit.nobs, fit.params[0], fit.bse[0], -np.log10(fit.pvalues[0])]


def simulate_incomplete_cohort(seed, n_samples=83, n_variants=25):
    """Return dosages, four traits and covariates, each with some missing values."""
    rng = np.random.default_rng(seed)
    dosages = rng.binomial(2, 0.3, (n_variants, n_samples)).astype(float)
    covariates = rng.normal(size=(n_samples, 3))
    traits = rng.normal(size=(n_samples, 4)) + covariates[:, :1] + dosages[0][:, None]
    dosages[3:][rng.random((n_variants - 3, n_samples)) < 0.15] = np.nan
    traits[:, 2:][rng.random((n_samples, 2)) < 0.2] = np.nan
    covariates[rng.integers(n_samples), 1] = np.nan
    return dosages, traits, covariates


@pytest.mark.parametrize("scale", [1, 0.75], ids=["calls", "dosages"])
@pytest.mark.parametrize("seed", range(6))
def test_scan_equals_separate_regressions_with_missing_calls_traits_and_covariates(seed, scale):
    dosages, traits, covariates = simulate_incomplete_cohort(seed, n_samples=77 + 3 * seed)
    dosages[-1] *= scale
    results = run_gwas(dosages, traits, covariates)
    expected = [
        fit_reference_regression(dosages[variant], traits[:, trait], covariates)
        for variant, trait in results.index
    ]
    assert len(results) == 100
    np.testing.assert_allclose(results[ESTIMATE_COLUMNS], expected, rtol=1e-8)


def test_adding_a_trait_does_not_change_the_results_of_another():
    dosages, traits, covariates = simulate_incomplete_cohort(1)
    expected = run_gwas(dosages, traits[:, 2], covariates).xs(0, level="trait")
    actual = run_gwas(dosages, traits, covariates).xs(2, level="trait")
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-11)


def test_redundant_and_badly_scaled_covariates_do_not_change_the_results():
    dosages, traits, _ = simulate_incomplete_cohort(2)
    year = np.random.default_rng(0).integers(1940, 1970, len(traits)).astype(float)
    ill_conditioned = np.column_stack(
        [year, np.full_like(year, 0.1), year**2, 2 * year + 1, year**3]
    )
    centred = np.column_stack([(year - 1955) ** power for power in (1, 2, 3)])
    assert fit_nulls(traits, ill_conditioned).redundant_covariates[0] == (1, 3)
    actual = run_gwas(dosages, traits + 1e6, ill_conditioned)
    pd.testing.assert_frame_equal(actual, run_gwas(dosages, traits, centred), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*(singular|rank).*")
def test_a_covariate_that_varies_only_among_missing_calls_is_dropped_for_that_variant():
    dosages, traits, _ = simulate_incomplete_cohort(3)
    dosages[0, :2] = np.nan
    batch = (np.arange(len(traits)) < 2)[:, None].astype(float)
    actual = run_gwas(dosages[:1], traits[:, 0], batch)[ESTIMATE_COLUMNS].iloc[0]
    expected = fit_reference_regression(dosages[0], traits[:, 0], batch[:, :0])
    np.testing.assert_allclose(actual, expected)


def test_untestable_variants_have_a_reason_and_no_estimate():
    rng = np.random.default_rng(0)
    covariate, causal = rng.binomial(2, 0.5, (2, 30)).astype(float)
    all_missing = np.full(30, np.nan)
    dosages = [np.ones(30), all_missing, np.r_[0, 1, 2, all_missing[3:]], 2 - covariate, causal]
    results = run_gwas(dosages, 3 * causal, covariate[:, None])
    expected_reasons = ["constant", "constant", "too_few_samples", "collinear", "perfect_fit"]
    assert results["reason"].tolist() == expected_reasons
    assert results[["beta", "se", "neglog10p"]].isna().all(axis=None)
    assert results["eaf"].notna().tolist() == [True, False, False, True, True]


def test_untestable_traits_have_a_reason():
    traits = np.column_stack([np.full(19, 0.1), np.arange(19.0), np.r_[1, 2, 4, 8, [np.nan] * 15]])
    reasons = fit_nulls(traits).untestable_reasons
    assert "constant" in reasons[0]
    assert "too few samples (4)" in reasons[2]
    assert 1 not in reasons


def test_min_maf_applies_among_each_traits_samples_and_to_both_alleles():
    rare = np.r_[1, 1, np.zeros(98)]
    traits = np.random.default_rng(0).normal(size=(100, 2))
    traits[0, 1] = np.nan
    assert run_gwas([rare, 2 - rare], traits, min_maf=0.01).index.tolist() == [(0, 0), (1, 0)]


def test_null_p_values_are_uniform_after_adjusting_for_a_strong_confounder():
    rng = np.random.default_rng(5)
    group = rng.integers(2, size=400)
    dosages = rng.binomial(2, 0.2 + 0.3 * group, (5000, 400)).astype(float)
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    trait = 2 * group + rng.normal(size=400)
    adjusted_p = 10 ** -run_gwas(dosages, trait, group[:, None].astype(float))["neglog10p"]
    assert stats.kstest(adjusted_p, "uniform").pvalue > 0.01
    assert run_gwas(dosages, trait)["neglog10p"].median() > 5


def test_power_on_simulated_effects_matches_theory():
    rng = np.random.default_rng(6)
    dosages = rng.binomial(2, 0.5, (400, 500)).astype(float)
    results = run_gwas(dosages, 0.18 * dosages.T + rng.normal(size=(500, 400)))
    causal = results.loc[[(index, index) for index in range(400)]]
    expected_power = stats.norm.sf(1.96 - 0.18 * np.sqrt(500 * 0.5))
    assert (causal["neglog10p"] > -np.log10(0.05)).mean() == pytest.approx(expected_power, abs=0.06)
    assert causal["beta"].mean() == pytest.approx(0.18, abs=0.01)


def test_results_do_not_depend_on_the_thread_count():
    cohort = simulate_incomplete_cohort(4, n_variants=9000)
    serial = run_gwas(*cohort, runner=Runner(ThreadExecutor(1)))
    parallel = run_gwas(*cohort, runner=Runner(ThreadExecutor(3)))
    pd.testing.assert_frame_equal(serial, parallel, check_exact=True)
