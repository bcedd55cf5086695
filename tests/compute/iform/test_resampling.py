"""Test that resampling separates a true iFORM model from an overfitted one."""

import numpy as np
import pytest

from compute.iform import Rules, fit_columns, resample_search
from compute.iform.markers import encode_markers
from testing.simulations.iform import SCENARIOS, simulate_testcross


def fit_and_resample(dosages, trait, rules):
    covariates, folds = np.empty((len(trait), 0)), np.arange(len(trait)) % 5
    columns = encode_markers(dosages, rules, ploidy=1)
    fit = fit_columns(columns, trait, covariates, rules)
    return fit, resample_search(
        columns, trait, covariates, rules, fit, subsamples=20, permutations=19, folds=folds
    )


def test_resampling_confirms_a_true_model():
    dosages, trait = simulate_testcross(np.random.default_rng(10), SCENARIOS["S1"][:5])
    fit, resampling = fit_and_resample(dosages, trait, Rules())
    assert resampling.frequency.tolist() == [1] * 5
    assert resampling.permutation_p == 0.05
    assert resampling.permuted_r2 == pytest.approx(0, abs=0.1)
    assert fit.r2 - 0.03 < resampling.cv_r2 < fit.r2


def test_resampling_detects_a_model_fitted_to_outliers():
    rng = np.random.default_rng(11)
    dosages, trait = (rng.random((400, 150)) < 0.25).astype(float), rng.normal(size=150)
    trait[:3] += 12
    rules = Rules(order=3, heredity="weak", procedure="published")
    fit, resampling = fit_and_resample(dosages, trait, rules)
    assert fit.r2 > 0.5
    assert resampling.cv_r2 < 0
    assert resampling.permuted_r2 > 0.5
    assert resampling.frequency.mean() < 0.5
