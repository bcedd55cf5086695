"""The pair scan: its screen, its exact tests, and the grouping of pairs by LD."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

from compute.core.chunks import Runner, ThreadExecutor
from compute.kinship.matrix import Kinship
from compute.ld.correlation import LdReference
from compute.mixed.polygenic import fit_variance_ratio
from compute.mixed.solvers import ExactSolver
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.pairwise import find_lead_pairs, scan_pairs
from compute.pairwise.candidates import CandidateTester
from compute.pairwise.exact import fit_pairs
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships, simulate_trait
from compute.stats.pvalues import neglog10p_to_z
from compute.terms.genotypic import fit_genotypic_interaction
from testing.gwas import centre_dosages, compute_dense_grm, fit_pair_model

BOTH_TESTS = ("additive", "genotypic")


def build_design(dosages, a, b, covariates):
    """Return the design of a pair's regression, with the product first."""
    intercept = np.ones(len(covariates))
    return np.column_stack([dosages[a] * dosages[b], dosages[a], dosages[b], intercept, covariates])


@pytest.mark.parametrize("scale", [1, 0.9], ids=["calls", "dosages"])
def test_least_squares_equals_statsmodels_on_the_samples_with_both_calls(scale):
    rng = np.random.default_rng(1)
    dosages, covariates = scale * rng.binomial(2, 0.4, (12, 150)), rng.normal(size=(150, 2))
    trait = dosages[0] * dosages[1] + covariates[:, 0] + rng.normal(size=150)
    dosages = np.where(rng.random((12, 150)) < 0.1, np.nan, dosages)
    trait[0] = np.nan
    scan = scan_pairs(*fit_pair_model(dosages, trait, covariates), np.arange(12))
    assert len(scan.pairs) == scan.tested_pair_count == 66
    for row in scan.pairs.itertuples():
        ols = sm.OLS(trait, build_design(dosages, row.a, row.b, covariates), missing="drop").fit()
        expected = [ols.nobs, ols.params[0], ols.bse[0], -np.log10(ols.pvalues[0])]
        assert [row.n, row.beta, row.se, row.neglog10p] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("dense_up_to", [1000, 0], ids=["dense", "iterative"])
def test_the_mixed_model_equals_generalized_least_squares(dense_up_to):
    rng = np.random.default_rng(2)
    dosages, chroms = simulate_sibships(rng, 4, 100, 50, 6), np.arange(400) // 100
    trait = simulate_trait(rng, dosages, 0.6)[0] + dosages[5] * dosages[205]
    covariates = rng.normal(size=(300, 1))
    dosages[::2][rng.random((200, 300)) < 0.02] = np.nan
    source, model = fit_pair_model(
        dosages, trait, covariates, chroms=chroms, dense_up_to=dense_up_to
    )
    kinship = Kinship.of(source, np.arange(400), chroms)
    variance_ratio = fit_variance_ratio(
        model.null_model.outcome, ExactSolver(kinship.to_dense(np.arange(300)))
    )[1]
    covariance = np.eye(300) + variance_ratio * compute_dense_grm(dosages)
    tolerance = 1e-5 if dense_up_to else 0.05  # the iterative ratio has Monte Carlo error
    scan = scan_pairs(source, model, np.arange(400), min_reported_pairs=20)
    assert 0 < (scan.pairs["n"] < 300).mean() < 1
    for row in scan.pairs.itertuples():
        design = build_design(dosages, row.a, row.b, covariates)
        kept = ~np.isnan(design).any(axis=1)
        gls = sm.GLS(trait[kept], design[kept], covariance[np.ix_(kept, kept)]).fit()
        if kept.all():
            assert [row.beta, row.se] == pytest.approx([gls.params[0], gls.bse[0]], rel=tolerance)
        else:  # samples without a call still inform the polygenic effect, unlike in the oracle
            assert row.beta == pytest.approx(gls.params[0], abs=0.4 * gls.bse[0])
            assert row.se == pytest.approx(gls.bse[0], rel=0.05)


