"""Bound Dagster's history, and erase a study from it. Its logs can name samples."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg

from pipelines.engine.study import find_study_files
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace

PARTITIONS = "studies"
PARTITION_TAG = "dagster/partition"

_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_MAX_RUNS_PER_PURGE = 50  # each refresh purges, so a long history shrinks without a long wait
_SQLITE_TIMEOUT_SECONDS = 60


def purge_expired_runs(workspace: Workspace, instance: dg.DagsterInstance) -> None:
    """Delete from `instance` the runs older than the `keep_history_days` of `workspace`.

    A run whose results are published is kept, because it holds their materialisations.
    """
    cutoff = datetime.now(UTC) - timedelta(days=workspace.settings.keep_history_days)
    run_ids = instance.get_run_ids(dg.RunsFilter(statuses=_FINISHED, created_before=cutoff))
    outputs = read_published_manifest(workspace).iter_outputs()
    published_ids = {output.run.run_id for _, _, output in outputs}
    expired_ids = [run_id for run_id in run_ids if run_id not in published_ids]
    _delete_runs(instance, expired_ids[-_MAX_RUNS_PER_PURGE:])


def erase_study_history(workspace: Workspace, instance: dg.DagsterInstance, study: str) -> None:
    """Delete from `instance` the runs of `study`, leaving none of their text on the disk.

    The study can have had other keys, so the runs of every key that has neither results nor a study
    file in `workspace` are deleted too.
    """
    used_keys = {*read_published_manifest(workspace).studies, *find_study_files(workspace)}
    for key in {study} | (set(instance.get_dynamic_partitions(PARTITIONS)) - used_keys):
        _delete_runs(instance, instance.get_run_ids(dg.RunsFilter(tags={PARTITION_TAG: key})))
        instance.delete_dynamic_partition(PARTITIONS, key)
    # SQLite keeps deleted rows in free pages and in its write-ahead log.
    history_directory = _get_history_directory(instance)
    for path in (history_directory / "runs.db", history_directory / "runs" / "index.db"):
        with closing(sqlite3.connect(path, timeout=_SQLITE_TIMEOUT_SECONDS)) as connection:
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _delete_runs(instance: dg.DagsterInstance, run_ids: Iterable[str]) -> None:
    for run_id in run_ids:
        instance.delete_run(run_id)
        # Dagster empties a run's own database of events, but leaves the file.
        for path in (_get_history_directory(instance) / "runs").glob(f"{run_id}.db*"):
            path.unlink(missing_ok=True)


def _get_history_directory(instance: dg.DagsterInstance) -> Path:
    return Path(instance.root_directory, "history")
