"""Logistic growth curves, and their means and effects by genotype."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize

from compute.growth.curves import (
    compute_genotype_curves,
    derive_growth_parameters,
    fit_growth_curves,
)

TIMES = np.array([1.0, 2, 4, 7, 10, 14, 21])


def evaluate_logistic(times, a, b, r):
    return a / (1 + b * np.exp(-r * times))


def test_fits_match_scipy_and_unidentifiable_parameters_are_missing():
    rng = np.random.default_rng(0)
    true_parameters = rng.uniform([5, 8, 0.3], [50, 40, 0.6], (20, 3))
    values = np.array(
        [evaluate_logistic(TIMES, *row) * rng.normal(1, 0.03, 7) for row in true_parameters]
    )
    values[::3, 2] = np.nan
    exponential, constant, decreasing = np.exp(0.2 * TIMES), np.ones(7), -TIMES
    three_points = [1, 2, 3, *[np.nan] * 4]
    all_values = np.vstack([values, exponential, constant, decreasing, three_points])

    estimates = derive_growth_parameters(fit_growth_curves(TIMES, all_values), TIMES)

    for initial, row, actual in zip(true_parameters, values, estimates.values[:20], strict=True):
        expected, _ = optimize.curve_fit(evaluate_logistic, TIMES, row, initial, nan_policy="omit")
        assert actual[:3] == pytest.approx(expected, rel=1e-3)
    assert estimates.iloc[20].dropna().to_dict() == {"r": pytest.approx(0.2, abs=0.04)}
    assert estimates[21:].isna().all(axis=None)


def test_eight_genotype_curves_recover_seven_simulated_effects():
    group_sizes = list(range(5, 13))
    classes = np.array(list(product((0, 1), repeat=3))).repeat(group_sizes, axis=0).T
    s1, s2, s3 = 1 - 2 * classes
    size = 20 + s1 + 2 * s2 + 3 * s3 + 4 * s1 * s2 + 5 * s1 * s3 + 6 * s2 * s3 + 7 * s1 * s2 * s3
    rare_variant = np.arange(68) < 3
    dosages = np.vstack([classes[0], rare_variant, classes[1:]]).astype(float)

    result = compute_genotype_curves(dosages, np.outer(size, TIMES))

    assert (result.variants, result.sample_counts) == ([0, 2, 3], group_sizes)
    np.testing.assert_allclose(result.effects, np.outer(range(1, 8), TIMES))
