"""The posterior inclusion probabilities (PIPs) of a locus."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    CATEGORY_COLORS,
    GREY,
    SERIES_SYMBOLS,
    apply_layout,
    escape_label,
)


def plot_pips(variants: pd.DataFrame, x_title: str) -> go.Figure:
    """Plot each variant's PIP against its position, with one colour per credible set.

    Args:
        variants: One locus's rows of `finemap_variants`.
        x_title: Names the chromosome and the unit of its positions.
    """
    figure = go.Figure()
    for number, rows in variants.groupby(variants["credible_set"].fillna(0).astype(int)):
        marker = {"color": GREY, "size": 5}
        if number:
            marker = {
                "color": CATEGORY_COLORS[(number - 1) % len(CATEGORY_COLORS)],
                "symbol": SERIES_SYMBOLS[(number - 1) % len(SERIES_SYMBOLS)],
                "size": 10,
            }
        figure.add_scatter(
            x=rows["pos"] / 1e6,
            y=rows["pip"],
            text=rows["variant"].map(escape_label),
            name=f"Credible set {number}" if number else "In no set",
            mode="markers",
            marker=marker,
            hovertemplate="%{text}<br>PIP %{y:.3f}<extra></extra>",
        )
    figure.update_yaxes(range=[-0.04, 1.05])
    return apply_layout(figure, x_title=x_title, y_title="PIP", height=260, show_legend=True)
