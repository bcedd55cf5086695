"""Associations that are exported as GWAS-SSF and imported again stay the same."""

import numpy as np
import pandas as pd
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame

COLUMNS = "variant, chrom, pos, effect_allele, other_allele, eaf, n, beta, se, neglog10p, z"
REQUIRED_SSF_COLUMNS = [
    "chromosome",
    "base_pair_location",
    "effect_allele",
    "other_allele",
    "beta",
    "standard_error",
    "effect_allele_frequency",
    "neg_log_10_p_value",
]


@pytest.mark.parametrize("file_name", ["height.tsv", "height.tsv.gz"])
def test_gwas_results_round_trip(lab, file_name):
    dosages = lab.add_simulated_study("one", build="GRCh38", iform=None)
    variants = build_variant_frame(120)
    variants["chrom"] = np.repeat(["1", "2", "X", "MT"], 30)
    variants.loc[:3, "marker"] = ["rs12", ".", "007", "a,b;c"]
    dosages[70] = np.round(dosages[70] / 2) * 2
    sample_ids = [f"SECRET{index:03}" for index in range(301)]
    write_bed(lab.studies_directory / "one", variants, sample_ids, [dosages])
    lab.refresh_without_dagster("one")
    path = lab.studies_directory / file_name
    lab.run_command("sumstats", "one", "height", path)
    exported = pd.read_csv(path, sep="\t", keep_default_na=False)
    assert exported.columns[:8].tolist() == REQUIRED_SSF_COLUMNS
    assert exported["chromosome"].unique().tolist() == [1, 2, 23, 25]
    assert exported["rsid"].tolist()[:2] == ["rs12", "#NA"]

    lab.write_study("imported", build="GRCh38", sumstats={"trait": "height", "file": file_name})
    assert lab.refresh_without_dagster("imported") == []
    query = f"SELECT {COLUMNS} FROM associations WHERE study = ? AND trait = 'height'"
    expected = lab.query_rows(query, "one")
    assert len(expected) == 120
    assert lab.query_rows(query, "imported") == expected

    assert "exists" in lab.run_command("sumstats", "one", "height", path, expect_success=False)
    assert "Did you mean `height`" in lab.run_command(
        "sumstats", "one", "heigth", lab.root / "x", expect_success=False
    )
    assert not (lab.root / "x").exists()


def test_import_with_only_z_and_one_allele_round_trips(lab):
    (lab.studies_directory / "z.txt").write_text("SNP CHR BP EA Z\na 1 5 A 60\nb 2 9 G -1.5\n")
    lab.write_study("one", sumstats={"trait": "y", "file": "z.txt"})
    lab.refresh_without_dagster("one")
    lab.run_command("sumstats", "one", "y", lab.studies_directory / "y.tsv")
    lab.write_study("imported", sumstats={"trait": "y", "file": "y.tsv"})
    assert lab.refresh_without_dagster("imported") == []
    assert lab.query_rows(f"SELECT count(*) FROM associations GROUP BY {COLUMNS}") == [(2,), (2,)]


def test_centimorgan_positions_round_trip(lab, data):
    control_file = str(data / "growth-crosses/grav2/grav2.yaml")
    lab.write_study("one", genotypes=control_file, gwas={"traits": "T240"})
    lab.refresh_without_dagster("one")
    lab.run_command("sumstats", "one", "T240", lab.studies_directory / "t.tsv")
    lab.write_study("imported", sumstats={"trait": "T240", "file": "t.tsv"})
    assert lab.refresh_without_dagster("imported") == []
    assert lab.query_rows("SELECT position_unit FROM studies") == [("cM",), ("cM",)]
