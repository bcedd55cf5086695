"""`interloci check`: validate each study's inputs, and verify the store."""

from collections.abc import Sequence
from functools import partial
from operator import setitem
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from pipelines.cli.terminal import format_step_line, format_text, open_console
from pipelines.engine.estimates import (
    ESTIMATE_LABEL,
    describe_estimates,
    estimate_step_seconds,
    measure_validated_study,
)
from pipelines.engine.registry import ANALYSES, ROOT_ANALYSIS
from pipelines.engine.removals import require_pattern_members
from pipelines.engine.study import (
    INVALID_KEY_MESSAGE,
    Study,
    find_study_files,
    is_valid_key,
    load_study,
    select_studies,
)
from pipelines.framework.builds import require_one_build
from pipelines.framework.context import InputValidation, ValidationContext
from warehouse.common.errors import InterlociError
from warehouse.publishing.integrity import verify_workspace
from warehouse.storage.manifest import AnalysisState
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace


def check_studies(workspace: Workspace, requested: Sequence[str]) -> bool:
    """Print a report on some studies and on the store, and return whether nothing is wrong.

    Args:
        workspace: The workspace.
        requested: The keys of the studies to check. Empty means all of them.
    """
    console, failed = open_console(), []
    workspace.secure_private_directory()
    keys = select_studies(requested, list(find_study_files(workspace)))
    for key in keys:
        console.print(format_text(key, "bold"))
        if not _check_study(console, workspace, key):
            failed.append(key)
    if damage := verify_workspace(workspace, requested):
        console.print(format_text("\n".join(damage), "red"))
        failed.append("the store")
    if failed:
        console.print(format_text(f"Problems in: {', '.join(failed)}.", "red"))
    else:
        console.print(format_text(f"No problems in {len(keys)} study file(s).", "green"))
    return not failed


def _check_study(console: Console, workspace: Workspace, key: str) -> bool:
    try:
        if not is_valid_key(key):
            raise InterlociError(INVALID_KEY_MESSAGE)
        study = load_study(workspace, key)
    except InterlociError as error:
        _print_line(console, ROOT_ANALYSIS, f"problem: {error}", "red")
        return False
    with TemporaryDirectory(dir=workspace.private_directory, prefix="check-") as scratch_directory:
        is_valid = _validate_inputs(console, workspace, study, Path(scratch_directory))
    for name, reason in study.skipped.items():
        _print_line(console, name, f"will be skipped: {reason}.", "yellow")
    return is_valid


def _validate_inputs(
    console: Console, workspace: Workspace, study: Study, scratch_directory: Path
) -> bool:
    """Run each analysis's `validate` function, except after an ancestor's has failed."""
    results: dict[str, InputValidation] = {}
    builds: dict[str, str | None] = {}
    failed: set[str] = set()
    published = read_published_manifest(workspace).get_analysis_states(study.key)
    for name, settings in study.settings.items():
        analysis = ANALYSES[name]
        if analysis.validate is None or failed.intersection(study.ancestors[name]):
            continue
        context = ValidationContext(
            settings=settings,
            directory=study.directory,
            scratch_directory=scratch_directory,
            results=results,
            log_message=partial(_print_line, console, name),
            report_build=partial(setitem, builds, name),
        )
        try:
            require_pattern_members(study, name, published.get(name, AnalysisState()).output)
            value = analysis.validate(context)
            results[name] = InputValidation(analysis.validate, value, analysis.provides)
            require_one_build(builds)
        except InterlociError as error:
            _print_line(console, name, f"problem: {error}", "red")
            builds.pop(name, None)
            failed.add(name)
    return not failed and _print_estimates(console, workspace, study, results)


def _print_estimates(
    console: Console, workspace: Workspace, study: Study, results: dict[str, InputValidation]
) -> bool:
    """Print the time that each step would take, and return whether the genotypes were readable."""
    try:
        size = measure_validated_study(study, results)
    except InterlociError as error:
        _print_line(console, "genotypes", f"problem: {error}", "red")
        return False
    thread_count = workspace.settings.compute.thread_count
    seconds_by_step = {
        name: estimate_step_seconds(study, name, size, thread_count) for name in study.settings
    }
    is_partial = "genotypes" in results and results["genotypes"].value.is_partial
    qualifier = "more than" if is_partial else "about"
    description = describe_estimates(seconds_by_step, thread_count)
    _print_line(console, ESTIMATE_LABEL, f"Computing every step takes {qualifier} {description}.")
    return True


def _print_line(console: Console, step: str, message: str, style: str = "") -> None:
    console.print(format_step_line(step, message, style))
