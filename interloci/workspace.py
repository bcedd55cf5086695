"""A workspace as seen from Python: query, plot and report its results, and refresh them."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pipelines.cli.connection import open_connection, translate_sql_errors
from pipelines.cli.output_files import require_writable
from warehouse.common.errors import InterlociError
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import Workspace
from warehouse.workspace.permissions import write_privately

if TYPE_CHECKING:
    import plotly.graph_objects as go

_FINDING_COLUMNS = [
    *("study", "trait", "status", "finding", "neglog10p", "methods", "replicated_in"),
    *("is_new", "is_stale", "is_inflated"),
]


class WorkspaceClient:
    """An open workspace. Each call reads the latest published snapshot and settings.

    It holds no connection or lock between calls, so there is nothing to close.

    Attributes:
        path: The workspace's directory, as an absolute path.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path: Path = Workspace.open(Path(path).expanduser()).root

    def __repr__(self) -> str:
        return f"WorkspaceClient({str(self.path)!r})"

    def list_studies(self) -> pd.DataFrame:
        """Return the table `studies`: one row per published study, sorted by key."""
        return self.query("FROM studies ORDER BY study")

    def query(
        self,
        sql: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        private: bool = False,
    ) -> pd.DataFrame:
        """Run a query in DuckDB's SQL on the published results, and return its rows.

        Args:
            sql: The query. It cannot change the stored results.
            parameters: A sequence of values for `?` placeholders, or a mapping for `$name` ones.
            private: Whether to add the individual-level tables, as the schema `private`. Only the
                workspace's owner can read them.

        Raises:
            InterlociError: If the query is invalid.
        """
        with (
            open_connection(Workspace.open(self.path), private=private) as connection,
            translate_sql_errors(private_option="private=True"),
        ):
            if not connection.extract_statements(sql):
                raise InterlociError("`sql` holds no statement.")
            return connection.execute(sql, parameters).df()

    def list_findings(self) -> pd.DataFrame:
        """Return what the home page lists: supported interactions, loci and eQTLs, best first.

        `status` is the kind of evidence, and `is_new` marks what the last refresh added.
        """
        from warehouse.findings import read_findings

        findings = read_findings(ensure_current_snapshot(Workspace.open(self.path)))
        return findings[_FINDING_COLUMNS]

    def list_figures(self) -> pd.DataFrame:
        """Return each `kind` that `plot` draws, with its `title`, `scope` and `options`."""
        from dashboard.report.figures import list_figure_kinds

        return list_figure_kinds()

    def plot(
        self,
        kind: str,
        study: str = "",
        trait: str = "",
        file: str | PathLike[str] | None = None,
        *,
        width: str | float = "double",
        height: float | None = None,
        dpi: int = 300,
        **options: str,
    ) -> "go.Figure":
        """Return a Plotly figure, and write it to `file` if that is given.

        It warns if the results are stale or failed a check.

        Args:
            kind: A `kind` of `list_figures`, such as `manhattan`.
            study: The study's key, unless the figure is of the whole workspace.
            trait: The trait's name, if the figure is of one trait.
            file: An SVG, PDF or PNG file to create or replace. This needs Chrome or Chromium.
            width: The file's width: `single` (89 mm) or `double` (183 mm) column, or millimetres.
            height: The file's height in millimetres. The default suits the content.
            dpi: The resolution of a PNG file.
            **options: The kind's options, such as `variant` for `region`.

        Raises:
            InterlociError: If an argument is invalid, or there is nothing to draw.
        """
        from dashboard.report.images import ImageSize, get_image_format, render_image
        from pipelines.cli.report import draw_workspace_figure

        workspace, size = Workspace.open(self.path), ImageSize(width, height, dpi)
        values = {name: str(value) for name, value in options.items()}
        drawn = draw_workspace_figure(workspace, kind, study, trait, values, size)
        for caution in drawn.cautions:
            warnings.warn(caution, stacklevel=2)
        if file is not None:
            path = Path(file).expanduser()
            require_writable(workspace, path, overwrite=True)
            write_privately(path, render_image(drawn.figure, get_image_format(path), size))
        return drawn.figure

    def write_report(self, file: str | PathLike[str], *studies: str) -> None:
        """Write one HTML file with findings, figures and methods, as `interloci report` does.

        Args:
            file: The file to create or replace.
            *studies: The keys of the studies to report. The default is all without `access`.

        Raises:
            InterlociError: If a study is not published, or `file` cannot be written.
        """
        from pipelines.cli.report import write_report

        write_report(Workspace.open(self.path), Path(file).expanduser(), studies, overwrite=True)

    def refresh(self, *studies: str, force: bool = False) -> None:
        """Compute and publish what is out of date, as `interloci refresh` does, printing progress.

        Args:
            *studies: The keys of the studies to refresh. The default is all of them.
            force: Whether to compute again the analyses that are fresh.

        Raises:
            InterlociError: If anything failed. All that succeeded is published first.
        """
        from pipelines.cli.refresh import refresh_studies  # imports every analysis

        if not all(isinstance(key, str) for key in studies):
            raise TypeError(f"`studies` is {studies!r}. Pass each study's key as its own argument.")
        with warnings.catch_warnings():
            # Dagster cannot close its own, unused event loop while a notebook's is running.
            warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
            failed = refresh_studies(Workspace.open(self.path), studies, force=force)
        if failed:
            raise InterlociError(
                f"The refresh failed for {', '.join(failed)}. The printed progress has the "
                "causes, as does the column `reason` of the tables `analyses` and `comparisons`."
            )
