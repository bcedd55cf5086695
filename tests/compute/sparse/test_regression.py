"""The sparse regression against dense linear algebra, and its accuracy in held-out samples."""

import numpy as np
import pytest

from compute.calls import Calls
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.blocks import InMemoryGenotypes, impute_mean_dosage
from compute.ld.correlation import LdReference
from compute.polygenic.shrinkage import fit_genotype_weights, fit_summary_weights
from compute.simulation.genotypes import simulate_chromosome, simulate_trait
from compute.sparse.design import GenotypeDesign
from compute.sparse.individual import fit_sparse_regression
from compute.sparse.mixture import INFINITESIMAL_PRIOR, CoordinateUpdate, MixturePriors
from compute.stats.covariates import residualize

DOSAGES = simulate_chromosome(np.random.default_rng(0), 1500, 1600, correlation=0.8)
SOURCE = InMemoryGenotypes(Calls.from_dosages(DOSAGES))
TRAINING, HELD_OUT = np.arange(1200), np.arange(1200, 1600)


def simulate_phenotype(causal_count):
    rng = np.random.default_rng(causal_count)
    return simulate_trait(rng, DOSAGES[rng.choice(1500, causal_count, replace=False)], 0.5)


def fit_held_out_weights(trait):
    arguments = SOURCE, np.arange(1500), trait, np.empty((1600, 0)), [HELD_OUT]
    (weights,) = fit_genotype_weights(*arguments, holds_out_scored=True, seed=1, runner=Runner())
    return weights


def measure_accuracy(weights, genetic):
    scores = weights.values[:, 0] @ DOSAGES[weights.variants]
    return np.corrcoef(scores[HELD_OUT], genetic[HELD_OUT])[0, 1] ** 2


def measure_ridge_accuracy(trait, genetic):
    standardized = (DOSAGES - DOSAGES.mean(axis=1)[:, None]) / DOSAGES.std(axis=1)[:, None]
    grm = standardized.T @ standardized[:, TRAINING] / 1500
    prediction = grm[HELD_OUT] @ np.linalg.solve(grm[TRAINING] + np.eye(1200), trait[TRAINING])
    return np.corrcoef(prediction, genetic[HELD_OUT])[0, 1] ** 2


def test_sweeps_converge_to_ridge_regression_under_the_infinitesimal_prior():
    correlations = np.corrcoef(DOSAGES[:40]).astype(np.float32)
    z = 3 * np.random.default_rng(1).normal(size=40)
    priors = MixturePriors.from_mean_variance(0.7)
    update = CoordinateUpdate.from_priors(priors, np.ones(len(priors.variances)), 1)
    scores = np.tile(z, (len(priors.variances), 1)).astype(np.float32)
    effects = np.zeros_like(scores)
    for _ in range(200):
        sparse_effects = update.sweep_block(correlations, scores, effects, np.arange(40))
    assert np.sum(priors.proportions * priors.variances, axis=1) == pytest.approx(0.7)
    assert not sparse_effects[INFINITESIMAL_PRIOR].any()
    # Under every prior, the rest of the effects is a ridge regression given their sparse part.
    for model, variance in enumerate(priors.variances[:, 0]):
        remainder = z - correlations @ sparse_effects[model]
        ridge = np.linalg.solve(correlations + np.eye(40) / variance, remainder)
        np.testing.assert_allclose(effects[model], sparse_effects[model] + ridge, atol=2e-3)


def test_design_equals_dense_weighted_residualized_genotypes_on_any_thread_count():
    rng = np.random.default_rng(2)
    dosages = simulate_chromosome(rng, 50, 8300, correlation=0.5)
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    dosages[7] = 1
    samples = np.flatnonzero(rng.random(8300) < 0.9)
    root_weights = rng.uniform(0.5, 1, len(samples))
    covariates = np.column_stack([np.ones(len(samples)), rng.normal(size=len(samples))])
    basis = np.linalg.qr(root_weights[:, None] * covariates)[0]
    calls = Calls.from_dosages(dosages)
    design = GenotypeDesign.from_calls(
        [calls[:13], calls[13:]], samples, basis, root_weights=root_weights, runner=Runner()
    )
    varying = impute_mean_dosage(np.delete(dosages, 7, axis=0)[:, samples])
    predictors = residualize(root_weights[:, None] * varying.T, basis)
    predictors /= np.linalg.norm(predictors, axis=0)
    trait = residualize(30 * predictors[:, 3] + rng.normal(size=len(samples)), basis)
    products = design.multiply_kinship(trait[:, None])[:, 0]
    np.testing.assert_allclose(products, predictors @ (predictors.T @ trait), atol=0.02)

    serial, parallel = (
        fit_sparse_regression(design, trait, h2=0.1, rng=np.random.default_rng(1), thread_count=n)
        for n in (1, 2)
    )
    assert len(design.shards) == 2
    np.testing.assert_array_equal(serial.weights, parallel.weights)
    assert np.abs(serial.weights).argmax() == 3
    assert serial.weights[7] == 0


@pytest.mark.parametrize(("causal_count", "min_ratio"), [(10, 1.4), (1500, 0.9)])
def test_weights_beat_ridge_regression_if_sparse_and_match_it_if_not(causal_count, min_ratio):
    trait, genetic = simulate_phenotype(causal_count)
    baseline = measure_ridge_accuracy(trait, genetic)
    assert measure_accuracy(fit_held_out_weights(trait), genetic) > min_ratio * baseline

    r = np.corrcoef(DOSAGES[:, TRAINING], trait[TRAINING])[-1, :-1]
    weights = fit_summary_weights(
        LdReference(SOURCE, TRAINING),
        np.arange(1500) // 1200,
        r * np.sqrt(1198 / (1 - r**2)),
        np.full(1500, 1200),
        DOSAGES.std(axis=1),
        seed=1,
        runner=Runner(),
    )
    assert measure_accuracy(weights, genetic) > 0.9 * min_ratio * baseline


def test_weights_ignore_the_trait_of_held_out_samples():
    trait, _ = simulate_phenotype(10)
    changed = np.concatenate([trait[TRAINING], 50 * trait[HELD_OUT][::-1]])
    np.testing.assert_array_equal(
        fit_held_out_weights(trait).values, fit_held_out_weights(changed).values
    )


def test_summary_weights_need_a_sample_size():
    ones, reference = np.ones(1500), LdReference(SOURCE, TRAINING)
    with pytest.raises(UntestableError, match="sample size"):
        fit_summary_weights(reference, ones, ones, np.nan * ones, ones, seed=1, runner=Runner())
