"""The `interloci` command. Each subcommand imports what it needs, so that the others start fast."""

import atexit
import gc
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from warehouse.common.errors import InterlociError, is_disk_full, is_out_of_memory

if TYPE_CHECKING:
    from warehouse.workspace.layout import Workspace

_STUDIES_ARGUMENT = click.argument("studies", nargs=-1, metavar="[STUDY]...")
_FILE_ARGUMENT = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
_OVERWRITE_OPTION = click.option("--force", is_flag=True, help="Replace FILE if it exists.")
_PORT_OPTION = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8501,
    show_default=True,
    help="The dashboard's port.",
)
# Imports create a million long-lived objects. With Python's default threshold, garbage collection
# would take a fifth of a quick command's time, at start-up and again at exit.
_ALLOCATIONS_PER_COLLECTION = 100_000
_DIRECTORY_TYPE = click.Path(file_okay=False, path_type=Path)


class _CommandGroup(click.Group):
    """Lists commands in their order of definition, and prints expected errors without a trace."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InterlociError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except Exception as error:
            if is_disk_full(error):
                raise click.ClickException(
                    "The disk is full or failing. Nothing published was lost."
                ) from None
            if is_out_of_memory(error):
                raise click.ClickException(
                    "There is not enough memory. Nothing published was lost."
                ) from None
            raise

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C", "directory", type=_DIRECTORY_TYPE, default=".", metavar="DIR", help="The workspace."
)
@click.version_option(package_name="interloci")
@click.pass_context
def main(context: click.Context, directory: Path) -> None:
    """A genetics lab's results warehouse."""
    context.obj = directory
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    logger = logging.getLogger("interloci")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.propagate = False


def _open_workspace(directory: Path) -> "Workspace":
    """Open a workspace, and repair its catalog if it was moved, copied or upgraded."""
    from warehouse.publishing.repair import ensure_current_snapshot
    from warehouse.workspace.layout import Workspace

    workspace = Workspace.open(directory)
    ensure_current_snapshot(workspace)
    return workspace


@main.command("demo")
@click.argument("target", type=_DIRECTORY_TYPE, required=False, metavar="[DIR]")
@click.option("--no-serve", is_flag=True, help="Only write and refresh it.")
@_PORT_OPTION
@click.pass_obj
def run_demo(directory: Path, target: Path | None, no_serve: bool, port: int) -> None:
    """Serve a simulated workspace, whose studies appear as they finish.

    DIR defaults to `demo`, or to the directory given with -C.
    """
    from pipelines.cli.demo import refresh_demo, serve_demo

    root = directory / (target or ("demo" if directory == Path() else ""))
    if no_serve:
        sys.exit(0 if refresh_demo(root) else 1)
    serve_demo(root, port)


@main.command("init")
@click.argument("target", type=_DIRECTORY_TYPE, default=".", metavar="[DIR]")
@click.pass_obj
def init_workspace(directory: Path, target: Path) -> None:
    """Make a workspace with a commented study file."""
    from pipelines.cli.init import make_workspace

    study = make_workspace(directory / target)
    click.echo(
        f"Describe your study in {study}, then run `interloci check` in {directory / target}."
    )


@main.command("check")
@_STUDIES_ARGUMENT
@click.pass_obj
def check_inputs(directory: Path, studies: tuple[str, ...]) -> None:
    """Report what the inputs hold, and what is wrong with them or the store."""
    from pipelines.cli.check import check_studies

    sys.exit(0 if check_studies(_open_workspace(directory), studies) else 1)


@main.command("refresh")
@_STUDIES_ARGUMENT
@click.option("--force", is_flag=True, help="Run steps that are fresh too.")
@click.pass_obj
def refresh_results(directory: Path, studies: tuple[str, ...], force: bool) -> None:
    """Run what is out of date, and publish it."""
    from pipelines.cli.refresh import refresh_studies

    failed = refresh_studies(_open_workspace(directory), studies, force=force)
    sys.exit(1 if failed else 0)


@main.command("status")
@click.pass_obj
def print_status(directory: Path) -> None:
    """Show whether each analysis is fresh, stale or failed, and why."""
    from pipelines.cli.status import show_status

    show_status(_open_workspace(directory))


@main.command("sql")
@click.argument("query", required=False)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json", "parquet", "xlsx"]),
    default="table",
)
@click.option("--private", is_flag=True, help="Add individual-level data, as the schema `private`.")
@click.pass_obj
def query_results(directory: Path, query: str | None, output_format: str, private: bool) -> None:
    """Run one query, or open a prompt."""
    from pipelines.cli.sql import run_sql

    run_sql(_open_workspace(directory), query, output_format=output_format, private=private)


