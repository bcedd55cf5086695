"""A workspace's directory layout, locks, and private directory for individual-level data.

studies/                  the study files
interloci.yaml            the workspace settings
warehouse.duckdb          a symbolic link to the current snapshot's catalog
store/parts/              public Parquet files, by study and output
store/snapshots/          one numbered directory per snapshot
store/private/            individual-level data, unless the `private` setting moves it
store/state/              locks, caches and Dagster's history
"""

import hashlib
import os
import re
import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from warehouse.common.errors import InterlociError
from warehouse.common.files import (
    delete_directory,
    logger,
    replace_atomically,
    sync_to_disk,
    write_atomically,
)
from warehouse.common.locks import hold_lock
from warehouse.common.yaml_files import load_yaml
from warehouse.workspace.settings import WorkspaceSettings

SETTINGS_FILE = "interloci.yaml"
CATALOG_FILE = "warehouse.duckdb"
WORKSPACE_VARIABLE = "INTERLOCI_WORKSPACE"  # The environment variable of a server's workspace.
MAX_DIRECTORY_NAME_LENGTH = 240
CROSS_STUDY_KEY = ""  # Used instead of a study key for the cross-study comparisons.

_OWNER_FILE = "workspace"  # In a custom private directory: the root of the workspace that owns it.
_EXPECTED_PRIVATE_ENTRIES = {"parts", "checkpoints", "tmp", "lost+found"}


