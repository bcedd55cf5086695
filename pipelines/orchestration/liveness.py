"""Tell running refreshes from dead ones, which Dagster's default launcher cannot do."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from pipelines.orchestration.history import PARTITION_TAG
from warehouse.common.locks import hold_lock, is_locked
from warehouse.workspace.layout import Workspace

# How long a run may take to acquire its lock, and to end after releasing it.
START_TIMEOUT_SECONDS = 1800
LOCK_TAG = "interloci/holds_lock"


@contextmanager
def hold_run_lock(
    workspace: Workspace, instance: dg.DagsterInstance, run_id: str
) -> Iterator[None]:
    """Hold a lock that shows the process of the run `run_id` to be alive, and tag the run so."""
    lock_path = _get_run_lock_path(workspace, run_id)
    with hold_lock(lock_path, "the same run"):
        instance.add_run_tags(run_id, {LOCK_TAG: "true"})
        try:
            yield
        finally:
            instance.add_run_tags(run_id, {LOCK_TAG: "false"})
    lock_path.unlink(missing_ok=True)


def find_active_studies(workspace: Workspace, instance: dg.DagsterInstance) -> set[str]:
    """Return the studies of `workspace` with an unfinished run in `instance`.

    A run whose process has died is marked as failed, since it would block Dagster's queue.
    """
    status = dg.DagsterRunStatus
    unfinished = [status.QUEUED, status.STARTING, status.STARTED, status.CANCELING]
    keys = set()
    for record in instance.get_run_records(dg.RunsFilter(statuses=unfinished)):
        run = record.dagster_run
        lock_path = _get_run_lock_path(workspace, run.run_id)
        if run.tags.get(LOCK_TAG) == "true":
            # The tag is read again, because the run can have released its lock in the meantime.
            is_dead = not is_locked(lock_path) and _has_lock_tag(instance, run.run_id)
        else:
            idle_seconds = time.time() - record.update_timestamp.timestamp()
            is_dead = run.status != status.QUEUED and idle_seconds > START_TIMEOUT_SECONDS
        if is_dead:
            instance.report_run_failed(run, "Its process ended without finishing.")
            lock_path.unlink(missing_ok=True)
        else:
            keys.add(run.tags.get(PARTITION_TAG, ""))
    return keys


def _has_lock_tag(instance: dg.DagsterInstance, run_id: str) -> bool:
    run = instance.get_run_by_id(run_id)
    return run is not None and run.tags.get(LOCK_TAG) == "true"


def _get_run_lock_path(workspace: Workspace, run_id: str) -> Path:
    return workspace.state_directory / "locks" / f"run-{run_id}"
