"""Tests of whether two studies' effects can be compared."""

import numpy as np
import pytest
from scipy import signal

from compute.meta.comparability import (
    TraitMoments,
    compute_direction_z,
    detect_sample_overlap,
    have_different_units,
    is_coded_oppositely,
    is_repeated_scan,
)


def simulate_null_scans(rng, scan_count, variant_count, correlation):
    """Return z-scores that follow a stationary AR(1) process, with arbitrary effect alleles."""
    innovations = rng.normal(size=(scan_count, variant_count))
    innovations[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], innovations) * rng.choice([-1, 1], variant_count)


def test_sample_overlap_is_detected_but_shared_polygenic_effects_are_not():
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 0.03, 5000)
    noise, independent_noise = rng.normal(size=(2, 5000))
    overlapping_noise = 0.4 * noise + np.sqrt(0.84) * independent_noise
    z = effects * np.sqrt(10_000) + noise
    other_z = effects * np.sqrt(4000) + np.array([independent_noise, overlapping_noise])
    chroms = np.arange(5000) // 250
    overlaps = [detect_sample_overlap(z, 10_000, each, 4000, chroms) for each in other_z]
    assert overlaps == [False, True]


def test_nearly_complete_overlap_is_detected_in_a_list_of_top_hits():
    rng = np.random.default_rng(0)
    chroms, rates = np.arange(30) * 20 // 30, []
    for correlation in (0, 0.9):
        noise = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], (200, 30))
        scans = rng.uniform(6, 12, (200, 30, 1)) + noise
        rates.append(
            np.mean([detect_sample_overlap(z[:, 0], 1, z[:, 1], 1, chroms) for z in scans])
        )
    assert rates[0] == 0
    assert rates[1] > 0.9
    assert not detect_sample_overlap(np.full(30, np.nan), 1, np.ones(30), 1, chroms)


@pytest.mark.parametrize(
    ("variant_count", "correlation"), [(3, 0), (10, 0.9), (50, 0.96), (400, 0.99), (150, 0)]
)
def test_independent_scans_of_linked_markers_are_neither_repeats_nor_overlaps(
    variant_count, correlation
):
    scans = simulate_null_scans(np.random.default_rng(0), 600, variant_count, correlation)
    pairs = list(zip(scans[::2], scans[1::2], strict=True))
    chroms = np.zeros(variant_count)
    flagged = [
        is_repeated_scan(a, b) or detect_sample_overlap(a, 1, b, 1, chroms) for a, b in pairs
    ]
    assert np.mean(flagged) <= 0.01
    assert all(is_repeated_scan(z, -z.round(6)) for z in scans)


def test_opposite_effects_are_detected_and_a_null_study_is_not_opposite():
    rng = np.random.default_rng(0)
    chroms, effects = np.arange(200) // 20, 6.0 * (np.arange(200) % 70 == 0)
    rates = []
    for multiple in (-1, 0, 1):
        noise = rng.normal(size=(200, 2, 200))
        scores = [
            compute_direction_z(effects + a, multiple * effects + b, chroms, 200) for a, b in noise
        ]
        rates.append(np.mean(list(map(is_coded_oppositely, scores))))
    assert rates == pytest.approx([1, 0, 0], abs=0.011)


def test_a_reversed_interaction_shows_opposite_coding_unless_additive_effects_agree():
    assert is_coded_oppositely(np.nan, -5)
    assert not is_coded_oppositely(4, -5)
    assert not is_coded_oppositely(np.nan, -1)


def test_fahrenheit_differs_from_celsius_and_skewed_samples_of_one_trait_do_not():
    rng = np.random.default_rng(0)

    def compare(first, second):
        return have_different_units(*map(TraitMoments.from_values, (first, second)))

    assert all(compare(a, 32 + 1.8 * b) for a, b in rng.normal(37, 0.5, (100, 2, 300)))
    assert np.mean([compare(*pair) for pair in rng.lognormal(size=(300, 2, 300))]) < 0.03
