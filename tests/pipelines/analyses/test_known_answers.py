"""Complete refreshes, compared with PLINK 2 and with known results for a real yeast cross."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame

YEAST_SAMPLE_COUNT, YEAST_VARIANT_COUNT, YEAST_TRAIT_COUNT = 1008, 11_623, 46


def test_gwas_matches_plink2_with_missing_genotypes_traits_and_covariates(lab, require_program):
    rng, n_samples, n_variants = np.random.default_rng(0), 700, 600
    frequencies = rng.uniform(0.05, 0.95, (n_variants, 1))
    dosages = rng.binomial(2, frequencies, (n_variants, n_samples)).astype(float)
    sample_ids = [f"s{index}" for index in range(n_samples)]
    id_columns = pd.DataFrame({"FID": sample_ids, "IID": sample_ids})
    covariates = id_columns.assign(
        age=rng.normal(50, 9, n_samples), site=rng.choice(["north", "south", "west"], n_samples)
    )
    traits = id_columns.assign(
        a=rng.normal(size=n_samples) + covariates["age"] / 9,
        b=rng.normal(size=n_samples) + 9 * dosages[5],
    )
    traits.loc[rng.random(n_samples) < 0.1, "a"] = np.nan
    covariates.loc[:6, "age"] = np.nan
    dosages[rng.random(dosages.shape) < 0.04] = np.nan
    write_bed(lab.studies_directory / "g", build_variant_frame(n_variants), sample_ids, [dosages])
    traits[5:].to_csv(lab.studies_directory / "y.txt", sep=" ", index=False, na_rep="NA")
    covariates.to_csv(lab.studies_directory / "c.txt", sep=" ", index=False, na_rep="NA")
    gwas = {"model": "linear", "transform": "none"}
    lab.write_study("s", genotypes="g.bed", phenotypes="y.txt", covariates="c.txt", gwas=gwas)
    assert lab.refresh_without_dagster("s") == []

    arguments = "--bfile g --pheno y.txt --covar c.txt --glm hide-covar omit-ref log10 --out p"
    command = [require_program("plink2"), *arguments.split()]
    subprocess.run(command, cwd=lab.studies_directory, check=True, capture_output=True)
    for trait in ("a", "b"):
        expected = pd.read_csv(lab.studies_directory / f"p.{trait}.glm.linear", sep="\t")
        actual = lab.query_frame(f"FROM associations WHERE trait = '{trait}' ORDER BY pos")
        assert (
            actual[["variant", "effect_allele", "n"]].values.tolist()
            == expected[["ID", "A1", "OBS_CT"]].values.tolist()
        )
        np.testing.assert_allclose(
            actual[["beta", "se", "neglog10p"]], expected[["BETA", "SE", "LOG10_P"]], rtol=6e-6
        )
    assert actual["neglog10p"].max() > 400  # trait b's p-value is below the smallest float


@pytest.mark.parametrize(
    ("trait", "chrom", "pos", "lod"),
    [
        ("Cadmium_Chloride", "2", 798776, 265.04),
        ("Maltose", "7", 1074154, 128.19),
        ("Lithium_Chloride", "4", 527443, 68.62),
    ],
)
def test_yeast_peaks_have_the_expected_position_and_lod(yeast, trait, chrom, pos, lod):
    query = "SELECT chrom, pos, n, beta / se FROM top_hits WHERE trait = ? AND rank = 1"
    ((*position, n, t),) = yeast.query_rows(query, trait)
    assert position == [chrom, pos]
    assert n / 2 * np.log10(1 + t**2 / (n - 2)) == pytest.approx(lod, abs=0.005)


def test_yeast_data_is_complete_and_stored_compactly(yeast):
    dimensions = yeast.query_rows("SELECT n_samples, n_variants, n_traits FROM studies")
    assert dimensions == [(YEAST_SAMPLE_COUNT, YEAST_VARIANT_COUNT, YEAST_TRAIT_COUNT)]
    test_count = YEAST_TRAIT_COUNT * YEAST_VARIANT_COUNT
    assert yeast.query_rows("SELECT count(*) FROM associations") == [(test_count,)]
    assert yeast.query_rows("SELECT sum(? - n) FROM traits", YEAST_SAMPLE_COUNT) == [(2422,)]
    two_bit_size = YEAST_VARIANT_COUNT * YEAST_SAMPLE_COUNT // 4
    assert next(yeast.root.rglob("private.genotypes.parquet")).stat().st_size < 1.5 * two_bit_size


def test_iform_detects_the_yeast_maltose_interaction(yeast):
    query = "SELECT positions, beta / se, step FROM iform_terms WHERE degree > 1"
    ((positions, t, step),) = yeast.query_rows(query)
    assert positions[0] == "7:1074154"
    chrom, pos = positions[1].split(":")
    assert chrom == "11"
    assert abs(int(pos) - 643_300) < 5000
    assert t < -26
    cell_totals = yeast.query_rows(
        "SELECT count(mean), sum(n) FROM iform_cells WHERE step = ?", step
    )
    assert cell_totals == [(4, 1005)]


def test_private_tables_reproduce_the_yeast_maltose_interaction_statistic(yeast):
    query = """
        SELECT value, a.dosage AS a, b.dosage AS b
        FROM private.phenotypes JOIN private.genotypes a USING (sample)
        JOIN private.genotypes b USING (sample)
        WHERE trait = 'Maltose' AND a.variant = '4813093_chr07_1074154_G_C'
          AND b.variant = '7221455_chr11_643300_G_A'
    """
    fit = sm.formula.ols("value ~ a * b", yeast.query_private_frame(query)).fit()
    assert fit.tvalues["a:b"] == pytest.approx(-26.076, abs=5e-4)


@pytest.mark.parametrize("trait", ["Maltose", "YPD:4C", "Sorbitol"])
def test_overview_tables_agree_with_associations(yeast, trait):
    def read_trait_rows(table):
        return yeast.query_frame(f"FROM {table} WHERE trait = '{trait}'")

    associations = read_trait_rows("associations")
    sorted_neglog10p = np.sort(associations["neglog10p"])[::-1]
    peaks = associations.groupby("chrom")["neglog10p"].max()

    scan = read_trait_rows("scans").iloc[0]
    threshold = -np.log10(0.05 / YEAST_VARIANT_COUNT)
    assert scan["n_significant"] == (sorted_neglog10p >= threshold).sum()
    median_chi2 = stats.chi2.isf(10 ** -np.median(sorted_neglog10p), 1)
    assert scan["inflation"] == pytest.approx(median_chi2 / stats.chi2.median(1), rel=3e-3)

    qq_points = read_trait_rows("qq_points")
    np.testing.assert_array_equal(qq_points["observed"], sorted_neglog10p[qq_points["rank"] - 1])

    top_hits = read_trait_rows("top_hits")
    ranked_hits = top_hits.dropna(subset="rank").sort_values("rank")
    np.testing.assert_array_equal(ranked_hits["neglog10p"], sorted_neglog10p[:100])
    chromosome_leads = top_hits.query("leads_chromosome").set_index("chrom").sort_index()
    assert chromosome_leads["neglog10p"].equals(peaks)

    manhattan_points = read_trait_rows("manhattan_points")
    assert len(manhattan_points) < len(associations) / 2
    assert manhattan_points.groupby("chrom")["neglog10p"].max().equals(peaks)
