"""Genome-wide association plots: Manhattan and Miami."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import format_position
from dashboard.figures.overplotting import build_segment_trace, split_overplotted_points
from dashboard.figures.style import (
    BLUE,
    GREY,
    NEGLOG10P_LABEL,
    THRESHOLD_LINE,
    apply_layout,
    escape_label,
)
from warehouse.queries.ordering import sort_by_position

_MAX_CHROMOSOME_LABELS = 40
_MARKER_COUNT = 600
_TOOLTIP_COLUMNS = ["variant", "chrom", "pos", "neglog10p"]
_PLOT_AREA_HEIGHT_PIXELS = 280


def plot_manhattan(points: pd.DataFrame, threshold: float, position_unit: str | None) -> go.Figure:
    """Plot -log10 p along the genome. A clicked point reports its variant ID.

    Args:
        points: Rows in genome order with `variant`, `chrom`, `pos` and `neglog10p`. An optional
            `side` of -1 draws a point below the axis.
        threshold: The significance threshold, as -log10 p.
        position_unit: `"cM"` for a genetic map. Any other value means base pairs.
    """
    extents = points.groupby("chrom", sort=False)["pos"].agg(["min", "max"])
    lengths = extents["max"] - extents["min"] + 1
    gap = lengths.sum() * 0.15 / max(len(extents), 20)
    offsets = (lengths + gap).cumsum() - lengths
    chromosome_indices, _ = pd.factorize(points["chrom"])
    points = points.assign(
        x=points["chrom"].map(offsets - extents["min"]) + points["pos"],
        y=points["neglog10p"] * points.get("side", 1),
        color=np.where(chromosome_indices % 2, GREY, BLUE),
    )
    x_max = points["x"].max()
    y_max = 1.06 * max(points["neglog10p"].max(), threshold)
    markers, overplotted = split_overplotted_points(points, threshold, _MARKER_COUNT, x_max)

    figure = go.Figure()
    for color in (BLUE, GREY):
        _add_markers(figure, markers[markers["color"] == color], color, threshold, position_unit)
    for color, rows in overplotted.groupby("color"):
        figure.add_scatter(**build_segment_trace(rows, y_max / _PLOT_AREA_HEIGHT_PIXELS, color))
    figure.add_hline(threshold, line=THRESHOLD_LINE)
    labelled_chromosomes = lengths.nlargest(_MAX_CHROMOSOME_LABELS).index
    figure.update_xaxes(
        tickvals=(offsets + lengths / 2)[labelled_chromosomes],
        ticktext=labelled_chromosomes.map(escape_label),
        tickangle=0,
        tickfont_size=11,
        range=[0, x_max + gap],
        showgrid=False,
    )
    figure.update_yaxes(range=[0, y_max])
    return apply_layout(figure, x_title="Chromosome", y_title=NEGLOG10P_LABEL, height=360)


def _add_markers(
    figure: go.Figure, points: pd.DataFrame, color: str, threshold: float, position_unit: str | None
) -> None:
    tooltips = [
        f"{escape_label(variant)}<br>{escape_label(format_position(chrom, pos, position_unit))}"
        f"<br>{NEGLOG10P_LABEL} {neglog10p:.2f}"
        for variant, chrom, pos, neglog10p in points[_TOOLTIP_COLUMNS].to_numpy()
    ]
    figure.add_scatter(
        x=points["x"],
        y=points["y"],  # negative in the lower half of a Miami plot, so the tooltip cannot use it
        text=tooltips,
        customdata=points[["variant"]].to_numpy(),
        mode="markers",
        marker={
            "color": color,
            "size": np.where(points["neglog10p"] >= threshold, 6, 4),
            "line_width": 0,
            "opacity": 0.9,
        },
        hovertemplate="%{text}<extra></extra>",
    )


def plot_miami(
    points: pd.DataFrame,
    thresholds: list[float],
    titles: list[str],
    position_unit: str | None = None,
) -> go.Figure:
    """Plot two scans on one genome axis, with the second mirrored below the first.

    Args:
        points: As for `plot_manhattan`, in any order. `side` is 1 or -1 for the two scans.
        thresholds: Each scan's significance threshold, as -log10 p.
        titles: Each scan's title.
        position_unit: As for `plot_manhattan`.
    """
    figure = plot_manhattan(sort_by_position(points), thresholds[0], position_unit)
    figure.add_hline(-thresholds[1], line=THRESHOLD_LINE)
    y_max = 1.12 * max(points["neglog10p"].max(), *thresholds)
    tick_step = float(f"{y_max / 3:.0e}")  # Rounded to one significant digit.
    ticks = tick_step * np.arange(-4, 5)
    figure.update_yaxes(
        range=[-y_max, y_max], tickvals=ticks, ticktext=[f"{abs(tick):g}" for tick in ticks]
    )
    for title, y in zip(titles, (1, 0), strict=True):
        figure.add_annotation(
            text=escape_label(title), x=1, y=y, xref="paper", yref="paper", showarrow=False
        )
    return figure.update_layout(height=460)
