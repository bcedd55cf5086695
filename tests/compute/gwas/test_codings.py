"""Dominant, recessive and genotypic tests, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from compute.gwas import scan_codings
from compute.gwas.traits import fit_scan_models
from compute.kinship.matrix import Kinship
from compute.simulation.genotypes import simulate_sibships, simulate_trait
from testing.gwas import make_genotype_source


def run_codings(dosages, traits, covariates, chroms=None, **options):
    source = make_genotype_source(dosages)
    kinship = None if chroms is None else Kinship.of(source, np.arange(len(chroms)), chroms)
    models = fit_scan_models(traits, covariates, transform="none", kinship=kinship, **options)
    chroms = np.zeros(len(dosages), int) if chroms is None else chroms
    frames = scan_codings(
        source, models, chroms, chroms >= 0, ["dominant", "recessive", "genotypic"]
    )
    return pd.concat(frames).set_index(["test", "variant", "trait"]).sort_index()


def test_least_squares_equals_statsmodels_with_missing_calls_and_traits():
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, [[0.3], [0.5], [0.8], [0.04]], (4, 301)).astype(float)
    covariates = rng.normal(size=(301, 2)) + dosages[:2].T
    traits = rng.normal(size=(301, 3)) + (dosages[1] == 1)[:, None]
    traits[:40, 1] = dosages[0, 30:60] = np.nan
    results = run_codings(dosages, traits, covariates)

    for (test, variant, trait), row in results.iterrows():
        dosage = dosages[variant]
        columns = {"dominant": [dosage > 0], "recessive": [dosage == 2]}
        terms = columns.get(test, [dosage == 1, dosage == 2])
        values = np.where(np.isnan(dosage), np.nan, traits[:, trait])
        design = np.column_stack([*terms, covariates, np.ones(301)])
        fit = sm.OLS(values, design, missing="drop").fit()
        expected_p = fit.f_test(np.eye(len(terms), design.shape[1])).pvalue
        assert row["neglog10p"] == pytest.approx(-np.log10(expected_p), abs=1e-7)
        assert (row["n"], row["eaf"]) == pytest.approx(
            (fit.nobs, dosage[~np.isnan(values)].mean() / 2)
        )
        if test != "genotypic":
            assert (row["beta"], row["se"]) == pytest.approx((fit.params[0], fit.bse[0]))
    # The last variant has too few homozygotes for any test but the dominant one.
    assert results.groupby("test").size().to_dict() == {
        "dominant": 12,
        "genotypic": 9,
        "recessive": 9,
    }


@pytest.mark.parametrize("solver", ["exact", "iterative"])
def test_mixed_models_are_calibrated_among_relatives_and_find_overdominance(solver):
    rng = np.random.default_rng(1)
    dosages, chroms = simulate_sibships(rng, 6, 200, 80, 5), np.arange(1200) // 200
    variant = np.abs(dosages[:200].mean(axis=1) - 1).argmin()
    trait = simulate_trait(rng, dosages[:400], 0.5)[0] + 1.2 * (dosages[variant] == 1)
    traits = np.column_stack([trait, trait > 0.8])
    results = run_codings(dosages, traits, np.empty((400, 0)), chroms, binary=[1], solver=solver)
    assert (results.loc["genotypic", variant]["neglog10p"] > 7).all()
    nulls = results.query("variant >= 400")["neglog10p"]
    assert (nulls > -np.log10(0.05)).groupby(["test", "trait"]).mean().between(0.02, 0.085).all()
