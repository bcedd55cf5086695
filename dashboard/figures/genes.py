"""The gene track below a regional plot."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import BLUE, escape_label

MAX_PLOTTED_GENES = 60
# The characters that fit along the x axis of a phone or a single column, a tablet and a desktop.
_AXIS_CHARACTER_COUNTS = (45, 80, 130)
_MAX_NARROW_ROW_COUNT = 6


def assign_gene_rows(genes: pd.DataFrame, span: tuple[float, float]) -> pd.DataFrame:
    """Pack genes into rows, such that neither the genes nor their labels overlap.

    The rendered width is unknown, so the labels are spaced for the narrowest axis on which they
    take few rows.

    Args:
        genes: Rows with `name`, `first_pos`, `last_pos` and `strand`.
        span: The first and last position of the x axis, in base pairs.

    Returns:
        The genes clipped to `span`, each with a `label`, a `label_position` and a 0-based `row`.
    """
    if genes.empty:
        return genes
    arrows = genes["strand"].map({"+": " →", "-": " ←"}).astype("str").fillna("")
    genes = genes.assign(label=genes["name"] + arrows).sort_values("first_pos")
    genes[["first_pos", "last_pos"]] = genes[["first_pos", "last_pos"]].astype(float).clip(*span)
    for character_count in _AXIS_CHARACTER_COUNTS:
        packed = _pack_genes(genes, span, character_count)
        if packed["row"].max() < _MAX_NARROW_ROW_COUNT:
            break
    return packed


def _pack_genes(
    genes: pd.DataFrame, span: tuple[float, float], axis_character_count: int
) -> pd.DataFrame:
    start, end = span
    half_widths = genes["label"].map(len) * (end - start) / axis_character_count / 2
    midpoints = (genes["first_pos"] + genes["last_pos"]) / 2
    label_positions = midpoints.clip(start + half_widths, end - half_widths)
    left_edges = np.minimum(genes["first_pos"], label_positions - half_widths)
    right_edges = np.maximum(genes["last_pos"], label_positions + half_widths)
    return genes.assign(
        row=_pack_intervals(left_edges, right_edges), label_position=label_positions
    )


def _pack_intervals(left_edges: pd.Series, right_edges: pd.Series) -> list[int]:
    """Return the first row in which each interval fits, adding rows as required."""
    row_ends: list[float] = []
    row_indices = []
    for left, right in zip(left_edges, right_edges, strict=True):
        free_rows = (index for index, row_end in enumerate(row_ends) if row_end < left)
        row_index = next(free_rows, len(row_ends))
        if row_index == len(row_ends):
            row_ends.append(right)
        else:
            row_ends[row_index] = right
        row_indices.append(row_index)
    return row_indices


def get_gene_track_height(genes: pd.DataFrame) -> int:
    """Return the height of a gene track in pixels.

    Args:
        genes: A non-empty result of `assign_gene_rows`.
    """
    return 26 * (genes["row"].max() + 1) + 14


def build_interval_coordinates(intervals: pd.DataFrame) -> np.ndarray:
    """Return the x values, in Mb, that draw intervals as one line trace with gaps.

    Args:
        intervals: Rows with `first_pos` and `last_pos`. Each gives its two ends and a NaN.
    """
    return intervals[["first_pos", "last_pos"]].assign(gap=np.nan).to_numpy().ravel() / 1e6


def add_gene_track(figure: go.Figure, genes: pd.DataFrame, subplot_row: int) -> None:
    """Draw genes and their labels in one subplot.

    Args:
        figure: A figure with one column of subplots, whose x axes are in Mb.
        genes: A non-empty result of `assign_gene_rows`.
        subplot_row: The 1-based row of the subplot.
    """
    trace_options = {"showlegend": False, "hoverinfo": "skip", "row": subplot_row, "col": 1}
    figure.add_scatter(
        x=build_interval_coordinates(genes),
        y=np.repeat(-genes["row"], 3),
        mode="lines+markers",
        line={"color": BLUE, "width": 4},
        marker={"symbol": "line-ns", "size": 5, "line": {"color": BLUE, "width": 1}},
        **trace_options,
    )
    figure.add_scatter(
        x=genes["label_position"] / 1e6,
        y=0.45 - genes["row"],
        text=genes["label"].map(escape_label),
        mode="text",
        textfont_size=11,
        **trace_options,
    )
    figure.update_yaxes(
        visible=False, range=[-genes["row"].max() - 0.4, 0.9], fixedrange=True, row=subplot_row
    )
