"""Execute a refresh as a Dagster run in this process."""

from collections.abc import Sequence

import dagster as dg

from pipelines.engine.observer import RefreshObserver
from pipelines.orchestration.cross_study_assets import CROSS_STUDY_JOB
from pipelines.orchestration.definitions import build_definitions, open_instance
from pipelines.orchestration.history import PARTITIONS
from pipelines.orchestration.runs import FORCE_TAG
from pipelines.orchestration.study_assets import STUDY_JOB
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace

_SILENT_CONSOLE = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
_INTERRUPTIONS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")


def execute_refresh(
    workspace: Workspace,
    key: str,
    analyses: Sequence[str],
    observer: RefreshObserver,
    *,
    force: bool,
) -> list[str]:
    """Refresh a study or the cross-study stage, and return the run's error messages.

    Args:
        workspace: The workspace.
        key: The study's key, or `CROSS_STUDY_KEY`.
        analyses: The study's assets to materialise. The cross-study stage always runs whole.
        observer: Receives the progress.
        force: Whether to compute again the steps that are fresh.
    """
    is_study = key != CROSS_STUDY_KEY
    definitions = build_definitions(workspace, observer)
    job = definitions.resolve_job_def(STUDY_JOB if is_study else CROSS_STUDY_JOB)
    with open_instance(workspace) as instance:
        if is_study:
            instance.add_dynamic_partitions(PARTITIONS, [key])
        result = job.execute_in_process(
            run_config=_SILENT_CONSOLE,
            instance=instance,
            partition_key=key if is_study else None,
            asset_selection=[dg.AssetKey(name) for name in analyses] if is_study else None,
            tags={FORCE_TAG: "true"} if force else None,
            raise_on_error=False,
        )
    messages = _collect_error_messages(result)
    return messages if messages or result.success else ["Dagster's run failed."]


def _collect_error_messages(result: dg.ExecuteInProcessResult) -> list[str]:
    """Return the root cause of each error event, or raise `KeyboardInterrupt` if one is that."""
    messages = []
    for event in result.all_events:
        error = getattr(event.event_specific_data, "error", None)
        if error is None:
            continue
        while error.cause:
            error = error.cause
        if error.cls_name in _INTERRUPTIONS:
            raise KeyboardInterrupt
        messages.append(error.message.strip())
    return messages
