"""Decide which studies a viewer may see.

Both the published `access` list and the one in the study file must admit the viewer. Removing a
person therefore takes effect at once, while a deleted or half-written file admits nobody new.
Only `access: everyone` lifts a published restriction.
"""

from functools import lru_cache
from pathlib import Path
from typing import Final, Literal

from pydantic import ConfigDict

from warehouse.common.errors import InterlociError
from warehouse.common.files import logger
from warehouse.common.yaml_files import ConfigModel, load_yaml
from warehouse.storage.manifest import AnalysisState, Manifest
from warehouse.workspace.layout import Workspace
from warehouse.workspace.viewers import AllowList, Viewer

ACCESS_KEY = "access"  # The study key, the analysis, and the field of its metadata.
EVERYONE: Final = "everyone"

_MAX_CACHED_FILES = 20_000


class AccessSettings(ConfigModel):
    """`access`: the email addresses and domains that may see a study, or `everyone`."""

    access: Literal["everyone"] | AllowList


class _AccessOfStudyFile(ConfigModel):
    """The `access` key of a study file, if it has one. The other keys are not validated."""

    model_config = ConfigDict(extra="ignore")

    access: Literal["everyone"] | AllowList = EVERYONE


def find_hidden_studies(workspace: Workspace, manifest: Manifest, viewer: Viewer) -> frozenset[str]:
    """Return the keys of the published studies that a viewer may not see.

    Args:
        workspace: The workspace, whose study files are read as they are now.
        manifest: The published results.
        viewer: The user of the dashboard.
    """
    if viewer.is_local:
        return frozenset()
    allow_lists = [(key, _get_published_list(states)) for key, states in manifest.studies.items()]
    allow_lists += [
        (path.stem, _read_current_list(path))
        for path in workspace.studies_directory.glob("*")
        if path.stem in manifest.studies and path.suffix.lower() in (".yaml", ".yml")
    ]
    return frozenset(
        key for key, entries in allow_lists if entries is not None and not viewer.is_listed(entries)
    )


def is_restricted(manifest: Manifest, study: str) -> bool:
    """Return whether the published results of a study are limited to a list of users.

    Args:
        manifest: The published results.
        study: A study key, which need not be published.
    """
    return _get_published_list(manifest.get_analysis_states(study)) is not None


def _get_published_list(states: dict[str, AnalysisState]) -> list[str] | None:
    """Return a study's published list, or None if everyone may see the study."""
    if ACCESS_KEY not in states:
        return None
    output = states[ACCESS_KEY].output
    entries = output.facts[ACCESS_KEY] if output else []
    return None if entries == EVERYONE else entries


def _read_current_list(path: Path) -> list[str] | None:
    """Return a study file's list, or None if it has none or this process may not read the file."""
    try:
        with path.open("rb"):
            stat = path.stat()
    except (FileNotFoundError, PermissionError):
        return None
    except OSError:
        return []
    return _parse_list(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=_MAX_CACHED_FILES)
def _parse_list(path: Path, file_version: tuple[int, ...]) -> list[str] | None:
    """Parse a study file's list. An invalid file admits nobody. `file_version` keys the cache."""
    try:
        parsed = load_yaml(path, _AccessOfStudyFile, label=f"studies/{path.name}")
    except InterlociError as error:
        logger.warning("The dashboard hides `%s` until its file is valid. %s", path.stem, error)
        return []
    return None if parsed.access == EVERYONE else parsed.access
