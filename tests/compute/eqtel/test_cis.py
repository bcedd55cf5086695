"""Test the cis-eQTL scan, and cross-validation on its uncorrelated residuals."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from compute.eqtel.cis import CisWindows, TheilResidualizer, normalize_expression
from compute.eqtel.mapping import GeneRegression
from compute.eqtel.prediction import compute_held_out_r2
from compute.simulation.genotypes import simulate_chromosome
from compute.stats.covariates import build_covariate_projection
from testing.gwas import make_genotype_source


@pytest.fixture(scope="module")
def null_genes():
    """Genes without eQTLs, and so many covariates that permuting ordinary residuals is invalid."""
    rng = np.random.default_rng(6)
    dosages = simulate_chromosome(rng, 60, 100, correlation=0.7)
    covariates = rng.normal(size=(100, 40))
    expression = rng.normal(size=(300, 100)) + covariates[:, 0]
    windows = np.tile([0, 60], (300, 1))
    basis = build_covariate_projection(covariates, min_df=1).basis
    cis = CisWindows.from_covariate_basis(
        make_genotype_source(dosages), np.arange(100), basis, expression, windows
    )
    return dosages, covariates, cis


def test_scan_matches_statsmodels_and_gene_pvalues_are_uniform(null_genes):
    dosages, covariates, cis = null_genes
    tests, genes = cis.scan_genes(n_permutations=300, seed=1, genes=range(300))
    design = sm.add_constant(np.column_stack([covariates, dosages[7]]))
    fit = sm.OLS(cis.expression[0], design).fit()
    expected = [fit.params[-1], fit.bse[-1], -np.log10(fit.pvalues[-1])]
    assert list(tests.loc[7, ["beta", "se", "neglog10p"]]) == pytest.approx(expected, rel=1e-4)
    for pvalues in (genes["permutation_p"], 10 ** -genes["gene_neglog10p"]):
        assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_heritable_expression_of_siblings_is_calibrated_only_with_their_relationships():
    rng, families = np.random.default_rng(8), np.arange(120) // 8
    parents = rng.integers(2, size=(40, 15, 2, 2))[:, families]
    dosages = np.take_along_axis(parents, rng.integers(2, size=(40, 120, 2, 1)), 3).sum((2, 3))
    expression = 0.8 * rng.normal(size=(100, 15))[:, families] + rng.normal(size=(100, 120))
    unrelated = CisWindows.from_covariate_basis(
        make_genotype_source(dosages),
        np.arange(120),
        np.full((120, 1), 120**-0.5),
        expression,
        np.tile([0, 40], (100, 1)),
    )
    pairs = np.argwhere(np.triu(families[:, None] == families, 1))
    related = unrelated.with_relatives(pairs, np.full(len(pairs), 0.5))
    mixed_rate, least_squares_rate = (
        (cis.scan_genes(100, 1, range(100))[1]["permutation_p"] < 0.05).mean()
        for cis in (related, unrelated)
    )
    assert mixed_rate < 0.1 < 0.4 < least_squares_rate


def test_called_samples_of_high_variance_widen_the_standard_error():
    rng = np.random.default_rng(9)
    expression = rng.normal(size=(1, 200))
    dosages = rng.binomial(2, 0.5, (500, 200)).astype(float)
    dosages[:, np.abs(expression[0]) < 1] = np.nan
    basis, windows = np.full((200, 1), 200**-0.5), np.array([[0, 500]])
    cis = CisWindows.from_covariate_basis(
        make_genotype_source(dosages), np.arange(200), basis, expression, windows
    )
    tests, _ = cis.scan_genes(10, 1, [0])
    assert ((tests["beta"] / tests["se"]) ** 2).mean() == pytest.approx(1, abs=0.15)


def test_mostly_zero_expression_is_calibrated_at_rare_alleles():
    rng = np.random.default_rng(10)
    dosages = rng.binomial(2, 0.02, (5000, 300)).astype(float)
    expression = normalize_expression(rng.poisson(0.08, (30, 300)))
    expression = expression[~np.isnan(expression[:, 0])]
    cis = CisWindows.from_covariate_basis(
        make_genotype_source(dosages),
        np.arange(300),
        np.full((300, 1), 300**-0.5),
        expression,
        np.tile([0, 5000], (len(expression), 1)),
    )
    tests, _ = cis.scan_genes(2, 1, range(len(expression)))
    r = np.corrcoef(expression[0], dosages[:500])[0, 1:]
    least_squares_p = 2 * stats.t.sf(np.abs(r) * np.sqrt(298 / (1 - r**2)), 298)
    assert least_squares_p.min() < 0.1 * 10 ** -tests["neglog10p"][:500].max()
    assert 2e-4 < (tests["neglog10p"] > 3).mean() < 1.2e-3


def test_theil_residuals_are_uncorrelated(null_genes):
    _, _, cis = null_genes
    transform = TheilResidualizer.from_basis(cis.residualizer.basis).compute_residuals(np.eye(100))
    np.testing.assert_allclose(transform.T @ transform, np.eye(59), atol=1e-12)


def test_held_out_r2_is_positive_only_with_a_true_effect(null_genes):
    _, _, cis = null_genes
    rng, prior = np.random.default_rng(7), np.full(60, 0.05)
    null_regressions = list(cis.iterate_regressions(range(40)))
    null_r2 = [compute_held_out_r2(regression, prior, rng) for regression in null_regressions]
    assert np.mean(null_r2, axis=0).max() < 0.005

    eqtl_regressions = [
        GeneRegression.from_residuals(null.x, null.x[5] + null.y) for null in null_regressions
    ]
    eqtl_r2 = [compute_held_out_r2(regression, prior, rng) for regression in eqtl_regressions]
    assert np.mean(eqtl_r2, axis=0)[0] == pytest.approx(0.46, abs=0.07)
