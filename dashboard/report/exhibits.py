"""Build the tables and figures that the views register, for one part of the report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dashboard.core.centimorgans import convert_rows_to_centimorgans, select_converted_columns
from dashboard.core.effects import assign_effect_units
from dashboard.core.formatting import format_keys
from dashboard.core.labels import SHARED_COLUMN_LABELS
from dashboard.core.registry import merge_column_labels
from dashboard.core.sources import STUDY_COLUMNS
from dashboard.core.specs import ColumnLabel
from dashboard.report.cautions import list_result_cautions
from dashboard.report.figures import draw_figure, list_figure_traits
from dashboard.report.registry import ViewReport, discover_reports
from dashboard.report.selection import NoResultsError, Selection
from dashboard.report.specs import FigureSpec, TableSpec
from dashboard.report.tables import TextTable, format_table
from warehouse.queries.effects import TRAIT_UNITS
from warehouse.queries.report import STUDY_TITLES
from warehouse.queries.studies import GENETIC_MAP_STUDIES

MAX_FIGURES_PER_KIND = 3
_MAX_TABLE_ROWS = 50


@dataclass(frozen=True)
class Exhibit:
    """A table or a figure, with its heading and legend."""

    title: str
    caption: str
    cautions: Sequence[str] = ()
    table: TextTable | None = None
    figure: Mapping[str, object] | None = None


def build_sections(selection: Selection, ranked_traits: list[str]) -> dict[str, list[Exhibit]]:
    """Return each view's exhibits for a study or, if `selection` has none, across studies.

    Args:
        selection: The study.
        ranked_traits: Its traits with findings, the strongest first. Their figures are preferred.
    """
    sections = {}
    # A study's own results precede its comparisons with other studies.
    for view, report in sorted(discover_reports(), key=_is_cross_study):
        labels = merge_column_labels(
            SHARED_COLUMN_LABELS, view.pages[0].url_path if view.pages else ""
        )
        exhibits = [
            exhibit
            for table in (report.tables if selection.study else ())
            if (exhibit := build_table(table, selection, labels))
        ]
        for spec in report.figures:
            if spec.is_in_report and (spec.scope != "workspace") == bool(selection.study):
                exhibits += _iter_figures(spec, selection, ranked_traits)
        if exhibits:
            sections[report.title] = exhibits
    return sections


def _is_cross_study(entry: ViewReport) -> bool:
    return any(not page.analyses for page in entry.view.pages)


def build_table(
    spec: TableSpec, selection: Selection, labels: Mapping[str, ColumnLabel]
) -> Exhibit | None:
    """Return the table `spec` of `selection`'s study under `labels`, or None if it is empty."""
    rows = selection.query(spec.sql)
    if spec.prepare and not rows.empty:
        rows = spec.prepare(rows)
    if rows.empty:
        return None
    if "effect_unit" in spec.columns and "effect_unit" not in rows:
        rows = assign_effect_units(rows, selection.query(TRAIT_UNITS))
    is_genetic = selection.study in set(selection.query(GENETIC_MAP_STUDIES)["study"])
    rows = convert_rows_to_centimorgans(rows, np.full(len(rows), is_genetic))
    rows = select_converted_columns(rows, spec.columns)
    titles = selection.query(STUDY_TITLES).set_index("study")["title"].to_dict()
    for name in rows.columns.intersection(STUDY_COLUMNS):
        rows[name] = rows[name].map(partial(format_keys, names=titles), na_action="ignore")
    table = format_table(rows, list(rows), labels, _MAX_TABLE_ROWS)
    return Exhibit(spec.title, spec.caption, list_result_cautions(selection, spec.analyses), table)


def _iter_figures(
    spec: FigureSpec, selection: Selection, ranked_traits: list[str]
) -> Iterator[Exhibit]:
    """Yield a study's figure, or those of the traits with the strongest findings."""
    traits = [""]
    if spec.scope == "trait":
        traits = list_figure_traits(selection.reader, spec, selection.study)
        ranks = {trait: rank for rank, trait in enumerate(ranked_traits)}
        traits.sort(key=lambda trait: ranks.get(trait, len(ranks)))
    for trait in traits[:MAX_FIGURES_PER_KIND]:
        try:
            drawn = draw_figure(spec, Selection(selection.reader, selection.study, trait))
        except NoResultsError:
            continue
        drawn.figure.layout.template = None  # The page has one copy, which follows its theme.
        subject = ", ".join(filter(None, [trait, *drawn.choices.values()]))
        yield Exhibit(
            f"{spec.title}: {subject}" if subject else spec.title,
            spec.caption,
            drawn.cautions,
            figure=json.loads(drawn.figure.to_json()),
        )
