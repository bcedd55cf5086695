"""Tests of quality-control statistics."""

import numpy as np
import pytest

from compute.calls import Calls
from compute.genotypes.blocks import InMemoryGenotypes
from compute.genotypes.counting import count_genotypes
from compute.genotypes.qc import summarize_genotypes


def test_dosages_are_summarized_among_included_samples():
    rng = np.random.default_rng(2)
    # Shrinking the genotypes halfway to their mean gives an imputation quality of 0.25.
    dosages = 0.6 + 0.5 * (rng.binomial(2, 0.3, (300, 2001)) - 0.6)
    dosages[rng.random(dosages.shape) < 0.1] = np.nan
    included = rng.random(2001) < 0.8
    summary = summarize_genotypes(InMemoryGenotypes(Calls.from_dosages(dosages)), included)
    np.testing.assert_allclose(summary.eaf, np.nanmean(dosages[:, included], axis=1) / 2, rtol=1e-6)
    np.testing.assert_array_equal(
        summary.counts[:, 1], (np.rint(dosages[:, included]) == 1).sum(axis=1)
    )
    np.testing.assert_allclose(summary.sample_call_rate, 1 - np.isnan(dosages).mean(axis=0))
    assert summary.info.mean() == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize(
    ("values", "shape"),
    [([0, 1, 2, np.nan], (600, 37)), ([0, 0.5, 0.51, 1.49, 1.5, 2, np.nan], (3, 70_001))],
)
def test_counts_equal_those_of_unpacked_dosages(values, shape):
    rng = np.random.default_rng(3)
    dosages, included = rng.choice(values, shape), rng.random(shape[1]) < 0.8
    dosages[0], dosages[:, 1] = 2, np.nan  # a narrow counter would overflow on either
    counts = count_genotypes(Calls.from_dosages(dosages), included)
    kept = dosages[:, included]
    is_fractional = (dosages % 1 > 0).any(axis=1)
    expected = [
        np.isnan(kept).sum(axis=1),
        *((np.rint(kept) == copies).sum(axis=1) for copies in (1, 2)),
        np.nansum(kept, axis=1),
        np.where(is_fractional, np.nansum(kept**2, axis=1), np.nan),
    ]
    np.testing.assert_allclose(counts.variant_sums.T, expected, rtol=1e-12)
    np.testing.assert_array_equal(counts.missing_by_sample, np.isnan(dosages).sum(axis=0))
