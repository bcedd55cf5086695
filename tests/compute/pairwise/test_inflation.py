"""The corrections of a pair scan for unequal variances and for a shared environment."""

import numpy as np
import pytest
import statsmodels.api as sm

from compute.core.chunks import Runner
from compute.kinship.matrix import Kinship
from compute.mixed.shared_environment import SharedEnvironment
from compute.mixed.whole_genome import WholeGenomeNullFitter, WholeGenomeNullModel
from compute.pairwise import scan_pairs
from compute.pairwise.exact import fit_pairs
from compute.pairwise.inflation import (
    compute_variance_inflation,
    correct_for_unequal_variance,
    divide_statistics,
    estimate_environment_inflation,
)
from compute.robust.scores import fit_independent_null
from compute.simulation.genotypes import simulate_sibships
from compute.stats.pvalues import neglog10p_to_z
from testing.gwas import make_genotype_source


def test_the_inflation_equals_the_ratio_of_the_sandwich_to_the_classical_variance():
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, [[0.2], [0.4]], (2, 40_000)).astype(np.float32)
    trait = np.exp(0.5 * dosages[0] - 0.2 * dosages[1]) * rng.normal(size=40_000)
    fit = sm.OLS(trait, sm.add_constant(np.column_stack([*dosages, dosages.prod(axis=0)]))).fit()
    additive = compute_variance_inflation(dosages, trait)[0, 0]
    assert additive == pytest.approx((fit.HC0_se[-1] / fit.bse[-1]) ** 2, rel=0.06)
    assert additive > 1.8


@pytest.mark.parametrize("tests", [("additive",), ("genotypic",)])
def test_a_variance_effect_leaves_only_the_true_pair_significant(tests):
    rng = np.random.default_rng(1)
    dosages = rng.binomial(2, 0.25, (200, 1000)).astype(np.float32)
    trait = np.exp(0.8 * dosages[0]) * rng.normal(size=1000) + 2 * dosages[0] * (dosages[1] - 0.5)
    model = WholeGenomeNullModel(fit_independent_null(trait, np.empty((1000, 0))))
    source = make_genotype_source(dosages)
    scan = scan_pairs(source, model, np.array([0]), np.arange(200), tests=tests)
    assert scan.pairs["significant"].sum() > 3
    pairs = correct_for_unequal_variance(scan, source, model, Runner()).pairs
    assert pairs.loc[pairs["significant"], "b"].tolist() == [1]


def test_environment_inflation_equals_the_mean_chi_square_of_null_pairs_in_twins():
    rng = np.random.default_rng(0)
    dosages = simulate_sibships(rng, 20, 150, 300, 1).repeat(2, axis=1)
    source, variants = make_genotype_source(dosages), np.arange(3000)
    kinship = Kinship.of(source, variants, variants // 150)
    environment = SharedEnvironment(kinship, 1, Runner())
    pairs = rng.integers([0, 1500], [1500, 3000], (6000, 2))
    for shared_sd, is_inflated in [(0, False), (1.3, True)]:
        trait = rng.normal(size=600) + rng.normal(0, shared_sd, 300).repeat(2)
        outcome = fit_independent_null(trait, np.empty((600, 0))).outcome
        model = WholeGenomeNullFitter(kinship, 1, Runner()).fit(outcome)
        inflation = estimate_environment_inflation(model, environment)
        z = neglog10p_to_z(fit_pairs(source, model, pairs)["neglog10p"].to_numpy())
        assert (inflation > 1) == is_inflated
        assert np.nanmean(z**2) == pytest.approx(inflation, abs=0.05)


def test_dividing_the_statistics_keeps_the_estimates_and_can_end_significance():
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.4, (20, 2000)).astype(np.float32)
    trait = 0.25 * (dosages[0] - 0.8) * (dosages[1] - 0.8) + rng.normal(size=2000)
    model = WholeGenomeNullModel(fit_independent_null(trait, np.empty((2000, 0))))
    scan = scan_pairs(make_genotype_source(dosages), model, np.arange(20))
    before, after = (each.pairs.iloc[0] for each in (scan, divide_statistics(scan, 4)))
    assert (after["beta"], after["se"]) == (before["beta"], 2 * before["se"])
    assert neglog10p_to_z(after["neglog10p"]) == pytest.approx(
        neglog10p_to_z(before["neglog10p"]) / 2, rel=1e-4
    )
    assert (before["significant"], after["significant"]) == (True, False)
