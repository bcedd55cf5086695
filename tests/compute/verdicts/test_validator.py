"""Tests of the validation of interactions: each verdict, its estimates and its power."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

from compute.core.chunks import Runner, ThreadExecutor
from compute.mixed.null import Outcome
from compute.stats.disclosure import compute_genotype_means
from compute.terms.ordinal import compute_latent_residuals
from compute.terms.regression import ResidualizedTerm, extend_basis
from compute.verdicts import Finding, InteractionValidator
from compute.verdicts.expectation import compute_expected_means
from compute.verdicts.families import has_relatives
from compute.verdicts.rules import RetestRule, derive_verdict
from testing.simulations import confounding
from testing.simulations.confounding import standardize

PAIR = (30, 250)


@pytest.fixture(scope="module")
def cohort():
    return confounding.simulate_unrelated_samples(np.random.default_rng(0), 1500)


@pytest.fixture
def predictors(cohort):
    """The standardized dosages of `PAIR`, and a noise vector."""
    noise = np.random.default_rng(1).normal(size=1500)
    return *standardize(cohort.dosages[list(PAIR)].astype(float)), noise


def test_a_real_pair_is_supported_and_its_model_equals_least_squares(cohort, predictors):
    a, b, noise = predictors
    trait = 0.3 * (a + b - a * b) + noise
    result, (dosage_a, dosage_b) = cohort.validate(trait, PAIR), cohort.dosages[list(PAIR)]
    assert result.verdict == "supported"
    ols = sm.OLS(
        trait,
        np.column_stack([dosage_a, dosage_b, dosage_a * dosage_b, np.ones(1500)]).astype(float),
    ).fit()
    assert [result.unrelated_effect.beta, result.unrelated_effect.se] == pytest.approx(
        [ols.params[2], ols.bse[2]]
    )
    fit = result.coefficients
    np.testing.assert_allclose(fit.beta, ols.params[:3], rtol=0.03)
    np.testing.assert_allclose(fit.covariance[2], ols.cov_params()[2, :3], rtol=0.03)
    assert (fit.beta[-1], fit.covariance[-1, -1]) == pytest.approx(
        (result.effect.beta, result.effect.se**2)
    )


def test_parallel_validation_equals_one_at_a_time(cohort, predictors):
    a, b, noise = predictors
    outcome = cohort.build_outcome(0.3 * a * b + noise)
    fitter = replace(cohort.genome.null_fitter, runner=Runner(ThreadExecutor(3)))
    findings = [
        Finding((variant, 250), (coding, coding), 10)
        for variant in (30, 90, 150)
        for coding in ("additive", "genotypic")
    ]
    validator = InteractionValidator(replace(cohort.genome, null_fitter=fitter), outcome)
    expected = map(InteractionValidator(cohort.genome, outcome), findings)
    for result, serial in zip(validator.validate_candidates(findings), expected, strict=True):
        assert [check.status for check in result.checks] == [each.status for each in serial.checks]
        assert result.effect.neglog10p == pytest.approx(serial.effect.neglog10p)


def test_presolved_model_solves_only_what_is_outside_its_columns(cohort):
    rng = np.random.default_rng(0)
    trait = cohort.dosages[::4].sum(axis=0) + rng.normal(0, 5, 1500)
    model = cohort.genome.null_fitter.fit(cohort.build_outcome(trait))
    spy = mock.Mock(wraps=model.apply_inverse)
    columns = model.null_model.weight_and_residualize(cohort.dosages[:6].T.astype(float))
    presolved = replace(model, apply_inverse=spy).presolve_columns(columns[:, [0, 1, 2, 2]])
    spy.reset_mock()
    for tested, call_count in [(columns[:, :3] @ rng.normal(size=(3, 2)), 0), (columns, 1)]:
        np.testing.assert_allclose(presolved.solve(tested), model.solve(tested), atol=1e-9)
        assert spy.call_count == call_count


def test_background_correlations_equal_those_of_residualized_genotypes(cohort):
    samples = np.arange(0, 1500, 2)
    genotypes = cohort.dosages[:, samples].T.astype(float)
    basis = extend_basis(np.full((750, 1), 750**-0.5), genotypes[:, :2])
    residuals = sm.OLS(genotypes[:, 2:], basis).fit().resid
    residuals /= np.linalg.norm(residuals, axis=0)
    excluded = confounding.CHROMS[:1]
    actual = cohort.genome.correlate_with_background(residuals[:, :2], basis, samples, excluded)
    expected = (residuals.T @ residuals[:, :2])[confounding.CHROMS[2:] != excluded]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_triples_dominance_and_binary_traits_can_be_supported(cohort, predictors):
    (a, b, noise), c = predictors, standardize(cohort.dosages[390])
    assert cohort.validate(0.3 * a * b * c + noise, (*PAIR, 390)).verdict == "supported"
    assert cohort.validate(a * b + a * c + noise, (*PAIR, 390)).verdict == "not_significant"
    heterozygosity = standardize((cohort.dosages[250] == 1) * 1.0)
    assert (
        cohort.validate(
            0.4 * a * heterozygosity + noise, PAIR, coding=("additive", "dominance")
        ).verdict
        == "supported"
    )
    cases = np.random.default_rng(2).random(1500) < special.expit(0.7 * a * b - 0.5)
    result = cohort.validate(cases, PAIR)
    assert result.verdict == "supported"
    assert [result.get_check(name).status for name in ("variance", "scale")] == [
        "skipped",
        "passed",
    ]


def test_each_artifact_gets_its_verdict(cohort, predictors):
    a, b, noise = predictors
    with_outliers = noise.copy()
    with_outliers[np.argsort(a * b)[-3:]] += 70
    cases = {
        "not_significant": (a + b + noise, PAIR),
        "outlier_driven": (with_outliers, PAIR, 1000),
        "explained_by_additive": (3 * cohort.untyped_dosages[0] + noise, (15, 21)),
        "scale_dependent": (np.exp(0.25 * (a + b + noise / 2)), PAIR),
    }
    assert [cohort.validate(*case).verdict for case in cases.values()] == list(cases)


def test_a_real_interaction_between_close_variants_is_never_supported(cohort, predictors):
    a, b = standardize(cohort.dosages[[0, 39]])
    result = cohort.validate(0.5 * a * b + predictors[2], (0, 39))
    assert [check.name for check in result.checks if check.status == "failed"] == ["linkage"]
    assert (result.verdict, result.distance) == ("explained_by_additive", 780_000)


def test_rare_combinations_and_aliased_terms_are_rejected(cohort, predictors):
    dosages = cohort.dosages.copy()
    dosages[[30, 250, 251]] = (
        np.arange(1500) < 60,
        abs(np.arange(1500) - 84) < 32,
        np.arange(1500) > 1400,
    )
    rare_cohort = confounding.ValidationCohort(dosages)
    assert (
        rare_cohort.validate(5 * dosages[30] * dosages[250] + predictors[2], PAIR).verdict
        == "too_few_carriers"
    )
    assert rare_cohort.validate(predictors[2], (30, 251)).verdict == "not_testable"


def test_an_effect_that_varies_with_ancestry_is_confounded():
    rng = np.random.default_rng(3)
    cohort = confounding.simulate_populations(rng, 1600)
    means = cohort.dosages.reshape(400, 4, -1).mean(axis=2)
    contrast = np.abs(means[:, :2].sum(axis=1) - means[:, 2:].sum(axis=1))
    undifferentiated, ancestry_marker = (
        np.ptp(means[:200], axis=1).argmin(),
        200 + contrast[200:].argmax(),
    )
    trait = standardize(cohort.dosages[undifferentiated]) * np.repeat(
        [0.6, -0.6], 800
    ) + rng.normal(size=1600)
    assert cohort.validate(trait, (undifferentiated, ancestry_marker)).verdict == "confounded"


def test_ancestry_axes_do_not_follow_an_ld_block_of_an_excluded_chromosome(cohort):
    dosages = cohort.dosages[:, :400].copy()
    dosages[10:40] = dosages[30]  # the first PC is this block
    genome = confounding.ValidationCohort(dosages).genome

    def correlate_first_axis(pair):
        axes = genome.compute_ancestry_axes(pair, np.arange(400))
        return abs(np.corrcoef(dosages[30], axes[:, 0])[0, 1])

    assert correlate_first_axis((50, 250)) > 0.95
    assert correlate_first_axis(PAIR) < 0.3


def test_heteroscedastic_noise_fails_the_variance_check(cohort, predictors):
    a, b, noise = predictors
    noise_sd = np.where(np.abs(a * b) > np.quantile(np.abs(a * b), 0.6), 2, 0.5)
    errors = np.clip(noise, -1.5, 1.5) * noise_sd
    errors += a * b * (0.17 - errors @ (a * b) / np.sum((a * b) ** 2))
    statuses = {check.name: check.status for check in cohort.validate(errors, PAIR).checks}
    assert (statuses["significance"], statuses["variance"]) == ("passed", "failed")


def test_verdict_depends_on_test_count(cohort, predictors):
    a, b, noise = predictors
    trait = 0.14 * a * b + noise
    neglog10p = cohort.validate(trait, PAIR).checks[1].value
    test_counts = [1, int(10**neglog10p / 21), int(10**neglog10p)]
    assert [cohort.validate(trait, PAIR, n).verdict for n in test_counts] == [
        "supported",
        "supported",
        "not_significant",
    ]


@pytest.mark.parametrize(
    ("z", "is_conservative", "expected"),
    [
        (5.0, False, "supported"),
        (4.8, False, "underpowered"),
        (4.3, False, "unequal_variance"),
        (4.3, True, "supported"),
        (4.0, True, "unequal_variance"),
    ],
)
def test_a_narrow_miss_is_underpowered_unless_the_retest_is_conservative(
    z, is_conservative, expected
):
    rule = RetestRule(original_z=5.5, required_z=5.0)
    check = rule.judge_retest("variance", z, is_conservative=is_conservative)
    assert derive_verdict([check]) == expected


def test_validation_uses_only_held_out_samples(cohort, predictors):
    a, b, noise = predictors
    held_out = np.arange(1000, 1500)
    trait = np.where(np.arange(1500) < 1000, a * b, 0) + noise
    outcome = Outcome(held_out, trait[held_out], np.full((500, 1), 500**-0.5), False)
    result = InteractionValidator(cohort.genome, outcome)(Finding(PAIR, ("additive",) * 2, 1))
    assert (result.n_samples, result.verdict) == (500, "not_significant")


def test_robust_se_equals_hc3():
    rng = np.random.default_rng(4)
    covariates, x = rng.normal(size=(80, 2)), rng.normal(size=80)
    y = x + rng.normal(size=80) * np.exp(x)
    effect = ResidualizedTerm.from_predictor(
        extend_basis(np.full((80, 1), 80**-0.5), covariates), x
    ).fit_robust(y)
    ols = sm.OLS(y, np.column_stack([x, np.ones(80), covariates])).fit(cov_type="HC3")
    assert [effect.beta, effect.se] == pytest.approx([ols.params[0], ols.bse[0]])
    assert 10**-effect.neglog10p > 2 * stats.t.sf(abs(ols.tvalues[0]), 76)


@pytest.mark.parametrize(
    "scenario",
    [
        "untyped cause",
        "exponential scale",
        "families and an untyped cause",
        "twins",
        "three quarters at a floor",
    ],
)
def test_false_positives_from_confounding_are_not_supported(scenario):
    rng, (make_cohort, make_trait) = (
        np.random.default_rng(5),
        confounding.CONFOUNDING_SCENARIOS[scenario],
    )
    cohort = make_cohort(rng, 500)
    searches = [cohort.search(make_trait(rng, cohort), method) for method in ("pairs", "iform") * 6]
    assert sum(map(bool, searches)) >= 3
    assert [
        result
        for results in searches
        for result in results.values()
        if result.verdict == "supported"
    ] == []


def test_validation_retains_power_for_simulated_interactions(cohort):
    rng = np.random.default_rng(6)
    verdicts = [
        cohort.validate(*confounding.simulate_epistatic_trait(rng, cohort, 0.05)).verdict
        for _ in range(10)
    ]
    assert verdicts.count("supported") >= 9


def test_expected_means_are_the_additive_fit_of_published_cells(cohort, predictors):
    dosages, (a, b, noise) = cohort.dosages[list(PAIR)], predictors
    rows = pd.DataFrame({"y": a * b + noise, "a": dosages[0], "b": dosages[1]})
    cells = compute_genotype_means(dosages, rows["y"].to_numpy(), [(0, 1)])
    assert cells["n"].notna().all()
    fitted = sm.formula.ols("y ~ C(a) + C(b)", rows).fit().fittedvalues
    np.testing.assert_allclose(
        compute_expected_means(cells, is_binary=False),
        fitted.groupby([rows["a"], rows["b"]]).mean(),
    )
    assert np.isnan(compute_expected_means(cells.head(4), is_binary=False)).all()


def test_table_does_not_disclose_cells_suppressed_in_an_earlier_table():
    combinations = np.indices((2, 3)).reshape(2, -1)
    dosages = combinations.repeat([40, 30, 12, 20, 25, 2], axis=1).astype(float)
    trait = np.random.default_rng(7).normal(size=129)
    single_table = compute_genotype_means(dosages, trait, [(0, 1)])
    after_margins = compute_genotype_means(
        dosages, trait, [(0,), (1,), (0, 1)], published_set_count=2
    )
    assert single_table["n"].notna().tolist() == [True, True, False, True, True, False]
    assert after_margins["n"].notna().tolist() == [True] * 5 + [True, False, False] * 2


def test_ordinal_fit_equals_statsmodels_and_a_real_pair_is_supported_at_a_floor(cohort, predictors):
    a, b, noise = predictors
    levels = np.digitize(a + b + noise, [0.5, 1.2, 1.8]).astype(float)
    scores, _ = compute_latent_residuals(
        levels, extend_basis(np.full((1500, 1), 1500**-0.5), np.column_stack([a, b]))
    )
    reference = OrderedModel(levels, np.column_stack([a, b])).fit(method="bfgs", disp=0)
    np.testing.assert_allclose(
        scores * a, reference.model.score_obs(reference.params)[:, 0], atol=2e-3
    )
    assert (
        cohort.validate(np.maximum(0.2 * (a + b) + 0.4 * a * b + noise, 0), PAIR).verdict
        == "supported"
    )


@pytest.mark.parametrize("make_cohort", [confounding.simulate_families, confounding.simulate_twins])
def test_a_real_pair_is_supported_among_relatives(make_cohort):
    rng = np.random.default_rng(8)
    related = make_cohort(rng, 1000)
    assert has_relatives(related.genome.families.family_labels)
    assert (
        related.validate(*confounding.simulate_epistatic_trait(rng, related, 0.15)).verdict
        == "supported"
    )
