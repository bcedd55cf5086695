"""A catalog matches the declared schema, and records the provenance of every result."""

import hashlib
import json
from dataclasses import replace

import pytest

from testing.studies.cohorts import SAMPLE_COUNT
from warehouse.schema.registry import TABLES
from warehouse.storage.manifest import is_private_table


@pytest.mark.parametrize("fixture_name", ["lab", "published"])
def test_catalog_has_the_declared_types_and_comments(fixture_name, request):
    lab = request.getfixturevalue(fixture_name)
    public_tables = [table for name, table in TABLES.items() if not is_private_table(name)]
    actual_columns = lab.query_rows("""
        SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal
    """)
    expected_columns = [
        (table.name, column.name, column.sql.replace("TZ", " WITH TIME ZONE"), column.comment)
        for table in public_tables
        for column in table.columns
    ]
    assert sorted(actual_columns) == sorted(expected_columns)
    assert all(comment for *_, comment in actual_columns)
    actual_comments = lab.query_rows("""
        SELECT comment FROM duckdb_tables()
        UNION ALL SELECT comment FROM duckdb_views() WHERE NOT internal
    """)
    expected_comments = [(table.comment,) for table in public_tables if table.comment]
    assert sorted(actual_comments) == sorted(expected_comments)


def test_results_are_traceable_to_their_settings_and_input_hashes(published):
    ((settings, input_hashes),) = published.query_rows("""
        SELECT DISTINCT settings, input_hashes FROM associations JOIN runs USING (study, run_id)
        WHERE analysis = 'gwas'
    """)
    assert json.loads(settings)["gwas"]["min_maf"] == 0.01
    file_names = ["one.bed", "one.bim", "one.fam", "one.csv", "one_covariates.csv"]
    assert json.loads(input_hashes) == {
        name: hashlib.sha256((published.studies_directory / name).read_bytes()).hexdigest()
        for name in file_names
    }


def test_column_added_to_the_schema_is_null_in_older_parts(published, monkeypatch):
    table = TABLES["traits"]
    new_column = replace(table.columns[-2], name="skewness")
    monkeypatch.setitem(TABLES, "traits", replace(table, columns=(*table.columns, new_column)))
    published.write_study("other", title="Publishes a new catalog")
    published.refresh_without_dagster("other")
    assert published.query_rows("SELECT n, skewness FROM traits") == [(SAMPLE_COUNT, None)] * 2
