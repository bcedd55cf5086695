"""Publish results atomically, as a new snapshot.

Parts are written beforehand, under the study's lock only. Publishing takes the workspace-wide
lock, builds a snapshot in a temporary directory, renames it, and then points the symbolic link
`warehouse.duckdb` at its catalog. Open connections keep reading the previous snapshot.
"""

import filecmp
import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb

from warehouse.common.errors import InterlociError
from warehouse.common.files import (
    READ_ONLY_MODE,
    delete_directory,
    replace_atomically,
    sync_to_disk,
)
from warehouse.publishing.catalog import write_catalog
from warehouse.publishing.cleanup import delete_expired_files, delete_orphaned_outputs
from warehouse.publishing.protection import protect_earlier_outputs
from warehouse.storage.links import link_parts
from warehouse.storage.manifest import AnalysisState, Manifest, PartRecord
from warehouse.storage.snapshots import (
    COMPACTED_INDEX_FILE,
    MANIFEST_FILE,
    Snapshot,
    find_latest_snapshot,
    list_snapshot_directories,
    read_compacted_index,
)
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace
from warehouse.workspace.permissions import share_results


def publish_results(
    workspace: Workspace,
    results: dict[str, dict[str, AnalysisState]],
    *,
    reusable_directories: Mapping[str, set[str]] | None = None,
    keep_orphans: bool = False,
) -> None:
    """Replace the results of some studies in one snapshot.

    Args:
        workspace: The workspace to publish in.
        results: By study key or `CROSS_STUDY_KEY`, the state of every analysis. An analysis that
            is omitted is removed. The caller must hold the lock of each of these studies.
        reusable_directories: By study key, output directories that `results` does not use, but
            that are kept for `keep_removed_days`.
        keep_orphans: Whether to keep the unpublished outputs of a killed run, for it to resume.
    """

    def replace_results(manifest: Manifest) -> None:
        for study, states in results.items():
            previous_directories = manifest.get_output_directories(study)
            if study == CROSS_STUDY_KEY:
                manifest.across = states
            else:
                if (namespace := manifest.get_id_namespace(study)) != study:
                    manifest.id_namespaces[study] = namespace
                manifest.studies[study] = states
            reusable = (reusable_directories or {}).get(study, set())
            _mark_superseded(manifest, study, previous_directories | reusable)
            if unused := reusable - manifest.get_output_directories(study):
                removal_times = dict.fromkeys(unused, datetime.now(UTC))
                manifest.removed.setdefault(study, {}).update(removal_times)

    pending = Manifest.model_construct(studies=results, across=results.get(CROSS_STUDY_KEY, {}))
    locked_studies = {study: pending.get_output_directories(study) for study in results}
    manifest = _update_manifest(workspace, replace_results, locked_studies=locked_studies)
    for study in () if keep_orphans else results:
        delete_orphaned_outputs(workspace, manifest, study)


def rename_study(
    workspace: Workspace, old_key: str, new_key: str, states: dict[str, AnalysisState]
) -> None:
    """Publish a study's results under another key, without computing or copying them.

    Args:
        workspace: The workspace to publish in.
        old_key: A published study. The caller must hold its lock, and that of `new_key`.
        new_key: A key that has no published results.
        states: The states to publish under `new_key`, whose outputs are those of `old_key`.
    """

    def move_results(manifest: Manifest) -> None:
        manifest.id_namespaces[new_key] = manifest.get_id_namespace(old_key)
        manifest.studies[new_key] = states
        _remove_study(manifest, old_key)

    for state in states.values():
        for record in state.output.records if state.output else ():
            link_parts(workspace, record, old_key, record, new_key)
    _update_manifest(workspace, move_results)
    _delete_private_data(workspace, old_key)


