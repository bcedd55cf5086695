"""The figures, table and methods of cell morphology under gene knock-downs."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.morphology import figures
from warehouse.queries import morphology as queries

_ANALYSES = ("cells", "morphology")
_OPTIONS = {"line": "A cell line", "feature": "A cell feature"}
_STUDY_EFFECTS = """
    SELECT *, ci_low AS change_low, ci_high AS change_high FROM cell_effects WHERE study = $study
    ORDER BY p, cell_line, feature, condition
"""


def _query_feature(selection: Selection, sql: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows of `sql` for the chosen cell line and feature, and the knock-downs."""
    options = selection.query(queries.LINES_AND_FEATURES)
    line = selection.choose("line", sorted(set(options["cell_line"])))
    feature = selection.choose("feature", options["feature"].unique())
    knockdowns = selection.query(queries.EFFECTS, line=line, feature=feature)["condition"]
    return selection.require_rows(sql, line=line, feature=feature), list(knockdowns)


def _draw_distributions(selection: Selection) -> go.Figure:
    bins, knockdowns = _query_feature(selection, queries.DISTRIBUTIONS)
    return figures.plot_feature_distributions(bins, knockdowns, selection.choices["feature"])


def _draw_quantiles(selection: Selection) -> go.Figure:
    return figures.plot_quantile_effects(*_query_feature(selection, queries.QUANTILE_EFFECTS))


def _draw_additivity(selection: Selection) -> go.Figure:
    pools, knockdowns = _query_feature(selection, queries.POOL_MEDIANS)
    return figures.plot_additivity(selection.require(pools.dropna(subset="expected")), knockdowns)


REPORT = ReportSpec(
    title="Cell morphology",
    tables=(
        TableSpec(
            title="Effects of knock-downs",
            sql=_STUDY_EFFECTS,
            columns=(
                *("cell_line", "feature", "condition", "n_batches"),
                *("relative_change", "change_low", "change_high", "p"),
            ),
            analyses=_ANALYSES,
            caption="Changes in the median from the control. Confidence intervals (CIs) and "
            "p-values take the batch as the replicate.",
        ),
    ),
    figures=(
        *(
            FigureSpec(
                kind=kind,
                title=title,
                draw=draw,
                source="cell_distributions",
                scope="study",
                analyses=_ANALYSES,
                caption=caption,
                options=_OPTIONS,
            )
            for kind, title, draw, caption in (
                ("cells", "Distributions", _draw_distributions, "The control is grey and dashed."),
                (
                    "cell-quantiles",
                    "Effects by quantile",
                    _draw_quantiles,
                    "A flat line means that small and large cells change by the same proportion.",
                ),
                (
                    "cell-additivity",
                    "Double against single knock-downs",
                    _draw_additivity,
                    "Each point is a batch's median. Additive effects lie on the dashed line.",
                ),
            )
        ),
        FigureSpec(
            kind="cell-gates",
            title="Gates on cell shape",
            draw=lambda selection: figures.plot_gates(selection.require_rows(queries.GATE_POINTS)),
            source="cell_gate_points",
            scope="study",
            analyses=("cells",),
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("morphology", "cells"),
            title="Cell morphology",
            text="Each knock-down was compared with the control of its batch, with the batch as "
            "the replicate. A double knock-down was tested against the sum of its single "
            "knock-downs' effects, on the raw and the log scale.",
            citations=("Wang et al., Nature Cardiovascular Research 4:740 (2025)",),
        ),
    ),
)
