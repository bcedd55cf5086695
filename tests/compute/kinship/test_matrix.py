"""Tests of the genetic relationship matrix (GRM) against its dense definition."""

import numpy as np
import pytest

from compute.core.chunks import Runner
from compute.kinship.matrix import NO_CHROMOSOME, Kinship
from testing.gwas import compute_dense_grm, make_genotype_source


def test_loco_products_and_mean_diagonal_equal_the_dense_grm():
    rng = np.random.default_rng(0)
    dosages, chroms = rng.binomial(2, 0.3, (300, 90)).astype(float), np.arange(300) // 100
    dosages[rng.random(dosages.shape) < 0.05] = np.nan
    kinship = Kinship.of(make_genotype_source(dosages), np.arange(300), chroms)
    samples, vectors = np.arange(5, 80), rng.normal(size=(75, 3))
    excluded_chromosomes = np.array([NO_CHROMOSOME, 0, 2])
    products = kinship.multiply_vectors(samples, vectors, Runner(), excluded_chromosomes)
    call_rates = 1 - np.isnan(dosages).mean(axis=0)[samples]
    scale = np.sqrt(np.maximum(0.95 / call_rates, 1))  # for samples with a call rate under 95%
    scales = np.outer(scale, scale)
    for column, chrom in enumerate(excluded_chromosomes):
        expected = compute_dense_grm(dosages[chroms != chrom])[np.ix_(samples, samples)] * scales
        loco_matrix = kinship.to_dense(samples).compute_loco_matrix(chrom)
        np.testing.assert_allclose(loco_matrix, expected, atol=1e-12)
        np.testing.assert_allclose(products[:, column], expected @ vectors[:, column], atol=1e-4)

    grm = compute_dense_grm(dosages)[np.ix_(samples, samples)] * scales
    expected_diagonal = grm.diagonal().mean() - grm.mean()
    assert kinship.compute_mean_diagonal(samples) == pytest.approx(expected_diagonal)
