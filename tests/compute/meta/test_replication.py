"""Tests of the replication of interactions."""

import numpy as np
import pytest

from compute.meta.replication import compute_replication_z_threshold, replicate_interaction
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.simulation.genotypes import simulate_chromosome


@pytest.mark.parametrize(
    ("interaction_effect", "min_rate", "max_rate"), [(0, 0.02, 0.08), (0.5, 0.95, 1)]
)
def test_replication_is_calibrated_under_the_null_and_has_power(
    interaction_effect, min_rate, max_rate
):
    rng = np.random.default_rng(0)
    n_samples = 400
    intercept_basis = np.full((n_samples, 1), n_samples**-0.5)
    is_replicated = []
    for _ in range(300):
        dosages = simulate_chromosome(rng, 2, n_samples, correlation=0, maf=(0.3, 0.5))
        dosage_a, dosage_b = dosages
        genetic_value = dosage_a + dosage_b + interaction_effect * dosage_a * dosage_b
        trait = genetic_value + rng.normal(size=n_samples)
        outcome = Outcome(np.arange(n_samples), trait, intercept_basis, is_binary=False)
        model = WholeGenomeNullModel.fit_independent(outcome)
        effect = replicate_interaction(model, dosages, ("additive", "additive"))
        is_replicated.append(effect.z > compute_replication_z_threshold(1))
    assert min_rate <= np.mean(is_replicated) <= max_rate


@pytest.mark.parametrize("design", ["skewed", "unequal variance", "selective genotyping"])
def test_replication_is_calibrated_where_the_pooled_variance_is_wrong(design):
    rng, n_samples, z_scores = np.random.default_rng(0), 600, []
    intercept_basis = np.full((n_samples, 1), n_samples**-0.5)
    for _ in range(200):
        dosages = simulate_chromosome(rng, 2, n_samples, correlation=0, maf=(0.25, 0.3))
        trait = rng.normal(size=n_samples)
        if design == "unequal variance":
            trait *= np.exp(0.6 * dosages.sum(axis=0))
        elif design == "skewed":
            trait = np.exp(1.5 * trait)
        else:
            dosages[:, np.abs(trait) < 0.7] = np.nan
        outcome = Outcome(np.arange(n_samples), trait, intercept_basis, is_binary=False)
        model = WholeGenomeNullModel.fit_independent(outcome)
        z_scores.append(replicate_interaction(model, dosages, ("additive", "additive")).z)
    assert np.mean(np.abs(z_scores) > 1.96) <= 0.08
