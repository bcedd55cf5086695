"""Test coordinated epistasis against statsmodels, for calibration, and on simulated effects."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from compute.coordinated import CoordinatedTrait, analyse_coordinated_epistasis
from compute.coordinated.original_tests import (
    OriginalTests,
    assess_pair_replication,
    draw_permutations,
)
from compute.coordinated.robust_tests import RobustTests
from compute.coordinated.trait import ChromosomeScores
from testing.simulations.coordinated import (
    NULL_SCENARIOS,
    SERIAL_RUNNER,
    SimulatedPopulation,
    build_outcome,
    make_coordinated_simulator,
    standardize_rows,
)

IS_EVEN = np.arange(5) % 2 == 1
SCORED_CHROMOSOMES = [0, 1, 3, 4]  # in `simulate_dataset`


def build_trait(values, covariates, families=None):
    """Treat the first covariate as a principal component."""
    return CoordinatedTrait(build_outcome(values, covariates), covariates[:, :1], families)


def analyse_scores(values, covariates, scores, **options):
    """Analyse (n_samples, 5) scores at a single threshold."""
    trait = build_trait(values, covariates)
    return analyse_coordinated_epistasis(trait, scores.T[..., None], IS_EVEN, [1], **options)


def run_signed_test(values, covariates, scores, families=None):
    trait = build_trait(values, covariates, families)
    return RobustTests(trait, ChromosomeScores.from_sums(scores, IS_EVEN)).test_signed_sum()


def simulate_dataset(seed, n_samples=1500, gamma=0.15):
    """Return a trait, two covariates, and five chromosomes' scores, of which the third is zero."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(n_samples, 2))
    scores = rng.normal(size=(n_samples, 5)) * [1, 2, 0, 1, 0.5]
    scores += 0.3 * covariates[:, :1] * (scores != 0)
    interaction = gamma * scores[:, 0] * scores[:, 1]
    trait = 0.3 * scores.sum(axis=1) + covariates[:, 1] + interaction + rng.standard_t(6, n_samples)
    return trait, covariates, scores


def build_design(*columns):
    return sm.add_constant(np.column_stack(columns))


def get_test_row(result, test, scale):
    return result.tests.set_index(["test", "scale"]).loc[(test, scale)]


def compute_normal_scores(values):
    return stats.norm.ppf((stats.rankdata(values) - 0.5) / len(values))


def multiply_pairs(scores):
    return np.column_stack([first * second for first, second in combinations(scores.T, 2)])


def multiply_across_chromosomes(first, second):
    pairs = permutations(range(first.shape[1]), 2)
    return np.column_stack([first[:, a] * second[:, b] for a, b in pairs])


def test_original_statistics_match_statsmodels():
    trait, covariates, scores = simulate_dataset(0)
    result = analyse_scores(trait, covariates, scores)
    lower, upper = np.quantile(trait, [0.25, 0.75])
    is_inlier = np.abs(trait - (lower + upper) / 2) <= 2 * (upper - lower)
    covariates, scores = covariates[is_inlier], scores[is_inlier]
    trait = standardize_rows(compute_normal_scores(trait[is_inlier]))
    even = standardize_rows(scores[:, IS_EVEN].sum(axis=1))
    odd = standardize_rows(scores[:, ~IS_EVEN].sum(axis=1))
    main_effects = standardize_rows(scores.T[SCORED_CHROMOSOMES]).T

    fit = sm.OLS(trait, build_design(covariates, even, odd, even * odd)).fit()
    even_odd = get_test_row(result, "even_odd", "paper")
    assert even_odd["n"] == is_inlier.sum() < 1500
    assert list(even_odd[["beta", "se", "neglog10p"]]) == pytest.approx(
        [fit.params[-1], fit.bse[-1], -np.log10(fit.pvalues[-1])]
    )

    product_sum = multiply_pairs(scores - scores.mean(axis=0)).sum(axis=1)
    fit = sm.OLS(trait, build_design(covariates, main_effects, product_sum)).fit()
    signed = get_test_row(result, "signed", "paper")
    assert signed["neglog10p"] == pytest.approx(-np.log10(fit.pvalues[-1]))

    null_fit = sm.OLS(trait, build_design(covariates, main_effects)).fit()
    fit = sm.OLS(trait, build_design(covariates, main_effects, multiply_pairs(main_effects))).fit()
    _, joint_p, df = fit.compare_f_test(null_fit)
    joint = get_test_row(result, "chromosome_pairs", "paper")
    assert list(joint[["df", "neglog10p"]]) == pytest.approx([df, -np.log10(joint_p)])
    np.testing.assert_allclose(result.pairs[["beta", "se"]].T, [fit.params[-6:], fit.bse[-6:]])
    assert result.pairs[["a", "b"]].values.tolist()[:3] == [[0, 1], [0, 3], [0, 4]]
    assert result.summary["fdr"] == pytest.approx(joint_p)
    assert result.summary["permutation_p"] == pytest.approx(1 / 101)
    residuals = sm.OLS(main_effects, build_design(covariates)).fit().resid
    theta_fit = sm.OLS(main_effects[:, 0], build_design(covariates, main_effects[:, 2])).fit()
    theta, theta_se = result.pairs.loc[1, ["theta", "theta_se"]]
    assert theta == pytest.approx(np.corrcoef(residuals.T)[0, 2])
    assert theta / theta_se == pytest.approx(theta_fit.tvalues[-1])


