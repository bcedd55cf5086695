"""`interloci drop` and `interloci export`."""

import shutil

import duckdb

from testing.studies.cohorts import VARIANT_COUNT


def test_deleting_a_study_file_keeps_its_results_until_drop(published):
    (published.studies_directory / "one.yaml").unlink()
    published.run_command("refresh")
    assert published.query_rows("SELECT count(*) FROM associations") == [(2 * VARIANT_COUNT,)]
    assert "study file is gone" in published.run_command("status")
    assert "Did you mean `one`?" in published.run_command("drop", "onee", expect_success=False)
    published.run_command("drop", "one")
    assert published.query_rows("SELECT study FROM associations UNION SELECT study FROM runs") == []
    assert not list(published.root.rglob("private.*"))


def test_an_export_is_self_contained(published, tmp_path):
    published.add_simulated_study("two")
    published.refresh_without_dagster("two")
    path, query = tmp_path / "export.duckdb", "FROM associations WHERE study = 'two'"
    published.run_command("export", path, "two")
    assert "exists" in published.run_command("export", path, expect_success=False)
    catalog = published.root / "warehouse.duckdb"
    assert "store" in published.run_command("export", catalog, "--force", expect_success=False)
    expected = published.query_rows(query)
    shutil.rmtree(published.root)
    with duckdb.connect(path, read_only=True) as connection:
        assert connection.sql(query).fetchall() == expected
        studies = connection.sql("SELECT study FROM runs UNION SELECT study FROM traits")
        assert studies.fetchall() == [("two",)]
        uncommented = connection.sql("FROM duckdb_columns() WHERE NOT internal AND comment IS NULL")
        assert uncommented.fetchall() == []
    assert b"SECRET" not in path.read_bytes()
