"""The mixed model with a sparse prior: its power, its calibration, and when it is chosen."""

import numpy as np
import pytest

from compute.core.chunks import Runner
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.pairwise.exact import fit_pairs
from testing.simulations.sparse import SparseScanSimulation


@pytest.mark.parametrize(
    ("kind", "prevalence", "min_gain", "tolerance"),
    [("siblings", None, 1.2, 0.15), ("structured", None, 1.3, 0.07), ("siblings", 0.3, 1.03, 0.07)],
)
def test_power_rises_and_chromosomes_without_effects_stay_calibrated(
    kind, prevalence, min_gain, tolerance
):
    simulation = SparseScanSimulation.create(kind, 2000, chrom_size=250)
    trait, causal = simulation.simulate_trait(0, 15, prevalence)
    baseline, scan = (
        simulation.scan_trait(trait, causal, is_sparse=is_sparse) for is_sparse in (False, True)
    )
    assert scan.is_sparse
    assert scan.causal_chi_squares.mean() > min_gain * baseline.causal_chi_squares.mean()
    assert scan.null_chi_squares.mean() < 1.13
    assert scan.null_chi_squares.mean() == pytest.approx(
        baseline.null_chi_squares.mean(), abs=tolerance
    )


def test_an_environment_shared_by_siblings_does_not_inflate_the_sparse_model():
    simulation = SparseScanSimulation.create("siblings", 1200, chrom_size=150)
    trait, causal = simulation.simulate_trait(0, 8)
    scan = simulation.scan_trait(trait + 0.5 * simulation.environment, causal, is_sparse=True)
    assert scan.is_sparse
    assert scan.null_chi_squares.mean() == pytest.approx(1, abs=0.12)


def test_a_polygenic_trait_keeps_the_infinitesimal_model():
    simulation = SparseScanSimulation.create("unrelated", 1000, chrom_size=100)
    assert not simulation.scan_trait(*simulation.simulate_trait(0, 600), is_sparse=True).is_sparse


def test_pair_tests_gain_power_and_stay_calibrated():
    simulation = SparseScanSimulation.create("unrelated", 2100, chrom_size=250)
    trait, _ = simulation.simulate_trait(0, 15)
    first, second = simulation.dosages[[10, 2400]]
    trait += 0.4 * (first - first.mean()) * (second - second.mean())
    kinship = Kinship.of(simulation.source, np.arange(2500), simulation.chroms)
    outcome = fit_nulls(trait[:, None]).fitted[0].outcome
    null_pairs = np.random.default_rng(0).integers([0, 1250], [1250, 2500], size=(200, 2))
    pairs = np.vstack([[10, 2400], null_pairs])
    baseline, results = (
        fit_pairs(
            simulation.source,
            WholeGenomeNullFitter(kinship, 1, Runner(), is_sparse).fit(outcome, dense_up_to=0),
            pairs[: len(pairs) if is_sparse else 1],
        )
        for is_sparse in (False, True)
    )
    assert results["se"][0] < 0.9 * baseline["se"][0]
    assert results["beta"][0] == pytest.approx(0.4, abs=3 * results["se"][0])
    assert 0.75 < np.mean((results["beta"] / results["se"])[1:] ** 2) < 1.25