def test_binary_permutation_p_is_uniform_under_a_logistic_null_and_detects_an_interaction():
    def compute_permutation_p(seed, gamma):
        rng = np.random.default_rng(seed)
        covariates, scores = rng.normal(size=(1000, 2)), rng.normal(size=(1000, 5))
        log_odds = -2 + 1.5 * covariates[:, 1] + 0.5 * scores.sum(axis=1)
        cases = 1.0 * (rng.logistic(size=1000) < log_odds + gamma * scores[:, 0] * scores[:, 1])
        design = OriginalTests(
            build_outcome(cases, covariates), ChromosomeScores.from_sums(scores, IS_EVEN)
        )
        statistics = design.pair_design.run_permuted_tests(
            design.outcome, draw_permutations(1000, 99, rng)
        )
        return np.mean(statistics >= statistics[0])

    null_p = np.array([compute_permutation_p(seed, 0) for seed in range(150)])
    assert stats.kstest(null_p, "uniform").pvalue > 0.01
    assert np.mean(null_p <= 0.05) < 0.1
    assert compute_permutation_p(0, 0.8) == 0.01


def test_robust_statistics_match_statsmodels():
    trait, covariates, scores = simulate_dataset(1)
    result = analyse_scores(trait, covariates, scores)
    residuals = np.column_stack(
        [
            sm.OLS(scores[:, chromosome], build_design(covariates)).fit().resid
            for chromosome in SCORED_CHROMOSOMES
        ]
    )
    even = standardize_rows(residuals[:, 1] + residuals[:, 2])
    odd = standardize_rows(residuals[:, 0] + residuals[:, 3])
    null_columns = covariates, covariates[:, 0] * even, covariates[:, 0] * odd
    signed_columns = (*null_columns, residuals, multiply_pairs(residuals).sum(axis=1))
    for test, scale, response, columns in [
        ("theta", "raw", odd, (covariates, even)),
        ("even_odd", "raw", trait, (*null_columns, even, odd, even * odd)),
        ("signed", "raw", trait, signed_columns),
        ("signed", "rank_normal", compute_normal_scores(trait), signed_columns),
    ]:
        actual = get_test_row(result, test, scale)
        expected = sm.OLS(response, build_design(*columns)).fit(cov_type="HC3")
        assert actual["beta"] / actual["se"] == pytest.approx(expected.tvalues[-1])


