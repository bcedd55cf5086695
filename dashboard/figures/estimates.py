"""Estimates with their intervals: forest plots and grouped interval plots."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    REFERENCE_LINE,
    Z_95,
    apply_layout,
    build_row_customdata,
    escape_label,
    get_series_style,
)

MAX_FOREST_STUDIES = 25
_FOREST_COLORS = {"study": BLUE, "replicated": GREEN, "failed": ORANGE, "pooled": GREY}
_FOREST_SYMBOLS = {"study": "square", "replicated": "circle", "failed": "x", "pooled": "diamond"}


def plot_forest(rows: pd.DataFrame, x_title: str) -> go.Figure:
    """Plot one effect estimate per row, with its 95% interval.

    Args:
        rows: Each has a `label`, a `beta`, either `se` or the bounds `low` and `high`, and a
            `kind`: `study`, `replicated`, `failed` or `pooled`.
        x_title: The title of the effect axis.
    """
    half_widths = rows.reindex(columns=["low", "high"]).sub(rows["beta"], axis=0).abs()
    below = half_widths["low"].fillna(Z_95 * rows["se"])
    above = half_widths["high"].fillna(Z_95 * rows["se"])
    row_indices = np.arange(len(rows))
    figure = go.Figure()
    figure.add_scatter(
        x=rows["beta"],
        y=row_indices,
        error_x={"array": above, "arrayminus": below, "width": 0, "color": GREY},
        customdata=build_row_customdata(len(rows)),
        mode="markers",
        marker={
            "color": [_FOREST_COLORS[kind] for kind in rows["kind"]],
            "symbol": [_FOREST_SYMBOLS[kind] for kind in rows["kind"]],
            "size": 12,
        },
        hovertemplate="%{x:.3g}<extra></extra>",
    )
    figure.add_vline(0, line=REFERENCE_LINE)
    labels = [escape_label(label[:60]) for label in rows["label"]]
    figure.update_yaxes(tickvals=row_indices, ticktext=labels, range=[len(rows) - 0.4, -0.6])
    figure.update_xaxes(rangemode="tozero")
    return apply_layout(figure, x_title=escape_label(x_title), height=110 + 34 * len(rows))


def plot_intervals(rows: pd.DataFrame, x_title: str, null_value: float) -> go.Figure:
    """Plot estimates and their intervals, with one line per label and one colour per series.

    Args:
        rows: Each has a `label`, a `series`, an `estimate`, and the bounds `low` and `high`.
        x_title: The title of the estimate axis.
        null_value: The value under the null hypothesis, which a vertical line marks.
    """
    labels = list(rows["label"].unique())
    groups = rows.groupby("series", sort=False)
    figure = go.Figure()
    for index, (name, series) in enumerate(groups):
        y_offset = 0.22 * (index - (len(groups) - 1) / 2)
        figure.add_scatter(
            x=series["estimate"],
            y=series["label"].map(labels.index) + y_offset,
            error_x={
                "array": series["high"] - series["estimate"],
                "arrayminus": series["estimate"] - series["low"],
                "width": 0,
            },
            name=escape_label(name),
            mode="markers",
            marker={**get_series_style(index), "size": 8},
            hovertemplate="%{x:.3g}<extra></extra>",
        )
    figure.add_vline(null_value, line=REFERENCE_LINE)
    figure.update_yaxes(
        tickvals=np.arange(len(labels)),
        ticktext=[escape_label(label) for label in labels],
        range=[len(labels) - 0.5, -0.5],
    )
    height = 130 + 30 * len(labels)
    return apply_layout(figure, x_title=x_title, height=height, show_legend=len(groups) > 1)
