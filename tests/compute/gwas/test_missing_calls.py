"""Missing calls that depend on the trait, in the models that impute them."""

import numpy as np
import pandas as pd
import pytest

from compute import gwas
from compute.core.chunks import Runner
from compute.kinship.groups import select_well_called
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.simulation.genotypes import simulate_trait
from testing.gwas import compute_dense_grm, compute_mean_chi_square, make_genotype_source, run_gwas
from testing.simulations.association import simulate_two_populations

CHROMS = np.arange(4000) // 2000
IS_SPARSE = np.arange(4000) % 4 == 1  # the other variants are typed in every sample


def scan_sparse_variants(dosages, trait, solver, covariates=None, binary=()):
    """Return the tests of the variants in `IS_SPARSE`, under the GRM that a study would use."""
    source = make_genotype_source(dosages)
    variants = np.flatnonzero(select_well_called(CHROMS >= 0, np.isfinite(dosages).mean(axis=1)))
    options = {"kinship": Kinship.of(source, variants, CHROMS[variants]), "solver": solver}
    models = fit_nulls(trait[:, None], covariates, binary=binary, **(options if solver else {}))
    sparse_source = make_genotype_source(dosages[IS_SPARSE])
    return pd.concat(gwas.scan(sparse_source, models, CHROMS[IS_SPARSE], min_maf=0))


@pytest.mark.parametrize("solver", ["exact", "iterative"])
@pytest.mark.parametrize("typed", ["both tails", "upper half"])
def test_mixed_model_is_calibrated_under_selective_genotyping(solver, typed):
    rng = np.random.default_rng(0)
    dosages, populations = simulate_two_populations(rng, 4000, 300)
    trait = rng.normal(size=300) + 1.5 * populations + dosages[1]
    z = (trait - trait.mean()) / trait.std()
    dosages[np.ix_(IS_SPARSE, abs(z) < 0.8 if typed == "both tails" else z < 0)] = np.nan
    results = scan_sparse_variants(dosages, trait, solver)
    assert 0.85 < compute_mean_chi_square(results[1:]) < 1.13
    if typed == "both tails":
        assert results["neglog10p"].argmax() == 0


@pytest.mark.parametrize("solver", [None, "exact", "iterative"])
@pytest.mark.parametrize("case_missing_rate, control_missing_rate", [(0, 0.8), (0.6, 0)])
def test_binary_model_is_not_inflated_if_missingness_differs_by_status(
    solver, case_missing_rate, control_missing_rate
):
    rng = np.random.default_rng(1)
    dosages, populations = simulate_two_populations(rng, 4000, 300)
    is_case = rng.random(300) < np.where(populations, 0.4, 0.1)
    missing_rates = np.where(is_case, case_missing_rate, control_missing_rate)
    dosages[IS_SPARSE[:, None] & (rng.random(dosages.shape) < missing_rates)] = np.nan
    covariates = None if solver else populations[:, None].astype(float)
    results = scan_sparse_variants(dosages, is_case * 1.0, solver, covariates, binary=[0])
    assert 0.75 < compute_mean_chi_square(results) < 1.1
    assert results["neglog10p"].max() < 4.3


def test_grm_rescales_samples_with_low_call_rates_in_every_form():
    rng = np.random.default_rng(2)
    dosages = rng.binomial(2, 0.4, (300, 40)).astype(float)
    dosages[:200, :10] = np.nan
    samples, scale = np.arange(5, 40), np.sqrt(np.where(np.arange(40) < 10, 0.95 * 3, 1))
    expected = (compute_dense_grm(dosages) * np.outer(scale, scale))[5:, 5:]
    kinship = Kinship.of(make_genotype_source(dosages), np.arange(300), np.arange(300) // 150)
    np.testing.assert_allclose(kinship.to_dense(samples).compute_loco_matrix(-1), expected)
    product = kinship.multiply_vectors(samples, np.eye(35), Runner())
    np.testing.assert_allclose(product, expected, atol=1e-5)
    product = kinship.multiply_vectors_loco(samples, np.eye(35), Runner())[-1]
    np.testing.assert_allclose(product, expected, atol=1e-5)
    centred_trace = np.trace(expected) - expected.sum() / 35
    assert kinship.compute_mean_diagonal(samples) == pytest.approx(centred_trace / 35)


def test_without_heritability_the_mixed_effect_is_that_of_the_complete_cases():
    rng = np.random.default_rng(3)
    dosages = rng.binomial(2, 0.4, (40, 90)).astype(float)
    covariate = dosages[:20].sum(axis=0) + rng.normal(size=90)
    trait = rng.normal(size=90)
    grm_variants = dosages[20:] - dosages[20:].mean(axis=1, keepdims=True)
    trait -= grm_variants.T @ np.linalg.lstsq(grm_variants.T, trait)[0]  # REML gives a ratio of 0
    dosages[:20, trait > 0.5] = np.nan
    mixed = run_gwas(dosages, trait, covariate[:, None], chroms=np.arange(40) // 20)[:20]
    complete_cases = run_gwas(dosages, trait, covariate[:, None])[:20]
    np.testing.assert_allclose(mixed["beta"], complete_cases["beta"], atol=1e-3)
    np.testing.assert_allclose(mixed["se"], complete_cases["se"], rtol=0.05)


def test_variant_typed_only_in_cases_is_not_tested():
    rng = np.random.default_rng(4)
    dosages = rng.binomial(2, 0.4, (3, 200)).astype(float)
    is_case = simulate_trait(rng, dosages, 0.1)[0] > 0
    dosages[0, ~is_case] = dosages[1] = np.nan
    results = run_gwas(dosages, is_case, binary=[0])
    assert results["neglog10p"].isna().tolist() == [True, True, False]
