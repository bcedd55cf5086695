"""Several scans of one region, stacked above a gene track."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.genes import add_gene_track, assign_gene_rows, get_gene_track_height
from dashboard.figures.overplotting import build_segment_trace, split_overplotted_points
from dashboard.figures.style import (
    ASSOCIATION_HOVER_TEMPLATE,
    BLUE,
    NEGLOG10P_LABEL,
    THRESHOLD_LINE,
    apply_layout,
    escape_label,
)

_MARKERS_PER_TRACK = 150
_TRACK_HEIGHT_PIXELS = 130
_TRACK_SPACING_PIXELS = 24


def plot_association_tracks(
    points: pd.DataFrame, genes: pd.DataFrame, span: tuple[int, int], x_title: str
) -> go.Figure:
    """Plot one track per scan. A clicked point reports its label in the index of `points`.

    Args:
        points: Rows of `REGION_ASSOCIATIONS`.
        genes: Rows of `REGION_GENES`.
        span: The first and last position of the region, in base pairs.
        x_title: The title of the position axis.
    """
    scans = points.groupby(["study", "trait"], sort=False)
    genes = assign_gene_rows(genes, span)
    row_heights = [_TRACK_HEIGHT_PIXELS] * len(scans)
    if not genes.empty:
        row_heights.append(get_gene_track_height(genes))
    row_count = len(row_heights)
    height = sum(row_heights) + _TRACK_SPACING_PIXELS * row_count + 50
    figure = make_subplots(
        row_count,
        shared_xaxes=True,
        row_heights=row_heights,
        vertical_spacing=_TRACK_SPACING_PIXELS / height,
    )
    threshold_lines, titles = [], []
    for row, (_, scan) in enumerate(scans, start=1):
        _add_scan(figure, scan, row, (span[1] - span[0]) / 1e6)
        y_axis = f"y{row}" if row > 1 else "y"
        threshold_lines.append(_build_threshold_line(scan["threshold"].iloc[0], y_axis))
        titles.append(_build_track_title(scan.iloc[0], y_axis))
    apply_layout(figure, y_title=NEGLOG10P_LABEL, height=height)
    figure.update_layout(shapes=threshold_lines, annotations=titles, margin_t=30)
    figure.update_xaxes(range=np.divide(span, 1e6), showgrid=False)
    figure.update_xaxes(title=escape_label(x_title), row=row_count)
    if not genes.empty:
        add_gene_track(figure, genes, row_count)
    return figure


def _add_scan(figure: go.Figure, scan: pd.DataFrame, row: int, span_mb: float) -> None:
    threshold = scan["threshold"].iloc[0]
    y_max = max(scan["neglog10p"].max(), threshold)
    markers, overplotted = split_overplotted_points(
        scan.assign(x=scan["pos"] / 1e6, y=scan["neglog10p"]),
        threshold,
        _MARKERS_PER_TRACK,
        span_mb,
    )
    if not overplotted.empty:
        figure.add_scatter(**build_segment_trace(overplotted, y_max / 80, BLUE), row=row, col=1)
    figure.add_scatter(
        x=markers["x"],
        y=markers["y"],
        text=markers["variant"].map(escape_label),
        customdata=markers.index.to_numpy()[:, None],
        mode="markers",
        marker={"color": BLUE, "size": 5, "line_width": 0},
        hovertemplate=ASSOCIATION_HOVER_TEMPLATE,
        row=row,
        col=1,
    )
    figure.layout[f"yaxis{row}"].update(range=[-0.05 * y_max, 1.12 * y_max], title=NEGLOG10P_LABEL)


def _build_threshold_line(threshold: float, y_axis: str) -> dict[str, Any]:
    horizontal_extent = {"x0": 0, "x1": 1, "xref": "paper"}
    level = {"y0": threshold, "y1": threshold, "yref": y_axis}
    return {"type": "line", "line": THRESHOLD_LINE, **horizontal_extent, **level}


def _build_track_title(point: pd.Series, y_axis: str) -> dict[str, Any]:
    text = f"<b>{escape_label(point['trait'])}</b> · {escape_label(point['title'])}"
    left_edge = {"x": 0, "xref": "paper", "xanchor": "left"}
    top_edge = {"y": 1, "yref": f"{y_axis} domain", "yanchor": "bottom"}
    return {"text": text, "showarrow": False, **left_edge, **top_edge}
