"""Tests of meta-analysis."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from compute.meta.pooling import fit_bayesian_meta_analysis, pool_effects, pool_joint_scores


def test_pooled_effects_equal_statsmodels():
    rng = np.random.default_rng(0)
    beta, se = rng.normal(size=(2, 6)), rng.uniform(0.1, 0.4, (2, 6))
    beta[1, 0] = np.nan
    pooled = pool_effects(np.repeat([0, 1], 6), beta.ravel(), se.ravel())
    assert len(pooled) == 2
    for group, row in pooled.iterrows():
        is_finite = np.isfinite(beta[group])
        fit = combine_effects(beta[group, is_finite], se[group, is_finite] ** 2, method_re="dl")
        se_t, df = max(fit.sd_eff_w_re, fit.sd_eff_w_re_hksj), is_finite.sum() - 1
        expected = {
            "beta": fit.mean_effect_fe,
            "se": fit.sd_eff_w_fe,
            "random_beta": fit.mean_effect_re,
            "random_se": se_t * stats.t.ppf(0.975, df) / stats.norm.ppf(0.975),
            "random_neglog10p": -np.log10(2 * stats.t.sf(abs(fit.mean_effect_re) / se_t, df)),
            "tau2": fit.tau2,
            "i2": fit.i2,
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_pooled_and_heterogeneity_tests_are_calibrated():
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 2, 60_000)
    pooled = pool_effects(np.arange(60_000) // 3, rng.normal(0, se), se)
    for column in ("neglog10p", "heterogeneity_neglog10p"):
        assert np.mean(pooled[column] > -np.log10(0.05)) == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("study_count", [2, 3, 8])
def test_random_effects_interval_covers_the_mean_of_few_heterogeneous_studies(study_count):
    rng = np.random.default_rng(0)
    se = rng.uniform(0.5, 1, 5000 * study_count)
    beta = rng.normal(0, np.hypot(se, 2))
    pooled = pool_effects(np.arange(len(se)) // study_count, beta, se)
    is_excluded = pooled["random_beta"].abs() > stats.norm.ppf(0.975) * pooled["random_se"]
    assert is_excluded.mean() <= 0.06
    assert is_excluded.equals(pooled["random_neglog10p"] > -np.log10(0.05))


def test_joint_pooling_of_one_coefficient_equals_inverse_variance_pooling():
    beta, se = np.array([0.9, 0.2, 0.5]), np.array([0.1, 0.2, 0.3])
    expected = pool_effects(np.zeros(3, int), beta, se).iloc[0]
    pooled = pool_joint_scores((beta / se**2)[:, None], (se**-2)[:, None, None])
    assert pooled.pop("df") == 1
    assert pooled == pytest.approx(expected[list(pooled)].to_dict())


def test_posterior_mean_equals_quadrature():
    beta, se = np.array([1.0, 0.4, 0.7]), np.array([0.1, 0.2, 0.3])
    posterior = fit_bayesian_meta_analysis(np.zeros(3, int), beta, se).iloc[0]
    scale = np.sqrt(np.mean(beta**2 + se**2))
    mean, tau = np.meshgrid(np.linspace(-3, 4, 400), np.linspace(0.001, 3, 300))
    variance = tau[..., None] ** 2 + se**2
    deviance = ((beta - mean[..., None]) ** 2 / variance + np.log(variance)).sum(axis=-1)
    density = np.exp(-(deviance + (mean / (2 * scale)) ** 2 + (2 * tau / scale) ** 2) / 2)
    assert posterior["mean"] == pytest.approx(np.average(mean, weights=density), abs=0.04)
    assert posterior["rhat"] < 1.05
    assert posterior["ci_low"] < 0.4
    assert posterior["above_zero"] > 0.97
