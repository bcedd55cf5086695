"""The results warehouse: workspace layout, schema, storage, publishing and queries."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(workspace: str | PathLike[str] = ".") -> "DuckDBPyConnection":
    """Open a read-only connection to a workspace's published results.

    The connection reads the current snapshot, so later refreshes do not change what it returns.
    The catalog is repaired first if the workspace is new, was moved or was written by another
    version of Interloci.

    Args:
        workspace: The workspace's root directory.

    Raises:
        InterlociError: If the directory is not a workspace, or its snapshot is damaged.
    """
    # Imported lazily because every console child process imports this package at start-up.
    from warehouse.publishing.repair import ensure_current_snapshot
    from warehouse.workspace.layout import Workspace

    return ensure_current_snapshot(Workspace.open(workspace)).connect()
