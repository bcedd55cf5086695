"""Tests that published aggregates disclose no small group of samples."""

import numpy as np
import pytest

from compute.stats import disclosure
from compute.stats.disclosure import compute_genotype_means, compute_safe_histogram


@pytest.mark.parametrize("seed", range(20))
def test_histogram_counts_all_samples_in_bins_of_five_and_hides_outliers(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.standard_t(2, rng.integers(4, 400)).round(seed % 3), 1e6)
    bins = compute_safe_histogram(values)
    assert bins["n"].sum() == len(values)
    assert bins["n"].min() >= 5
    assert (bins["high"] > bins["low"]).all()
    assert len(values) < 10 or bins["high"].max() < 1e3


def test_histogram_counts_match_the_bin_edges():
    values = np.random.default_rng(0).normal(size=500)
    bins = compute_safe_histogram(values)
    edges = [-np.inf, *bins["high"][:-1], np.inf]
    assert bins["n"].tolist() == np.histogram(values, edges)[0].tolist()
    assert compute_safe_histogram(values[:4]).empty


@pytest.mark.parametrize("spike", [-50, 264])
def test_histogram_keeps_a_spike_in_one_narrow_bin(spike):
    deaths = np.append(np.random.default_rng(0).normal(100, 15, 78), [170, 200, 230])
    bins = compute_safe_histogram(np.append(deaths, [spike] * 35))
    (spike_bin,) = bins[(bins["low"] <= spike) & (bins["high"] > spike)].itertuples()
    assert spike_bin.n == 35
    assert spike_bin.high - spike_bin.low == (bins["high"] - bins["low"]).min()


def test_large_cells_are_all_shown_exactly():
    rng = np.random.default_rng(0)
    dosages, trait = rng.integers(2, size=(2, 200)).astype(float), rng.normal(size=200)
    cells = compute_genotype_means(dosages, trait, [(0,), (0, 1)])
    assert cells["n"].notna().all()
    assert cells["genotypes"].iloc[-1] == [1, 1]
    values = trait[dosages.sum(axis=0) == 2]
    expected = [len(values), values.mean(), values.std(ddof=1) / len(values) ** 0.5]
    assert cells[["n", "mean", "se"]].iloc[-1].tolist() == pytest.approx(expected)


def test_small_cell_causes_complementary_suppression():
    dosages = np.repeat([0.0, 1, 2], [60, 20, 3])[None]
    cells = compute_genotype_means(dosages, np.arange(83.0), [(0,)])
    assert cells["n"].notna().tolist() == [True, False, False]
    assert cells[["mean", "se"]][1:].isna().all(axis=None)


@pytest.mark.parametrize("seed", range(15))
def test_no_linear_combination_of_shown_cells_isolates_a_small_group(seed, monkeypatch):
    monkeypatch.setattr(disclosure, "_BLOCK_CELLS", [4, 128][seed % 2])
    rng = np.random.default_rng(seed)
    dosages = rng.binomial(2, 0.3, (3, 150)).astype(float)
    dosages[rng.random(dosages.shape) < 0.005] = np.nan
    variant_sets = [(0,), (1,), (2,), (0, 1), (0, 2), (0, 1, 2)]
    cells = compute_genotype_means(dosages, rng.normal(size=150), variant_sets)
    cell_masks = np.array(
        [
            (cell.genotypes == dosages[list(variant_sets[cell.set])].T).all(axis=1)
            for cell in cells.itertuples()
        ]
    )
    shown_masks = np.vstack([cell_masks[cells["n"].notna()], np.ones(150)])
    assert len(shown_masks) > 5
    shown_rank = np.linalg.matrix_rank(shown_masks)
    for group in (*cell_masks, *np.eye(150), *np.isnan(dosages)):
        if 0 < group.sum() < 5:
            assert np.linalg.matrix_rank(np.vstack([shown_masks, group])) > shown_rank
