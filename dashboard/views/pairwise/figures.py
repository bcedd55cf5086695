"""The genome-by-genome heat map of a pairwise scan."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BAND_COLOR,
    BLUE,
    GREY,
    NEGLOG10P_LABEL,
    ORANGE,
    apply_layout,
    escape_label,
)
from warehouse.queries.pairwise import HEATMAP_BIN_COUNT

_PLOT_SIZE_PIXELS = 640
_MAX_CHROMOSOME_LABELS = 30


def plot_pair_heatmap(bins: pd.DataFrame, chromosomes: pd.DataFrame, threshold: float) -> go.Figure:
    """Plot each bin's best pair on both sides of the diagonal.

    A clicked square reports its `interaction_id`, or an empty string if it has none.

    Args:
        bins: Rows of `HEATMAP_BINS`.
        chromosomes: Rows of `CHROMOSOME_AXIS`.
        threshold: The significance threshold, as -log10 p.
    """
    mirrored = bins.rename(columns={"x": "y", "y": "x"})
    squares = pd.concat([bins, mirrored]).sort_values("neglog10p")
    is_significant = squares["interaction_id"].notna()
    figure = go.Figure()
    _add_squares(figure, squares[~is_significant], scale=1, outline_width=0)
    _add_squares(figure, squares[is_significant], scale=1.6, outline_width=1.5)
    figure.update_layout(coloraxis=_build_color_axis(squares["neglog10p"].max(), threshold))

    labelled = chromosomes.nlargest(_MAX_CHROMOSOME_LABELS, "width")
    axis_options = {
        "tickvals": labelled["start"] + labelled["width"] / 2,
        "ticktext": labelled["chrom"].map(escape_label),
        "tickfont_size": 11,
        "range": [0, 1],
        "showgrid": False,
        "constrain": "domain",
        "minor": {"tickvals": [*labelled["start"], 1], "showgrid": True, "gridcolor": BAND_COLOR},
    }
    figure.update_xaxes(**axis_options)
    figure.update_yaxes(**axis_options, scaleanchor="x", constraintoward="top")
    return apply_layout(
        figure, x_title="Chromosome", y_title="Chromosome", height=_PLOT_SIZE_PIXELS + 80
    )


def _add_squares(
    figure: go.Figure, squares: pd.DataFrame, *, scale: float, outline_width: float
) -> None:
    labels = [
        escape_label(f"{variant_a} × {variant_b}")
        for variant_a, variant_b in zip(squares["variant_a"], squares["variant_b"], strict=True)
    ]
    figure.add_scatter(
        x=squares["x"],
        y=squares["y"],
        text=pd.Series(labels, dtype="str"),
        customdata=squares[["interaction_id"]].fillna("").to_numpy(),
        mode="markers",
        marker={
            "symbol": "square",
            "color": squares["neglog10p"],
            "coloraxis": "coloraxis",
            "size": scale * _PLOT_SIZE_PIXELS / HEATMAP_BIN_COUNT,
            "line": {"color": GREY, "width": outline_width},
        },
        hovertemplate=f"%{{text}}<br>{NEGLOG10P_LABEL} %{{marker.color:.2f}}<extra></extra>",
    )


def _build_color_axis(max_neglog10p: float, threshold: float) -> dict[str, Any]:
    """Return a colour scale that changes from blue to orange at the threshold."""
    color_max = max(min(max_neglog10p, 3 * threshold), threshold)
    threshold_fraction = min(threshold / color_max, 0.99)
    colorscale = [
        (0, "rgba(61, 143, 209, 0.08)"),
        (0.85 * threshold_fraction, BLUE),
        (threshold_fraction, ORANGE),
        (1, "#c21f3a"),
    ]
    # Above the plot, the bar takes none of a phone's width.
    colorbar = {"title": NEGLOG10P_LABEL, "thickness": 12, "orientation": "h", "len": 0.8}
    colorbar |= {"y": 1.01, "yanchor": "bottom"}  # Streamlit's theme would centre it.
    return {"cmin": 0, "cmax": color_max, "colorscale": colorscale, "colorbar": colorbar}
