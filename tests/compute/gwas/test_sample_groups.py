"""Calibration when groups of samples differ in residual variance or in their pattern of calls."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from compute.calls import Calls
from compute.gwas.call_patterns import adjust_for_call_patterns, compute_call_pattern_axes
from compute.gwas.heteroscedasticity import fit_residual_variances
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection
from interloci import run_gwas
from testing.gwas import make_genotype_source

SAMPLE_COUNT = 300
SAMPLES = np.arange(SAMPLE_COUNT)
GROUPS = SAMPLES % 6


def build_outcome(values, covariates=None):
    covariates = np.empty((SAMPLE_COUNT, 0)) if covariates is None else covariates
    return Outcome(SAMPLES, values, build_covariate_projection(covariates, min_df=1).basis, False)


def compute_axes(dosages):
    source = make_genotype_source(dosages)
    return compute_call_pattern_axes(source, np.ones(len(dosages), bool), SAMPLES)


def scan_with_both_transforms(dosages, traits):
    chromosomes = 1 + np.arange(len(dosages)) % 2
    order = np.argsort(chromosomes, kind="stable")
    options = {"chromosomes": chromosomes[order], "device": "cpu"}
    return [
        run_gwas(pd.DataFrame(dosages).iloc[order], traits, transform=transform, **options)
        for transform in ("auto", "none")
    ]


def test_variants_private_to_a_high_variance_population_are_calibrated():
    rng = np.random.default_rng(0)
    is_noisy = GROUPS < 2
    dosages = rng.binomial(2, 0.3, (600, SAMPLE_COUNT)).astype(float)
    dosages[:400, ~is_noisy] = 0
    traits = rng.normal(size=(SAMPLE_COUNT, 12))
    traits[is_noisy, :10] *= 2
    default, uncorrected = scan_with_both_transforms(dosages, traits)

    is_affected = (default["variant"] < 400) & (default["trait"] < 10)
    assert (default["neglog10p"][is_affected] > 2).mean() < 0.015
    assert (uncorrected["neglog10p"][is_affected] > 2).mean() > 0.04
    is_homoscedastic = default["trait"] >= 10
    assert default["se"][is_homoscedastic].tolist() == pytest.approx(
        uncorrected["se"][is_homoscedastic].tolist()
    )


def test_variance_ratio_agrees_with_the_sandwich_estimate():
    rng = np.random.default_rng(1)
    is_noisy = (GROUPS < 2) * 1.0
    dosages = rng.binomial(2, 0.5, (20, SAMPLE_COUNT)) * is_noisy
    values = rng.normal(size=SAMPLE_COUNT) * (1 + 2 * is_noisy)
    outcome = build_outcome(values, is_noisy[:, None])
    variances = fit_residual_variances(outcome)
    fits = [
        sm.OLS(values, sm.add_constant(np.column_stack([row, is_noisy]))).fit() for row in dosages
    ]
    expected = np.array([(fit.HC1_se[1] / fit.bse[1]) ** 2 for fit in fits])
    ratios = variances.compute_variance_ratios(Calls.from_dosages(dosages))
    assert (ratios > 0.97 * expected).all()
    assert ratios.mean() == pytest.approx(expected.mean(), rel=0.1)


def test_families_that_only_missing_calls_reveal_give_no_false_locus():
    rng = np.random.default_rng(2)
    dosages = rng.binomial(2, 0.5, (600, SAMPLE_COUNT)).astype(float)
    dosages[(rng.random((600, 6)) < 0.25)[:, GROUPS]] = np.nan
    dosages[0] = rng.binomial(2, np.where(GROUPS < 3, 0.25, 0.75))  # segregation distortion
    dosages[1] = rng.binomial(2, 0.5, SAMPLE_COUNT)
    trait = 2 * (GROUPS < 3) + 0.7 * dosages[1] + rng.normal(size=SAMPLE_COUNT)
    default, uncorrected = (
        rows.set_index("variant")["neglog10p"] for rows in scan_with_both_transforms(dosages, trait)
    )
    assert default[0] < 2 < 6 < uncorrected[0]
    assert default[1] > uncorrected[1] > 5


def test_random_missingness_and_selective_genotyping_add_no_covariate():
    rng = np.random.default_rng(3)
    dosages = rng.binomial(2, 0.5, (200, SAMPLE_COUNT)).astype(float)
    assert not compute_axes(dosages).size
    dosages[rng.random(dosages.shape) < 0.1] = np.nan
    assert not compute_axes(dosages).size

    outcome = build_outcome(rng.normal(size=SAMPLE_COUNT))
    dosages[::2, outcome.values < 0.5] = np.nan
    axes = compute_axes(dosages)
    assert axes.size
    assert adjust_for_call_patterns(axes, outcome) is outcome