def drop_study(workspace: Workspace, study: str) -> None:
    """Remove a study, and the cross-study comparisons that include it.

    Its individual-level data is deleted immediately. Its public parts are deleted when the
    snapshots that read them expire.

    Args:
        workspace: The workspace to remove it from.
        study: The study key.
    """
    workspace.secure_private_directory()
    with workspace.lock_study(study):
        # These are deleted first, because on a full disk that frees space for the new snapshot.
        _delete_private_data(workspace, study)
        remove_study = partial(_remove_study, study=study)
        manifest = _update_manifest(workspace, remove_study, locked_studies={study: set()})
        delete_orphaned_outputs(workspace, manifest, study)


def _remove_study(manifest: Manifest, study: str) -> None:
    previous_directories = manifest.get_output_directories(study)
    for mapping in (manifest.studies, manifest.removed, manifest.id_namespaces):
        mapping.pop(study, None)
    _mark_superseded(manifest, study, previous_directories)


def _delete_private_data(workspace: Workspace, study: str) -> None:
    parts_directory = workspace.get_study_parts_directory(study, private=True)
    for directory in (parts_directory, workspace.get_checkpoint_directory(study)):
        if not delete_directory(directory):
            raise InterlociError(
                f"{directory} could not be deleted completely. Close the programs that have its "
                f"files open, and run `interloci drop {study}`."
            )


def republish_catalog(workspace: Workspace, *, force: bool = False) -> Snapshot:
    """Publish the same results with a catalog and link for the current location and schema.

    Args:
        workspace: The workspace to publish in.
        force: Whether to build a new snapshot even if the current one appears to be up to date.

    Returns:
        The snapshot that is now current.
    """
    if not workspace.settings.private:
        workspace.secure_private_directory()
    _update_manifest(workspace, lambda manifest: None, force=force)
    return Snapshot.read(list_snapshot_directories(workspace)[-1])


def collect_garbage(workspace: Workspace) -> None:
    """Delete the snapshots and outputs that were superseded over `keep_snapshots_hours` ago.

    Args:
        workspace: The workspace to clean up.
    """
    with workspace.lock_publishing():
        snapshot = find_latest_snapshot(workspace)
        if snapshot:
            delete_expired_files(workspace, _copy_for_editing(snapshot.read_manifest()))


def _copy_for_editing(manifest: Manifest) -> Manifest:
    """Copy the mappings that publishing modifies, because a snapshot's manifest is shared."""
    copies = {
        "studies": dict(manifest.studies),
        "retired": deepcopy(manifest.retired),
        "removed": deepcopy(manifest.removed),
        "id_namespaces": dict(manifest.id_namespaces),
    }
    return manifest.model_copy(update=copies)


def _mark_superseded(manifest: Manifest, study: str, previous_directories: set[str]) -> None:
    """Record the current time for each of `previous_directories` that is no longer in use."""
    superseded = previous_directories - manifest.get_output_directories(study)
    if superseded:
        manifest.retired.setdefault(study, {}).update(dict.fromkeys(superseded, datetime.now(UTC)))


def _update_manifest(
    workspace: Workspace,
    apply_change: Callable[[Manifest], None],
    *,
    force: bool = False,
    locked_studies: Mapping[str, set[str]] | None = None,
) -> Manifest:
    """Apply a change to the latest manifest under the publishing lock, and publish the result.

    No snapshot is built if the results are unchanged and the latest catalog is up to date.
    `locked_studies` is as in `delete_expired_files`.
    """
    with workspace.lock_publishing():
        snapshot = find_latest_snapshot(workspace)
        previous = snapshot.read_manifest() if snapshot else Manifest()
        manifest = _copy_for_editing(previous)
        delete_expired_files(workspace, manifest, locked_studies)  # Publishing may need the space.
        apply_change(manifest)
        _remove_incomplete_comparisons(manifest)
        _migrate_outputs(workspace, manifest)
        is_up_to_date = snapshot is not None and snapshot.is_up_to_date(workspace)
        has_changed = (manifest.studies, manifest.across) != (previous.studies, previous.across)
        if snapshot is None or force or has_changed or not is_up_to_date:
            share_results(workspace, _list_new_directories(workspace, previous, manifest))
            snapshot = _write_snapshot(workspace, manifest, snapshot)
        _link_catalog(workspace, snapshot)
        delete_expired_files(workspace, manifest, locked_studies)
    return manifest


