"""Draw overplotted points as vertical line segments.

A browser takes seconds to draw thousands of SVG markers, but draws one path almost instantly.
"""

from typing import Any

import numpy as np
import pandas as pd

_TYPICAL_PLOT_WIDTH_PIXELS = 900
_SEGMENT_WIDTH_PIXELS = 3


def split_overplotted_points(
    points: pd.DataFrame, threshold: float, marker_count: int, x_span: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Separate the points to draw as markers from those to draw as line segments.

    Args:
        points: Points with the columns `x` and `y`, where |y| is -log10 p.
        threshold: The significance threshold. In each column of pixels, the most extreme point
            on either side of y = 0 gets a marker if it reaches this value.
        marker_count: The number of most extreme points that always get a marker.
        x_span: The width of the x axis, in units of `x`.

    Returns:
        The marker points and the overplotted points, each with its pixel `column`.
    """
    column_width = max(x_span, 1e-9) * _SEGMENT_WIDTH_PIXELS / _TYPICAL_PLOT_WIDTH_PIXELS
    points = points.assign(column=points["x"] // column_width)
    magnitude = points["y"].abs()
    column_maximum = magnitude.groupby([points["column"], points["y"] < 0]).transform("max")
    has_marker = magnitude.rank(ascending=False, method="first") <= marker_count
    has_marker |= (magnitude == column_maximum) & (magnitude >= threshold)
    return points[has_marker], points[~has_marker]


def build_segment_trace(points: pd.DataFrame, pixel_height: float, color: str) -> dict[str, Any]:
    """Return the arguments of a scatter trace with a segment through each run of adjacent points.

    Args:
        points: The overplotted points from `split_overplotted_points`.
        pixel_height: The height of one pixel, in units of `y`.
        color: The segments' colour.
    """
    points = points.sort_values(["column", "y"])
    radius = pixel_height * _SEGMENT_WIDTH_PIXELS / 2
    starts_run = (points["column"].diff() != 0) | (points["y"].diff() > 3 * radius)
    runs = points.groupby(starts_run.cumsum()).agg(
        x=("x", "mean"), low=("y", "min"), high=("y", "max")
    )
    line_breaks = np.full(len(runs), np.nan)
    endpoints = np.column_stack([runs["low"] - radius, runs["high"] + radius, line_breaks])
    return {
        "x": runs["x"].repeat(3),
        "y": endpoints.ravel(),
        "mode": "lines",
        "line": {"color": color, "width": _SEGMENT_WIDTH_PIXELS + 0.5, "simplify": False},
        "hoverinfo": "skip",
    }
