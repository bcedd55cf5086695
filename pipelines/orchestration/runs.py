"""Run the engine's refresh inside a Dagster run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from pipelines.engine.failures import format_private_error
from pipelines.engine.observer import RefreshObserver
from pipelines.engine.plan import RefreshPlan
from pipelines.engine.refresh import Refresh, open_refresh
from pipelines.orchestration.history import purge_expired_runs
from pipelines.orchestration.liveness import hold_run_lock
from warehouse.storage.manifest import OutputRecord
from warehouse.workspace.layout import Workspace

FORCE_TAG = "interloci/force"
WORKSPACE_RESOURCE = "workspace"


@dataclass(frozen=True)
class WorkspaceResource:
    """The workspace that a run refreshes.

    Attributes:
        root: Its directory. Each run reads the settings again.
        observer: Receives the progress. The default writes it to the run's event log.
    """

    root: Path
    observer: RefreshObserver | None


class _EventLogObserver(RefreshObserver):
    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._log = context.log

    def on_start(self, step: str) -> None:
        self._log.info(f"{step}: started.")

    def on_message(self, step: str, text: str) -> None:
        self._log.info(f"{step}: {text}")

    def on_success(self, step: str, output: OutputRecord) -> None:
        self._log.info(f"{step}: done in {output.run.seconds:.1f} s.")

    def on_unit_failure(self, step: str, units: list[str], error: BaseException) -> None:
        self._log.error(f"{step}: failed for {', '.join(units)}: {format_private_error(error)}")

    def on_failure(self, step: str, error: BaseException) -> None:
        self._log.error(f"{step}: failed: {format_private_error(error)}")


def run_refresh(
    context: dg.AssetExecutionContext,
    key: str,
    select_steps: Callable[[RefreshPlan], Iterable[str]],
) -> Refresh:
    """Run some steps and publish them, so that assets are reported only once they are visible.

    Args:
        context: The running asset's context.
        key: The study's key, or `CROSS_STUDY_KEY`.
        select_steps: Returns the steps of the plan that the run asks for.
    """
    resource: WorkspaceResource = getattr(context.resources, WORKSPACE_RESOURCE)
    force = context.run.tags.get(FORCE_TAG) == "true"
    workspace = Workspace.open(resource.root)
    run_id, observer = context.run.run_id, resource.observer or _EventLogObserver(context)
    with hold_run_lock(workspace, context.instance, run_id):
        with open_refresh(workspace, key, run_id, force=force) as refresh:
            refresh.run_steps(select_steps(refresh.plan), observer)
            refresh.publish_results()
        refresh.report_changes(observer)
        purge_expired_runs(workspace, context.instance)
    return refresh


def raise_first_error(refresh: Refresh) -> None:
    """Fail the run if any step of `refresh` failed. The observer has seen every failure."""
    for error in refresh.errors.values():
        raise dg.Failure(format_private_error(error)) from None
