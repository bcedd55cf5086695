"""Publishing is atomic under concurrency, crashes and full disks, and keeps files in use."""

import errno
import os
import random
import subprocess
import sys
import time
from unittest.mock import Mock

import duckdb
import pytest

import warehouse
from testing.studies.cohorts import VARIANT_COUNT
from testing.workspace import wait_until
from warehouse.common.errors import InterlociError
from warehouse.publishing.publish import publish_results
from warehouse.storage.snapshots import read_published_manifest

SUMMARY_QUERY = "SELECT count(*), round(sum(beta), 6) FROM associations"
RUN_IDS_QUERY = """
    SELECT run_id FROM associations UNION SELECT run_id FROM variants
    UNION SELECT run_id FROM iform_terms UNION SELECT run_id FROM analyses
"""
# Prints a blank line after each refresh.
REFRESH_FOREVER_SCRIPT = """
import pathlib, sys
from testing.workspace import WorkspaceDriver

lab = WorkspaceDriver(pathlib.Path(sys.argv[1]))
while True:
    lab.refresh_without_dagster("one", force=True)
    print(flush=True)
"""


def count_parquet_files(lab):
    return len(list(lab.root.rglob("*.parquet")))


def fail_with_full_disk(function, successful_call_count):
    """Wrap `function` so that it raises ENOSPC after `successful_call_count` calls."""
    call_count = 0

    def wrapper(*args, **kwargs):
        nonlocal call_count
        call_count += 1
        if call_count > successful_call_count:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return function(*args, **kwargs)

    return wrapper


def test_open_connection_neither_blocks_nor_sees_a_refresh(published):
    with duckdb.connect(published.root / "warehouse.duckdb", read_only=True) as connection:
        original_summary = connection.sql(SUMMARY_QUERY).fetchall()
        published.add_simulated_study("one", seed=1)
        published.refresh_without_dagster("one")
        assert connection.sql(SUMMARY_QUERY).fetchall() == original_summary
        assert published.query_rows(SUMMARY_QUERY) != original_summary


def test_killed_refresh_leaves_a_consistent_snapshot(published):
    expected_summary, rng = published.query_rows(SUMMARY_QUERY), random.Random(0)
    command = [sys.executable, "-c", REFRESH_FOREVER_SCRIPT, published.root]
    for _ in range(4):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout.readline()
            deadline = time.monotonic() + rng.uniform(0, 1.5)
            while time.monotonic() < deadline:
                assert len(published.query_rows(RUN_IDS_QUERY)) == 1
            child.kill()
        assert len(published.query_rows(RUN_IDS_QUERY)) == 1
        assert published.query_rows(SUMMARY_QUERY) == expected_summary
    assert published.refresh_without_dagster("one") == []


@pytest.mark.parametrize("function_name", ["fsync", "rename", "symlink"])
def test_full_disk_during_a_refresh_loses_no_results(published, monkeypatch, function_name):
    original_function = getattr(os, function_name)
    expected_summary = published.query_rows(SUMMARY_QUERY)
    spy = Mock(wraps=original_function)
    monkeypatch.setattr(os, function_name, spy)
    published.refresh_without_dagster("one", force=True)
    last_call_indices = range(max(spy.call_count - 3, 0), spy.call_count)
    for failing_call_index in {0, spy.call_count // 2, *last_call_indices}:
        failing_function = fail_with_full_disk(original_function, failing_call_index)
        monkeypatch.setattr(os, function_name, failing_function)
        with pytest.raises(OSError, match="No space"):
            published.refresh_without_dagster("one", force=True)
        monkeypatch.setattr(os, function_name, original_function)
        with duckdb.connect(published.root / "warehouse.duckdb", read_only=True) as connection:
            assert connection.sql(SUMMARY_QUERY).fetchall() == expected_summary
        assert len(published.query_rows(RUN_IDS_QUERY)) == 1
    assert published.refresh_without_dagster("one") == []


def test_concurrent_refreshes_neither_lose_nor_repeat_work(lab):
    for study in ("one", "two"):
        lab.add_simulated_study(study)
    children = [lab.start_command("refresh", study) for study in ("one", "two", "one")]
    assert [child.wait(300) for child in children] == [0, 0, 0]
    assert lab.query_rows("SELECT count(*) FROM associations") == [(4 * VARIANT_COUNT,)]
    assert lab.query_rows("SELECT count(*) FROM runs WHERE analysis = 'gwas'") == [(2,)]


def test_blocked_refresh_logs_the_lock_that_it_waits_for(published, tmp_path):
    log_path = tmp_path / "log"
    with published.workspace.lock_study("one"), log_path.open("w") as log_file:
        child = published.start_command("refresh", "--force", stderr=log_file)
        wait_until(lambda: "Waiting for another refresh of one" in log_path.read_text())
    assert child.wait(120) == 0


def test_unrelated_database_file_is_not_replaced(lab):
    (lab.root / "warehouse.duckdb").write_bytes(b"mine")
    with pytest.raises(InterlociError, match="not made by Interloci"):
        warehouse.connect(lab.root)
    assert (lab.root / "warehouse.duckdb").read_bytes() == b"mine"


def test_orphaned_outputs_and_expired_snapshots_are_deleted(published):
    file_count = count_parquet_files(published)
    published.refresh_without_dagster("one", force=True)
    assert count_parquet_files(published) == 2 * file_count
    orphaned_directory = published.root / "store/parts/study=one/gwas-killed"
    orphaned_directory.mkdir()
    published.refresh_without_dagster("one")
    assert not orphaned_directory.exists()

    published.write_settings(keep_snapshots_hours=0)
    published.run_command("refresh")
    assert count_parquet_files(published) == file_count
    assert len(list((published.root / "store/snapshots").iterdir())) == 1
    assert published.query_rows(SUMMARY_QUERY)[0][0] == 2 * VARIANT_COUNT


def test_superseded_outputs_that_are_published_again_are_not_deleted(published):
    workspace, expected_summary = published.workspace, published.query_rows(SUMMARY_QUERY)
    original_results = read_published_manifest(workspace).studies
    published.refresh_without_dagster("one", force=True)
    publish_results(workspace, original_results)
    published.write_settings(keep_snapshots_hours=0)
    assert "is fresh" in published.run_command("refresh")
    assert published.query_rows(SUMMARY_QUERY) == expected_summary
