"""Verify every stored file against the checksum that was recorded when it was written."""

from collections.abc import Sequence

import duckdb

from warehouse.publishing.publish import republish_catalog
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.snapshots import Snapshot, read_compacted_index
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace


def verify_workspace(workspace: Workspace, studies: Sequence[str] = ()) -> list[str]:
    """Read the current snapshot's files in full, and report those that are missing or corrupt.

    A corrupt part is marked so that the next refresh rebuilds it. The catalog and the compacted
    files are derived from the parts, so they are rebuilt immediately.

    Args:
        workspace: The workspace to verify.
        studies: The keys of the studies whose parts to verify. If empty, all parts are verified.

    Returns:
        One message per problem.
    """
    snapshot = ensure_current_snapshot(workspace)
    messages = _verify_parts(workspace, snapshot, studies)
    if not (_verify_compacted_files(workspace, snapshot) and _is_catalog_readable(snapshot)):
        republish_catalog(workspace, force=True)
        messages.append("The catalog or a compacted file was damaged, and has been rebuilt.")
    return messages


def _verify_parts(workspace: Workspace, snapshot: Snapshot, studies: Sequence[str]) -> list[str]:
    messages = []
    for study, analysis, output in snapshot.read_manifest().iter_records():
        if studies and study not in studies:
            continue
        label = "Comparisons" if study == CROSS_STUDY_KEY else study
        for table in output.parts:
            if not output.is_part_intact(workspace, study, table, force_checksum=True):
                messages.append(
                    f"{label}: the table `{table}` of `{analysis}` is missing or damaged. "
                    "A refresh will rebuild it."
                )
    return messages


def _verify_compacted_files(workspace: Workspace, snapshot: Snapshot) -> bool:
    # There is no early exit, because checking a corrupt file is what marks it for rebuilding.
    results = [
        record.matches_file(workspace.compacted_directory / file_name, force_checksum=True)
        for file_name, record in read_compacted_index(snapshot.directory).items()
    ]
    return all(results)


def _is_catalog_readable(snapshot: Snapshot) -> bool:
    """Return whether every value of the catalog's native tables can be read."""
    try:
        with snapshot.connect() as connection:
            tables = connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
            for (table,) in tables:
                connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table}").fetchall()
    except duckdb.Error:
        return False
    return True
