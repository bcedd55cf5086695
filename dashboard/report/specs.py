"""The declarations with which a view adds figures, tables and a methods paragraph.

A package in `dashboard.views` may have a module `report` that defines `REPORT`, a `ReportSpec`.
That module must not import Streamlit.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
import plotly.graph_objects as go

from dashboard.report.selection import Selection


@dataclass(frozen=True, kw_only=True)
class FigureSpec:
    """One kind of figure, for `interloci plot`, the Python API and the report.

    Attributes:
        kind: The name that users give, in lower case with hyphens.
        title: The heading in the report and in the list of kinds.
        draw: Returns the figure. It raises `NoResultsError` if there is nothing to draw.
        source: A table that has rows for each study, and trait, that has the figure.
        scope: What one figure shows: a `trait` of a study, a `study`, or the whole `workspace`.
        analyses: The analyses that the figure rests on. It is marked if any of them is stale.
        caption: The legend under the figure.
        options: The description of each option that `draw` reads with `Selection.choose`.
        is_in_report: Whether the report includes the figure, with the default of each option.
    """

    kind: str
    title: str
    draw: Callable[[Selection], go.Figure]
    source: str
    scope: Literal["trait", "study", "workspace"] = "trait"
    analyses: tuple[str, ...] = ()
    caption: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    is_in_report: bool = True


@dataclass(frozen=True, kw_only=True)
class TableSpec:
    """One table in each study's part of the report. It is left out if it has no rows.

    Attributes:
        title: The heading.
        sql: A query of `$study`, with the most important rows first.
        columns: The columns to show, under the labels that the view registers. `effect_unit`
            is derived from the columns `study` and `trait`, unless the rows have it.
        analyses: The analyses that the table rests on. It is marked if any of them is stale.
        caption: The legend under the table.
        prepare: Derives the displayed rows from the query's result.
    """

    title: str
    sql: str
    columns: tuple[str, ...]
    analyses: tuple[str, ...] = ()
    caption: str = ""
    prepare: Callable[[pd.DataFrame], pd.DataFrame] | None = None


@dataclass(frozen=True, kw_only=True)
class MethodDescription:
    """A paragraph of the methods section, which is followed by the settings that were used.

    Attributes:
        analyses: The paragraph is included if a reported study ran the first of these analyses.
            The settings and versions of them all are listed under it.
        title: The heading.
        text: What the analyses do. It must hold for every value of their settings.
        citations: The references, each as `Author et al., Journal volume:page (year)`.
    """

    analyses: tuple[str, ...]
    title: str
    text: str
    citations: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ReportSpec:
    """Everything that one view adds to the report.

    Attributes:
        title: The heading of its section in each study's part of the report.
        tables: The section's tables, which precede its figures.
        figures: Its kinds of figure.
        methods: Its paragraphs of the methods section.
    """

    title: str
    tables: tuple[TableSpec, ...] = ()
    figures: tuple[FigureSpec, ...] = ()
    methods: tuple[MethodDescription, ...] = ()