def test_a_binary_trait_agrees_with_logistic_regression():
    rng = np.random.default_rng(3)
    dosages, covariates = rng.binomial(2, 0.4, (6, 3000)), rng.normal(size=(3000, 1))
    centred = centre_dosages(dosages)
    log_odds = -1 + centred[0] + 0.5 * centred[0] * centred[1] + covariates[:, 0]
    cases = rng.random(3000) < special.expit(log_odds)
    dosages = np.where(
        (np.arange(6)[:, None] == 5) & (rng.random(3000) < 0.5 * ~cases), np.nan, dosages
    )
    scan = scan_pairs(*fit_pair_model(dosages, cases, covariates, binary=[0]), np.arange(6))
    assert scan.pairs.loc[scan.pairs["significant"], ["a", "b"]].values.tolist() == [[0, 1]]
    for row in scan.pairs.itertuples():
        design = build_design(dosages, row.a, row.b, covariates)
        kept = ~np.isnan(design).any(axis=1)
        full_fit = sm.Logit(cases[kept], design[kept]).fit(disp=0)
        null_fit = sm.Logit(cases[kept], design[kept, 1:]).fit(disp=0)
        expected = [full_fit.params[0], full_fit.bse[0]]
        assert [row.beta, row.se] == pytest.approx(expected, rel=0.02, abs=0.002)
        expected_p = stats.chi2.sf(2 * (full_fit.llf - null_fit.llf), 1)
        assert row.neglog10p == pytest.approx(-np.log10(expected_p), rel=0.03)


