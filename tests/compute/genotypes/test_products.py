"""Tests of matrix products and sample subsetting on packed genotypes."""

import numpy as np
import pytest

from compute.calls import Calls
from compute.genotypes.products import DosageMatrix
from compute.genotypes.subsetting import subset_samples


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(12))
def test_packed_products_equal_dense_products(seed, dtype):
    rng = np.random.default_rng(seed)
    n_variants = rng.integers(1, 70)
    n_samples = rng.integers(3, 1200)
    n_columns = rng.integers(2, 40)
    dosage_scale = 0.75 if seed % 4 == 3 else 1.0  # fractional dosages, or hard calls
    missing_rate = (0, 0.001, 0.3)[seed % 3]
    dosages = rng.integers(3, size=(n_variants, n_samples)) * dosage_scale
    dosages[rng.random(dosages.shape) < missing_rate] = np.nan
    matrix, dense = DosageMatrix(Calls.from_dosages(dosages)), np.nan_to_num(dosages)
    sample_weights = rng.normal(size=(n_samples, n_columns)).astype(dtype)
    variant_weights = rng.normal(size=(n_variants, n_columns)).astype(dtype)
    atol = 1e-3 if dtype == np.float32 else 1e-11

    expected = np.column_stack([dense @ sample_weights[:, :-1], dense**2 @ sample_weights[:, -1]])
    np.testing.assert_allclose(
        matrix.multiply(sample_weights, squared_columns=1), expected, atol=atol
    )
    np.testing.assert_allclose(
        matrix.multiply_transposed(variant_weights), dense.T @ variant_weights, atol=atol
    )
    np.testing.assert_allclose(
        matrix.sum_over_missing(sample_weights), np.isnan(dosages) @ sample_weights, atol=atol
    )
    mean = rng.uniform(0, 2, n_variants).astype(dtype)
    centred = np.nan_to_num(dosages - mean[:, None])
    np.testing.assert_allclose(
        matrix.multiply_centred(sample_weights, mean), centred @ sample_weights, atol=atol
    )
    np.testing.assert_allclose(
        matrix.multiply_centred_transposed(variant_weights, mean),
        centred.T @ variant_weights,
        atol=atol,
    )
    samples = np.flatnonzero(rng.random(n_samples) < 0.5)
    np.testing.assert_array_equal(
        subset_samples(matrix.calls, samples).to_dosages(), dosages[:, samples]
    )
