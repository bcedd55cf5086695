"""The GPU kernels of the association scan against the Numba kernels."""

import numpy as np
import pandas as pd
import pytest

from compute.core.chunks import Runner
from compute.simulation.genotypes import simulate_sibships, simulate_trait
from testing.gwas import TORCH_DEVICE, run_gwas


def assert_devices_agree(*arguments, rtol=1e-8, **options):
    actual = run_gwas(*arguments, runner=Runner(device=TORCH_DEVICE), **options)
    expected = run_gwas(*arguments, **options)
    pd.testing.assert_frame_equal(actual, expected, rtol=rtol, atol=1e-10)
    return expected


@pytest.mark.parametrize("scale", [1, 0.75], ids=["calls", "dosages"])
@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_least_squares_agrees_with_missing_calls_and_traits(scale, missing_rate, monkeypatch):
    monkeypatch.setattr("compute.gwas.torch_kernels._GATHER_VALUES", 5000)
    rng = np.random.default_rng(0)
    dosages = scale * rng.binomial(2, rng.uniform(0.002, 0.5, (300, 1)), (300, 203)).astype(float)
    covariates = rng.normal(size=(203, 3))
    traits = rng.normal(size=(203, 6)) + covariates[:, :1] + dosages[0][:, None]
    dosages[5:][rng.random((295, 203)) < missing_rate] = np.nan
    traits[:, 4:][rng.random((203, 2)) < 0.2] = np.nan
    assert_devices_agree(dosages, traits, covariates)


def test_untestable_variants_and_dropped_covariates_agree():
    rng = np.random.default_rng(1)
    covariate, causal, other = rng.binomial(2, 0.5, (3, 30)).astype(float)
    batch = (np.arange(30) >= 28).astype(float)
    other[batch == 1] = np.nan
    missing_dosages = np.full(30, np.nan)
    dosages = [
        np.ones(30),
        missing_dosages,
        np.r_[0, 1, 2, missing_dosages[3:]],
        2 - covariate,
        causal,
        other,
    ]
    results = assert_devices_agree(dosages, 3 * causal, np.column_stack([batch, covariate]))
    assert results["reason"].isna().tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("solver", [None, "exact", "iterative"])
def test_quantitative_and_binary_traits_agree_under_each_model(solver):
    rng = np.random.default_rng(2)
    dosages = simulate_sibships(rng, 3, 60, 60, 5).astype(float)
    trait = simulate_trait(rng, dosages, 0.5)[0] + dosages[3]
    traits = np.column_stack([trait, trait > np.quantile(trait, 0.7)])
    dosages[rng.random(dosages.shape) < 0.03] = np.nan
    traits[:9, 1] = np.nan
    options = {"chroms": np.arange(180) // 60, "solver": solver} if solver else {}
    covariates = rng.normal(size=(300, 2))
    # The saddlepoint approximation works in single precision.
    assert_devices_agree(dosages, traits, covariates, binary=[1], rtol=1e-5, **options)
