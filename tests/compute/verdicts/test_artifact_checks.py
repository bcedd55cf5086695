"""The checks for missing calls, covariates, batches and links, and the FDR across traits."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import interpolate, stats

from compute.verdicts.link import build_natural_spline
from compute.verdicts.residuals import winsorize_residuals
from compute.verdicts.study_wide import compute_q_values
from testing.simulations import pair_studies
from testing.simulations.confounding import ValidationCohort, standardize

PAIR = (30, 250)
SAMPLE_COUNT = 600


@pytest.fixture(scope="module")
def cohort():
    return ValidationCohort(pair_studies.simulate_f2_dosages(np.random.default_rng(0)))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def loci(cohort):
    return standardize(cohort.dosages[list(PAIR)])


def list_failed_checks(result):
    return [check.name for check in result.checks if check.status == "failed"]


def test_a_variant_by_covariate_effect_is_confounded_and_a_real_pair_is_not(cohort, loci, rng):
    (a, b), (noise, *others) = loci, rng.normal(size=(4, SAMPLE_COUNT))
    exposure = 0.5 * b + 0.85 * others[0]
    covariates = np.column_stack([exposure, *others[1:]])
    artifact = cohort.validate(0.9 * exposure * a + noise, PAIR, covariates=covariates)
    assert (artifact.verdict, list_failed_checks(artifact)) == ("confounded", ["covariates"])
    assert cohort.validate(0.4 * a * b + noise, PAIR, covariates=covariates).verdict == "supported"


def test_the_covariate_retest_of_one_covariate_equals_least_squares(cohort, loci, rng):
    (a, b), (noise, other) = loci, rng.normal(size=(2, SAMPLE_COUNT))
    e = 0.5 * b + other
    trait = 0.15 * a * b + 0.3 * a * e + noise
    design = sm.add_constant(np.column_stack([a * b, a, b, e, a * e, b * e, e**2]))
    expected_z = stats.norm.isf(sm.OLS(trait, design).fit().pvalues[1] / 2)
    check = cohort.validate(trait, PAIR, covariates=e[:, None]).get_check("covariates")
    assert check.value == pytest.approx(expected_z, rel=0.05)


def test_an_interaction_that_belongs_to_a_covariate_is_confounded(cohort, loci, rng):
    (a, b), (noise, shared_cause) = loci, rng.normal(size=(2, SAMPLE_COUNT))
    covariate = 0.6 * a * b + shared_cause
    result = cohort.validate(shared_cause + noise, PAIR, covariates=covariate[:, None])
    assert (result.verdict, list_failed_checks(result)) == ("confounded", ["covariates"])


@pytest.mark.parametrize("coding", ["additive", "genotypic"])
def test_a_link_that_other_loci_show_is_scale_dependent(cohort, loci, rng, coding):
    (a, b), noise = loci, rng.normal(0, 0.6, SAMPLE_COUNT)
    others = 0.35 * standardize(cohort.dosages[[60, 100, 180, 340]]).sum(axis=0)
    artifact, real = (
        cohort.validate(mean + noise, PAIR, 100, (coding,) * 2)
        for mean in (2 * np.maximum(0.6 * (a + b) + others, 0), a + b + 0.25 * a * b + others)
    )
    link = artifact.get_check("link")
    assert (link.status, artifact.verdict) == ("failed", "scale_dependent")
    assert link.evidence > 3 > abs(link.value)
    assert real.verdict == "supported"


def test_a_link_is_not_refuted_without_other_loci(cohort, loci, rng):
    trait = 1.5 * (loci > -1).all(axis=0) + rng.normal(size=SAMPLE_COUNT)
    assert cohort.validate(trait, PAIR).get_check("link").status == "skipped"


def test_the_spline_basis_spans_natural_cubic_splines(rng):
    knots, x = np.array([-2.0, -0.3, 0.5, 2.0]), np.linspace(-2, 2, 50)
    expected = interpolate.CubicSpline(knots, rng.normal(size=4), bc_type="natural")(x)
    design = np.column_stack([np.ones(50), x, build_natural_spline(x, knots)])
    np.testing.assert_allclose(sm.OLS(expected, design).fit().fittedvalues, expected, atol=1e-9)


def test_a_miscalled_batch_is_confounded(rng):
    dosages = rng.binomial(2, 0.4, (400, SAMPLE_COUNT)).astype(float)
    is_in_batch = np.arange(SAMPLE_COUNT) < 60
    dosages[np.ix_(PAIR, is_in_batch)] = 2
    trait = 2 * is_in_batch + rng.normal(size=SAMPLE_COUNT)
    cohort = ValidationCohort(dosages)
    result = cohort.validate(trait, PAIR, 100)
    assert (result.verdict, list_failed_checks(result)) == ("confounded", ["batch"])
    recorded = cohort.validate(trait, PAIR, 100, covariates=1.0 * is_in_batch[:, None])
    assert recorded.verdict == "not_significant"


def test_selective_genotyping_gives_the_test_among_the_typed_samples(cohort, loci, rng):
    is_typed = np.arange(SAMPLE_COUNT) < 150
    a, b = loci
    trait = np.where(is_typed, 3, 0.5) * rng.normal(size=SAMPLE_COUNT)
    trait += is_typed * a * b * (0.6 - np.polyfit((a * b)[is_typed], trait[is_typed], 1)[0])
    dosages = cohort.dosages.copy()
    dosages[np.ix_(PAIR, ~is_typed)] = np.nan
    result = ValidationCohort(dosages).validate(trait, PAIR, 1000)
    design = sm.add_constant(np.column_stack([a * b, a, b]))[is_typed]
    expected_p = sm.OLS(trait[is_typed], design).fit().pvalues[1]
    assert (result.verdict, result.n_samples) == ("missing_call_artefact", 150)
    assert list_failed_checks(result) == ["missing_calls"]
    assert result.effect.neglog10p == pytest.approx(-np.log10(expected_p), rel=0.1)


@pytest.mark.parametrize("is_hypothesis", [False, True])
def test_a_nonsignificant_finding_fails_no_other_check(cohort, rng, is_hypothesis):
    result = cohort.validate(rng.normal(size=SAMPLE_COUNT), PAIR, is_hypothesis=is_hypothesis)
    assert list_failed_checks(result) == ["significance"]
    variance = result.get_check("variance")
    assert (variance.status, variance.needed) == ("reported", None)
    assert variance.value == pytest.approx(abs(result.effect.z), abs=0.3)


@pytest.mark.parametrize(("sign", "expected"), [(-1, "supported"), (1, "opposite_direction")])
def test_a_hypothesis_must_have_its_expected_sign(cohort, loci, rng, sign, expected):
    trait = rng.normal(size=SAMPLE_COUNT) - 0.2 * loci.prod(axis=0)
    result = cohort.validate(trait, PAIR, 3, is_hypothesis=True, expected_sign=sign)
    assert result.verdict == expected


def test_q_values_equal_benjamini_hochberg_over_the_searches():
    p = np.array([0.04, 1e-4, 0.003, 0.0031])
    expected = stats.false_discovery_control(np.append(p, np.ones(46)))[:4]
    np.testing.assert_allclose(compute_q_values(p, list("abcd"), 50), expected)


def test_many_findings_of_one_search_do_not_help_another():
    p = np.array([1e-9] * 20 + [0.01, 0.02])
    q_values = compute_q_values(p, [("a", "pairwise")] * 21 + [("b", "pairwise")], 10)
    np.testing.assert_allclose(q_values[-3:], [1e-8, 0.1, 0.1])


def test_a_mistyped_value_does_not_hide_a_real_pair(cohort, loci, rng):
    trait = 0.4 * loci.prod(axis=0) + rng.normal(size=SAMPLE_COUNT)
    clean = cohort.validate(trait, PAIR)
    trait[0] = 1000
    mistyped = cohort.validate(trait, PAIR)
    assert (mistyped.verdict, mistyped.is_rank_scale) == ("supported", True)
    assert not clean.is_rank_scale
    assert mistyped.effect.beta == pytest.approx(clean.effect.beta, rel=0.15)


def test_an_interaction_that_ranking_creates_is_scale_dependent(cohort, loci, rng):
    trait = 10 * (loci[0] > 1) + loci[1] + 0.3 * rng.lognormal(0, 1.6, SAMPLE_COUNT)
    result = cohort.validate(trait, PAIR, 1)
    assert result.is_rank_scale
    assert (result.get_check("scale").status, result.verdict) == ("failed", "scale_dependent")


def test_winsorized_residuals_give_the_huber_estimate(rng):
    design = sm.add_constant(rng.normal(size=(200, 2)))
    values = design @ [50, 1, -1] + rng.standard_cauchy(200)
    expected = sm.RLM(values, design).fit()
    winsorized = winsorize_residuals(values, np.linalg.qr(design).Q, expected.scale)
    np.testing.assert_allclose(sm.OLS(winsorized, design).fit().params, expected.params, atol=1e-3)