@main.command("drop")
@click.argument("study")
@click.pass_obj
def drop_results(directory: Path, study: str) -> None:
    """Remove a study's results and stored data. Its own files stay."""
    from pipelines.cli.drop import drop_study_results

    drop_study_results(_open_workspace(directory), study)


@main.command("export")
@_FILE_ARGUMENT
@_STUDIES_ARGUMENT
@_OVERWRITE_OPTION
@click.option("--significant", is_flag=True, help="Leave out variants that are not significant.")
@click.pass_obj
def export_results(
    directory: Path, file: Path, studies: tuple[str, ...], force: bool, significant: bool
) -> None:
    """Write results, and nothing private, to one DuckDB file."""
    from pipelines.cli.export import export_studies

    export_studies(
        _open_workspace(directory), file, studies, overwrite=force, significant_only=significant
    )


@main.command("report")
@_FILE_ARGUMENT
@_STUDIES_ARGUMENT
@_OVERWRITE_OPTION
@click.pass_obj
def write_report_file(directory: Path, file: Path, studies: tuple[str, ...], force: bool) -> None:
    """Write findings, figures and methods to one HTML file.

    A study with `access` is included only if it is named.
    """
    from pipelines.cli.report import write_report

    write_report(_open_workspace(directory), file, studies, overwrite=force)


@main.command("plot")
@click.argument("arguments", nargs=-1, metavar="KIND [STUDY [TRAIT]] FILE")
@click.option("--list", "is_listing", is_flag=True, help="List the kinds and their options.")
@click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Set an option.")
@click.option(
    "--width", default="double", help="`single` (89 mm), `double` (183 mm, the default) or mm."
)
@click.option("--height", type=float, metavar="MM", help="Default: as the content needs.")
@click.option("--dpi", default=300, show_default=True, help="The resolution of a PNG file.")
@_OVERWRITE_OPTION
@click.pass_obj
def write_plot_file(
    directory: Path,
    arguments: tuple[str, ...],
    is_listing: bool,
    assignments: tuple[str, ...],
    width: str,
    height: float | None,
    dpi: int,
    force: bool,
) -> None:
    """Write one figure as SVG, PDF or PNG, at a journal's size."""
    from dashboard.report.images import ImageSize
    from pipelines.cli.report import print_figure_kinds, write_plot

    if is_listing:
        print_figure_kinds()
        return
    size = ImageSize(width, height, dpi)
    write_plot(_open_workspace(directory), arguments, assignments, size, overwrite=force)


@main.command("sumstats")
@click.argument("study")
@click.argument("trait")
@_FILE_ARGUMENT
@_OVERWRITE_OPTION
@click.pass_obj
def export_sumstats_file(directory: Path, study: str, trait: str, file: Path, force: bool) -> None:
    """Write one trait's associations as GWAS-SSF, gzipped if FILE ends in .gz."""
    from pipelines.cli.export import export_sumstats

    export_sumstats(_open_workspace(directory), study, trait, file, overwrite=force)


@main.command("weights")
@click.argument("study")
@click.argument("section", type=click.Choice(["regle", "lv_mass"]))
@_FILE_ARGUMENT
@_OVERWRITE_OPTION
@click.pass_obj
def export_weights_file(directory: Path, study: str, section: str, file: Path, force: bool) -> None:
    """Write a trained network as safetensors, for another study's `weights`."""
    from pipelines.cli.export import export_weights

    export_weights(_open_workspace(directory), study, section, file, overwrite=force)


@main.command("dashboard")
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False
)
@_PORT_OPTION
@click.pass_obj
def start_dashboard(directory: Path, file: Path | None, port: int) -> None:
    """Serve the dashboard, of the workspace or of a FILE from `interloci export`."""
    from pipelines.cli.serve import serve_dashboard
    from warehouse.export.workspace import open_exported_workspace

    if file is None:
        serve_dashboard(_open_workspace(directory), port)
        return
    with open_exported_workspace(file) as workspace:
        serve_dashboard(workspace, port)


@main.command("up")
@_PORT_OPTION
@click.option(
    "--dagster-port", type=click.IntRange(1, 65535), help="Default: the first free one from 3000."
)
@click.pass_obj
def start_services(directory: Path, port: int, dagster_port: int | None) -> None:
    """Serve the dashboard and Dagster's UI, and refresh automatically."""
    from pipelines.cli.serve import serve_everything

    serve_everything(_open_workspace(directory), port, dagster_port)
