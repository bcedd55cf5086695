"""No sample ID is ever published. Every simulated sample's ID starts with `SECRET`."""

import pandas as pd
import pytest


def assert_no_public_table_has_a_sample_id(lab):
    for (table,) in lab.query_rows("SHOW TABLES"):
        assert "SECRET" not in str(lab.query_rows(f"FROM {table}"))


def test_errors_about_samples_publish_no_sample_id(published):
    with (published.studies_directory / "one.csv").open("a") as file:
        file.write("SECRET001,1,1\n")
    assert "SECRET001" in published.run_command("refresh", expect_success=False)
    assert "repeated" in published.run_command("sql", "SELECT error FROM runs")
    assert_no_public_table_has_a_sample_id(published)
    for snapshot_file in (published.root / "store/snapshots").rglob("*.*"):
        assert b"SECRET" not in snapshot_file.read_bytes()
    assert "needs --private" in published.run_command(
        "sql", "FROM private.phenotypes", expect_success=False
    )


@pytest.mark.parametrize("extra_columns", [{}, {"sex": "male"}])
def test_transposed_phenotype_table_publishes_no_sample_id(lab, extra_columns):
    lab.add_simulated_study("one")
    path = lab.studies_directory / "one.csv"
    pd.read_csv(path, index_col=0).assign(**extra_columns).T.to_csv(path, index_label="sample")
    lab.write_study("one", phenotypes="one.csv")
    errors = lab.refresh_without_dagster("one")
    assert errors
    assert_no_public_table_has_a_sample_id(lab)
