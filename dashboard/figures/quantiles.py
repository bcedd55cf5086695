"""The quantile-quantile (QQ) plot."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BAND_COLOR,
    GREY,
    NEGLOG10P_LABEL,
    REFERENCE_LINE,
    SERIES_COLORS,
    apply_layout,
)


def select_qq_points(points: pd.DataFrame, points_by_maf: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that `plot_qq` draws, which documents the arguments."""
    return points_by_maf if points_by_maf["min_maf"].nunique() > 1 else points


def plot_qq(points: pd.DataFrame, points_by_maf: pd.DataFrame | None = None) -> go.Figure:
    """Plot observed against expected -log10 p, with the confidence band under the null.

    Args:
        points: Rows of `qq_points`.
        points_by_maf: Rows of `qq_by_frequency`. They replace `points` if they have several
            classes of minor allele frequency (MAF).
    """
    expected = points["expected"]
    figure = go.Figure()
    figure.add_scatter(
        x=np.concatenate([expected, expected[::-1]]),
        y=np.concatenate([points["expected_low"], points["expected_high"][::-1]]),
        mode="none",
        fill="toself",
        fillcolor=BAND_COLOR,
        hoverinfo="skip",
    )
    figure.add_scatter(x=expected, y=expected, mode="lines", line=REFERENCE_LINE, hoverinfo="skip")
    figure.update_traces(showlegend=False)

    groups = [] if points_by_maf is None else points_by_maf.groupby(["min_maf", "max_maf"])
    maf_classes = [
        (f"MAF {min_maf:g}–{max_maf:g}: λ {rows['inflation'].iloc[0]:.2f}", rows)
        for (min_maf, max_maf), rows in groups
    ]
    is_stratified = len(maf_classes) > 1
    series = maf_classes[::-1] if is_stratified else [("", points)]
    for (name, rows), color in zip(series, (*SERIES_COLORS, GREY), strict=False):
        figure.add_scatter(
            x=rows["expected"],
            y=rows["observed"],
            name=name,
            mode="markers",
            marker={"color": color, "size": 5},
            hovertemplate="expected %{x:.2f}, observed %{y:.2f}<extra></extra>",
        )
    return apply_layout(
        figure,
        x_title=f"Expected {NEGLOG10P_LABEL}",
        y_title=f"Observed {NEGLOG10P_LABEL}",
        show_legend=is_stratified,
    )
