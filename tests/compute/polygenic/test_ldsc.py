"""Tests of LD score regression on simulated cohorts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from compute.ld.correlation import LdReference, compute_ld_scores
from compute.polygenic.ldsc import (
    TraitZScores,
    estimate_genetic_correlation,
    estimate_heritability,
    estimate_stratified_heritability,
)
from compute.simulation.genotypes import simulate_chromosome, simulate_trait
from testing.gwas import make_genotype_source, run_gwas

N_VARIANTS = 6000
N_SAMPLES = 3000


@dataclass(frozen=True)
class PolygenicCohort:
    dosages: np.ndarray
    traits: np.ndarray  # (n_samples, n_traits)
    genetic_values: np.ndarray  # (n_samples, n_traits)
    null_traits: np.ndarray  # (n_samples, n_null_traits)
    annotations: np.ndarray  # all variants, the causal third, and every second variant
    ld_scores: np.ndarray  # (n_variants, n_annotations)

    @property
    def total_ld_scores(self):
        return self.ld_scores[:, 0]

    def compute_z_scores(self, traits):
        results = run_gwas(self.dosages, traits)
        z_by_trait = (results["beta"] / results["se"]).unstack().to_numpy().T
        return [TraitZScores(z, np.full(N_VARIANTS, float(N_SAMPLES))) for z in z_by_trait]


@pytest.fixture(scope="module")
def cohort():
    """Twenty traits with a heritability of 0.4, all of it in the first third of the variants."""
    rng = np.random.default_rng(3)
    ld_blocks = [
        simulate_chromosome(rng, 100, N_SAMPLES, correlation=rng.uniform(0, 0.97), maf=(0.2, 0.4))
        for _ in range(60)
    ]
    dosages = np.vstack(ld_blocks)
    simulations = [simulate_trait(rng, dosages[:2000], 0.4) for _ in range(20)]
    traits, genetic_values = np.transpose(simulations, (1, 2, 0))
    null_traits = rng.normal(size=(N_SAMPLES, 60))
    variants = np.arange(N_VARIANTS)
    annotations = np.column_stack([np.ones(N_VARIANTS, bool), variants < 2000, variants % 2 == 0])
    reference = LdReference(make_genotype_source(dosages), np.arange(N_SAMPLES))
    ld_scores = compute_ld_scores(reference, variants, variants, annotations, window=100)
    return PolygenicCohort(dosages, traits, genetic_values, null_traits, annotations, ld_scores)


def test_heritability_intercept_and_enrichment_are_recovered(cohort):
    z_scores = cohort.compute_z_scores(cohort.traits)
    estimates = pd.DataFrame(
        estimate_heritability(cohort.total_ld_scores, trait) for trait in z_scores
    )
    assert estimates["h2"].mean() == pytest.approx(0.4, abs=0.07)
    assert estimates["intercept"].mean() == pytest.approx(1, abs=0.06)

    strata = pd.concat(
        estimate_stratified_heritability(cohort.ld_scores, cohort.annotations, trait)
        for trait in z_scores
    )
    assert strata["enrichment"].groupby(level=0).mean().tolist() == pytest.approx([3, 1], abs=0.35)
    assert (strata.loc[0, "neglog10p"] > 1.3).all()
    assert (strata.loc[1, "neglog10p"] > 1.3).sum() <= 3


def test_null_traits_are_calibrated_and_confounding_raises_the_intercept(cohort):
    z_scores = cohort.compute_z_scores(cohort.null_traits)
    estimates = pd.DataFrame(
        estimate_heritability(cohort.total_ld_scores, trait) for trait in z_scores
    )
    assert (estimates["h2"] / estimates["se"]).std() == pytest.approx(1, abs=0.3)
    assert estimates["h2"].mean() == pytest.approx(0, abs=0.01)

    inflated = TraitZScores(1.2 * z_scores[0].z, z_scores[0].n)
    confounded = estimate_heritability(cohort.total_ld_scores, inflated)
    assert confounded["intercept"] == pytest.approx(1.44, abs=0.12)


def test_estimate_is_the_fixed_point_of_weighted_least_squares(cohort):
    (trait,) = cohort.compute_z_scores(cohort.traits[:, 0])
    ld_scores, is_used = cohort.total_ld_scores, trait.is_usable
    estimate = estimate_heritability(ld_scores, trait)
    samples_per_variant = N_SAMPLES / N_VARIANTS
    expected_chi2 = estimate["intercept"] + estimate["h2"] * samples_per_variant * ld_scores.clip(1)
    weights = 1 / (ld_scores.clip(1) * expected_chi2**2)
    design = sm.add_constant(samples_per_variant * ld_scores[is_used])
    wls = sm.WLS(trait.z[is_used] ** 2, design, weights[is_used]).fit()
    assert [estimate["intercept"], estimate["h2"]] == pytest.approx(wls.params, rel=0.005)


def test_genetic_covariance_sets_rg_and_sample_overlap_sets_the_intercept(cohort):
    genetic = cohort.genetic_values
    noise = cohort.traits - genetic
    first_z_scores = cohort.compute_z_scores(cohort.traits[:, :10])
    for second_traits, expected_rg, expected_intercept in [
        (-0.6 * genetic[:, :10] + 0.8 * genetic[:, 10:] + noise[:, 10:], -0.6, -0.24),
        (genetic[:, 10:] + noise[:, :10], 0, 0.6),
    ]:
        pairs = zip(first_z_scores, cohort.compute_z_scores(second_traits), strict=True)
        estimates = pd.DataFrame(
            estimate_genetic_correlation(cohort.total_ld_scores, *pair) for pair in pairs
        )
        assert estimates["rg"].mean() == pytest.approx(expected_rg, abs=0.1)
        assert estimates["intercept"].mean() == pytest.approx(expected_intercept, abs=0.1)
