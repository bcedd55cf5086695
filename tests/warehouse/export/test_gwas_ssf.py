"""The exported GWAS-SSF meets the GWAS Catalog's rules, or says why it cannot."""

import hashlib

import pandas as pd
import pytest
import yaml

MANDATORY_COLUMNS = [
    *("chromosome", "base_pair_location", "effect_allele", "other_allele", "beta"),
    *("standard_error", "effect_allele_frequency", "neg_log_10_p_value"),
]


def test_forbidden_rows_are_left_out_and_the_metadata_describes_the_file(lab, tmp_path):
    rows = [f"rs{pos} X {pos} G A 0.3 0.2 0.1 0.0455" for pos in range(1, 101)]
    rows += ["indel X 500 I D 0.3 0.2 0.1 0.0455", "contig GL000192.1 1 G A 0.3 0.2 0.1 0.0455"]
    header = "SNP CHR BP EA NEA EAF BETA SE P\n"
    (lab.studies_directory / "s.txt").write_text(header + "\n".join(rows))
    (lab.studies_directory / "p.txt").write_text("SNP CHR BP EA NEA P\nrs1 1 1 G A 0.5\n")
    files = [{"trait": "y", "file": "s.txt", "n": 500}, {"trait": "p_only", "file": "p.txt"}]
    lab.write_study("s", build="hg19", simulated=True, sumstats=files)
    assert lab.refresh_without_dagster("s") == []

    path = tmp_path / "y.tsv.gz"
    report = lab.run_command("sumstats", "s", "y", path)
    assert "Left out 2 rows" in report
    assert "would not accept this file: it has fewer than 100,000 rows." in report
    exported = pd.read_csv(path, sep="\t")
    assert list(exported)[:8] == MANDATORY_COLUMNS
    assert exported["chromosome"].tolist() == [23] * 100
    metadata = yaml.safe_load((tmp_path / "y.tsv.gz-meta.yaml").read_text())
    assert metadata["data_file_md5sum"] == hashlib.md5(path.read_bytes()).hexdigest()
    assert (metadata["data_file_name"], metadata["genome_assembly"]) == (path.name, "GRCh37")
    assert metadata["samples"] == [{"sample_size": 500}]
    assert "simulated" in metadata["author_notes"]

    assert "1 have no effect size" in lab.run_command("sumstats", "s", "p_only", tmp_path / "p.tsv")
    assert len(pd.read_csv(tmp_path / "p.tsv", sep="\t")) == 1


@pytest.mark.parametrize(
    ("arguments", "name"),
    [(["export"], "x.html"), (["export"], "x.CSV"), (["sumstats", "one", "height"], "x.csv.gz")],
)
def test_a_name_of_another_format_is_refused(published_once, tmp_path, arguments, name):
    report = published_once.run_command(*arguments, tmp_path / name, expect_success=False)
    assert "This command writes" in report
    assert not (tmp_path / name).exists()