def _migrate_outputs(workspace: Workspace, manifest: Manifest) -> None:
    """Apply disclosure control to the outputs that predate it, and retire their old files."""
    studies = (*manifest.studies, CROSS_STUDY_KEY)
    directories = {study: manifest.get_output_directories(study) for study in studies}
    protect_earlier_outputs(workspace, manifest)
    for study, previous_directories in directories.items():
        _mark_superseded(manifest, study, previous_directories)


def _list_new_directories(
    workspace: Workspace, previous: Manifest, current: Manifest
) -> list[Path]:
    """Return the public directories of the outputs that `current` has and `previous` lacks."""
    return [
        workspace.get_study_parts_directory(study, private=False) / name
        for study in (*current.studies, CROSS_STUDY_KEY)
        for name in current.get_output_directories(study) - previous.get_output_directories(study)
    ]


def _remove_incomplete_comparisons(manifest: Manifest) -> None:
    """Remove the cross-study comparisons that include a study which is no longer published."""
    previous_directories = manifest.get_output_directories(CROSS_STUDY_KEY)
    manifest.across = manifest.get_complete_comparisons()
    _mark_superseded(manifest, CROSS_STUDY_KEY, previous_directories)


def _write_snapshot(
    workspace: Workspace, manifest: Manifest, previous: Snapshot | None
) -> Snapshot:
    """Build a snapshot in a draft directory, flush it to disk, and give it the next number."""
    number = int(previous.directory.name) + 1 if previous else 1
    reusable_files = read_compacted_index(previous.directory) if previous else {}
    draft = Snapshot(workspace.snapshots_directory / "draft", workspace.root, datetime.now(UTC))
    delete_directory(draft.directory)
    draft.directory.mkdir(parents=True)
    try:
        _write_snapshot_files(workspace, manifest, draft, reusable_files)
        for path in draft.directory.iterdir():
            path.chmod(READ_ONLY_MODE)
        share_results(workspace, [draft.directory, workspace.compacted_directory])
        sync_to_disk(*draft.directory.iterdir(), draft.directory)
        directory = draft.directory.rename(workspace.snapshots_directory / f"{number:08}")
    finally:
        delete_directory(draft.directory)
    sync_to_disk(workspace.snapshots_directory)
    return Snapshot.read(directory)


def _write_snapshot_files(
    workspace: Workspace, manifest: Manifest, draft: Snapshot, reusable_files: dict[str, PartRecord]
) -> None:
    try:
        compacted_files = write_catalog(workspace, manifest, draft, reusable_files)
    except duckdb.InvalidInputException:
        # A Parquet file is corrupt. Verifying every checksum finds it, and it is then left out.
        compacted_files = write_catalog(workspace, manifest, draft, {}, force_checksum=True)
    index = {file_name: dict(record) for file_name, record in compacted_files.items()}
    (draft.directory / COMPACTED_INDEX_FILE).write_text(json.dumps(index))
    (draft.directory / MANIFEST_FILE).write_text(manifest.model_dump_json(), encoding="utf-8")
    draft.write_header()


def _link_catalog(workspace: Workspace, snapshot: Snapshot) -> None:
    """Point `warehouse.duckdb` at a snapshot's catalog.

    It is a symbolic link because, if a regular file were replaced, DuckDB would keep serving the
    old content to every process that already has the file open.
    """
    link = workspace.catalog_link
    if link.exists() and not link.is_symlink() and not _is_catalog_copy(workspace, link):
        raise InterlociError(f"{link} was not made by Interloci. Move it elsewhere and try again.")
    with replace_atomically(link) as temporary_link:
        temporary_link.symlink_to(snapshot.catalog_path.relative_to(workspace.root))
    sync_to_disk(workspace.root)


def _is_catalog_copy(workspace: Workspace, path: Path) -> bool:
    """Return whether a file equals a snapshot's catalog, as after a copy that follows links."""
    catalogs = workspace.snapshots_directory.glob(f"*/{path.name}")
    return any(filecmp.cmp(path, catalog, shallow=False) for catalog in catalogs)
