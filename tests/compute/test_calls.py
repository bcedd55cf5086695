"""Tests of the packed genotype representation."""

import numpy as np
import pytest

from compute.calls import Calls
from compute.genotypes.blocks import InMemoryGenotypes, read_dosages
from compute.genotypes.qc import summarize_genotypes


@pytest.mark.parametrize("n_samples", [1, 4, 7, 130])
def test_packed_calls_are_read_transposed_and_counted_correctly(n_samples):
    rng = np.random.default_rng(n_samples)
    dosages = rng.choice([0, 1, 2, np.nan], (5000, n_samples))
    source = InMemoryGenotypes(Calls.from_dosages(dosages))
    variants, samples = rng.integers(5000, size=300), rng.permutation(n_samples)
    np.testing.assert_array_equal(
        read_dosages(source, variants, samples), dosages[variants][:, samples]
    )
    transposed = np.vstack([calls.to_dosages() for calls in source.calls.iter_transposed()])
    np.testing.assert_array_equal(transposed, dosages.T)

    summary, masked = summarize_genotypes(source), np.ma.masked_invalid(dosages)
    np.testing.assert_allclose(summary.eaf, masked.mean(axis=1).filled(np.nan) / 2)
    np.testing.assert_allclose(summary.variant_call_rate, masked.count(axis=1) / n_samples)
    np.testing.assert_allclose(summary.sample_call_rate, masked.count(axis=0) / 5000)
