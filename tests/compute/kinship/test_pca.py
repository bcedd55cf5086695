"""Tests of principal component analysis."""

import numpy as np
import pytest

from compute.genotypes.blocks import VariantSubset, read_dosages
from compute.kinship.matrix import Kinship
from compute.kinship.pca import compute_principal_components
from testing.gwas import compute_dense_grm, make_genotype_source


@pytest.mark.parametrize("n_samples", [40, 500])
def test_components_equal_a_dense_eigendecomposition(n_samples):
    rng = np.random.default_rng(3)
    frequencies = rng.uniform(0.2, 0.8, (9000, 1)) + rng.normal(0, 0.05, (9000, 4))
    populations = np.arange(n_samples) % 4
    dosages = rng.binomial(2, frequencies.clip(0, 1)[:, populations]).astype(float)
    dosages[rng.random(dosages.shape) < 0.02] = np.nan
    samples, variants = np.arange(3, n_samples), np.r_[0:3000:2, 8200:9000]
    source = VariantSubset.from_source(make_genotype_source(dosages), variants)
    subset_variants = np.arange(len(variants))
    subset_dosages = dosages[variants][:, samples]
    np.testing.assert_array_equal(read_dosages(source, subset_variants, samples), subset_dosages)

    kinship = Kinship.of(source, subset_variants, np.zeros(len(variants), int), samples)
    pca = compute_principal_components(kinship, n_components=3)

    eigenvalues, eigenvectors = np.linalg.eigh(compute_dense_grm(subset_dosages))
    leading_values, leading_vectors = eigenvalues[::-1][:3], eigenvectors[:, ::-1][:, :3]
    np.testing.assert_allclose(pca.eigenvalues, leading_values, rtol=1e-4)
    np.testing.assert_allclose(np.abs(pca.vectors.T @ leading_vectors), np.eye(3), atol=0.01)
    np.testing.assert_allclose(
        pca.explained_variance_ratio, leading_values / eigenvalues.sum(), rtol=1e-4
    )
