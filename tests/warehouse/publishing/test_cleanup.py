"""The store stays bounded, and files that cannot be deleted do not block publishing."""

from testing.faults import hold_files_as_on_nfs
from warehouse.publishing import cleanup
from warehouse.publishing.publish import collect_garbage, republish_catalog
from warehouse.storage.snapshots import find_latest_snapshot


def test_old_catalogs_are_deleted_while_their_connections_keep_reading(published, monkeypatch):
    monkeypatch.setattr(cleanup, "MAX_KEPT_CATALOGS", 2)
    with find_latest_snapshot(published.workspace).connect() as connection:
        published.edit_study("one", gwas=None)
        published.refresh_without_dagster("one")
        for _ in range(2):
            republish_catalog(published.workspace, force=True)
        assert len(list(published.workspace.snapshots_directory.glob("*/*.duckdb"))) == 2
        assert connection.execute("SELECT count(*) > 0 FROM associations").fetchall() == [(True,)]


def test_a_file_that_is_open_on_nfs_is_deleted_later(published):
    published.write_settings(keep_snapshots_hours=0, keep_removed_days=0)
    published.edit_study("one", iform=None)
    with hold_files_as_on_nfs("warehouse.duckdb"), hold_files_as_on_nfs("iform_terms.parquet"):
        assert published.refresh_without_dagster("one") == []
        republish_catalog(published.workspace, force=True)
    assert published.query_rows("FROM iform_terms") == []
    assert list(published.root.rglob("iform_terms.parquet"))
    collect_garbage(published.workspace)
    assert not list(published.root.rglob("iform_terms.parquet"))
    assert len(list(published.workspace.snapshots_directory.iterdir())) == 1
