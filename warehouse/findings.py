"""Read every study's findings, and mark those that the last refresh added.

A refresh that has anything to compute first saves the current findings as the baseline. The
baseline only marks rows of the snapshot that is read, so it reveals nothing of a hidden study.
"""

from contextlib import suppress
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.common.errors import InterlociError
from warehouse.common.files import replace_atomically, sync_to_disk
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.queries.errors import translate_storage_errors
from warehouse.queries.findings import FINDINGS
from warehouse.storage.snapshots import Snapshot
from warehouse.workspace.layout import Workspace
from warehouse.workspace.permissions import share_results

_BASELINE_FILE = "baseline.parquet"
_BASELINE_COLUMNS = [
    *("study", "trait", "kind", "chrom", "first_pos", "last_pos"),
    *("identifiers", "replicated_in", "failed_in"),
]

# A locus is not new if it overlaps an earlier one, since more samples can change its lead variant.
_KNOWN_FINDINGS = """
    WITH matches AS (
        SELECT row_index, earlier.replicated_in, earlier.failed_in
        FROM (SELECT *, unnest(identifiers) AS identifier FROM findings)
        JOIN (SELECT *, unnest(identifiers) AS identifier FROM baseline) AS earlier
            USING (study, trait, kind, identifier)
        UNION ALL
        SELECT row_index, NULL, NULL
        FROM findings JOIN baseline AS earlier USING (study, trait, chrom)
        WHERE findings.first_pos <= earlier.last_pos AND earlier.first_pos <= findings.last_pos
    )
    SELECT row_index FROM findings JOIN (
        SELECT row_index, flatten(list(replicated_in)) AS earlier_successes,
               flatten(list(failed_in)) AS earlier_failures
        FROM matches GROUP BY ALL
    ) USING (row_index)
    WHERE coalesce(list_has_all(earlier_successes, replicated_in), true)
      AND coalesce(list_has_all(earlier_failures, failed_in), true)
"""


def save_baseline(workspace: Workspace) -> None:
    """Save the published findings of `workspace`, for those of a refresh to be compared with."""
    path = _get_baseline_path(workspace)
    with ensure_current_snapshot(workspace).connect() as connection:
        try:
            rows = query_findings(connection).select(_BASELINE_COLUMNS)
        except InterlociError:
            return  # A part is damaged, and the refresh that rebuilds it must not be prevented.
    # On a full disk the earlier baseline stays, and the refresh reports the fault itself.
    with suppress(OSError), replace_atomically(path) as temporary_path:
        path.parent.mkdir(exist_ok=True)
        pq.write_table(rows, temporary_path)
        sync_to_disk(temporary_path)
        share_results(workspace, [temporary_path])


def delete_baseline(workspace: Workspace) -> None:
    """Delete the baseline of `workspace`, so that it holds no finding of a dropped study."""
    _get_baseline_path(workspace).unlink(missing_ok=True)


def read_findings(snapshot: Snapshot) -> pd.DataFrame:
    """Return the rows of `FINDINGS` in `snapshot`, with the column `is_new`.

    A finding is new if the baseline lacks it, or lacks one of its successful or failed
    replications. Without a baseline, none is.

    Raises:
        InterlociError: If a stored file is missing or corrupt.
    """
    baseline = _read_baseline(Workspace.open(snapshot.root))
    with snapshot.connect() as connection:
        table = query_findings(connection)
        findings = table.to_pandas()
        if baseline is None:
            return findings.assign(is_new=False)
        indexed = table.append_column("row_index", [findings.index.to_numpy()])
        connection.register("findings", indexed).register("baseline", baseline)
        known_indices = connection.sql(_KNOWN_FINDINGS).df()["row_index"]
    return findings.assign(is_new=~findings.index.isin(known_indices))


def query_findings(connection: duckdb.DuckDBPyConnection) -> pa.Table:
    """Return the rows of `FINDINGS` in the catalog that `connection` has open."""
    with translate_storage_errors():
        return connection.sql(FINDINGS).to_arrow_table()


def _read_baseline(workspace: Workspace) -> pa.Table | None:
    """Return the baseline, or None if it is absent or unreadable. The next refresh replaces it."""
    try:
        return pq.read_table(_get_baseline_path(workspace), columns=_BASELINE_COLUMNS)
    except (OSError, pa.ArrowInvalid):
        return None


def _get_baseline_path(workspace: Workspace) -> Path:
    return workspace.get_parts_directory(private=False) / _BASELINE_FILE
