"""Garbage collection: delete the snapshots and outputs that no reader can still need."""

import uuid
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from warehouse.common.errors import InterlociError
from warehouse.common.files import delete_directory
from warehouse.common.locks import try_lock
from warehouse.storage.manifest import Manifest
from warehouse.storage.snapshots import (
    MANIFEST_FILE,
    Snapshot,
    list_snapshot_directories,
    read_compacted_index,
)
from warehouse.workspace.layout import CATALOG_FILE, Workspace

MAX_KEPT_CATALOGS = 10


def delete_expired_files(
    workspace: Workspace, manifest: Manifest, locked_studies: Mapping[str, set[str]] | None = None
) -> None:
    """Delete the snapshots and outputs that were superseded over `keep_snapshots_hours` ago.

    The caller must hold the publishing lock. A file that cannot be deleted now, such as one that is
    open on NFS, is left for a later call.

    Args:
        workspace: The workspace to clean up.
        manifest: An editable copy of the current manifest. Deleted outputs are removed from its
            `retired` and `removed` mappings.
        locked_studies: For each study whose lock the caller holds, the output directories that it
            is about to publish. A study that another process has locked keeps all of its outputs,
            because its refresh may be reusing them.
    """
    cutoff = datetime.now(UTC) - timedelta(hours=workspace.settings.keep_snapshots_hours)
    directories = list_snapshot_directories(workspace)
    linked_directory = workspace.catalog_link.resolve().parent
    is_linked = workspace.catalog_link.is_symlink()
    if len(directories) > 1 and not (is_linked and directories[-1].resolve() == linked_directory):
        # After a crash or a copy, `warehouse.duckdb` can still be an old snapshot's catalog.
        # Every file that it reads must be kept.
        return
    for directory, successor in pairwise(directories):
        with suppress(InterlociError):  # If the successor is damaged, this one counts as expired.
            if Snapshot.read(successor).published_at > cutoff:
                break
        # Renaming first ensures that a crash never leaves an incomplete numbered directory.
        directory.rename(directory.with_name(f"expired-{uuid.uuid4().hex}"))
    expired_directories = list(workspace.snapshots_directory.glob("expired*"))
    for directory in expired_directories:
        delete_directory(directory)
    if expired_directories:
        _delete_unused_compacted_files(workspace)
    # An open connection keeps its own catalog readable, and needs only the parts to remain.
    for directory in directories[:-MAX_KEPT_CATALOGS]:
        for file_name in (CATALOG_FILE, MANIFEST_FILE):
            with suppress(OSError):
                (directory / file_name).unlink()
    for study in list(manifest.retired):
        pending = (locked_studies or {}).get(study)
        lock_path = workspace.get_study_lock_path(study)
        with try_lock(lock_path) if pending is None else nullcontext(True) as is_acquired:
            if is_acquired:
                _delete_expired_outputs(workspace, manifest, study, cutoff, pending or set())


def delete_orphaned_outputs(workspace: Workspace, manifest: Manifest, study: str) -> None:
    """Delete the directories that failed or killed runs of a study left behind.

    The caller must hold the study's lock.

    Args:
        workspace: The workspace to clean up.
        manifest: The current manifest. Its current and superseded outputs are kept.
        study: A study key, or `CROSS_STUDY_KEY`.
    """
    kept_names = manifest.get_output_directories(study) | set(manifest.retired.get(study, ()))
    for private in (False, True):
        for directory in workspace.get_study_parts_directory(study, private=private).glob("*"):
            if directory.name not in kept_names:
                delete_directory(directory)


def _delete_expired_outputs(
    workspace: Workspace, manifest: Manifest, study: str, cutoff: datetime, pending_names: set[str]
) -> None:
    removal_cutoff = datetime.now(UTC) - timedelta(days=workspace.settings.keep_removed_days)
    superseded_times, removal_times = manifest.retired[study], manifest.removed.get(study, {})
    current_names = manifest.get_output_directories(study)
    for name, superseded_at in list(superseded_times.items()):
        if name not in current_names:  # Otherwise a refresh has published this output again.
            is_reusable = removal_times.get(name, removal_cutoff) > removal_cutoff
            if superseded_at > cutoff or is_reusable or name in pending_names:
                continue
            if not workspace.delete_output(study, name):
                continue
        del superseded_times[name]
        removal_times.pop(name, None)
    if not superseded_times:
        del manifest.retired[study]
    if not removal_times:
        manifest.removed.pop(study, None)


def _delete_unused_compacted_files(workspace: Workspace) -> None:
    used_names: set[str] = set()
    for directory in list_snapshot_directories(workspace):
        used_names.update(read_compacted_index(directory))
    for path in workspace.compacted_directory.glob("*"):
        if path.name not in used_names:
            with suppress(OSError):
                path.unlink()
