"""Recognise a renamed study file, so that the study keeps its results."""

from pipelines.engine.plan import RefreshPlan
from pipelines.engine.registry import ANALYSES, ROOT_ANALYSIS
from pipelines.engine.study import find_study_files
from warehouse.common.locks import try_lock
from warehouse.publishing.catalog import OTHER_STUDY_COLUMN
from warehouse.publishing.publish import rename_study
from warehouse.storage.manifest import AnalysisState
from warehouse.storage.snapshots import read_published_manifest


def adopt_renamed_study(plan: RefreshPlan) -> str | None:
    """Move to `plan`'s study the results of a study whose file it was renamed from.

    That is a published study without a file, all of whose analyses `plan` has, reading input files
    with the same content. The caller must hold the lock of `plan`'s study.

    Returns:
        The previous key, or None if the study is not a renamed one.
    """
    workspace = plan.workspace
    studies = read_published_manifest(workspace).studies
    if plan.study is None or any(state.output for state in studies.get(plan.key, {}).values()):
        return None
    for old_key in sorted(studies.keys() - find_study_files(workspace).keys()):
        with try_lock(workspace.get_study_lock_path(old_key)) as is_acquired:
            states = read_published_manifest(workspace).get_analysis_states(old_key)
            if is_acquired and _has_same_inputs(plan, states):
                moved = {
                    name: _invalidate_study_keys(name, state) for name, state in states.items()
                }
                rename_study(workspace, old_key, plan.key, moved)
                return old_key
    return None


def _has_same_inputs(plan: RefreshPlan, states: dict[str, AnalysisState]) -> bool:
    """Return whether the outputs in `states` came from the study file behind `plan`.

    Two studies can share every input file and differ in their settings, so those must match too,
    apart from the title and description. The code may have changed.
    """
    runs = {name: state.output.run for name, state in states.items() if state.output}
    if any(run.input_hashes for run in runs.values()):
        runs.pop(ROOT_ANALYSIS, None)
    return bool(runs) and all(
        name in plan.steps
        and run.settings == plan.steps[name].settings_json
        and run.input_hashes == plan.steps[name].input_hashes
        for name, run in runs.items()
    )


def _invalidate_study_keys(name: str, state: AnalysisState) -> AnalysisState:
    """Return `state`, made outdated if the rows of the analysis `name` can hold the old key."""
    output = state.output
    if output is None:
        return state
    has_key_column = any(OTHER_STUDY_COLUMN in part.columns for part in output.parts.values())
    if not (has_key_column or (name in ANALYSES and ANALYSES[name].cross_study)):
        return state
    return state.model_copy(update={"output": output.model_copy(update={"fingerprint": ""})})
