"""Tests of the exact test of Hardy-Weinberg equilibrium (HWE)."""

from fractions import Fraction
from math import factorial

import numpy as np

from compute.genotypes.hardy_weinberg import compute_hwe_neglog10p


def enumerate_hwe_p(n_zero_copies, n_hets, n_two_copies):
    """Return the exact p-value in rational arithmetic."""
    n_samples = n_zero_copies + n_hets + n_two_copies
    n_minor = n_hets + 2 * min(n_zero_copies, n_two_copies)

    def compute_weight(het_count):
        n_minor_homs = (n_minor - het_count) // 2
        n_major_homs = n_samples - het_count - n_minor_homs
        denominator = factorial(het_count) * factorial(n_minor_homs) * factorial(n_major_homs)
        return Fraction(2**het_count, denominator)

    weights = [compute_weight(het_count) for het_count in range(n_minor % 2, n_minor + 1, 2)]
    observed_weight = compute_weight(n_hets)
    return sum(weight for weight in weights if weight <= observed_weight) / sum(weights)


def test_hwe_p_equals_enumeration():
    counts = np.vstack(
        [np.random.default_rng(0).integers(0, max_count, (60, 3)) for max_count in (3, 12, 150)]
    )
    expected = [-np.log10(float(enumerate_hwe_p(*row))) for row in counts.tolist()]
    np.testing.assert_allclose(compute_hwe_neglog10p(counts), expected, atol=1e-8)


def test_hwe_test_is_calibrated_and_detects_a_heterozygote_deficit():
    rng = np.random.default_rng(1)
    null_counts = rng.multinomial(5000, [0.49, 0.42, 0.09], 4000)
    deficit_counts = rng.multinomial(5000, [0.53, 0.34, 0.13], 4000)
    assert 0.035 < np.mean(compute_hwe_neglog10p(null_counts) > -np.log10(0.05)) < 0.06
    assert (compute_hwe_neglog10p(deficit_counts) > 6).all()
    assert 1000 < compute_hwe_neglog10p(np.array([[50_000, 0, 50_000]]))[0] < np.inf
