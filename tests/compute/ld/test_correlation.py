"""Tests of r², LD scores and clumping."""

import numpy as np
import pandas as pd
import pytest

from compute.genome.intervals import find_window_bounds
from compute.ld.correlation import LdReference, compute_ld_scores
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import make_genotype_source


@pytest.mark.parametrize("n_samples", [31, 64, 201])
def test_r2_and_ld_scores_equal_pandas(n_samples):
    rng = np.random.default_rng(n_samples)
    dosages = simulate_chromosome(rng, 40, n_samples + 9, correlation=0.8, maf=(0.2, 0.5))
    dosages[::2][rng.random((20, n_samples + 9)) < 0.1] = np.nan
    reference = LdReference(make_genotype_source(dosages), np.arange(9, n_samples + 9))
    variants = np.arange(40)

    table = pd.DataFrame(dosages[:, 9:].T)
    expected_r2 = table.corr().to_numpy() ** 2
    variants_a, variants_b = np.indices((40, 40)).reshape(2, -1)
    r2 = reference.load_panel(variants).compute_r2(variants_a, variants_b)
    np.testing.assert_allclose(r2, expected_r2.ravel(), atol=1e-12)

    is_called = table.notna().to_numpy(int)
    unbiased_r2 = expected_r2 - (1 - expected_r2) / (is_called.T @ is_called - 2)
    is_in_window = np.abs(variants - variants[:, None]) <= 5
    annotations = np.column_stack([np.ones(40, bool), variants % 3 == 0])
    ld_scores = compute_ld_scores(reference, variants, 10 * variants, annotations, window=50)
    np.testing.assert_allclose(ld_scores, (unbiased_r2 * is_in_window) @ annotations)


def test_index_variants_of_many_scans_equal_clumping_each_scan():
    rng = np.random.default_rng(8)
    dosages = simulate_chromosome(rng, 700, 300, correlation=0.9, maf=(0.05, 0.5))
    dosages[rng.random(dosages.shape) < 0.02] = np.nan
    dosages[40] = 1  # a constant variant, whose r² is unknown
    variants = np.arange(700)
    panel = LdReference(make_genotype_source(dosages), np.arange(300)).load_panel(variants)
    window_bounds = find_window_bounds([(np.cumsum(rng.integers(50, size=700)), 2000)])
    priorities = rng.random((9, 700))
    orders = [np.argsort(-priority) for priority in priorities]
    results = panel.find_index_variants(orders, window_bounds, r2=0.2)
    for index_variants, priority in zip(results, priorities, strict=True):
        assert 20 < len(index_variants) < 400
        clumps = panel.clump_variants(variants, priority, window_bounds, r2=0.2)
        assert list(index_variants) == list(np.unique(clumps))