@pytest.mark.parametrize("prevalence", [0.3, 0.04])
def test_binary_joint_test_is_likelihood_ratio_or_score_test_with_few_cases(prevalence):
    liability, covariates, scores = simulate_dataset(2, gamma=0.3)
    cases = (liability > np.quantile(liability, 1 - prevalence)).astype(float)
    result = analyse_scores(cases, covariates, scores)

    main_effects = standardize_rows(scores.T[SCORED_CHROMOSOMES]).T
    products, family = multiply_pairs(main_effects), sm.families.Binomial()
    null_fit = sm.GLM(cases, build_design(covariates, main_effects), family).fit()
    if prevalence < 0.1:
        expected_p = null_fit.score_test(exog_extra=products)[1].item()
    else:
        fit = sm.GLM(cases, build_design(covariates, main_effects, products), family).fit()
        expected_p = stats.chi2.sf(2 * (fit.llf - null_fit.llf), 6)
        np.testing.assert_allclose(
            result.pairs[["beta", "se"]].T, [fit.params[-6:], fit.bse[-6:]], atol=1e-4
        )
    joint = get_test_row(result, "chromosome_pairs", "paper")
    assert joint["neglog10p"] == pytest.approx(-np.log10(expected_p), rel=1e-3)


def test_tissue_tests_match_statsmodels_and_have_a_sign():
    rng = np.random.default_rng(3)
    tissue_sums = rng.normal(size=(4, 3000, 4))  # tissues, samples, chromosomes
    covariates = rng.normal(size=(3000, 1))
    first_total, second_total = tissue_sums[:2].sum(axis=2)
    interaction = 0.15 * first_total * second_total
    trait = tissue_sums.sum(axis=(0, 2)) / 4 + interaction + rng.normal(size=3000)
    genome_sums = tissue_sums.sum(axis=0)
    tissues = [ChromosomeScores.from_sums(sums, IS_EVEN[:4]) for sums in tissue_sums[:3]]
    tests = OriginalTests(
        build_outcome(trait, covariates), ChromosomeScores.from_sums(genome_sums, IS_EVEN[:4])
    )

    genome, first, second = (standardize_rows(sums.T).T for sums in (genome_sums, *tissue_sums[:2]))
    genome_by_first = multiply_across_chromosomes(genome, first)
    genome_by_second = multiply_across_chromosomes(genome, second)
    for effect, null_columns, tested in [
        (tests.test_tissues(tissues[0]), [genome, first, multiply_pairs(genome)], genome_by_first),
        (
            tests.test_tissues(tissues[0], tissues[1]),
            [genome, first, second, multiply_pairs(genome), genome_by_first, genome_by_second],
            multiply_across_chromosomes(first, second),
        ),
    ]:
        null_fit = sm.OLS(trait, build_design(covariates, *null_columns)).fit()
        fit = sm.OLS(trait, build_design(covariates, *null_columns, tested)).fit()
        pooled = sm.OLS(trait, build_design(covariates, *null_columns, tested.sum(axis=1))).fit()
        assert effect.df == 12
        assert effect.neglog10p == pytest.approx(-np.log10(fit.compare_f_test(null_fit)[1]))
        assert effect.pooled_z == pytest.approx(pooled.tvalues[-1], rel=0.02)
    assert tests.test_tissues(tissues[0]).pooled_z > 4
    assert tests.test_tissues(tissues[2]).pooled_z < -4


def test_null_pvalues_are_uniform_and_shared_noise_does_not_replicate():
    rng, rows = np.random.default_rng(4), []
    for _ in range(150):
        true_scores, covariates = rng.normal(size=(400, 5)), rng.normal(size=(400, 1))
        trait = 0.3 * true_scores.sum(axis=1) + rng.normal(size=400)
        internal, external = (
            analyse_scores(trait, covariates, true_scores + errors, runner=SERIAL_RUNNER)
            for errors in rng.normal(0, 0.5, (2, 400, 5))
        )
        pairs = internal.pairs.merge(external.pairs, on=["a", "b"], suffixes=("", "_external"))
        replication = assess_pair_replication(pairs, internal.scores, external.scores)
        rows.append(internal.summary | replication)
    results = pd.DataFrame(rows)
    for pvalues in (results["fdr"], results["permutation_p"], 10 ** -results["adjusted_neglog10p"]):
        assert stats.kstest(pvalues, "uniform").pvalue > 0.002
    assert (10 ** -results["neglog10p"] < 0.05).mean() > 0.4  # the published test is inflated
    assert results["slope"].mean() == pytest.approx(results["null_slope"].mean(), abs=0.07)


