"""Test the fine-mapping of one gene against full enumeration."""

import numpy as np
import pytest
from scipy import special

from compute.eqtel.mapping import GeneRegression
from compute.simulation.genotypes import simulate_chromosome
from testing.oracles.eqtel import enumerate_causal_sets


@pytest.mark.parametrize("seed", range(3))
def test_pips_and_effects_match_full_enumeration(seed):
    rng = np.random.default_rng(seed)
    dosages = simulate_chromosome(rng, 8, 120, correlation=0.85, maf=(0.3, 0.4)).astype(float)
    dosages[7] = dosages[1]
    dosages -= dosages.mean(axis=1, keepdims=True)
    expression = 0.6 * dosages[1] - 0.5 * dosages[4] + rng.normal(size=120)
    regression = GeneRegression.from_residuals(dosages, expression)
    prior = rng.uniform(0.02, 0.4, 8)

    posterior = regression.sample_posterior(prior, 5000, rng)

    inclusion, log_bayes_factors = enumerate_causal_sets(regression)
    set_probabilities = special.softmax(log_bayes_factors + inclusion @ special.logit(prior))
    np.testing.assert_allclose(posterior.pip, set_probabilities @ inclusion, atol=0.012)
    odds = prior / (1 - prior)
    assert posterior.pip[1] / posterior.pip[7] == pytest.approx(odds[1] / odds[7], rel=1e-3)
    designs = [regression.x[is_member] for is_member in inclusion]
    fitted = [np.linalg.lstsq(design.T, regression.y)[0] @ design for design in designs]
    actual_fitted = regression.compute_effects(posterior).mean @ regression.x
    np.testing.assert_allclose(actual_fitted, set_probabilities @ fitted, atol=0.003)


def test_unconverged_gene_uses_the_longest_chains_and_is_flagged(monkeypatch):
    """Two variants in near-perfect LD have an effect only jointly, so few chains find them."""
    rng = np.random.default_rng(0)
    dosages = rng.normal(size=(300, 200))
    dosages[1] = dosages[0] + 0.1 * rng.normal(size=200)
    expression = 8 * (dosages[1] - dosages[0]) + rng.normal(size=200)
    regression = GeneRegression.from_residuals(dosages, expression)
    monkeypatch.setattr("compute.eqtel.mapping.SWEEP_SCHEDULE", (1000, 2000))
    posteriors = [regression.sample_until_converged(np.full(300, 0.002), rng) for _ in range(6)]
    ambiguous = [posterior for posterior in posteriors if 0.2 < posterior.pip[0] < 0.8]
    assert {(posterior.n_sweeps, posterior.converged) for posterior in ambiguous} == {(2000, False)}
