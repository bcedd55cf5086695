"""A moved, copied or restored workspace is repaired by entry points, and never by a plain read."""

import json
import shutil
import stat

import duckdb
import pytest

from testing.workspace import WorkspaceDriver
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.snapshots import find_latest_snapshot, read_published_manifest

SUMMARY_QUERY = "SELECT count(*), round(sum(beta), 6) FROM associations"


def test_reading_the_manifest_of_a_new_workspace_writes_nothing(lab):
    assert read_published_manifest(lab.workspace).studies == {}
    assert list(lab.root.iterdir()) == [lab.studies_directory]


def test_moved_workspace_is_repaired_only_by_the_explicit_step(published, tmp_path):
    workspace = WorkspaceDriver(shutil.move(published.root, tmp_path / "moved")).workspace
    assert list(read_published_manifest(workspace).studies) == ["one"]
    assert not find_latest_snapshot(workspace).is_up_to_date(workspace)

    snapshot = ensure_current_snapshot(workspace)
    assert snapshot.is_up_to_date(workspace)
    assert ensure_current_snapshot(workspace) == snapshot


@pytest.mark.parametrize("preserve_symlinks", [True, False])
def test_copied_workspace_is_self_contained_and_fresh(published, tmp_path, preserve_symlinks):
    expected_summary = published.query_rows(SUMMARY_QUERY)
    copy_root = tmp_path / "it's a [copy]*"
    shutil.copytree(published.root, copy_root, symlinks=preserve_symlinks)
    (copy_root / "store/private").chmod(0o755)
    shutil.rmtree(published.root)
    assert "is fresh" in WorkspaceDriver(copy_root).run_command("refresh")
    with duckdb.connect(copy_root / "warehouse.duckdb", read_only=True) as connection:
        assert connection.sql(SUMMARY_QUERY).fetchall() == expected_summary
    assert stat.S_IMODE((copy_root / "store/private").stat().st_mode) == 0o700


def test_backup_without_state_or_modification_times_is_restored(published, tmp_path):
    expected_summary = published.query_rows(SUMMARY_QUERY)
    shutil.copytree(
        published.root,
        tmp_path / "restored",
        symlinks=True,
        ignore=shutil.ignore_patterns("state"),
        copy_function=shutil.copy,
    )
    shutil.rmtree(published.root)
    restored_lab = WorkspaceDriver(tmp_path / "restored")
    restored_lab.run_command("check")
    assert "is fresh" in restored_lab.run_command("refresh")
    assert restored_lab.query_rows(SUMMARY_QUERY) == expected_summary


def test_newer_storage_format_is_rejected_without_changes(published):
    header_path = (published.root / "warehouse.duckdb").resolve().with_name("header.json")
    header_path.chmod(0o644)
    header_path.write_text(json.dumps(json.loads(header_path.read_text()) | {"format_version": 99}))
    original_paths = sorted(published.root.rglob("*"))
    assert "format 99" in published.run_command("refresh", "--force", expect_success=False)
    assert sorted(published.root.rglob("*")) == original_paths
