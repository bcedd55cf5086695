"""The two-stage screen of large scans, against the screen of all samples."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from compute.core.chunks import Runner
from compute.pairwise import scan_pairs
from compute.pairwise.prescreen import MIN_SAMPLES, plan_prescreen
from compute.pairwise.rescoring import rescore_pairs
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import ScreenModel
from compute.pairwise.tiling import screen_pairs
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import centre_dosages, fit_pair_model

VARIANTS = np.arange(320)
KINDS = ["calls", "missing", "dosages"]


def simulate_dosages(rng, kind, n_variants, n_samples):
    """Simulate LD, with some rare variants and a duplicate."""
    dosages = simulate_chromosome(rng, n_variants, n_samples, correlation=0.7, maf=(0.01, 0.5))
    dosages = dosages.astype(float)
    dosages[-2:] = rng.binomial(2, 0.3, n_samples)
    if kind == "dosages":
        dosages = np.round(0.9 * dosages + 0.2 * rng.random(dosages.shape), 3)
    if kind != "calls":
        dosages[::3][rng.random(dosages[::3].shape) < 0.05] = np.nan
    return dosages


def create_screen(source, model, floor=0.0):
    return PairScreen(source, ScreenModel.from_null_model(model, genotypic=True), floor, 2)


def plan_default_prescreen(source, model):
    return plan_prescreen(create_screen(source, model, 12.0), model, (VARIANTS, VARIANTS), 5.5)


@pytest.mark.parametrize("kind", KINDS)
def test_listed_pairs_get_the_statistics_of_their_tile(kind, monkeypatch):
    monkeypatch.setattr("compute.pairwise.rescoring._GROUP_CALLS", 15 * 700)
    rng = np.random.default_rng(0)
    screen = create_screen(
        *fit_pair_model(simulate_dosages(rng, kind, 40, 700), rng.normal(size=700))
    )
    expected, test_count = screen((np.arange(40), np.arange(40)))
    rows = rescore_pairs(screen, np.column_stack(np.triu_indices(40, 1)), Runner())
    assert rows[:, 3].sum() == test_count
    actual = rows[rows[:, 3] > 0, :3]
    np.testing.assert_allclose(sorted(actual.tolist()), sorted(expected.tolist()), 1e-5, 1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_prescreen_changes_no_significant_pair_and_no_count(kind, monkeypatch):
    rng = np.random.default_rng(1)
    dosages = simulate_dosages(rng, kind, len(VARIANTS), MIN_SAMPLES)
    centred = centre_dosages(np.nan_to_num(dosages))
    trait = rng.normal(size=MIN_SAMPLES) + 0.7 * centred[5]
    for a, b in [(5, 200), *rng.integers(len(VARIANTS), size=(15, 2))]:
        trait += 7 * centred[a] * centred[b] / np.linalg.norm(centred[a] * centred[b])
    source, model = fit_pair_model(dosages, trait)
    assert plan_default_prescreen(source, model) is not None

    def scan_overlapping_sets():
        options = {"tests": ("additive", "genotypic"), "min_reported_pairs": 1}
        return scan_pairs(source, model, VARIANTS[:300], VARIANTS[20:], **options)

    actual = scan_overlapping_sets()
    monkeypatch.setattr("compute.pairwise.scan.plan_prescreen", lambda *_: None)
    expected = scan_overlapping_sets()
    assert expected.pairs["significant"].sum() >= 8
    assert actual.tested_pair_count == expected.tested_pair_count
    pd.testing.assert_frame_equal(actual.pairs, expected.pairs)


def test_the_tails_keep_the_predicted_proportion_of_a_z_and_pass_few_pairs():
    rng = np.random.default_rng(2)
    dosages = rng.binomial(2, 0.3, (len(VARIANTS), MIN_SAMPLES))
    prescreen = plan_default_prescreen(*fit_pair_model(dosages, rng.normal(size=MIN_SAMPLES)))
    passing, _ = screen_pairs(prescreen.tail_screen, VARIANTS, VARIANTS, "", Runner())
    assert 0 < len(passing) < 0.01 * len(VARIANTS) ** 2 / 2
    levels = np.zeros(MIN_SAMPLES)
    levels[prescreen.tail_screen.model.samples] = prescreen.tail_screen.model.levels
    assert np.mean(levels != 0) == pytest.approx(0.3, abs=0.001)
    assert np.corrcoef(levels, prescreen.screen.model.levels)[0, 1] == pytest.approx(0.86, abs=0.02)
    overflowing = replace(prescreen, tail_screen=replace(prescreen.tail_screen, max_candidates=3))
    assert overflowing.screen_pairs(VARIANTS, VARIANTS, "", Runner()) is None


@pytest.mark.parametrize("kind", ["binary", "heavy tails", "ties", "spike", "twins"])
def test_a_trait_whose_tails_would_understate_a_pair_is_not_prescreened(kind):
    rng = np.random.default_rng(3)
    dosages, options = rng.binomial(2, 0.3, (len(VARIANTS), MIN_SAMPLES)), {}
    trait = rng.laplace(size=MIN_SAMPLES)
    if kind == "binary":
        trait, options = 1.0 * (trait > 0), {"binary": [0]}
    if kind == "ties":
        trait = np.sign(trait)
    if kind == "spike":  # as of a change score that is mostly 0, and then adjusted for covariates
        trait = (trait > 0) * rng.normal(0.5, 1, MIN_SAMPLES) + rng.normal(0, 0.3, MIN_SAMPLES)
    if kind == "twins":  # 40 genotypes of 200 samples each, so the GRM explains every product
        dosages = np.tile(dosages[:, :40], MIN_SAMPLES // 40)
        trait = rng.normal(size=MIN_SAMPLES) + centre_dosages(dosages).sum(axis=0) / 10
        options = {"chroms": VARIANTS // 80}
    assert plan_default_prescreen(*fit_pair_model(dosages, trait, **options)) is None


def test_inbred_variants_are_all_left_to_the_screen_of_all_samples():
    rng = np.random.default_rng(4)
    dosages = 2 * rng.binomial(1, 0.3, (len(VARIANTS), MIN_SAMPLES))
    prescreen = plan_default_prescreen(*fit_pair_model(dosages, rng.normal(size=MIN_SAMPLES)))
    assert prescreen.screen_pairs(VARIANTS, VARIANTS, "", Runner()) is None
