"""Test the regulatory prior against PyMC, and the calibration of fine-mapping under it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from compute.eqtel.model import EqtelModel
from compute.eqtel.prior import PriorRates
from compute.simulation.genotypes import simulate_chromosome
from testing.oracles.eqtel import enumerate_causal_sets
from testing.simulations.coordinated import SERIAL_RUNNER
from testing.simulations.eqtel import SimulatedGenes, compute_precision_at_recall


def test_feature_weights_match_pymc():
    """With six variants per gene, PyMC can sum over every set of causal variants."""
    import pymc as pm

    rng = np.random.default_rng(1)
    rates = PriorRates(
        regulator_causal_probability=0.5, causal_probability_ratio=20, regulator_proportion=0.2
    )
    dosages = simulate_chromosome(rng, 400, 60, correlation=0.8)
    genes = SimulatedGenes.simulate(rng, dosages, n_genes=40, window_size=6, feature_shift=1.5)
    genes = replace(genes, features=genes.features[..., :2])
    model = EqtelModel.fit_prior(genes, range(40), rates, runner=SERIAL_RUNNER)

    enumerations = list(map(enumerate_causal_sets, genes.iterate_regressions(range(40))))
    inclusion = enumerations[0][0].astype(float)
    log_bayes_factors = np.array([values for _, values in enumerations]).clip(-1e3)
    features = (genes.features - genes.features.mean(axis=(0, 1))) / genes.features.std(axis=(0, 1))
    with pm.Model():
        weights = pm.Normal("weights", [special.logit(0.2), 0, 0], 1)
        prior = 0.025 + 0.475 * pm.math.sigmoid(weights[0] + features @ weights[1:])
        log_joint = (
            log_bayes_factors
            + pm.math.log(prior) @ inclusion.T
            + pm.math.log(1 - prior) @ (1 - inclusion).T
        )
        pm.Potential("expression", pm.math.logsumexp(log_joint, axis=1).sum())
        trace = pm.sample(
            1000,
            tune=300,
            chains=1,
            compile_kwargs={"mode": "FAST_COMPILE"},
            progressbar=False,
            compute_convergence_checks=False,
            random_seed=1,
        )

    expected = trace.posterior["weights"].to_numpy()[0]
    actual = model.weights.draws.reshape(-1, 3)
    assert model.weights.converged
    standardized_bias = (actual.mean(axis=0) - expected.mean(axis=0)) / expected.std(axis=0)
    np.testing.assert_allclose(standardized_bias, 0, atol=0.3)
    np.testing.assert_allclose(actual.std(axis=0), expected.std(axis=0), rtol=0.2)
    assert expected[:, 1:].mean(axis=0).min() > 2 * expected[:, 1:].std(axis=0).max()


def test_pips_are_calibrated_and_informative_features_increase_precision():
    dosages = simulate_chromosome(
        np.random.default_rng(2), 3000, 250, correlation=0.97, maf=(0.3, 0.35)
    )
    precisions = []
    for feature_shift in (0, 1):
        genes = SimulatedGenes.simulate(np.random.default_rng(3), dosages, 80, 400, feature_shift)
        model, results = genes.fit_model(SERIAL_RUNNER)
        pips = np.array([posterior.pip for posterior, _ in results])
        for lower, upper in ((0.02, 0.3), (0.3, 1)):
            in_bin = (lower < pips) & (pips <= upper)
            sd = np.sqrt(pips[in_bin] @ (1 - pips[in_bin]))
            assert genes.causal[in_bin].sum() == pytest.approx(pips[in_bin].sum(), abs=3 * sd)

        is_covered = []
        for is_causal, (_, credible_sets) in zip(genes.causal, results, strict=True):
            is_covered += [is_causal[members].any() for members, _ in credible_sets]
        assert len(is_covered) > 60
        assert np.mean(is_covered) > 0.92
        assert model.weights.draws[..., 1:].mean() == pytest.approx(feature_shift, abs=0.3)
        precisions.append(compute_precision_at_recall(pips, genes.causal))
    assert precisions[1] > max(precisions[0] + 0.1, 0.9)


def test_features_do_not_change_the_prior_when_the_ratio_is_one():
    rng = np.random.default_rng(4)
    dosages = simulate_chromosome(rng, 200, 100, correlation=0.5)
    genes = SimulatedGenes.simulate(rng, dosages, n_genes=10, window_size=50, feature_shift=3)
    rates = PriorRates(regulator_causal_probability=0.02, causal_probability_ratio=1)
    model = EqtelModel.fit_prior(genes, range(10), rates, runner=SERIAL_RUNNER)
    np.testing.assert_allclose(list(model.fine_map_genes(range(10), lambda gene: gene.prior)), 0.02)
