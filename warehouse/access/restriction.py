"""Build the snapshot that one viewer gets: a catalog in which the hidden studies do not exist.

Pages, search, downloads and the console all query that catalog, so none of them filters rows. It
has its own directory, and so its own entry in every cache that is keyed by snapshot.
"""

import shutil
import weakref
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp
from threading import Lock

from warehouse.access.policy import find_hidden_studies
from warehouse.publishing.catalog import OTHER_STUDY_COLUMN, write_restricted_catalog
from warehouse.storage.manifest import AnalysisState, Manifest, OutputRecord, is_private_table
from warehouse.storage.snapshots import MANIFEST_FILE, Snapshot
from warehouse.workspace.layout import Workspace
from warehouse.workspace.viewers import Viewer

_MAX_CACHED_CATALOGS = 16
# For outputs that predate `OutputRecord.source_studies`: the analyses that could read other
# studies, and those that could do so only through `ld_reference`.
_READERS_OF_OTHER_STUDIES = {
    "coexpression",
    "colocalisation",
    "eqtel_validation",
    "interpret",
    "regle_transfer",
}
_READERS_OF_LD_REFERENCE = {"reference", "loci", "joint", "ldsc"}

_build_lock = Lock()


def restrict_snapshot(workspace: Workspace, snapshot: Snapshot, viewer: Viewer) -> Snapshot:
    """Return a snapshot with only the results that a viewer may see.

    It is `snapshot` itself if nothing is withheld. Otherwise it is in a temporary directory, which
    is deleted when the returned object is no longer referenced.

    Args:
        workspace: The workspace, which does not have to be writable.
        snapshot: A published snapshot.
        viewer: The user of the dashboard.
    """
    if viewer.is_local:
        return snapshot
    return hide_studies(snapshot, find_hidden_studies(workspace, snapshot.read_manifest(), viewer))


def hide_studies(snapshot: Snapshot, hidden_studies: frozenset[str]) -> Snapshot:
    """Return a snapshot without some studies, as `restrict_snapshot` does.

    Args:
        snapshot: A published or a restricted snapshot.
        hidden_studies: The keys of the studies to remove, with every result that rests on them.
    """
    with _build_lock:
        return _build_snapshot(snapshot, hidden_studies)


def restrict_manifest(manifest: Manifest, studies: Collection[str]) -> Manifest:
    """Return the results of some studies, without any that rest on another study.

    An output whose rows all have `other_study` is kept without its notes and checks, because a
    catalog filters those rows by that column.

    Args:
        manifest: The published results.
        studies: The keys of the studies to keep.
    """
    kept_studies = set(studies)
    is_any_removed = not kept_studies >= manifest.studies.keys()
    restricted = Manifest(across=manifest.across)
    for study, states in manifest.studies.items():
        if study not in kept_studies:
            continue
        restricted.studies[study] = kept_states = {}
        for name, state in states.items():
            if state.output is None:
                kept_states[name] = state
                continue
            if state.output.source_studies is None:
                rests_on_removed = is_any_removed and _could_read_other_studies(name, states)
            else:
                rests_on_removed = not kept_studies.issuperset(state.output.source_studies)
            if not rests_on_removed:
                kept_states[name] = state
            elif _is_filtered_by_row(state.output) and not _reads_withheld_output(
                state, kept_studies
            ):
                output = state.output.model_copy(update={"notes": [], "checks": {}, "facts": {}})
                kept_states[name] = state.model_copy(update={"output": output})
    restricted.across = {
        name: _redact_failure(state, kept_studies)
        for name, state in restricted.get_complete_comparisons().items()
        if not _reads_withheld_output(state, kept_studies)
    }
    return restricted


def _reads_withheld_output(state: AnalysisState, studies: set[str]) -> bool:
    """Return whether an output reads one of `studies` in a result that rests on any other study.

    The rows that come from such a result name no hidden study, so no filter removes them.
    """
    sources = state.output.indirect_studies if state.output else {}
    return any(
        key not in studies for study in sources if study in studies for key in sources[study]
    )


def _redact_failure(state: AnalysisState, studies: set[str]) -> AnalysisState:
    """Return a comparison's state without the error of a run that read any but `studies`."""
    run = state.runs[-1] if state.runs else None
    if run and run.error and state.problem:
        read_studies = {label.partition("/")[0] for label in run.input_hashes}
        if not read_studies <= studies:
            return state.model_copy(update={"problem": "The last refresh failed.", "runs": []})
    return state


def _could_read_other_studies(name: str, states: dict[str, AnalysisState]) -> bool:
    has_ld_reference = "reference" in states
    return name in _READERS_OF_OTHER_STUDIES or (
        has_ld_reference and name in _READERS_OF_LD_REFERENCE
    )


def _is_filtered_by_row(output: OutputRecord) -> bool:
    parts = [part for table, part in output.parts.items() if not is_private_table(table)]
    has_column = all(OTHER_STUDY_COLUMN in part.columns for part in parts)
    return bool(parts) and has_column and not output.batches


@lru_cache(maxsize=_MAX_CACHED_CATALOGS)
def _build_snapshot(snapshot: Snapshot, hidden_studies: frozenset[str]) -> Snapshot:
    published = snapshot.read_manifest()
    manifest = restrict_manifest(published, published.studies.keys() - hidden_studies)
    if (manifest.studies, manifest.across) == (published.studies, published.across):
        return snapshot
    directory = Path(mkdtemp(prefix="interloci-"))  # Only its owner can read it.
    restricted = replace(snapshot, directory=directory)
    weakref.finalize(restricted, shutil.rmtree, directory, ignore_errors=True)
    write_restricted_catalog(Workspace.open(snapshot.root), manifest, restricted)
    (directory / MANIFEST_FILE).write_text(manifest.model_dump_json(), encoding="utf-8")
    return restricted
