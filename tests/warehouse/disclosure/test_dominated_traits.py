"""A simulated trait with one mistyped value keeps its results on ranks, and no others."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.workspace import WorkspaceDriver
from warehouse.workspace.layout import CROSS_STUDY_KEY

SAMPLE_COUNT, VARIANT_COUNT = 400, 60


def add_epistatic_study(lab, key, seed, *, has_outlier, **sections):
    """Write a study in which `v0` and `v40` interact in `y`, and `tied` has 3 nonzero values."""
    rng = np.random.default_rng(seed)
    dosages = rng.binomial(2, 0.5, (VARIANT_COUNT, SAMPLE_COUNT)).astype(np.float32)
    indices = np.arange(VARIANT_COUNT)
    variants = pd.DataFrame({"marker": [f"v{index}" for index in indices]}).assign(
        chrom=1 + indices // 20, pos=1 + 1_000_003 * indices, effect_allele="A", other_allele="G"
    )
    sample_ids = pd.Index([f"{key}{index}" for index in range(SAMPLE_COUNT)], name="sample")
    write_bed(lab.studies_directory / key, variants, sample_ids, [dosages])
    y = dosages[0] + 1.5 * (dosages[0] - 1) * (dosages[40] - 1) + rng.normal(size=SAMPLE_COUNT)
    y[0] += 500 * has_outlier
    tied = np.r_[1.0, 2.0, 3.0, np.zeros(SAMPLE_COUNT - 3)]
    pd.DataFrame({"y": y, "tied": tied}, sample_ids).to_csv(lab.studies_directory / f"{key}.csv")
    inputs = {"genotypes": f"{key}.bed", "phenotypes": f"{key}.csv", "build": "GRCh38"}
    lab.write_study(key, **inputs, disclosure_control=None, **sections)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = WorkspaceDriver(tmp_path_factory.mktemp("dominated"))
    pairwise = {"model": "linear", "traits": ["y"], "variants": "all", "tests": ["additive"]}
    gwas = {"model": "linear", "pcs": 0, "tests": ["additive", "recessive"]}
    add_epistatic_study(lab, "mistyped", 0, has_outlier=True, gwas=gwas, pairwise=pairwise)
    add_epistatic_study(lab, "clean", 1, has_outlier=False, pairwise=pairwise)
    for key in ("mistyped", "clean", CROSS_STUDY_KEY):
        assert lab.refresh_without_dagster(key) == []
    return lab


def read_rows(lab, table, study="mistyped"):
    return lab.query_frame(f"FROM {table} WHERE study = '{study}'")


def test_pairs_codings_and_loci_on_ranks_are_published(lab):
    pairs = read_rows(lab, "pairwise").query("significant")
    assert list(zip(pairs["variant_a"], pairs["variant_b"], strict=True)) == [("v0", "v40")]
    (interaction,) = read_rows(lab, "interactions").itertuples()
    assert interaction.rank_scale
    assert interaction.beta == pytest.approx(1.5, abs=0.4)
    assert read_rows(lab, "interaction_terms")["beta"].iloc[-1] == pytest.approx(interaction.beta)
    assert "v0" in set(read_rows(lab, "coding_hits")["variant"])
    assert list(read_rows(lab, "loci")["lead_variant"]) == ["v0"]


def test_means_by_genotype_do_not_reveal_the_mistyped_value(lab):
    columns = ["mean", "se", "expected"]
    cells = read_rows(lab, "interaction_cells")
    assert len(cells) == 9
    assert cells[columns].isna().all(axis=None)
    assert read_rows(lab, "interaction_cells", "clean")[columns].notna().all(axis=None)


def test_ranks_that_three_samples_dominate_are_withheld(lab):
    scan = read_rows(lab, "associations").query("trait == 'tied'")
    assert len(scan) == VARIANT_COUNT
    assert scan[["beta", "neglog10p", "z"]].isna().all(axis=None)
    assert set(read_rows(lab, "coding_associations")["trait"]) == {"y"}


def test_a_replication_is_withheld_only_in_the_study_whose_trait_is_dominated(lab):
    rows = lab.query_frame("FROM replications").set_index("replication_study")
    assert rows.loc["clean", "beta"] == pytest.approx(1.5, abs=0.4)
    assert np.isnan(rows.loc["mistyped", "beta"])


def test_exports_keep_the_significant_results_on_ranks(lab, tmp_path):
    lab.run_command("export", tmp_path / "hits.duckdb", "--significant")
    with duckdb.connect(tmp_path / "hits.duckdb") as connection:
        for table in ("loci", "interactions", "interaction_terms", "replications", "evidence"):
            query = f"SELECT count(*) FROM {table}"
            assert connection.execute(query).fetchall() == lab.query_rows(query), table
    lab.run_command("sumstats", "mistyped", "y", tmp_path / "y.tsv")
    exported = pd.read_csv(tmp_path / "y.tsv", sep="\t")
    scan = read_rows(lab, "associations").query("trait == 'y'")
    np.testing.assert_allclose(exported["beta"], scan["beta"], rtol=1e-4)
