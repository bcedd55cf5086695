"""Tests of cross-validated polygenic risk scores."""

import numpy as np
import pandas as pd
import pytest

from compute.ld.correlation import LdReference
from compute.polygenic.cross_validation import FoldScans
from compute.polygenic.scores import (
    ClumpAndThreshold,
    PrsWeights,
    compute_prs,
    evaluate_prs_accuracy,
)
from compute.simulation.genotypes import simulate_chromosome, simulate_trait
from compute.stats.splits import split_samples
from testing.gwas import make_genotype_source

N_VARIANTS = 600
N_SAMPLES = 900
NO_COVARIATES = np.empty((N_SAMPLES, 0))


def cross_validate_scores(dosages, traits, folds):
    source, variants = make_genotype_source(dosages), np.arange(N_VARIANTS)
    reference = LdReference(source, np.arange(N_SAMPLES))
    clumping = ClumpAndThreshold(reference, 1000 * variants, thresholds=(1, 1e-3))
    scans = FoldScans.from_folds(source, traits, NO_COVARIATES, folds)
    return scans.compute_scores(clumping, parts=variants // 300, mean=dosages.mean(axis=1))


def test_held_out_scores_are_predictive_and_independent_of_their_folds_trait():
    rng = np.random.default_rng(4)
    dosages = simulate_chromosome(rng, N_VARIANTS, N_SAMPLES, correlation=0.5)
    heritable_trait, _ = simulate_trait(rng, dosages[::30], 0.5)
    traits = np.column_stack([heritable_trait, rng.normal(size=(N_SAMPLES, 30))])
    folds = split_samples(N_SAMPLES, np.empty((0, 2), int), [1] * 5, rng)

    scores = cross_validate_scores(dosages, traits, folds)
    accuracy = pd.concat(
        evaluate_prs_accuracy(
            prs.values.sum(axis=0), trait, NO_COVARIATES, is_binary=False, is_cross_validated=True
        )
        for prs, trait in zip(scores, traits.T, strict=True)
    )
    assert 0.3 < accuracy["r2"].iloc[1] < 0.55  # the heritable trait at p < 1e-3
    null_accuracy = accuracy.loc[0][1:]  # the other traits at p < 1
    assert null_accuracy["r"].mean() == pytest.approx(0, abs=0.025)
    assert (null_accuracy["r"] / null_accuracy["se"]).std() == pytest.approx(1, abs=0.35)

    modified_trait = np.where(folds == 0, rng.normal(size=N_SAMPLES), heritable_trait)
    (modified_prs,) = cross_validate_scores(dosages, modified_trait[:, None], folds)
    original, modified = scores[0].values, modified_prs.values
    np.testing.assert_allclose(modified[:, folds == 0], original[:, folds == 0], atol=1e-6)
    assert not np.allclose(modified[:, folds == 1], original[:, folds == 1], atol=1e-3)


def test_sparse_weights_of_many_traits_and_folds_match_a_dense_product():
    rng = np.random.default_rng(3)
    dosages = rng.binomial(2, 0.3, (200, 90)).astype(np.float32)
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    means, parts = np.nanmean(dosages, axis=1, dtype=float), np.arange(200) // 120
    weight_sets = []
    for index in range(6):
        variants = np.flatnonzero(rng.random(200) < 0.5)
        is_passing = rng.random((len(variants), 1)) < [1, 0.3, 0.05, 0]
        values = rng.normal(size=(len(variants), 1)) * is_passing
        weight_sets.append(PrsWeights(variants, values, np.arange(index % 2, 90, 2)))
    all_sums = compute_prs(make_genotype_source(dosages), weight_sets, parts, means)
    imputed = np.where(np.isnan(dosages), means[:, None], dosages)
    for weights, sums in zip(weight_sets, all_sums, strict=True):
        for part in range(2):
            values = weights.values * (parts[weights.variants, None] == part)
            expected = imputed[np.ix_(weights.variants, weights.samples)].T @ values
            np.testing.assert_allclose(sums[part], expected, atol=1e-10)
