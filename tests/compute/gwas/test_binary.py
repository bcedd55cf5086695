"""The association scan of binary traits: the saddlepoint approximation and Firth's estimate."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from compute.stats.logistic import fit_logistic
from compute.stats.saddlepoint import SaddlepointTest
from testing.gwas import fit_null_models, run_gwas


def compute_reference_p(genotype, risk, score):
    """Return the two-sided saddlepoint p-value, with every sample in every sum."""

    def compute_tilted_risk(t):
        return special.expit(special.logit(risk) + t * genotype)

    def compute_mean_score(t):
        return genotype @ (compute_tilted_risk(t) - risk)

    def compute_tail(quantile):
        if abs(compute_mean_score(np.sign(quantile) * 5000)) < abs(quantile):
            return 0
        t = optimize.brentq(lambda t: compute_mean_score(t) - quantile, -5000, 5000)
        log_moments = np.logaddexp(np.log1p(-risk), np.log(risk) + t * genotype)
        cgf = np.sum(log_moments - t * genotype * risk)
        tilted_risk = compute_tilted_risk(t)
        root = np.sqrt(2 * (t * quantile - cgf))
        wald = abs(t) * np.sqrt(genotype**2 @ (tilted_risk * (1 - tilted_risk)))
        return stats.norm.sf(root + np.log(wald / root) / root)

    return compute_tail(score) + compute_tail(-score)


@pytest.mark.parametrize(("maf", "intercept"), [(0.3, 0), (0.3, -4), (0.02, -2), (0.004, -3)])
def test_the_series_expansion_equals_the_direct_saddlepoint_formula(maf, intercept):
    rng = np.random.default_rng(0)
    log_odds = intercept + 0.5 * rng.normal(size=6000)
    genotype, risk = rng.binomial(2, maf, 6000) - 2 * maf, special.expit(log_odds)
    scores = np.array([2.1, -3, 4.5]) * np.sqrt(genotype**2 @ (risk * (1 - risk)))
    genotypes = np.tile(genotype, (3, 1)).astype(np.float32)
    actual, _ = SaddlepointTest(log_odds).test_scores(genotypes, scores, np.ones(3))
    expected = [-np.log10(compute_reference_p(genotype, risk, score)) for score in scores]
    np.testing.assert_allclose(actual, expected, rtol=2e-3)


def test_the_saddlepoint_is_near_the_exact_binomial_tail_where_the_normal_is_not():
    genotypes, log_odds = np.ones((1, 200), np.float32), np.full(200, special.logit(0.01))
    scores = np.array([11.0 - 2])
    (actual,), _ = SaddlepointTest(log_odds).test_scores(genotypes, scores, np.ones(1))
    mid_p = stats.binom.sf(11, 200, 0.01) + stats.binom.pmf(11, 200, 0.01) / 2
    assert actual == pytest.approx(-np.log10(mid_p), abs=0.15)
    assert stats.norm.sf(9 / np.sqrt(200 * 0.0099)) < mid_p / 10_000


def test_common_variants_agree_with_logistic_regression():
    rng = np.random.default_rng(1)
    dosages, covariates = rng.binomial(2, 0.3, (12, 4000)), rng.normal(size=(4000, 2))
    effects = np.r_[1.2, -0.3, 0.15, np.zeros(9)]
    cases = rng.random(4000) < special.expit(-1.5 + covariates[:, 0] + effects @ dosages)
    results = run_gwas(dosages, cases, covariates, binary=[0])
    null_fit = sm.Logit(cases, sm.add_constant(covariates)).fit(disp=0)
    for dosage, row in zip(dosages, results.itertuples(), strict=True):
        full_fit = sm.Logit(cases, np.column_stack([dosage, np.ones(4000), covariates])).fit(disp=0)
        assert row.beta == pytest.approx(full_fit.params[0], rel=0.02)
        assert row.se == pytest.approx(full_fit.bse[0], rel=0.02)
        expected_p = stats.chi2.sf(2 * (full_fit.llf - null_fit.llf), 1)
        assert row.neglog10p == pytest.approx(-np.log10(expected_p), rel=0.02)


def test_rare_alleles_are_calibrated_with_one_case_per_hundred_controls():
    rng, n_samples = np.random.default_rng(2), 5000
    is_carrier = rng.random((8000, n_samples), np.float32) < rng.uniform(0.004, 0.04, (8000, 1))
    dosages = is_carrier.astype(float)
    age = rng.normal(size=(n_samples, 1))
    cases = rng.random((n_samples, 12)) < special.expit(-4.7 + 0.5 * age)
    corrected = run_gwas(dosages, cases, age, binary=range(12))["neglog10p"]
    assert 0.4e-3 < (corrected > 3).mean() < 1.25e-3
    assert (corrected > 4).mean() < 2e-4
    assert (run_gwas(dosages, cases, age)["neglog10p"] > 4).mean() > 1e-3


def test_power_on_a_simulated_effect_matches_theory():
    rng = np.random.default_rng(3)
    dosage = rng.binomial(2, 0.5, 2000)
    cases = rng.random((2000, 300)) < special.expit(0.18 * (dosage[:, None] - 1))
    results = run_gwas([dosage], cases, binary=range(300))
    expected_power = stats.norm.sf(1.96 - 0.18 * np.sqrt(2000 * 0.25 * 0.5))
    power = (results["neglog10p"] > -np.log10(0.05)).mean()
    assert power == pytest.approx(expected_power, abs=0.07)
    assert results["beta"].mean() == pytest.approx(0.18, abs=0.012)


def test_separation_gives_firths_estimate_which_adds_a_half_to_each_cell():
    cases, carriers = np.arange(400) < 20, (np.arange(400) < 6).astype(float)
    results = run_gwas([carriers, cases, 2.0 * ~cases], cases, binary=[0])
    assert results["beta"].iloc[0] == pytest.approx(np.log(6.5 * 380.5 / (0.5 * 14.5)), rel=3e-3)
    exact_p = stats.hypergeom.sf(5, 400, 20, 6)
    assert results["neglog10p"].iloc[0] == pytest.approx(-np.log10(exact_p), abs=1.2)
    assert np.isfinite(results[["beta", "se", "neglog10p"]]).all(axis=None)
    assert (results["neglog10p"].iloc[1:] > 30).all()


def test_a_batch_without_cases_does_not_change_the_results():
    rng = np.random.default_rng(4)
    dosages, batch = rng.binomial(2, 0.3, (40, 900)), np.arange(900) >= 600
    cases = (rng.random(900) < special.expit(-2 + dosages[0])) & ~batch
    actual = run_gwas(dosages, cases, batch[:, None].astype(float), binary=[0])
    expected = run_gwas(dosages[:, :600], cases[:600], binary=[0])
    np.testing.assert_allclose(actual["neglog10p"], expected["neglog10p"], rtol=1e-3)
    np.testing.assert_allclose(actual["beta"], expected["beta"], rtol=0.01)


def test_untestable_binary_traits_have_a_reason():
    covariate = np.arange(100.0)
    traits = np.column_stack([covariate > 50, covariate % 30 == 0])
    _, models = fit_null_models(np.ones((1, 100)), traits, covariate[:, None], binary=[0, 1])
    assert "separate" in models.untestable_reasons[0]
    assert "under 5 cases" in models.untestable_reasons[1]


def test_maximum_likelihood_equals_statsmodels_with_an_offset():
    rng = np.random.default_rng(5)
    design, offset = sm.add_constant(rng.normal(size=(300, 2))), rng.normal(size=300)
    cases = (rng.random(300) < special.expit(design[:, 1] + offset)).astype(float)
    actual = fit_logistic(design, cases, offset)
    expected = sm.Logit(cases, design, offset=offset).fit(disp=0)
    np.testing.assert_allclose(actual.coefficients, expected.params, atol=1e-5)
    np.testing.assert_allclose(actual.covariance, expected.cov_params(), atol=1e-6)


def test_matched_pairs_give_the_conditional_test_and_no_heritability():
    rng = np.random.default_rng(6)
    dosages, cases = rng.binomial(2, 0.3, (1500, 300)), np.arange(300) % 2
    pair_indicators = np.eye(150).repeat(2, axis=0)
    differences = dosages[:, 1::2] - dosages[:, ::2]
    z = np.abs(differences.sum(axis=1)) / np.sqrt((differences**2).sum(axis=1))
    actual = run_gwas(dosages, cases, pair_indicators, binary=[0])["neglog10p"]
    np.testing.assert_allclose(actual, -np.log10(2 * stats.norm.sf(z)), rtol=0.04, atol=1e-6)
    chroms = np.arange(1500) // 150
    _, mixed_models = fit_null_models(dosages, cases, pair_indicators, binary=[0], chroms=chroms)
    assert mixed_models.heritability[0].ci_low < 0.01
