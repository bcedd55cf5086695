"""Histograms in one and two dimensions."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import BLUE, ORANGE, apply_layout


def plot_histogram(
    bins: pd.DataFrame, x_title: str, y_title: str, *, height: int = 260
) -> go.Figure:
    """Plot a histogram in which a bar's area, not its height, is proportional to its count.

    Args:
        bins: Rows with the bounds `low` and `high` and the count `n`. Merged bins are wider.
        x_title: The measured quantity.
        y_title: What is counted.
        height: The height in pixels.
    """
    widths = bins["high"] - bins["low"]
    figure = go.Figure()
    figure.add_bar(
        x=bins["low"] + widths / 2,
        y=bins["n"] * widths.min() / widths,
        width=widths - 0.08 * widths.min(),
        marker={"color": BLUE, "line_width": 0},
        customdata=bins[["low", "high", "n"]].to_numpy(),
        hovertemplate="%{customdata[0]:.4~g} to %{customdata[1]:.4~g}: "
        "%{customdata[2]:,}<extra></extra>",
    )
    if len(bins) == 1:  # Plotly would centre a single bar in an arbitrary range.
        figure.update_xaxes(range=[bins["low"].iloc[0] - 19 * widths.min(), bins["high"].iloc[0]])
    return apply_layout(figure, x_title=x_title, y_title=y_title, height=height)


def plot_density(bins: pd.DataFrame, x_title: str, y_title: str) -> go.Figure:
    """Plot a two-dimensional histogram of samples.

    Args:
        bins: The non-empty bins of a regular grid, with `x`, `y`, `width`, `height` and `n`.
        x_title: The title of the x axis.
        y_title: The title of the y axis.
    """
    bin_width, bin_height = bins["width"].iloc[0], bins["height"].iloc[0]
    column_indices = ((bins["x"] - bins["x"].min()) / bin_width).round().astype(int)
    row_indices = ((bins["y"] - bins["y"].min()) / bin_height).round().astype(int)
    counts = np.full((row_indices.max() + 1, column_indices.max() + 1), np.nan)
    counts[row_indices, column_indices] = bins["n"]
    figure = go.Figure()
    figure.add_heatmap(
        z=counts,
        x0=bins["x"].min(),
        dx=bin_width,
        y0=bins["y"].min(),
        dy=bin_height,
        zmin=0,
        xgap=1,
        ygap=1,
        colorscale=[[0, "rgba(61, 143, 209, 0.35)"], [0.5, BLUE], [1, ORANGE]],
        colorbar={"title": "Samples", "thickness": 10, "outlinewidth": 0},
        hoverongaps=False,
        hovertemplate="%{z:,} samples<extra></extra>",
    )
    figure.update_yaxes(showgrid=False)
    return apply_layout(figure, x_title=x_title, y_title=y_title, height=300)
