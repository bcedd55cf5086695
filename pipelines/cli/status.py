"""`interloci status`: whether each analysis and comparison is fresh, and if not, why."""

import os
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import NamedTuple

from rich.table import Table

from pipelines.cli.terminal import format_text, open_console
from pipelines.engine.cross_study_plan import plan_cross_study
from pipelines.engine.plan import BLOCKED_REASON, RefreshPlan, plan_study
from pipelines.engine.study import find_study_files
from warehouse.common.errors import InterlociError
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.manifest import AnalysisState
from warehouse.workspace.layout import Workspace

_STYLES = {
    "fresh": "green",
    "stale": "yellow",
    "failed": "red",
    "skipped": "dim",
    "removed": "yellow",
}
_NO_FILE_REASON = "Its study file is gone. `interloci drop` removes its results."


class _StepStatus(NamedTuple):
    step: str
    state: str
    reason: str = ""


def show_status(workspace: Workspace) -> None:
    """Print a table with the state of every analysis and comparison in `workspace`."""
    if not os.access(workspace.state_directory, os.R_OK):
        raise InterlociError('`status` needs the workspace\'s owner. Try `sql "FROM analyses"`.')
    manifest = ensure_current_snapshot(workspace).read_manifest()
    study_files = find_study_files(workspace)
    table = Table("study", "analysis", "state", "computed", "why", box=None, pad_edge=False)
    for key in sorted({*manifest.studies, *study_files}):
        published = manifest.get_analysis_states(key)
        if key in study_files:
            statuses = list(_iter_study_statuses(plan_study(workspace, key), published))
        else:
            statuses = [_StepStatus(name, "stale", _NO_FILE_REASON) for name in published]
        for name, removed_at in manifest.find_removed_analyses(key).items():
            expiry = removed_at.astimezone() + timedelta(workspace.settings.keep_removed_days)
            if all(status.step != name or status.state == "skipped" for status in statuses):
                reason = f"Asking for it again by {expiry:%Y-%m-%d} reuses its results."
                statuses.append(_StepStatus(name, "removed", reason))
        for status in statuses:
            output = published.get(status.step, AnalysisState()).output
            computed_at = f"{output.run.started_at.astimezone():%Y-%m-%d %H:%M}" if output else ""
            _add_row(table, key, status, computed_at)
    for status in _iter_comparison_statuses(plan_cross_study(workspace), manifest.across):
        _add_row(table, "(across)", status, "")
    console = open_console()
    with console.capture() as capture:
        console.print(table if table.rows else "There are no studies yet.")
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _add_row(table: Table, study: str, status: _StepStatus, computed_at: str) -> None:
    table.add_row(
        format_text(study),
        format_text(status.step),
        format_text(status.state, _STYLES[status.state]),
        computed_at,
        format_text(status.reason),
    )


def _get_status(
    name: str, outdated: Mapping[str, str], published: Mapping[str, AnalysisState]
) -> _StepStatus:
    if name not in outdated:
        return _StepStatus(name, "fresh")
    has_failed = published.get(name, AnalysisState()).status == "failed"
    return _StepStatus(name, "failed" if has_failed else "stale", outdated[name])


def _iter_study_statuses(
    plan: RefreshPlan, published: Mapping[str, AnalysisState]
) -> Iterator[_StepStatus]:
    outdated = plan.find_outdated(published)
    for name in dict.fromkeys([*plan.steps, *published]):
        if not plan.error:
            yield _get_status(name, outdated, published)
        elif name in plan.steps:
            yield _StepStatus(name, "failed", outdated[name])
        else:
            yield _StepStatus(name, "stale", "`study` failed.")
    if plan.study:
        for name, reason in plan.study.skipped.items():
            if name not in published:
                yield _StepStatus(name, "skipped", f"It cannot run: {reason}.")


def _iter_comparison_statuses(
    plan: RefreshPlan, published: Mapping[str, AnalysisState]
) -> Iterator[_StepStatus]:
    outdated = dict.fromkeys(plan.blocked, BLOCKED_REASON) | plan.find_outdated(published)
    for name in dict.fromkeys([*plan.steps, *outdated]):
        yield _get_status(name, outdated, published)
