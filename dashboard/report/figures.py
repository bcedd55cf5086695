"""Draw any registered kind of figure, outside the dashboard."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go
import plotly.io as pio

from dashboard.core.formatting import format_list
from dashboard.figures.style import CATEGORY_COLORS
from dashboard.report.cautions import list_input_cautions, list_result_cautions
from dashboard.report.images import ImageSize
from dashboard.report.registry import get_figure_specs
from dashboard.report.selection import NoResultsError, ResultReader, Selection
from dashboard.report.specs import FigureSpec
from warehouse.common.errors import InterlociError
from warehouse.queries.studies import STUDIES

_SCOPE_ARGUMENTS = {
    "trait": "a study and a trait",
    "study": "a study and no trait",
    "workspace": "no study or trait",
}


class DrawnFigure(NamedTuple):
    """A figure, and what its reader must know.

    Attributes:
        figure: The figure.
        choices: The label of the value that was used, by option.
        cautions: Statements that its results are stale, or failed a check.
    """

    figure: go.Figure
    choices: dict[str, str]
    cautions: list[str]


def build_template() -> go.layout.Template:
    """Return the style of figures outside the dashboard: black on white, with axis lines."""
    axis = {"automargin": True, "title_standoff": 8, "linewidth": 0.8, "ticklen": 4}
    layout = go.Layout(pio.templates["simple_white"].layout).update(
        font={"family": "Helvetica, Arial, sans-serif", "size": 12},
        colorway=CATEGORY_COLORS,
        xaxis=axis,
        yaxis=axis,
        shapedefaults={"opacity": 1, "fillcolor": "rgba(0, 0, 0, 0)"},
    )
    return go.layout.Template(layout=layout)


def list_figure_kinds() -> pd.DataFrame:
    """Return each kind of figure, with its `title`, `scope` and `options`."""
    rows = [
        (spec.kind, spec.title, spec.scope, dict(spec.options))
        for spec in get_figure_specs().values()
    ]
    return pd.DataFrame(rows, columns=["kind", "title", "scope", "options"])


def list_figure_traits(reader: ResultReader, spec: FigureSpec, study: str) -> list[str]:
    """Return the traits of `study` that have results in `reader` for the figure `spec`."""
    sql = f"SELECT DISTINCT trait FROM {spec.source} WHERE study = $study ORDER BY trait"
    return list(reader.query(sql, study=study)["trait"])


def draw_figure(spec: FigureSpec, selection: Selection) -> DrawnFigure:
    """Draw the figure `spec` for `selection`.

    Raises:
        NoResultsError: If there is nothing to draw.
    """
    figure = spec.draw(selection)
    return DrawnFigure(figure, selection.choices, list_result_cautions(selection, spec.analyses))


def draw_requested_figure(
    reader: ResultReader,
    kind: str,
    study: str,
    trait: str,
    options: Mapping[str, str],
    size: ImageSize,
) -> DrawnFigure:
    """Validate a user's request, and draw its figure in the style of `build_template`.

    Args:
        reader: The results.
        kind: The name of a kind of figure.
        study: The study key, or the empty string.
        trait: The trait name, or the empty string.
        options: Values of the kind's options.
        size: The size at which it will be printed.

    Raises:
        InterlociError: If an argument is invalid, or there is nothing to draw.
    """
    specs = get_figure_specs()
    if kind not in specs:
        raise InterlociError(f"There is no figure `{kind}`. The kinds are: {', '.join(specs)}.")
    spec = specs[kind]
    if (bool(study), bool(trait)) != (spec.scope != "workspace", spec.scope == "trait"):
        raise InterlociError(f"The figure `{kind}` takes {_SCOPE_ARGUMENTS[spec.scope]}.")
    for option in options.keys() - spec.options.keys():
        known = f"Its options are: {', '.join(spec.options)}." if spec.options else "It has none."
        raise InterlociError(f"The figure `{kind}` has no option `{option}`. {known}")
    studies = reader.query(STUDIES)["study"]
    if study and study not in set(studies):
        raise InterlociError(
            f"There is no study `{study}`. The studies are: {format_list(studies) or 'none'}."
        )
    if trait and trait not in (traits := list_figure_traits(reader, spec, study)):
        raise NoResultsError(
            f"`{study}` has no results for the figure `{kind}` of `{trait}`. The traits that have "
            f"them are: {format_list(pd.Series(traits)) or 'none'}."
        )
    selection = Selection(reader, study, trait, options, size.layout_width)
    drawn = draw_figure(spec, selection)
    if study:  # A report states these once for each study.
        drawn.cautions.extend(
            caution for caution in list_input_cautions(selection) if caution not in drawn.cautions
        )
    drawn.figure.layout.template = build_template()
    return drawn
