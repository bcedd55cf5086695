"""Missing and corrupt files are detected and rebuilt, and do not affect other studies."""

import os

from warehouse.console.client import run_console_query
from warehouse.publishing.publish import republish_catalog
from warehouse.storage import compaction

SUMMARY_QUERY = "SELECT count(*), round(sum(beta), 6) FROM associations"


def corrupt_file(path, offset):
    """Flip one bit of a file, without changing its size or modification time."""
    stat, content = path.stat(), bytearray(path.read_bytes())
    content[offset] ^= 1
    path.chmod(0o644)
    path.write_bytes(content)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def test_missing_or_corrupt_part_is_detected_and_rebuilt(published):
    expected_summary = published.query_rows(SUMMARY_QUERY)
    next(published.root.rglob("associations.parquet")).unlink()
    assert "missing or damaged" in published.run_command("status")
    published.refresh_without_dagster("one")
    assert published.query_rows(SUMMARY_QUERY) == expected_summary

    corrupt_file(next(published.root.rglob("private.phenotypes.parquet")), offset=2000)
    assert "`private.phenotypes` of `phenotypes` is missing or" in published.run_command(
        "check", expect_success=False
    )
    assert "phenotypes  done" in published.run_command("refresh")
    published.run_command("check")


def test_corrupt_study_or_old_snapshot_does_not_block_another_study(published):
    corrupt_file(next(published.root.rglob("traits.parquet")), offset=-2)
    published.write_study("two", title="Two")
    assert published.refresh_without_dagster("two") == []
    (published.root / "store/snapshots/00000002/header.json").unlink()
    published.run_command("refresh")
    assert published.query_rows("SELECT count(*) FROM traits") == [(2,)]


def test_compacted_files_keep_the_same_rows_after_damage_refresh_and_drop(published, monkeypatch):
    published.write_settings(keep_snapshots_hours=0)
    phenotypes = "id,y\n" + "".join(f"{index},{index}\n" for index in range(9))
    for study in ("a", "b"):
        (published.studies_directory / f"{study}.csv").write_text(phenotypes)
        published.write_study(study, phenotypes=f"{study}.csv")
        published.refresh_without_dagster(study)
    query = "FROM traits ORDER BY ALL"
    expected_rows = published.query_rows(query)
    compacted_directory = published.root / "store/parts/packs"

    monkeypatch.setattr(compaction, "MIN_PARTS_TO_COMPACT", 2)
    snapshot = republish_catalog(published.workspace, force=True)
    assert published.query_rows(query) == expected_rows
    console_result = run_console_query(published.workspace, snapshot, query)
    assert console_result.rows.num_rows == len(expected_rows)

    corrupt_file(next(compacted_directory.glob("traits-*.parquet")), offset=30)
    assert "has been rebuilt" in published.run_command("check", expect_success=False)
    assert published.query_rows(query) == expected_rows
    next(compacted_directory.glob("traits-*.parquet")).unlink()
    assert published.query_rows(query) == expected_rows

    published.refresh_without_dagster("a", force=True)
    published.run_command("drop", "b")
    trait_counts = published.query_rows("SELECT study, count(*) FROM traits GROUP BY 1 ORDER BY 1")
    assert trait_counts == [("a", 1), ("one", 2)]
    referenced_paths = published.query_rows(
        "SELECT path FROM snapshot_files WHERE path LIKE 'packs/%' ORDER BY 1"
    )
    stored_paths = [(f"packs/{path.name}",) for path in compacted_directory.glob("*.parquet")]
    assert referenced_paths == sorted(stored_paths)
