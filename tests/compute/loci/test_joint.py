"""Tests of conditional and joint analysis."""

import numpy as np
import pytest
import statsmodels.api as sm

from compute.kinship.matrix import Kinship
from compute.loci.joint import LocusScoreStatistics, ScoreCorrelations, select_signals
from compute.mixed.models import fit_nulls
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships, simulate_trait
from testing.gwas import fit_null_models, make_genotype_source, run_gwas


def select_signals_from_summary(dosages, trait, covariates):
    results = run_gwas(dosages, trait, covariates)
    beta, se, n = (results[column].to_numpy() for column in ("beta", "se", "n"))
    statistics = LocusScoreStatistics.from_summary(beta / se, se, n, np.cov(dosages))
    return select_signals(statistics, 5).sort_index()


def test_joint_fit_equals_least_squares_and_adds_no_false_signal():
    rng = np.random.default_rng(1)
    dosages = simulate_chromosome(rng, 60, 3000, correlation=0.9, maf=(0.2, 0.5))
    covariates, noise = rng.normal(size=(3000, 2)), rng.normal(size=(3000, 40))
    trait = 0.4 * dosages[20] - 0.4 * dosages[26] + noise[:, 0] + covariates[:, 0]
    _, models = fit_null_models(dosages, trait, covariates)
    statistics = LocusScoreStatistics.from_genotypes(models.fitted[0].build_null_model(0), dosages)
    signals = select_signals(statistics, 5).sort_index()
    assert signals.index.tolist() == [20, 26]
    ols = sm.OLS(trait, np.column_stack([*dosages[[20, 26]], np.ones(3000), covariates])).fit()
    expected = [ols.params[:2], ols.bse[:2], -np.log10(ols.pvalues[:2])]
    np.testing.assert_allclose(signals.T, expected, rtol=1e-7)

    summary_signals = select_signals_from_summary(dosages, trait, covariates)
    np.testing.assert_allclose(summary_signals[["beta", "se"]], signals[["beta", "se"]], rtol=0.05)
    for replicate_noise in noise.T:
        single = select_signals_from_summary(dosages, dosages[20] + replicate_noise, covariates)
        assert single.index.tolist() == [20]


@pytest.mark.parametrize(
    ("solver", "rtol", "atol"), [("exact", 0.15, 0.05), ("iterative", 1e-5, 0)]
)
def test_unconditional_test_under_a_mixed_model_equals_the_gwas(solver, rtol, atol):
    rng = np.random.default_rng(2)
    dosages, chroms = simulate_sibships(rng, 3, 100, 40, 5), np.arange(300) // 100
    trait, _ = simulate_trait(rng, dosages, 0.6)
    trait[:9] = np.nan
    expected = run_gwas(dosages, trait, chroms=chroms, solver=solver)["neglog10p"][:100]
    _, models = fit_null_models(dosages, trait, chroms=chroms, solver=solver)
    statistics = LocusScoreStatistics.from_genotypes(
        models.fitted[0].build_null_model(0), dosages[:100, 9:]
    )
    neglog10p = statistics.compute_conditional_neglog10p([])
    np.testing.assert_allclose(neglog10p, expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize("is_binary", [False, True])
def test_lazy_correlations_equal_the_full_matrix_in_a_mixed_model(is_binary):
    rng = np.random.default_rng(0)
    dosages = simulate_sibships(rng, 4, 50, 50, 4)
    trait = dosages[::10].sum(axis=0) + rng.normal(0, 2, 200)
    trait = 1.0 * (trait > np.median(trait)) if is_binary else trait
    kinship = Kinship.of(make_genotype_source(dosages), np.arange(200), np.arange(200) // 50)
    models = fit_nulls(trait[:, None], dosages[:1].T, binary=[0] * is_binary, kinship=kinship)
    null_model = models.fitted[0].build_null_model(0)
    imputed = dosages[:30].astype(float)
    lazy = ScoreCorrelations(null_model, imputed)
    is_variable = (imputed.std(axis=1) > 0) & (np.arange(30) > 0)  # the first is the covariate
    np.testing.assert_array_equal(lazy.diagonal(), is_variable)
    covariance = null_model.compute_score_covariance(imputed[is_variable].T)
    sd = np.sqrt(covariance.diagonal())
    columns = lazy.take(np.flatnonzero(is_variable).tolist(), axis=1)
    np.testing.assert_allclose(columns[is_variable], covariance / np.outer(sd, sd), atol=1e-9)
