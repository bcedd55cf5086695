"""Find and read snapshots. Nothing here creates or repairs one.

A snapshot is an immutable, numbered directory with a header, a manifest, a DuckDB catalog and a
list of compacted files. The snapshot with the highest number is the current one.
"""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import duckdb

from warehouse.common.errors import InterlociError
from warehouse.common.sql_text import OFFLINE_CONFIG
from warehouse.schema.version import FORMAT_VERSION, compute_schema_stamp
from warehouse.storage.manifest import Manifest, PartRecord
from warehouse.workspace.layout import CATALOG_FILE, Workspace

HEADER_FILE = "header.json"
MANIFEST_FILE = "manifest.json"
COMPACTED_INDEX_FILE = "packs.json"


@dataclass(frozen=True)
class Snapshot:
    """One published version of a workspace's results.

    Attributes:
        directory: The snapshot's directory.
        root: The workspace's root at the time of publishing. Views contain absolute paths.
        published_at: The time of publishing.
        schema_stamp: The value of `compute_schema_stamp` that the catalog was built with.
    """

    directory: Path
    root: Path
    published_at: datetime
    schema_stamp: int | None = field(default_factory=compute_schema_stamp)

    @classmethod
    def read(cls, directory: Path) -> "Snapshot":
        """Read a snapshot's header.

        Args:
            directory: The snapshot's directory.

        Raises:
            InterlociError: If the header is damaged, or has a newer format version.
        """
        try:
            header = json.loads((directory / HEADER_FILE).read_bytes())
        except (ValueError, FileNotFoundError):
            raise _make_damaged_error(directory) from None
        if header["format_version"] > FORMAT_VERSION:
            raise InterlociError(
                f"This workspace is stored in format {header['format_version']}, but this version "
                f"of Interloci supports formats up to {FORMAT_VERSION}. Upgrade Interloci; nothing "
                "was changed."
            )
        published_at = datetime.fromisoformat(header["published_at"])
        return cls(directory, Path(header["root"]), published_at, header.get("schema"))

    def write_header(self) -> None:
        """Write the header file of a snapshot that is being built."""
        header = {
            "format_version": FORMAT_VERSION,
            "root": str(self.root),
            "published_at": self.published_at.isoformat(),
            "schema": self.schema_stamp,
        }
        (self.directory / HEADER_FILE).write_text(json.dumps(header))

    @property
    def catalog_path(self) -> Path:
        """The snapshot's DuckDB file."""
        return self.directory / CATALOG_FILE

    def read_manifest(self) -> Manifest:
        """Read the manifest. The result is cached and shared, so callers must not modify it.

        Raises:
            InterlociError: If the manifest is missing or damaged.
        """
        return _read_manifest(self)

    def is_intact(self, workspace: Workspace) -> bool:
        """Return whether the catalog and compacted files, which can both be rebuilt, are usable.

        Args:
            workspace: The workspace at its current location.
        """
        if self.root != workspace.root or not self.catalog_path.exists():
            return False
        return all(
            record.matches_file(workspace.compacted_directory / file_name)
            for file_name, record in read_compacted_index(self.directory).items()
        )

    def is_up_to_date(self, workspace: Workspace) -> bool:
        """Return whether the snapshot is intact, and its catalog has the current schema.

        Args:
            workspace: The workspace at its current location.
        """
        return self.schema_stamp == compute_schema_stamp() and self.is_intact(workspace)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Open a read-only connection to the catalog."""
        # `config` is not used, because DuckDB refuses to open a file again with another one.
        connection = duckdb.connect(self.catalog_path, read_only=True)
        for setting, value in OFFLINE_CONFIG.items():
            connection.execute(f"SET {setting} = {value}")
        return connection


def read_compacted_index(snapshot_directory: Path) -> dict[str, PartRecord]:
    """Return the compacted files that a snapshot's views read, by file name.

    Args:
        snapshot_directory: The snapshot's directory. A missing or damaged index counts as empty.
    """
    try:
        index = json.loads((snapshot_directory / COMPACTED_INDEX_FILE).read_bytes())
        return {file_name: PartRecord(**fields) for file_name, fields in index.items()}
    except (ValueError, FileNotFoundError):
        return {}


def list_snapshot_directories(workspace: Workspace) -> list[Path]:
    """Return the directories of the complete snapshots, oldest first.

    Args:
        workspace: The workspace to search.
    """
    paths = workspace.snapshots_directory.glob("*")
    directories = [path for path in paths if path.name.isdecimal()]
    return sorted(directories, key=lambda directory: int(directory.name))


def find_latest_snapshot(workspace: Workspace) -> Snapshot | None:
    """Return the newest snapshot as it is stored, or None if nothing has been published.

    Its catalog may be unusable. To run queries, use `ensure_current_snapshot` in
    `warehouse.publishing.repair`.

    Args:
        workspace: The workspace to search.
    """
    directories = list_snapshot_directories(workspace)
    return Snapshot.read(directories[-1]) if directories else None


def read_published_manifest(workspace: Workspace) -> Manifest:
    """Return the newest snapshot's manifest, or an empty one if nothing has been published.

    The result is cached and shared, so callers must not modify it.

    Args:
        workspace: The workspace to read. Its catalog does not have to be usable.
    """
    snapshot = find_latest_snapshot(workspace)
    return snapshot.read_manifest() if snapshot else Manifest()


@lru_cache(maxsize=1)
def _read_manifest(snapshot: Snapshot) -> Manifest:
    try:
        return Manifest.model_validate_json((snapshot.directory / MANIFEST_FILE).read_bytes())
    except (ValueError, FileNotFoundError):
        raise _make_damaged_error(snapshot.directory) from None


def _make_damaged_error(directory: Path) -> InterlociError:
    return InterlociError(
        f"The snapshot {directory} is damaged. Restore it from a backup; or delete that directory "
        "and refresh, to continue from the previous snapshot."
    )
