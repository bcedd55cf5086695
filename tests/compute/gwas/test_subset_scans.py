"""Test the scan that several subsets of the samples share."""

import numpy as np
import statsmodels.api as sm

from compute.gwas.subsets import scan_subsets
from compute.simulation.genotypes import simulate_chromosome
from testing.gwas import make_genotype_source


def test_shared_scan_matches_least_squares_in_each_subset():
    rng = np.random.default_rng(10)
    dosages = simulate_chromosome(rng, 40, 2000, correlation=0.5)
    covariates = rng.normal(size=(2000, 2))
    covariates[:, 1] += dosages[5]
    trait = 0.3 * dosages[3] + covariates[:, 1] + rng.normal(size=2000)
    dosages[:20][rng.random((20, 2000)) < 0.02] = np.nan
    dosages[39] = 1  # monomorphic
    masks = [np.arange(2000) % 10 != 0, np.arange(2000) >= 400, np.arange(2000) < 5]
    traits = np.column_stack([np.where(mask, trait, np.nan) for mask in masks])

    result = scan_subsets(make_genotype_source(dosages), traits, covariates)

    imputed = np.where(np.isnan(dosages), np.nanmean(dosages, axis=1, keepdims=True), dosages)
    for subset, mask in enumerate(masks[:2]):
        designs = [sm.add_constant(np.column_stack([covariates, row])) for row in imputed[:39]]
        fits = [sm.OLS(trait[mask], design[mask]).fit() for design in designs]
        expected_beta = [fit.params[-1] for fit in fits]
        expected_neglog10p = [-np.log10(fit.pvalues[-1]) for fit in fits]
        np.testing.assert_allclose(result.beta[subset, :39], expected_beta, rtol=0.08)
        np.testing.assert_allclose(result.neglog10p[subset, :39], expected_neglog10p, rtol=0.08)
    assert np.isnan(result.beta[:, 39]).all()
    assert list(result.untestable_reasons) == [2]
