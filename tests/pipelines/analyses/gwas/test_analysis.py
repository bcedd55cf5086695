"""The `gwas` analysis, from input files to published tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from compute.simulation.genotypes import simulate_trait
from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame, read_bed


def test_mixed_model_removes_inflation_from_real_population_structure(lab, data):
    prefix, rng = data / "1000g-genomewide/1kg_phase1_thinned", np.random.default_rng(0)
    variants, sample_ids, dosages = read_bed(prefix)
    causal_dosages = dosages[(variants["chrom"] % 2 == 1).to_numpy()]
    columns = {f"y{index}": simulate_trait(rng, causal_dosages, 0.6)[0] for index in range(6)}
    traits = pd.DataFrame(columns, sample_ids)
    traits.assign(disease=(traits["y0"] > 1).astype(int)).to_csv(lab.studies_directory / "y.csv")
    sections = {"default": {}, "iterative": {"solver": "iterative"}, "linear": {"model": "linear"}}
    for study, section in sections.items():
        lab.write_study(study, genotypes=f"{prefix}.bed", phenotypes="y.csv", gwas=section)
        assert lab.refresh_without_dagster(study) == []

    # Even chromosomes have no causal variant.
    nulls = lab.query_frame(
        "SELECT study, trait, neglog10p FROM associations WHERE chrom::INT % 2 = 0"
    )
    nulls["chi2"] = stats.chi2.isf(10 ** -nulls["neglog10p"], 1)
    mean_chi2 = nulls.pivot_table("chi2", "trait", "study")
    assert mean_chi2["linear"].mean() > 1.5
    assert mean_chi2[["default", "iterative"]].stack().between(0.9, 1.08).all()
    false_positive_rates = (nulls["neglog10p"] > 3).groupby(nulls["study"]).mean()
    assert false_positive_rates[["default", "iterative"]].max() < 1.5e-3
    ((h2,),) = lab.query_rows(
        "SELECT avg(h2) FROM heritability WHERE study = 'default' AND trait <> 'disease'"
    )
    assert h2 == pytest.approx(0.6, abs=0.15)


def test_results_agree_with_stored_plink_and_bolt_output(lab, data):
    directory = data / "sumstats-dialects/same-analysis"
    inputs = {"genotypes": str(directory / "input.bed"), "phenotypes": str(directory / "pheno.txt")}
    for model in ("mixed", "linear"):
        lab.write_study(model, **inputs, gwas={"model": model})
        assert lab.refresh_without_dagster(model) == []
    model_names = {name for (name,) in lab.query_rows("SELECT model FROM scans")}
    assert model_names == {"mixed", "mixed logistic", "linear", "logistic"}
    actual = (
        lab.query_frame("FROM associations").set_index(["study", "trait", "variant"]).sort_index()
    )

    bolt = pd.read_csv(directory / "bolt.stats.gz", sep="\t", index_col="SNP")
    mixed = actual.loc["mixed", "expr"]
    assert (mixed["beta"] / mixed["se"]).corr(bolt["BETA"] / bolt["SE"]) > 0.9
    assert mixed["neglog10p"].idxmax() == "rs4275"

    plink = pd.read_csv(directory / "plink19.assoc.logistic.gz", sep=r"\s+", index_col="SNP")
    logistic = actual.loc["linear", "high"].query("0.1 < eaf < 0.9")
    expected_beta = np.log(plink["OR"][logistic.index])
    np.testing.assert_allclose(logistic["beta"].abs(), expected_beta.abs(), rtol=0.05, atol=0.002)


def test_rank_normal_transform_pcs_and_conditioning_match_ols(lab):
    dosages = lab.add_simulated_study("one", iform=None, structure={"pcs": 3})
    options = {"transform": "rank_normal", "pcs": 3, "condition": "v10"}
    lab.edit_study("one", gwas={"model": "linear", "traits": "height", **options})
    assert lab.refresh_without_dagster("one") == []

    pcs = lab.query_private_frame("FROM private.pcs").pivot(
        index="sample", columns="pc", values="value"
    )
    height = pd.read_csv(lab.studies_directory / "one.csv")["height"]
    age = pd.read_csv(lab.studies_directory / "one_covariates.csv")["age"]
    design = sm.add_constant(np.column_stack([dosages[70], dosages[10], age, pcs]))
    ols = sm.OLS(stats.norm.ppf((height.rank() - 0.5) / 301), design).fit()
    actual = lab.query_rows("SELECT beta, se FROM associations WHERE variant = 'v70'")[0]
    assert actual == pytest.approx((ols.params[1], ols.bse[1]), rel=1e-6)
    assert lab.query_rows("SELECT reason FROM associations WHERE variant = 'v10'") == [
        ("collinear",)
    ]

    lab.edit_study("one", gwas={"condition": ["v10", "rs1"]})
    assert "no variant `rs1`" in str(lab.refresh_without_dagster("one")[0])


def test_single_chromosome_gets_a_note_and_rare_variants_get_separate_qq_points(lab):
    rng = np.random.default_rng(0)
    dosages = rng.binomial(2, np.repeat([0.03, 0.4], 200)[:, None], (400, 300)).astype(float)
    sample_ids = pd.Index([f"s{index}" for index in range(300)], name="sample")
    write_bed(
        lab.studies_directory / "g", build_variant_frame(400).assign(chrom=5), sample_ids, [dosages]
    )
    pd.DataFrame({"y": rng.normal(size=300)}, sample_ids).to_csv(lab.studies_directory / "y.csv")
    lab.write_study("s", genotypes="g.bed", phenotypes="y.csv", gwas={})
    assert lab.refresh_without_dagster("s") == []
    assert "only a segment" in lab.query_rows("SELECT note FROM notes")[0][0]

    rare_variants = lab.query_frame("FROM associations WHERE eaf < 0.05")
    neglog10p = rare_variants["neglog10p"].sort_values(ascending=False)
    points = lab.query_frame("FROM qq_by_frequency WHERE min_maf = 0.01")
    np.testing.assert_array_equal(points["observed"], neglog10p.iloc[points["rank"] - 1])
    expected_inflation = stats.chi2.isf(10 ** -neglog10p.median(), 1) / stats.chi2.median(1)
    assert points["inflation"].iloc[0] == pytest.approx(expected_inflation, rel=0.01)


def test_heavy_tails_get_a_note_only_if_the_trait_is_not_transformed(published):
    path = published.studies_directory / "one.csv"
    traits = pd.read_csv(path)
    traits.assign(noise=np.exp(1.5 * traits["noise"])).to_csv(path, index=False)
    query = "SELECT trait FROM notes WHERE note LIKE '%extreme values%'"
    for transform, expected in [("none", [("noise",)]), ("auto", [])]:
        published.edit_study("one", gwas={"transform": transform})
        published.refresh_without_dagster("one")
        assert published.query_rows(query) == expected