@pytest.mark.parametrize("skew_sign", [-1, 1])
def test_estimated_link_is_calibrated_under_skewed_noise_on_any_scale(skew_sign):
    rng, rows = np.random.default_rng(5), []
    for _ in range(120):
        scores, covariates = rng.normal(size=(3000, 5)), rng.normal(size=(3000, 1))
        trait = 0.3 * scores.sum(axis=1) + 0.4 * skew_sign * rng.gamma(4, size=3000)
        effects = run_signed_test(trait, covariates, scores)
        rows.append({scale: effect.z for scale, effect in effects.items()})
    transformed_effects = run_signed_test(np.exp(trait), covariates, scores)
    assert transformed_effects["link"].z == pytest.approx(effects["link"].z)
    z_scores = pd.DataFrame(rows)
    assert abs(z_scores["rank_normal"].mean()) > 2.5
    assert (z_scores["link"].mean(), z_scores["link"].std()) == pytest.approx((0, 1), abs=0.3)


def test_clustered_errors_are_calibrated_in_families():
    rng, families, z_scores = np.random.default_rng(6), np.arange(800) // 4, []
    for _ in range(100):
        family_scores, covariates = rng.normal(size=(200, 5)), rng.normal(size=(800, 1))
        family_means = 0.3 * family_scores.sum(axis=1) + rng.normal(size=200)
        trait = family_means[families] + rng.normal(0, 0.1, 800)
        effects = run_signed_test(trait, covariates, family_scores[families], families)
        z_scores.append(effects["raw"].z)
    assert np.std(z_scores) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("scenario", NULL_SCENARIOS)
def test_null_scenarios_are_rarely_supported(scenario):
    rng = np.random.default_rng(7)
    simulate_trait, n_groups, n_pcs = NULL_SCENARIOS[scenario]
    population = SimulatedPopulation.simulate(rng, 4000, 120, n_groups)
    traits = [simulate_trait(rng, population) for _ in range(10)]
    results = population.analyse_traits(
        traits,
        pcs=min(n_pcs, 2),
        thresholds=(1, 0.01),
        n_chromosomes=6,
        include_original_tests=False,
    )
    assert sum(result.summary["verdict"] == "supported" for result in results) <= 1


@pytest.mark.parametrize(("gamma", "direction"), [(0.4, "synergy"), (-0.4, "buffering")])
def test_simulated_epistasis_is_supported_with_its_sign(gamma, direction):
    rng = np.random.default_rng(8)
    population = SimulatedPopulation.simulate(rng, 4000, 120)
    traits = [make_coordinated_simulator(gamma)(rng, population) for _ in range(5)]
    results = population.analyse_traits(
        traits, pcs=2, thresholds=(1, 0.01), n_chromosomes=6, include_original_tests=False
    )
    for result in results:
        assert (result.summary["verdict"], result.summary["direction"]) == ("supported", direction)


def test_reported_power_matches_empirical_power():
    rng, reported_power, is_significant = np.random.default_rng(2), [], []
    for _ in range(300):
        scores, covariates = 0.25 * rng.normal(size=(1000, 5)), rng.normal(size=(1000, 1))
        interaction = 0.25 * multiply_pairs(scores).sum(axis=1)
        trait = scores.sum(axis=1) + interaction + rng.normal(0, 0.83, 1000)
        result = analyse_scores(
            trait, covariates, scores, include_original_tests=False, runner=SERIAL_RUNNER
        )
        reported_power.append(result.summary["power"])
        is_significant.append(get_test_row(result, "signed", "raw")["neglog10p"] > -np.log10(0.05))
    assert np.mean(reported_power) > 0.2
    assert np.mean(reported_power) == pytest.approx(np.mean(is_significant), abs=0.1)


def test_single_locus_trait_is_underpowered():
    rng = np.random.default_rng(11)
    scores, covariates = rng.normal(size=(5000, 5)), rng.normal(size=(5000, 1))
    single_locus = analyse_scores(scores[:, 0] + rng.normal(size=5000), covariates, scores)
    assert single_locus.summary["power"] < 0.1
    assert single_locus.summary["verdict"] == "underpowered"