@dataclass(frozen=True)
class Workspace:
    """A directory of study files and their stored results.

    Attributes:
        root: The absolute path of the workspace.
        settings: The contents of `interloci.yaml`.
    """

    root: Path
    settings: WorkspaceSettings

    @classmethod
    def open(cls, directory: str | PathLike[str]) -> "Workspace":
        """Read a workspace's settings, without writing anything.

        Args:
            directory: The workspace's root directory.

        Raises:
            InterlociError: If it is not a workspace, or its path or settings are invalid.
        """
        root = Path(directory).resolve()
        if not ((root / "studies").is_dir() or (root / "store" / "snapshots").is_dir()):
            raise InterlociError(
                f"{root} is not a workspace: it has no `studies` directory. "
                "Select a workspace with `-C DIR`, or create one with `interloci init`."
            )
        settings_path = root / SETTINGS_FILE
        if settings_path.exists():
            settings = load_yaml(settings_path, WorkspaceSettings, label=SETTINGS_FILE)
        else:
            settings = WorkspaceSettings()
        workspace = cls(root, settings)
        for name in (*root.parts, *workspace.private_directory.parts):
            if re.match(r"\w+=", name):  # DuckDB would parse it as a Hive partition.
                raise InterlociError(
                    f"A workspace cannot be inside the directory `{name}`. Rename it without `=`."
                )
        return workspace

    @classmethod
    def open_from_environment(cls) -> "Workspace":
        """Open the workspace that `INTERLOCI_WORKSPACE` names, or else the working directory."""
        return cls.open(os.environ.get(WORKSPACE_VARIABLE, "."))

    @property
    def studies_directory(self) -> Path:
        """The directory of study files."""
        return self.root / "studies"

    @property
    def catalog_link(self) -> Path:
        """The symbolic link to the current snapshot's catalog."""
        return self.root / CATALOG_FILE

    @property
    def store_directory(self) -> Path:
        """The directory of everything that Interloci writes."""
        return self.root / "store"

    @property
    def snapshots_directory(self) -> Path:
        """The directory that has one numbered subdirectory per snapshot."""
        return self.store_directory / "snapshots"

    @property
    def private_directory(self) -> Path:
        """The directory of individual-level data."""
        if self.settings.private:
            return (self.root / Path(self.settings.private).expanduser()).resolve()
        return self.store_directory / "private"

    @property
    def state_directory(self) -> Path:
        """The directory of locks, cached hashes and Dagster's logs, which can name samples."""
        return self.store_directory / "state"

    @property
    def compacted_directory(self) -> Path:
        """The directory of compacted files, each of which merges many studies' small parts."""
        return self.get_parts_directory(private=False) / "packs"

    def get_parts_directory(self, *, private: bool) -> Path:
        """Return the directory that has one subdirectory of parts per study.

        Args:
            private: Whether to return the directory of individual-level parts.
        """
        return (self.private_directory if private else self.store_directory) / "parts"

    def get_study_parts_directory(self, study: str, *, private: bool) -> Path:
        """Return the directory that has one subdirectory per output of a study.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
            private: Whether to return the directory of individual-level parts.
        """
        return self.get_parts_directory(private=private) / get_study_directory_name(study)

    def get_checkpoint_directory(self, study: str) -> Path:
        """Return the directory of a study's checkpoints.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
        """
        return self.private_directory / "checkpoints" / get_study_directory_name(study)

    def delete_output(self, study: str, directory_name: str) -> bool:
        """Delete the public and the private parts of one output, and return whether all are gone.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
            directory_name: The output's directory, as in `OutputRecord.folder`.
        """
        outcomes = [
            delete_directory(
                self.get_study_parts_directory(study, private=private) / directory_name
            )
            for private in (False, True)
        ]
        return all(outcomes)

    def get_study_lock_path(self, study: str) -> Path:
        """Return the path of a study's lock file.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
        """
        return self.state_directory / "locks" / hashlib.sha256(study.encode()).hexdigest()

    def lock_study(self, study: str) -> AbstractContextManager[None]:
        """Return the lock that a process must hold to write or delete a study's files.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
        """
        holder = f"another refresh of {study or 'the comparisons'}"
        return hold_lock(self.get_study_lock_path(study), holder)

    def lock_publishing(self) -> AbstractContextManager[None]:
        """Return the lock that a process must hold to create or delete snapshots."""
        self.secure_state_directory()
        lock_path = self.state_directory / "locks" / "publishing"
        return hold_lock(lock_path, "another refresh's publishing")

    def secure_state_directory(self) -> None:
        """Create the state directory, with access for its owner only."""
        _create_owner_only_directory(self.state_directory)

    def secure_private_directory(self) -> None:
        """Create the private directory, with access for its owner only.

        If the `private` setting has changed, the data is moved from the previous directory.

        Raises:
            InterlociError: If another workspace uses the directory, or it has unrelated files.
        """
        with self.lock_publishing():
            if self.settings.private:
                self._take_private_directory_ownership()
            _create_owner_only_directory(self.private_directory)
            record_path = self.state_directory / "private-setting"
            previous_setting = record_path.read_text() if record_path.exists() else ""
            current_setting = self.settings.private or ""
            if previous_setting != current_setting:
                previous_settings = WorkspaceSettings(private=previous_setting or None)
                self._migrate_private_data(replace(self, settings=previous_settings))
                write_atomically(record_path, current_setting.encode())

    def _find_other_owner(self) -> Path | None:
        """Return the root of another workspace that still uses this private directory.

        The original of a copied workspace is one. The old location of a moved workspace is not.
        """
        owner_path = self.private_directory / _OWNER_FILE
        owner = Path(owner_path.read_text()) if owner_path.exists() else self.root
        if owner == self.root or not (owner / "store").exists():
            return None
        return owner if Workspace.open(owner).private_directory == self.private_directory else None

    def _take_private_directory_ownership(self) -> None:
        """Record this workspace as the only user of the directory, since clean-up deletes in it."""
        directory = self.private_directory
        other_owner = self._find_other_owner()
        if other_owner:
            raise InterlociError(
                f"{directory} belongs to the workspace {other_owner}. "
                f"Set `private` in this workspace's {SETTINGS_FILE} to a different directory."
            )
        owner_path = directory / _OWNER_FILE
        if not owner_path.exists():
            entries = {path.name for path in directory.glob("*")}
            if entries - _EXPECTED_PRIVATE_ENTRIES:
                raise InterlociError(
                    f"{directory} holds other files. Set `private` in {SETTINGS_FILE} to a new "
                    "or empty directory."
                )
        _create_owner_only_directory(directory)
        if not owner_path.exists() or owner_path.read_text() != str(self.root):
            write_atomically(owner_path, str(self.root).encode())

    def _migrate_private_data(self, previous: "Workspace") -> None:
        """Move the private data by copying and then deleting, so an interrupted move can resume."""
        source_root, target_root = previous.private_directory, self.private_directory
        if source_root == target_root or previous._find_other_owner():
            return
        for source_directory in (source_root / "parts", source_root / "checkpoints"):
            if not source_directory.exists():
                continue
            logger.warning(
                "Moving individual-level data from %s to %s.", source_directory, target_root
            )
            source_files = [path for path in source_directory.rglob("*") if path.is_file()]
            for source_file in source_files:
                _copy_durably(source_file, target_root / source_file.relative_to(source_root))
            shutil.rmtree(source_directory)


def get_study_directory_name(study: str) -> str:
    """Return the name of the directory of a study's parts.

    The name is a Hive partition, `study=KEY`, which DuckDB decodes and uses to skip files.

    Args:
        study: A study key, or `CROSS_STUDY_KEY`.
    """
    if study == CROSS_STUDY_KEY:
        return "across"
    encoded_key = quote(study, safe="")
    if study.upper() in ("NULL", "__HIVE_DEFAULT_PARTITION__"):  # DuckDB reads both as NULL.
        encoded_key = f"%{ord(study[0]):02X}{encoded_key[1:]}"
    return f"study={encoded_key}"


def _create_owner_only_directory(directory: Path) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if directory.stat().st_mode & 0o077:  # Archives and some copy tools do not keep the mode.
        directory.chmod(0o700)


def _copy_durably(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(target) as temporary_path:
        shutil.copy(source, temporary_path)
        sync_to_disk(temporary_path)
