"""`interloci refresh`: bring studies up to date, and then compare them."""

from collections.abc import Sequence
from functools import partial

from rich.console import Console

from pipelines.cli.progress import TerminalObserver
from pipelines.cli.summary import print_findings
from pipelines.cli.terminal import format_step_line, format_text, open_console
from pipelines.engine.cross_study_plan import plan_cross_study
from pipelines.engine.failures import format_private_error
from pipelines.engine.prefetch import prefetch_hashes
from pipelines.engine.published_studies import iter_trait_name_warnings
from pipelines.engine.study import (
    INVALID_KEY_MESSAGE,
    find_study_files,
    is_valid_key,
    select_studies,
)
from pipelines.engine.study_order import StudyVisit, iter_study_visits
from warehouse.findings import save_baseline
from warehouse.publishing.publish import collect_garbage
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace


def refresh_studies(workspace: Workspace, requested: Sequence[str], *, force: bool) -> list[str]:
    """Refresh studies while printing progress and findings, and return those that failed.

    Args:
        workspace: The workspace.
        requested: The keys of the studies to refresh. Empty means all of them.
        force: Whether to compute again the analyses of `requested` that are fresh.
    """
    console = open_console()
    workspace.secure_private_directory()
    keys = select_studies(requested, list(find_study_files(workspace)))
    succeeded: dict[str, bool] = {}
    for key in keys:
        if not is_valid_key(key):
            console.print(format_text(f"{key!r}: {INVALID_KEY_MESSAGE}", "red"))
            succeeded[repr(key)] = False
    valid_keys = [key for key in keys if is_valid_key(key)]
    prefetch_hashes(workspace, valid_keys, partial(_start_dagster, workspace))
    forced_keys = set(keys) if force else set()
    has_computed = False

    def run_refresh(key: str, analyses: Sequence[str], *, force: bool) -> bool:
        nonlocal has_computed
        if not has_computed:
            save_baseline(workspace)
        has_computed = True
        return _run_refresh(console, workspace, key, analyses, force=force)

    for visit in iter_study_visits(workspace, valid_keys, forced_keys=forced_keys):
        _print_heading(console, visit)
        key = visit.plan.key
        if visit.analyses:
            is_forced = key in forced_keys and not visit.is_revisit
            succeeded[key] = run_refresh(key, visit.analyses, force=is_forced)
    forces_comparisons = force and not requested
    for warning in iter_trait_name_warnings(workspace):
        console.print(format_text(warning, "yellow"))
    if _are_comparisons_due(workspace, force=forces_comparisons):
        console.print(format_text("Across studies", "bold"))
        is_success = run_refresh(CROSS_STUDY_KEY, (), force=forces_comparisons)
        succeeded["the comparisons of studies"] = is_success
    collect_garbage(workspace)
    snapshot = ensure_current_snapshot(workspace)
    if snapshot.read_manifest().studies.keys() & keys:
        print_findings(console, snapshot, keys, has_computed=has_computed)
    failed = [name for name, is_success in succeeded.items() if not is_success]
    if failed:
        summary = f"Failed: {', '.join(failed)}. Earlier results stay visible."
        console.print(format_text(summary, "red"))
    elif not keys:
        console.print(format_text(f"There are no study files in {workspace.studies_directory}."))
    return failed


def _print_heading(console: Console, visit: StudyVisit) -> None:
    title = format_text(visit.plan.key, "bold")
    if visit.is_revisit:
        console.print(title + format_text(", with the others' results", "not bold"))
        return
    console.print(title + format_text("" if visit.analyses else " is fresh.", "not bold"))
    if visit.plan.study:
        for name, reason in visit.plan.study.skipped.items():
            console.print(format_step_line(name, f"skipped: {reason}.", "yellow"))


def _are_comparisons_due(workspace: Workspace, *, force: bool) -> bool:
    plan = plan_cross_study(workspace)
    outdated = plan.find_outdated(ensure_current_snapshot(workspace).read_manifest().across)
    return bool(outdated or (force and plan.steps))


def _start_dagster(workspace: Workspace) -> None:
    """Import Dagster and its storage, which takes over a second."""
    from pipelines.orchestration.definitions import open_instance

    open_instance(workspace).dispose()


def _run_refresh(
    console: Console, workspace: Workspace, key: str, analyses: Sequence[str], *, force: bool
) -> bool:
    """Execute one Dagster run, and return whether it succeeded."""
    from pipelines.orchestration.launch import execute_refresh  # Dagster takes seconds to import

    observer = TerminalObserver(console)
    with observer.progress:
        messages = execute_refresh(workspace, key, analyses, observer, force=force)
    for message in messages:
        # An error outside any analysis, such as a disk too full to publish, is not yet shown.
        if not any(format_private_error(error) in message for error in observer.errors):
            console.print(format_step_line("publish", f"failed: {message}", "red"))
    return not messages
