"""Publish that a refresh died, which its own process could not do."""

from pipelines.engine.plan import plan_study
from warehouse.common.locks import try_lock
from warehouse.publishing.publish import publish_results
from warehouse.storage.manifest import AnalysisState
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace

INTERRUPTED_REASON = (
    "The last refresh ended before it could publish. It was stopped, or ran out of memory."
)


def record_interruption(workspace: Workspace, key: str, *, max_bytes: float = float("inf")) -> None:
    """Mark as stale or failed each outdated analysis of a study that has no published problem.

    Nothing is published if there is none, or if the study is being refreshed.

    Args:
        workspace: The workspace.
        key: A study whose requested refresh has ended.
        max_bytes: Larger input files are not read; see `plan_study`.
    """
    with try_lock(workspace.get_study_lock_path(key)) as is_acquired:
        if not is_acquired:
            return
        states = dict(read_published_manifest(workspace).get_analysis_states(key))
        outdated = plan_study(workspace, key, max_bytes=max_bytes).find_outdated(states)
        unmarked = [name for name in outdated if not states.get(name, AnalysisState()).problem]
        for name in unmarked:
            state = states.get(name, AnalysisState())
            states[name] = state.record_refresh(None, None, INTERRUPTED_REASON)
        if unmarked:
            publish_results(workspace, {key: states}, keep_orphans=True)
