"""The variance test finds effects on the variance, and ignores those that a mean shift implies."""

import numpy as np
import pytest

from compute.core.errors import UntestableError
from compute.vqtl.dispersion import DispersionTest
from testing.simulations.context import scan_dosages

SAMPLE_COUNT = 1000
NO_COVARIATES = np.empty((SAMPLE_COUNT, 0))
MEAN_SHIFTS = {
    "normal": lambda rng, shift: 2 * shift + rng.normal(size=len(shift)),
    "log-normal": lambda rng, shift: np.exp(shift + rng.normal(size=len(shift))),
    "skewed noise": lambda rng, shift: shift + rng.exponential(size=len(shift)),
    "counts": lambda rng, shift: rng.poisson(np.exp(shift)).astype(float),
    "floor": lambda rng, shift: np.maximum(shift + rng.normal(size=len(shift)), 0),
}


@pytest.mark.parametrize("shape", MEAN_SHIFTS)
def test_null_variants_and_mean_effects_are_calibrated(shape):
    rng = np.random.default_rng(1)
    dosages = rng.binomial(2, np.geomspace(0.25, 0.015, 200)[:, None], (200, SAMPLE_COUNT)) * 1.0
    traits = [MEAN_SHIFTS[shape](rng, 0.5 * dosages[0]) for _ in range(25)]
    rows = scan_dosages(dosages, [DispersionTest.fit(trait, NO_COVARIATES) for trait in traits])
    assert rows.query("variant == 0")["neglog10p"].max() < 3
    assert 0.001 < np.mean(rows["neglog10p"] > 2) < 0.012


def test_the_effect_is_a_proportion_of_the_variance():
    rng = np.random.default_rng(2)
    dosages = rng.binomial(2, 0.5, (1, SAMPLE_COUNT)) * 1.0
    traits = 0.2 * dosages + np.sqrt(1 + 0.5 * (dosages - 1)) * rng.normal(size=(20, SAMPLE_COUNT))
    rows = scan_dosages(dosages, [DispersionTest.fit(trait, NO_COVARIATES) for trait in traits])
    assert rows["beta"].mean() == pytest.approx(0.5, abs=0.06)
    assert rows["neglog10p"].min() > 5


def test_a_covariate_that_changes_the_variance_does_not_confound():
    rng = np.random.default_rng(3)
    group = np.arange(SAMPLE_COUNT) % 2 * 1.0
    dosages = rng.binomial(2, 0.2 + 0.5 * group, (20, SAMPLE_COUNT)) * 1.0
    trait = (1 + group) * rng.normal(size=SAMPLE_COUNT)
    tests = [DispersionTest.fit(trait, each) for each in (group[:, None], NO_COVARIATES)]
    neglog10p = scan_dosages(dosages, tests).groupby("test")["neglog10p"]
    assert neglog10p.max()[0] < 3 < neglog10p.min()[1]


def test_a_covariate_that_changes_the_variance_costs_no_power_and_exposes_no_mean_effect():
    rng = np.random.default_rng(4)
    dosages, covariate = rng.binomial(2, 0.3, (2, SAMPLE_COUNT)), rng.normal(size=SAMPLE_COUNT)
    noise = np.exp(0.3 * dosages[1]) * rng.normal(size=(10, SAMPLE_COUNT))
    results = []
    for slope in (0, 0.5):
        traits = 0.7 * dosages[0] + np.exp(slope * covariate) * noise
        tests = [DispersionTest.fit(trait, covariate[:, None]) for trait in traits]
        results.append(scan_dosages(1.0 * dosages, tests).groupby("variant")["neglog10p"])
    assert results[1].max()[0] < 3
    assert results[1].mean()[1] > 0.7 * results[0].mean()[1] > 5


def test_a_trait_with_three_values_is_untestable():
    with pytest.raises(UntestableError, match="distinct values"):
        DispersionTest.fit(np.arange(SAMPLE_COUNT) % 3 * 1.0, NO_COVARIATES)
