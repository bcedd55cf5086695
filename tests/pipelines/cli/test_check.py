"""`interloci init` and `interloci check`, and how study files are parsed."""

import pytest

from testing.workspace import WorkspaceDriver


def test_init_makes_a_workspace_that_checks_and_refreshes(tmp_path):
    lab = WorkspaceDriver(tmp_path)
    lab.run_command("init")
    assert "No problems" in lab.run_command("check")
    lab.run_command("refresh")
    assert lab.query_rows("SELECT study, title FROM studies") == [("example", "My first study")]
    assert "already a workspace" in lab.run_command("init", expect_success=False)


def test_check_reports_every_input_and_stores_nothing(lab):
    lab.add_simulated_study("one")
    report = lab.run_command("check")
    assert "301 samples, 120 variants on 3 chromosome(s)" in report
    assert "2 quantitative" in report
    (lab.studies_directory / "one.fam").unlink()
    (lab.studies_directory / "one_covariates.csv").write_text("sample,age\na,1\nb,old\n")
    report = lab.run_command("check", expect_success=False)
    assert "one.fam: there is no such file" in report
    assert "one_covariates.csv, line 3" in report
    assert not list(lab.root.rglob("*.parquet"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "title: x\ngwas: {min_mfa: 0.1}",
            "line 2: unknown key `gwas.min_mfa`. The nearest known key is `min_maf`",
        ),
        ("phenotype: x.csv", "The nearest known key is `phenotypes`"),
        ("genotypes: {file: x, map: {fiel: y}}", "The nearest known key is `file`"),
        ("iform:\n  order: 9", "line 2: `iform.order`"),
        ("title: a\ntitle: b", "line 2: the key `title` must appear once"),
        ("- a\n- b", "should hold `key: value` pairs"),
        ("title: &a [*a]", "too large or too deep"),
        ("phenotypes: {file: x, encoding: klingon}", "Give an encoding"),
    ],
)
def test_study_file_errors_give_the_line_and_a_remedy(lab, content, message):
    (lab.studies_directory / "s.yaml").write_text(content)
    assert message in lab.run_command("check", expect_success=False)


def test_yaml_keeps_names_as_typed(lab):
    lab.add_simulated_study("one")
    trait_file = lab.studies_directory / "one.csv"
    trait_file.write_text(trait_file.read_text().replace("height,noise", "no,007"))
    (lab.studies_directory / "one.yaml").write_text(
        "title: 2019\ngenotypes: one.bed\nphenotypes: one.csv\ngwas: {traits: [no, 007]}\niform:\n"
    )
    assert lab.refresh_without_dagster("one") == []
    query = "SELECT trait FROM scans JOIN iform_models USING (trait) ORDER BY 1"
    assert lab.query_rows(query) == [("007",), ("no",)]
