"""`interloci report` and `interloci plot`: write results for readers without the program."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from dashboard.report.figures import DrawnFigure, draw_requested_figure, list_figure_kinds
from dashboard.report.images import ImageSize, get_image_format, render_image
from dashboard.report.registry import get_figure_specs
from dashboard.report.selection import NoResultsError, ResultReader
from pipelines.cli.output_files import require_writable
from pipelines.cli.terminal import format_text, open_console
from warehouse.access.sharing import find_restricted_studies, hide_restricted_studies
from warehouse.common.errors import InterlociError
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import Workspace
from warehouse.workspace.permissions import write_privately

_ARGUMENTS_BY_SCOPE = {"trait": "STUDY TRAIT", "study": "STUDY", "workspace": ""}


def write_report(
    workspace: Workspace, path: Path, requested: Sequence[str], *, overwrite: bool
) -> None:
    """Write one self-contained HTML report.

    Args:
        workspace: The workspace.
        path: The file to write.
        requested: The keys of the studies to report. Empty means all that have no `access` list,
            because the file has no sign-in.
        overwrite: Whether `path` may already exist.
    """
    # Imported lazily because `interloci plot` needs none of these, and they are slow to import.
    from dashboard.report.document import build_report
    from pipelines.engine.study import select_studies

    if path.suffix.lower() not in (".html", ".htm"):
        raise InterlociError(
            "The report is an HTML file, and its name comes before any study. Give a name such "
            f"as {path.with_suffix('.html')}."
        )
    require_writable(workspace, path, overwrite)
    snapshot = ensure_current_snapshot(workspace)
    studies = select_studies(requested, list(snapshot.read_manifest().studies))
    console = open_console()
    restricted = sorted(find_restricted_studies(snapshot).intersection(studies))
    if restricted:
        outcome = "Included" if requested else "Left out"
        advice = "Anyone who has the file can read it." if requested else "Name one to include it."
        console.print(format_text(f"{outcome}, with `access`: {', '.join(restricted)}. {advice}"))
    studies = [key for key in studies if requested or key not in restricted]
    if not studies:
        raise InterlociError("There is no study to report. Run `interloci refresh`, or name one.")
    write_privately(path, build_report(snapshot, studies))
    size = f"{path.stat().st_size / 1e6:,.1f} MB"
    console.print(format_text(f"Wrote {path} ({size}), with {', '.join(studies)}."))


def draw_workspace_figure(
    workspace: Workspace,
    kind: str,
    study: str,
    trait: str,
    options: Mapping[str, str],
    size: ImageSize,
) -> DrawnFigure:
    """Draw a figure of `workspace`, without any study with `access` that is not named.

    The other arguments are those of `draw_requested_figure`.
    """
    snapshot = ensure_current_snapshot(workspace)
    shareable = hide_restricted_studies(snapshot, [study, *options.values()])
    hidden = snapshot.read_manifest().studies.keys() - shareable.read_manifest().studies.keys()
    notice = f"Left out, with `access`: {', '.join(sorted(hidden))}."
    with shareable.connect() as connection:
        try:
            drawn = draw_requested_figure(
                ResultReader(connection), kind, study, trait, options, size
            )
        except NoResultsError as error:
            raise NoResultsError(f"{error} {notice}" if hidden else str(error)) from None
    if hidden and "comparisons" in get_figure_specs()[kind].analyses:
        drawn.cautions.append(notice)
    return drawn


def write_plot(
    workspace: Workspace,
    arguments: Sequence[str],
    assignments: Sequence[str],
    size: ImageSize,
    *,
    overwrite: bool,
) -> None:
    """Write one figure as an image file.

    Args:
        workspace: The workspace.
        arguments: The kind; the study and the trait, if the kind takes them; and the file.
        assignments: The kind's options, each as `NAME=VALUE`.
        size: The printed size.
        overwrite: Whether the file may already exist.
    """
    if not 2 <= len(arguments) <= 4:
        raise InterlociError("Give KIND STUDY TRAIT FILE. `interloci plot --list` lists the kinds.")
    kind, study, trait = (*arguments[:-1], "", "")[:3]
    path = Path(arguments[-1])
    image_format = get_image_format(path)
    require_writable(workspace, path, overwrite)
    options = dict(map(_parse_assignment, assignments))
    drawn = draw_workspace_figure(workspace, kind, study, trait, options, size)
    write_privately(path, render_image(drawn.figure, image_format, size))
    console = open_console()
    choices = "".join(f", with {name} {label}" for name, label in drawn.choices.items())
    console.print(format_text(f"Wrote {path} ({size.width_mm:g} mm wide){choices}."))
    for caution in drawn.cautions:
        console.print(format_text(caution, "yellow"))


def _parse_assignment(assignment: str) -> tuple[str, str]:
    name, separator, value = assignment.partition("=")
    if not separator:
        raise InterlociError(f"`--set` is `{assignment}`, but must be NAME=VALUE.")
    return name, value


def print_figure_kinds() -> None:
    """Print each kind of figure, with its arguments and its options."""
    for kind in list_figure_kinds().itertuples():
        click.echo(f"{kind.kind + ' ' + _ARGUMENTS_BY_SCOPE[kind.scope]:<38} {kind.title}")
        for name, description in kind.options.items():
            click.echo(f"{'    --set ' + name + '=':<38}   {description}")
