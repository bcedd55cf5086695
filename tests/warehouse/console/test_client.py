"""The SQL console runs read-only queries, and enforces its access and resource limits."""

import shutil
import sys
import venv

import pytest

from testing.studies.cohorts import VARIANT_COUNT
from testing.workspace import WorkspaceDriver
from warehouse.common.errors import InterlociError
from warehouse.console.client import run_console_query
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.queries.console import EXAMPLE_QUERIES


def run_query(lab, sql):
    return run_console_query(lab.workspace, ensure_current_snapshot(lab.workspace), sql)


@pytest.mark.parametrize(
    "sql",
    [
        *EXAMPLE_QUERIES.values(),
        "DESCRIBE associations",
        "SUMMARIZE traits; -- with a comment",
        "SHOW TABLES",
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 3) FROM t, range(2)",
        "PIVOT traits ON kind IN ('binary', 'quantitative') USING count(*)",
    ],
)
def test_read_only_queries_return_rows(published_once, sql):
    assert len(run_query(published_once, sql).rows) > 0


def test_workspace_path_may_contain_quotes_and_glob_characters(published, tmp_path):
    moved_lab = WorkspaceDriver(shutil.move(published.root, tmp_path / "it's [here]"))
    assert len(run_query(moved_lab, "FROM associations").rows) == 2 * VARIANT_COUNT


@pytest.mark.parametrize(
    "sql",
    [
        "COPY (SELECT 1) TO '{part}' (USE_TMP_FILE false)",
        "WITH x AS (COPY (SELECT 1) TO '{part}' (USE_TMP_FILE false)) SELECT 1",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{part}' (USE_TMP_FILE false)",
        "FROM json_execute_serialized_sql(json_serialize_sql('SELECT 1'))",
        "FROM query('SELECT 1')",
        "SELECT 1; SELECT 2",
        "DELETE FROM studies",
        "SET enable_external_access = true",
        "ATTACH '{root}/other.duckdb'",
        "FROM private.phenotypes",
        "FROM '{private}'",
        "FROM read_parquet('{private}')",
        "FROM '{root}/store/parts/../../studies/one.csv'",
        "FROM glob('{root}/*')",
    ],
)
def test_writes_and_reads_of_other_files_are_rejected(published_once, sql):
    root = published_once.root
    public_part = next(root.rglob("traits.parquet"))
    private_part = next(root.rglob("private.phenotypes.parquet"))
    original_content = public_part.read_bytes()
    with pytest.raises(InterlociError, match=r"The console|does not exist"):
        run_query(published_once, sql.format(part=public_part, private=private_part, root=root))
    assert public_part.read_bytes() == original_content


def test_row_limit_and_timeout_are_enforced(published):
    published.write_settings(console={"rows": 5000, "seconds": 1, "memory_mb": 200})
    complete = run_query(published, "FROM range(5000)")
    assert (len(complete.rows), complete.is_truncated) == (5000, False)
    truncated = run_query(published, f"FROM range({10**12})")
    assert (len(truncated.rows), truncated.is_truncated) == (5000, True)
    slow_query = "SELECT sum(a.range * b.range) FROM range(1e7::INT) a, range(1e7::INT) b"
    with pytest.raises(InterlociError, match="stopped after 1 seconds"):
        run_query(published, slow_query)


def test_memory_result_size_and_query_length_limits_are_enforced(published):
    published.write_settings(console={"seconds": 60, "memory_mb": 200})
    large_query = "SELECT length(reverse(repeat('ab', 1_500_000_000 + range))) FROM range(2)"
    with pytest.raises(InterlociError, match="up to 200 MB"):
        run_query(published, large_query)
    wide_result = run_query(published, "SELECT repeat('x', 5000 + range) FROM range(20000)")
    assert wide_result.is_truncated
    assert wide_result.rows.nbytes < 65 << 20
    with pytest.raises(InterlociError, match="up to 20,000 characters"):
        run_query(published, "SELECT 1" + " " * 20_000)


def test_packages_may_come_from_the_import_path_alone(
    published_once, tmp_path, monkeypatch, caplog
):
    venv.create(tmp_path / "empty", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "empty" / "bin" / "python"))
    assert run_query(published_once, "SELECT study FROM studies").rows[0].to_pylist() == ["one"]

    (tmp_path / "duckdb.py").write_text("raise ImportError('a broken installation')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InterlociError, match="failed with exit status 1"):
        run_query(published_once, "SELECT 1")
    assert "a broken installation" in caplog.text


def test_a_syntax_error_is_located(published_once):
    with pytest.raises(InterlociError, match="Line 2, column 22: syntax error") as error:
        run_query(published_once, "SELECT 'é'\nFROM traits AS t /**/WHER n")
    excerpt, marker = error.value.message.splitlines()[-2:]
    assert excerpt[marker.index("^") :] == "WHER n"


def test_only_a_pivot_gets_advice_on_pivot(published_once):
    for sql in ("DELETE FROM studies", "PIVOT traits ON kind USING count(*)"):
        with pytest.raises(InterlociError, match="one SELECT statement") as error:
            run_query(published_once, sql)
        assert ("PIVOT" in error.value.message) == ("PIVOT" in sql)


def test_intervals_are_returned_as_text(published_once):
    rows = run_query(published_once, "SELECT INTERVAL 36 HOUR AS a, [INTERVAL 2 DAY] AS b, 1 AS c")
    assert rows.rows.to_pylist() == [{"a": "36:00:00", "b": "[2 days]", "c": 1}]
