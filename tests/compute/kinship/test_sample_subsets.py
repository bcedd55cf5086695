"""Products with the GRM of a study that analyses only some of its genotyped samples."""

import numpy as np
import pytest

from compute.core.chunks import Runner
from compute.kinship.matrix import NO_CHROMOSOME, Kinship
from testing.gwas import make_genotype_source


@pytest.mark.parametrize("stride", [6, 5])  # the second includes samples outside the study
def test_products_equal_those_of_the_dense_matrix(stride):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, 0.3, (300, 200)).astype(float)
    dosages[rng.random(dosages.shape) < rng.uniform(0, 0.2, 200)] = np.nan
    variants, samples = np.arange(300), np.arange(0, 200, stride)
    source = make_genotype_source(dosages)
    kinship = Kinship.of(source, variants, variants // 100, np.arange(0, 200, 3)[::-1])
    vectors, excluded = rng.normal(size=(len(samples), 2)), np.array([NO_CHROMOSOME, 1])
    products = kinship.multiply_vectors(samples, vectors, Runner(), excluded)
    for column, chrom in enumerate(excluded):
        expected = kinship.to_dense(samples).compute_loco_matrix(chrom) @ vectors[:, column]
        np.testing.assert_allclose(products[:, column], expected, atol=1e-4)