@pytest.mark.parametrize("is_mixed", [False, True], ids=["linear", "mixed"])
@pytest.mark.parametrize("kind", ["quantitative", "binary", "dosages"])
def test_the_screen_loses_no_significant_pair(is_mixed, kind):
    """With relatives, structure, LD, rare alleles, missing calls, large effects and covariates."""
    rng, n_variants = np.random.default_rng(4), 36 if kind == "binary" else 90
    relatives = simulate_sibships(rng, 3, n_variants // 3, 60, 5)
    unrelated = simulate_chromosome(rng, n_variants, 500, correlation=0.9)
    dosages = np.hstack([relatives, unrelated])
    centred = centre_dosages(dosages)
    covariates = np.column_stack([np.arange(800) < 300, rng.normal(size=800)])
    interactions = sum(
        centred[a] * centred[b] * rng.choice([-0.6, 0.6])
        for a, b in rng.integers(n_variants, size=(14, 2))
    )
    main_effects = 1.5 * centred[0] + centred[-1]
    trait = main_effects + interactions + 2 * covariates.sum(axis=1) + rng.normal(size=800)
    if kind == "dosages":
        dosages = dosages * 0.8 + 0.4 * rng.random(dosages.shape)
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    source, model = fit_pair_model(
        dosages,
        trait > 2 if kind == "binary" else trait,
        covariates,
        chroms=np.arange(n_variants) * 3 // n_variants if is_mixed else None,
        binary=[0] if kind == "binary" else [],
    )
    scan = scan_pairs(source, model, np.arange(n_variants), min_reported_pairs=1)
    all_pairs = fit_pairs(source, model, np.array(list(combinations(range(n_variants), 2))))
    expected = all_pairs[all_pairs["neglog10p"] >= scan.threshold]
    assert len(expected) >= 3
    assert sorted(scan.pairs[["a", "b"]].values.tolist()) == expected[["a", "b"]].values.tolist()


@pytest.mark.parametrize("is_mixed", [False, True], ids=["linear", "mixed"])
def test_the_screen_loses_no_significant_genotypic_pair(is_mixed):
    rng = np.random.default_rng(8)
    dosages, chroms = simulate_sibships(rng, 3, 10, 60, 8), np.arange(30) // 10
    trait = rng.normal(size=480)
    for a, b in rng.integers(30, size=(6, 2)):
        trait += 3 * ((dosages[a] == 1) - 0.5) * ((dosages[b] == 1) - 0.5)
    dosages[rng.random(dosages.shape) < 0.03] = np.nan
    source, model = fit_pair_model(dosages, trait, chroms=chroms if is_mixed else None)
    scan = scan_pairs(source, model, np.arange(30), tests=BOTH_TESTS, min_reported_pairs=1)
    pairs = np.array(list(combinations(range(30), 2)))
    effects = [fit_genotypic_interaction(model, dosages[pair]) for pair in pairs]
    assert scan.tested_pair_count == len(pairs) + sum(effect.df > 1 for effect in effects)
    additive = fit_pairs(source, model, pairs)["neglog10p"]
    best = np.fmax(additive, [effect.neglog10p for effect in effects])
    assert (scan.pairs["test"] == "genotypic").sum() >= 3
    assert sorted(scan.pairs[["a", "b"]].values.tolist()) == pairs[best >= scan.threshold].tolist()


def test_a_large_ratio_on_the_risk_scale_admits_only_pairs_with_separation():
    rng = np.random.default_rng(12)
    dosages = rng.binomial(2, 0.5, (6, 3000)).astype(float)
    dosages[2] = dosages[1]
    cases = (dosages[0] > 0) & (dosages[1] > 0) & (rng.random(3000) < 0.6)
    source, model = fit_pair_model(dosages, cases, binary=[0])
    fit_null_model = WholeGenomeNullModel.fit_independent
    tester = CandidateTester(source, model, BOTH_TESTS, fit_null_model, 20, Runner())
    # Significance needs a statistic of 87, so only the first candidate is plausible at first.
    candidates = np.array([[0, 1, 80], [3, 4, 32], [0, 2, 31], [4, 5, 30]], float)
    pairs, considered_count = tester.fit_candidates(candidates, min_reported_pairs=1)
    assert considered_count == 4
    assert pairs[["a", "b"]].values.tolist() == [[0, 1], [0, 2]]
    assert (pairs["best_neglog10p"] > 20).all()


def test_variants_with_two_classes_get_only_the_additive_test():
    rng = np.random.default_rng(9)
    source, model = fit_pair_model(2 * rng.binomial(1, 0.5, (10, 200)), rng.normal(size=200))
    scan = scan_pairs(source, model, np.arange(10), tests=BOTH_TESTS)
    assert scan.tested_pair_count == 45
    assert scan.pairs["genotypic_df"].isna().all()


@pytest.mark.parametrize("is_binary", [False, True], ids=["quantitative", "binary"])
def test_selective_genotyping_does_not_inflate_the_mixed_model(is_binary):
    rng = np.random.default_rng(10)
    dosages, chroms = rng.binomial(2, 0.5, (200, 400)).astype(float), np.arange(200) // 20
    trait = simulate_trait(rng, dosages[100:], 0.3)[0]
    is_typed = np.abs(trait - trait.mean()) > trait.std()
    if is_binary:
        trait = trait > np.quantile(trait, 0.85)
        is_typed = trait | (rng.random(400) < 0.2)
    dosages[:100, ~is_typed] = np.nan
    source, model = fit_pair_model(dosages, trait, chroms=chroms, binary=[0] if is_binary else [])
    fits = fit_pairs(source, model, np.array(list(combinations(range(36), 2))))
    assert np.mean(neglog10p_to_z(fits["neglog10p"]) ** 2) == pytest.approx(1, abs=0.2)


def test_pairs_that_few_samples_have_are_calibrated_under_the_mixed_model():
    rng = np.random.default_rng(11)
    dosages, chroms = simulate_sibships(rng, 4, 50, 20, 10).astype(float), np.arange(200) // 50
    trait = simulate_trait(rng, dosages, 0.8)[0]
    dosages[::4][rng.random((50, 200)) > 0.2] = np.nan
    source, model = fit_pair_model(dosages, trait, chroms=chroms)
    fits = fit_pairs(source, model, np.array(list(combinations(range(0, 200, 4), 2)))).dropna()
    assert len(fits) > 500
    assert fits["n"].median() < 12
    assert np.mean(fits["neglog10p"] > 2) < 0.02
    assert fits["neglog10p"].max() < 4.5


def test_two_sets_give_each_pair_once_for_any_tile_size_and_thread_count(monkeypatch):
    rng = np.random.default_rng(5)
    source, model = fit_pair_model(rng.binomial(2, 0.5, (900, 200)), rng.normal(size=200))
    first, second = np.arange(0, 600), np.arange(300, 900)
    untiled = scan_pairs(source, model, first, second, runner=Runner(ThreadExecutor(1)))
    monkeypatch.setattr("compute.pairwise.tiling._TILE_CALLS", 1)
    tiled = scan_pairs(source, model, first, second, runner=Runner(ThreadExecutor(3)))
    assert untiled.tested_pair_count == tiled.tested_pair_count == 600 * 600 - 300 * 301 // 2
    assert untiled.pairs[["a", "b"]].equals(tiled.pairs[["a", "b"]])
    assert not untiled.pairs.duplicated(["a", "b"]).any()
    assert ((untiled.pairs["a"] < 600) & (untiled.pairs["b"] >= 300)).all()


def test_additive_traits_in_families_are_calibrated_only_under_the_mixed_model():
    rng = np.random.default_rng(6)
    dosages, chroms = simulate_sibships(rng, 10, 100, 30, 16), np.arange(1000) // 100
    pairs = np.column_stack([rng.integers(500, size=1500), rng.integers(500, 1000, size=1500)])
    traits = [simulate_trait(rng, dosages, 0.8)[0] for _ in range(4)]

    def compute_mean_chi_square(**options):
        fits = (fit_pairs(*fit_pair_model(dosages, trait, **options), pairs) for trait in traits)
        return np.mean([np.mean((fit["beta"] / fit["se"]) ** 2) for fit in fits])

    assert compute_mean_chi_square() > 1.5
    assert compute_mean_chi_square(chroms=chroms) == pytest.approx(1, abs=0.07)


def test_pairs_in_ld_with_a_stronger_pair_share_its_lead():
    rng = np.random.default_rng(7)
    dosages = np.vstack(
        [simulate_chromosome(rng, 60, 2000, correlation=0.9, maf=(0.4, 0.5)) for _ in range(2)]
    )
    centred = centre_dosages(dosages)
    trait = centred[10] * centred[70] - 0.7 * centred[50] * centred[110] + rng.normal(size=2000)
    source, model = fit_pair_model(dosages, trait)
    scan = scan_pairs(source, model, np.arange(120))
    lead_rows = find_lead_pairs(scan, LdReference(source, np.arange(2000)), np.arange(120) // 60)
    assert len(lead_rows) > 100
    assert scan.pairs.loc[np.unique(lead_rows), ["a", "b"]].values.tolist() == [[10, 70], [50, 110]]


@pytest.mark.parametrize(
    ("covariate", "is_small_scan"),
    [("ancestry", False), ("epistatic trait", True), ("epistatic trait", False)],
)
def test_a_pair_is_found_when_a_covariate_explains_most_of_its_product(
    covariate, is_small_scan, monkeypatch
):
    rng = np.random.default_rng(13)
    dosages, groups = rng.binomial(2, 0.3, (40, 3000)).astype(float), np.arange(3000) % 4
    if not is_small_scan:
        monkeypatch.setattr("compute.pairwise.covariate_bounds.MAX_COVARIATE_PAIRS", 0)
    if covariate == "ancestry":  # each variant is common in two groups, of which they share one
        monkeypatch.setattr("compute.pairwise.covariate_bounds._MAX_VARIANCE_HITS", 0)
        dosages[:2] = rng.binomial(2, 0.03 + 0.94 * np.array([groups % 2, groups // 2]))
    product = centre_dosages(dosages[:2]).prod(axis=0)
    covariates = np.eye(4)[groups, 1:]
    if covariate == "epistatic trait":
        covariates = (product + 0.35 * product.std() * rng.normal(size=3000))[:, None]
    fit = sm.OLS(product, build_design(dosages, 0, 1, covariates)[:, 1:]).fit()
    assert fit.rsquared > 0.8
    trait = 6.5 * product / np.sqrt(fit.ssr) + rng.normal(size=3000)
    source, model = fit_pair_model(dosages, trait, covariates)
    scan = scan_pairs(source, model, np.arange(40), min_reported_pairs=1)
    assert scan.pairs.loc[scan.pairs["significant"], ["a", "b"]].values.tolist() == [[0, 1]]


@pytest.mark.parametrize("typed_count", [8, 12, 16])
def test_few_typed_samples_with_bimodal_residuals_are_not_anticonservative(typed_count):
    rng = np.random.default_rng(typed_count)
    trait = np.sort(rng.normal(size=100))
    trait += 4 * np.sign(trait)
    is_typed = np.abs(np.arange(100) - 49.5) > 50 - typed_count / 2
    dosages = np.where(is_typed, rng.binomial(1, 0.5, (300, 100)), np.nan)
    pairs = np.column_stack(np.triu_indices(300, 1))
    neglog10p = fit_pairs(*fit_pair_model(dosages, trait), pairs)["neglog10p"].dropna()
    assert 0.01 < np.mean(neglog10p > -np.log10(0.05)) < 0.065
    assert np.mean(neglog10p > 3) < 1.5e-3
    assert neglog10p.max() < 6
