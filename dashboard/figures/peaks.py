"""Label the peaks of a genome-wide plot, such that the labels do not overlap."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import GREY, escape_label

MAX_LABELLED_PEAKS = 12
DEFAULT_WIDTH_PIXELS = 880
_AXIS_WIDTH_PIXELS = 70
_PLOT_HEIGHT_PIXELS = 280
_CHARACTER_WIDTH_PIXELS = 7
_LINE_HEIGHT_PIXELS = 15
_MAX_LINES_ABOVE_PEAK = 3


class _Box(NamedTuple):
    """A rectangle in pixels, from the plot's lower left corner."""

    left: float
    right: float
    bottom: float
    top: float

    def overlaps(self, other: "_Box") -> bool:
        """Return whether this rectangle and `other` share any area."""
        shares_columns = self.left < other.right and other.left < self.right
        return shares_columns and self.bottom < other.top and other.bottom < self.top


def find_variant_peaks(figure: go.Figure, labels: Mapping[str, str], side: int = 1) -> pd.DataFrame:
    """Return the `x`, `y` and `label` of the marked variants of a Manhattan or Miami plot.

    Args:
        figure: A figure whose markers report their variant ID when clicked.
        labels: The label of each variant to find, by its ID.
        side: 1 for the points above the axis, and -1 for those below it.
    """
    peaks = [
        (x, y, labels[values[0]])
        for trace in figure.data
        if trace.customdata is not None
        for x, y, values in zip(trace.x, trace.y, trace.customdata, strict=True)
        if values[0] in labels and y * side > 0
    ]
    return pd.DataFrame(peaks, columns=["x", "y", "label"])


def label_peaks(
    figure: go.Figure, peaks: pd.DataFrame, width_pixels: int = DEFAULT_WIDTH_PIXELS
) -> go.Figure:
    """Label the highest peaks in place, and return the figure.

    Args:
        figure: A figure with one pair of axes. Its y axis is extended to hold the labels.
        peaks: Rows with `x`, `y` and `label`. A peak with a negative `y` is labelled below. One
            whose label would cover a higher peak or its label, wherever it is put, gets none.
        width_pixels: The width at which the figure will be drawn.
    """
    if peaks.empty:
        return figure
    x_values = np.concatenate([np.asarray(trace.x, float) for trace in figure.data])
    x_min, x_max = np.nanmin(x_values), np.nanmax(x_values)
    y_min, y_max = 1.15 * np.array(figure.layout.yaxis.range or (0, 1.06 * peaks["y"].max()))
    plot_width = width_pixels - _AXIS_WIDTH_PIXELS
    axis_level = _PLOT_HEIGHT_PIXELS * -y_min / (y_max - y_min)
    occupied: list[_Box] = []
    ordered = peaks.sort_values("y", key=abs, ascending=False).head(MAX_LABELLED_PEAKS)
    for x, y, label in ordered[["x", "y", "label"]].itertuples(index=False):
        x_pixels = plot_width * (x - x_min) / max(x_max - x_min, 1e-9)
        y_pixels = _PLOT_HEIGHT_PIXELS * (y - y_min) / (y_max - y_min)
        boxes = _iter_label_boxes(x_pixels, y_pixels, np.sign(y), len(label), plot_width)
        box = next((box for box in boxes if not any(map(box.overlaps, occupied))), None)
        occupied.append(_Box(x_pixels - 3, x_pixels + 3, *sorted((axis_level, y_pixels))))
        if box is None:
            continue
        occupied.append(box)
        figure.add_annotation(
            x=x,
            y=y,
            ax=(box.left + box.right) / 2 - x_pixels,
            ay=y_pixels - (box.bottom + box.top) / 2,
            text=escape_label(label),
            font_size=11,
            arrowhead=0,
            arrowwidth=0.8,
            arrowcolor=GREY,
            standoff=3,
            borderpad=0,
        )
    return figure.update_layout(yaxis_range=[y_min, y_max])


def _iter_label_boxes(
    x: float, y: float, side: int, character_count: int, plot_width: int
) -> Iterator[_Box]:
    """Yield the positions of a point's label that are within the plot, the nearest first."""
    half_width = _CHARACTER_WIDTH_PIXELS * (character_count + 1) / 2
    half_height = (_LINE_HEIGHT_PIXELS - 1) / 2
    for line_count, shift in product(range(1, _MAX_LINES_ABOVE_PEAK + 1), (0, -1, 1)):
        center = np.clip(x + shift * half_width, half_width, plot_width - half_width)
        level = y + side * line_count * _LINE_HEIGHT_PIXELS
        if 0 < level < _PLOT_HEIGHT_PIXELS:
            yield _Box(
                center - half_width, center + half_width, level - half_height, level + half_height
            )
