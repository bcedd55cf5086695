"""The GPU screen against the Numba screen."""

import numpy as np
import pandas as pd
import pytest

from compute.core.chunks import Runner
from compute.pairwise import scan_pairs
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import ScreenModel
from compute.pairwise.tiling import screen_pairs
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import TORCH_DEVICE, fit_pair_model

TRAIT_KINDS = ["quantitative", "binary", "dosages"]
TEST_CHOICES = {
    "additive": {},
    "genotypic": {"additive": False, "genotypic": True},
    "both": {"genotypic": True},
}


def simulate_cohort(kind, n_samples, n_variants, **model_options):
    """Simulate LD, rare and constant variants, missing calls, large effects and interactions."""
    rng, group_size = np.random.default_rng(0), n_variants // 4
    dosages = np.vstack(
        [
            simulate_chromosome(rng, 2 * group_size, n_samples, correlation=0, maf=(0.05, 0.5)),
            simulate_chromosome(rng, group_size, n_samples, correlation=0.9),
            simulate_chromosome(rng, group_size, n_samples, correlation=0.3, maf=(0.001, 0.05)),
        ]
    ).astype(float)
    dosages[-1] = 0
    dosages[-2] = dosages[-3] > 0
    dosages[-3] = dosages[-2]
    centred = dosages - dosages.mean(axis=1, keepdims=True)
    covariates = rng.normal(size=(n_samples, 2))
    trait = centred[0] - centred[1] + covariates[:, 0] + rng.normal(size=n_samples)
    for a, b in rng.integers(3 * group_size, size=(8, 2)):
        trait += 0.7 * centred[a] * centred[b]
    if kind == "binary":
        trait, model_options["binary"] = (trait > 1).astype(float), [0]
    if kind == "dosages":
        dosages = 0.8 * dosages + 0.4 * rng.random(dosages.shape)
    missing_rates = rng.choice([0, 0.01, 0.1, 0.6], (n_variants, 1), p=[0.5, 0.4, 0.08, 0.02])
    dosages[rng.random(dosages.shape) < missing_rates] = np.nan
    trait[:7] = np.nan
    return fit_pair_model(dosages, trait, covariates, **model_options)


def create_screen(source, model, **tests):
    screen_model = ScreenModel.from_null_model(model, **tests)
    return PairScreen(source, screen_model, floor=0, min_candidates=1)


def index_by_pair(candidates):
    index = pd.MultiIndex.from_arrays(candidates[:, :2].astype(int).T)
    return pd.Series(candidates[:, 2], index).sort_index()


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr("compute.pairwise.torch_screen.MAX_TILE_VARIANTS", 128)


def assert_equal_screens(screen, variant_count):
    variants = np.arange(variant_count)
    actual, actual_count = screen_pairs(screen, variants, variants, "", Runner(device=TORCH_DEVICE))
    expected, expected_count = screen_pairs(screen, variants, variants, "", Runner())
    assert actual_count == expected_count
    pd.testing.assert_series_equal(
        index_by_pair(actual) ** 0.5, index_by_pair(expected) ** 0.5, rtol=1e-4, atol=2e-3
    )


@pytest.mark.parametrize("tests", TEST_CHOICES)
@pytest.mark.parametrize("kind", TRAIT_KINDS)
def test_every_statistic_and_the_test_count_equal_those_of_the_numba_screen(kind, tests):
    screen = create_screen(*simulate_cohort(kind, 403, 140), **TEST_CHOICES[tests])
    assert_equal_screens(screen, 140)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("is_mixed", [False, True], ids=["linear", "mixed"])
@pytest.mark.parametrize("kind", TRAIT_KINDS)
def test_a_scan_reports_the_same_pairs_on_either_device(kind, is_mixed):
    chroms = np.arange(280) // 70 if is_mixed else None
    source, model = simulate_cohort(kind, 1600 if kind == "binary" else 900, 280, chroms=chroms)
    actual, expected = (
        scan_pairs(
            source,
            model,
            np.arange(200),
            np.arange(50, 280),
            tests=("additive", "genotypic"),
            min_reported_pairs=40,
            runner=Runner(device=device),
        )
        for device in (TORCH_DEVICE, "cpu")
    )
    assert expected.pairs["significant"].any()
    assert actual.tested_pair_count == expected.tested_pair_count
    pd.testing.assert_frame_equal(actual.pairs, expected.pairs, rtol=1e-6)


@pytest.mark.parametrize("has_outlier", [False, True])
def test_complete_calls_give_the_same_statistics_also_with_an_outlier(has_outlier):
    rng = np.random.default_rng(1)
    trait = np.append(rng.normal(size=999), 500 if has_outlier else 0)
    source, model = fit_pair_model(rng.binomial(2, 0.3, (50, 1000)), trait)
    for tests in TEST_CHOICES.values():
        assert_equal_screens(create_screen(source, model, **tests), 50)


def test_variants_that_vary_in_different_samples_give_the_same_statistics():
    """Two merged arrays, whose untyped calls are stored as the mean dosage."""
    rng = np.random.default_rng(2)
    dosages = rng.binomial(2, 0.5, (40, 1000)).astype(float)
    dosages[:20, 550:], dosages[20:, :450] = 1, 1
    assert_equal_screens(create_screen(*fit_pair_model(dosages, rng.normal(size=1000))), 40)
