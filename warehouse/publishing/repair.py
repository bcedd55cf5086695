"""Catalog repair: the step that makes a workspace's current snapshot usable for queries.

A catalog is derived from its manifest, so it can always be rebuilt. That is necessary when the
workspace is new or was moved, when Interloci was upgraded, when a crash left `warehouse.duckdb`
pointing at an older snapshot, or when a compacted file is damaged.

Entry points call `ensure_current_snapshot`. Code that only needs the manifest should call
`warehouse.storage.snapshots.read_published_manifest`, which never writes.
"""

import os

from warehouse.storage.snapshots import Snapshot, find_latest_snapshot
from warehouse.workspace.layout import Workspace
from warehouse.workspace.permissions import restrict_store


def ensure_current_snapshot(workspace: Workspace) -> Snapshot:
    """Return the current snapshot, after publishing a repaired catalog if one is needed.

    Args:
        workspace: The workspace to open.

    Raises:
        InterlociError: If the snapshot's header or manifest is damaged, or its format is newer;
            or if the `group` setting cannot be applied.
    """
    restrict_store(workspace)
    snapshot = find_latest_snapshot(workspace)
    if snapshot and not _needs_repair(workspace, snapshot):
        return snapshot
    # Imported lazily because it loads the whole schema, which is slow and rarely needed here.
    from warehouse.publishing.publish import republish_catalog

    return republish_catalog(workspace)


def _needs_repair(workspace: Workspace, snapshot: Snapshot) -> bool:
    if snapshot.root != workspace.root or not snapshot.catalog_path.exists():
        return True
    is_linked = workspace.catalog_link.resolve() == snapshot.catalog_path.resolve()
    if is_linked and snapshot.is_up_to_date(workspace):
        return False
    # The catalog is outdated but can be opened, so a read-only user gets it as it is.
    return _is_writable(workspace)


def _is_writable(workspace: Workspace) -> bool:
    state_directory = workspace.state_directory
    return os.access(state_directory, os.W_OK) or not state_directory.exists()
