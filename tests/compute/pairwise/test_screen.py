"""The CPU screen's statistic and number of tests, against dense regressions."""

from itertools import combinations

import numpy as np
import pytest

from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import ScreenModel
from compute.pairwise.statistic import CHI2_PER_DF
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import fit_pair_model


def fit_reference(design, residuals):
    coefficients, _, rank, _ = np.linalg.lstsq(design, residuals, rcond=1e-9)
    return np.sum((residuals - design @ coefficients) ** 2), rank


def compute_reference_statistic(a, b, levels, test):
    """Return one pair's chi-square and degrees of freedom, by least squares."""
    fewer_calls = min(~np.isnan(a), ~np.isnan(b), key=np.sum)
    is_complete = ~np.isnan(a + b)
    a, b, residuals = a[is_complete], b[is_complete], levels[is_complete]
    if test == "additive":
        main, interaction = np.column_stack([np.ones(len(a)), a, b]), (a * b)[:, None]
    else:
        a, b = np.rint(a).astype(int), np.rint(b).astype(int)
        main, interaction = np.hstack([np.eye(3)[a], np.eye(3)[b]]), np.eye(9)[3 * a + b]
    null_rss, null_rank = fit_reference(main, residuals)
    rss, rank = fit_reference(np.hstack([main, interaction]), residuals)
    df = rank - null_rank if test == "genotypic" or null_rank == 3 else 0
    pooled_rss = rss + len(a) * (levels[fewer_calls].var() - residuals.var())
    term_count = 4 if test == "additive" else df + 5
    return (null_rss - rss) / pooled_rss * (len(a) - term_count), df


@pytest.mark.parametrize("test", ["additive", "genotypic"])
@pytest.mark.parametrize("kind", ["calls", "missing", "dosages"])
def test_the_statistic_equals_least_squares_on_the_rounded_residuals(kind, test):
    rng = np.random.default_rng(0)
    dosages = simulate_chromosome(rng, 40, 331, correlation=0.8, maf=(0.03, 0.5)).astype(float)
    dosages[5], dosages[6], dosages[7] = dosages[4], 0, 2 * (dosages[8] > 0)
    trait = 3 * dosages[3] + dosages[3] * dosages[30] + rng.normal(size=331)
    trait[0], trait[1] = 12, np.nan
    if kind == "dosages":
        dosages = np.round(0.8 * dosages + 0.4 * rng.random(dosages.shape), 3)
    if kind != "calls":
        dosages[::3][rng.random((14, 331)) < 0.05] = np.nan
    source, model = fit_pair_model(dosages, trait)
    screen_model = ScreenModel.from_null_model(
        model, additive=test == "additive", genotypic=test == "genotypic"
    )
    screen = PairScreen(source, screen_model, floor=0, min_candidates=1)
    candidates, test_count = screen((np.arange(40), np.arange(40)))

    expected = {}
    for a, b in combinations(range(40), 2):
        pair = dosages[[a, b]][:, screen_model.samples]
        chi2, df = compute_reference_statistic(*pair, screen_model.levels, test)
        if df > 0:
            expected[a, b] = max(chi2 - CHI2_PER_DF * (df - 1), 0)
    assert test_count == len(expected) > 500
    actual = {(int(a), int(b)): statistic for a, b, statistic in candidates}
    assert actual == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_no_counter_overflows_when_many_samples_share_a_genotype_and_a_level():
    rng, n_samples = np.random.default_rng(1), 200_001
    dosages = 2.0 * (rng.random((4, n_samples)) < 0.45)  # each smaller class exceeds 16 bits
    dosages[3, ::50] = np.nan
    trait = (rng.random(n_samples) < 0.02 + 0.002 * dosages[0] * dosages[1]).astype(float)
    source, model = fit_pair_model(dosages, trait)
    screen_model = ScreenModel.from_null_model(model)
    screen = PairScreen(source, screen_model, floor=0, min_candidates=1)
    candidates, _ = screen((np.arange(4), np.arange(4)))
    expected = {
        (a, b): compute_reference_statistic(*dosages[[a, b]], screen_model.levels, "additive")[0]
        for a, b in combinations(range(4), 2)
    }
    actual = {(int(a), int(b)): statistic for a, b, statistic in candidates}
    assert actual == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_rounding_the_residuals_barely_changes_them():
    rng = np.random.default_rng(1)
    _, model = fit_pair_model(rng.binomial(2, 0.5, (2, 2000)), rng.lognormal(size=2000))
    levels = ScreenModel.from_null_model(model).levels
    assert np.corrcoef(levels, model.residuals)[0, 1] ** 2 > 0.99


def test_approximating_most_pairs_of_dosages_changes_no_candidate():
    rng = np.random.default_rng(2)
    calls = simulate_chromosome(rng, 300, 2500, correlation=0.7, maf=(0.02, 0.5))
    dosages = np.round(0.8 * calls + 0.4 * rng.random(calls.shape), 3)
    dosages[::7][rng.random((43, 2500)) < 0.1] = np.nan
    trait = dosages[[3, 150]].sum(axis=0) + 0.4 * dosages[3] * dosages[4] + rng.normal(size=2500)
    source, model = fit_pair_model(dosages, trait)
    screen_model, tile = ScreenModel.from_null_model(model, genotypic=True), (np.arange(300),) * 2
    every_pair, expected_count = PairScreen(source, screen_model, 0, 1)(tile)
    candidates, test_count = PairScreen(source, screen_model, 9, 1)(tile)
    expected = every_pair[every_pair[:, 2] >= 9]
    assert len(expected) > 100
    assert test_count == expected_count
    assert sorted(candidates.tolist()) == sorted(expected.tolist())
