"""The interaction test against plink2 and statsmodels, and its calibration and power."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from compute.gxe.exposures import ExposureTest
from pipelines.demo.plink_writer import write_bed
from testing.simulations.context import draw_polygenic_values, scan_dosages, simulate_sibships
from testing.studies.cohorts import build_variant_frame

SAMPLE_COUNT = 600
NO_COVARIATES = np.empty((SAMPLE_COUNT, 0))


def draw_dosages(rng, variant_count, maf=(0.1, 0.5), missing_rate=0.0):
    dosages = rng.binomial(2, rng.uniform(*maf, (variant_count, 1)), (variant_count, SAMPLE_COUNT))
    return np.where(rng.random(dosages.shape) < missing_rate, np.nan, dosages)


@pytest.mark.parametrize("is_binary", [False, True])
def test_classical_errors_equal_plink2(tmp_path, require_program, is_binary):
    rng = np.random.default_rng(1)
    dosages = draw_dosages(rng, 40, missing_rate=0.03)
    exposure, age = rng.normal(50, 10, (2, SAMPLE_COUNT)).round(2)
    trait = 0.03 * np.nan_to_num(dosages[0]) * (exposure - 50) + rng.normal(size=SAMPLE_COUNT)
    trait = (trait > 0.5) * 1.0 if is_binary else trait.round(4)
    sample_ids = pd.Index([f"s{index}" for index in range(SAMPLE_COUNT)], name="IID")
    variants = build_variant_frame(40)
    write_bed(tmp_path / "g", variants, sample_ids, [dosages.astype(np.float32)])
    table = pd.read_csv(tmp_path / "g.fam", sep=r"\s+", usecols=[0, 1], names=["FID", "IID"])
    table = table.assign(y=trait + is_binary, exposure=exposure, age=age)
    table.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    arguments = (
        "--bfile g --pheno t.tsv --pheno-name y --covar t.tsv --covar-name exposure age "
        "--threads 1 --glm interaction omit-ref --parameters 1-4 --tests 1,4 --vif 999 --out out"
    )
    command = [require_program("plink2"), *arguments.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    results = pd.read_csv(next(tmp_path.glob("out.y.glm.*")), sep="\t").set_index("TEST")
    expected = results.loc["ADDxexposure"]

    options = {"transform": "none", "is_robust": False, "covariate_interactions": False}
    test = ExposureTest.fit(trait, exposure, age[:, None], is_binary=is_binary, **options)
    rows = scan_dosages(dosages, [test])
    np.testing.assert_array_equal(rows["n"], expected["OBS_CT"])
    beta = np.log(expected["OR"]) if is_binary else expected["BETA"]
    np.testing.assert_allclose(rows["beta"], beta, rtol=1e-4, atol=2e-5 * is_binary)
    np.testing.assert_allclose(10 ** -rows["neglog10p"], expected["P"], rtol=5e-3)
    if not is_binary:
        np.testing.assert_allclose(rows["se"], expected["SE"], rtol=1e-4)
        joint_p = results.loc["USER_2DF", "P"]
        np.testing.assert_allclose(10 ** -rows["joint_neglog10p"], joint_p, rtol=5e-3)


def test_robust_errors_equal_statsmodels():
    rng = np.random.default_rng(2)
    dosages = draw_dosages(rng, 20, missing_rate=0.05)
    exposure, age = rng.normal(size=(2, SAMPLE_COUNT))
    causal = np.nan_to_num(dosages[0])
    trait = 0.8 * causal * exposure + (1 + causal) * rng.normal(size=SAMPLE_COUNT)
    test = ExposureTest.fit(trait, exposure, age[:, None], transform="none")
    rows, weights = scan_dosages(dosages, [test]), test.null_model.root_weights**2
    covariates = sm.add_constant(np.column_stack([age, exposure, age * exposure, exposure**2]))
    null_fit = sm.WLS(trait, covariates, weights).fit()
    leverages = sm.OLS(trait, null_fit.model.wexog).fit().get_influence().hat_matrix_diag
    for dosage, row in zip(dosages, rows.itertuples(), strict=True):
        is_called = ~np.isnan(dosage)
        design = np.column_stack([covariates, dosage, dosage * exposure])[is_called]
        fit = sm.WLS(trait[is_called], design, weights[is_called]).fit()
        product = sm.OLS(fit.model.wexog[:, -1], fit.model.wexog[:, :-1]).fit().resid
        squares = (null_fit.wresid**2 / (1 - leverages))[is_called]
        null_se = np.sqrt(product**2 @ squares) / (product @ product)
        expected_se = fit.HC2_se[-1] if row.variant == 0 else max(fit.bse[-1], null_se)
        assert (row.beta, row.se) == pytest.approx((fit.params[-1], expected_se), rel=1e-6)


NULL_TRAITS = {
    "growing noise": lambda rng, e: e + np.exp(0.5 * e) * rng.normal(size=len(e)),
    "log-normal": lambda rng, e: np.exp(0.5 * e + rng.normal(size=len(e))),
    "rare counts": lambda rng, e: rng.poisson(0.2 * np.exp(0.3 * e)).astype(float),
    "binary": lambda rng, e: (rng.logistic(size=len(e)) < 0.5 * e - 2).astype(float),
}


@pytest.mark.parametrize("shape", NULL_TRAITS)
def test_null_traits_are_calibrated(shape):
    rng = np.random.default_rng(3)
    dosages = np.vstack([draw_dosages(rng, 1000), draw_dosages(rng, 1000, maf=(0.015, 0.04))])
    tests = [
        ExposureTest.fit(NULL_TRAITS[shape](rng, e), e, NO_COVARIATES, is_binary=shape == "binary")
        for e in rng.normal(size=(5, SAMPLE_COUNT))
    ]
    p = 10 ** -scan_dosages(dosages, tests)[["neglog10p", "joint_neglog10p"]]
    assert (p < 0.05).mean().between(0.02, 0.056).all()
    assert (p < 0.001).mean().max() < 0.0018


@pytest.mark.parametrize("is_multiplicative", [False, True])
def test_a_main_effect_on_a_skewed_trait_is_no_interaction(is_multiplicative):
    rng = np.random.default_rng(4)
    dosages, tests = draw_dosages(rng, 1), []
    for exposure in rng.normal(size=(30, SAMPLE_COUNT)):
        mean = 0.5 * (dosages[0] + exposure)
        noise = np.exp(0.4 * exposure) * (rng.exponential(size=SAMPLE_COUNT) - 1)
        trait = np.exp(mean + rng.normal(size=SAMPLE_COUNT)) if is_multiplicative else mean + noise
        tests.append(ExposureTest.fit(trait, exposure, NO_COVARIATES))
    rows = scan_dosages(dosages, tests)
    assert np.mean((rows["beta"] / rows["se"]) ** 2) < 1.6
    assert rows["joint_neglog10p"].median() > 4


def test_the_mixed_model_absorbs_polygenic_interaction_among_relatives():
    rng = np.random.default_rng(5)
    dosages, families = simulate_sibships(rng, 1500, 30, 20)
    tests = []
    for _ in range(3):
        exposure = rng.normal(size=30)[families] + rng.normal(size=SAMPLE_COUNT)
        slopes = 0.7 * draw_polygenic_values(rng, dosages[:500]) + 0.7 * dosages[0]
        trait = slopes * exposure + rng.normal(size=SAMPLE_COUNT)
        tests.append(ExposureTest.fit(trait, exposure, NO_COVARIATES))
    linear, mixed = (
        scan_dosages(dosages, tests, chroms) for chroms in (None, np.arange(1500) // 500)
    )
    linear_rate, mixed_rate = (
        np.mean(rows.query("variant >= 500")["neglog10p"] > 2) for rows in (linear, mixed)
    )
    assert mixed_rate < 0.016 < 0.04 < linear_rate
    assert mixed.query("variant == 0")["beta"].mean() == pytest.approx(0.7, abs=0.2)
