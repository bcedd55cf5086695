"""The regional association plot."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.genes import add_gene_track, assign_gene_rows, get_gene_track_height
from dashboard.figures.style import (
    ASSOCIATION_HOVER_TEMPLATE,
    BLUE,
    GREY,
    NEGLOG10P_LABEL,
    THRESHOLD_LINE,
    apply_layout,
    escape_label,
)

_LD_BIN_EDGES = [-1, 0.2, 0.4, 0.6, 0.8, 2]
_LD_BIN_COLORS = {  # From light to dark, so that the order is legible without colour vision.
    "r² < 0.2": "#8fb3d1",
    "0.2 to 0.4": "#43b7a4",
    "0.4 to 0.6": "#c9b92c",
    "0.6 to 0.8": "#ec7f1c",
    "r² ≥ 0.8": "#d02f3c",
}
_LEAD_MARKER = {"color": "#9a5fd0", "size": 13, "symbol": "diamond"}
_SELECTED_MARKER = {"color": "#9a5fd0", "size": 16, "symbol": "square-open", "line_width": 2}
_SIGNAL_MARKER = {"color": "#9a5fd0", "size": 21, "symbol": "circle-open", "line_width": 2}


def plot_regional_associations(
    points: pd.DataFrame,
    genes: pd.DataFrame,
    *,
    lead_variant: str,
    signal_variants: list[str],
    threshold: float,
    x_title: str,
    selected_variant: str | None = None,
) -> go.Figure:
    """Plot a region's associations, coloured by linkage disequilibrium (LD), above its genes.

    A clicked point reports its variant ID.

    Args:
        points: Rows with `variant`, `pos`, `neglog10p`, and `r2` with the lead variant.
        genes: Rows of `GENES_IN_REGION`.
        lead_variant: The ID of the variant to mark with a diamond.
        signal_variants: The IDs of the independent signals, to mark with circles.
        threshold: The significance threshold, as -log10 p.
        x_title: The title of the position axis, which is in Mb or cM.
        selected_variant: The ID of another variant to mark, with a square.
    """
    margin = max((points["pos"].max() - points["pos"].min()) * 0.02, 1)
    span = (points["pos"].min() - margin, points["pos"].max() + margin)
    genes = assign_gene_rows(genes, span)
    has_genes = not genes.empty
    track_height = get_gene_track_height(genes) if has_genes else 0
    row_count = 2 if has_genes else 1
    row_heights = [360, track_height] if has_genes else None
    figure = make_subplots(
        row_count, shared_xaxes=True, vertical_spacing=0.03, row_heights=row_heights
    )

    ld_bins = pd.cut(points["r2"], _LD_BIN_EDGES, right=False, labels=list(_LD_BIN_COLORS))
    if ld_bins.notna().any():
        _add_variants(figure, points[ld_bins.isna()], "LD unknown", {"color": GREY})
    else:
        _add_variants(figure, points, "Variants", {"color": BLUE})
    for label, color in _LD_BIN_COLORS.items():
        _add_variants(figure, points[ld_bins == label], label, {"color": color})
    lead = points[points["variant"] == lead_variant]
    _add_variants(figure, lead, escape_label(lead_variant), _LEAD_MARKER)
    if selected_variant != lead_variant:
        selected = points[points["variant"] == selected_variant]
        _add_variants(figure, selected, escape_label(selected_variant), _SELECTED_MARKER)
    signals = points[points["variant"].isin(signal_variants)]
    _add_variants(figure, signals, "Independent signal", _SIGNAL_MARKER)

    figure.add_hline(threshold, line=THRESHOLD_LINE, row=1, col=1)
    apply_layout(figure, y_title=NEGLOG10P_LABEL, height=440 + track_height, show_legend=True)
    y_max = max(points["neglog10p"].max(), threshold)
    figure.update_yaxes(range=[-0.03 * y_max, 1.1 * y_max], row=1)
    figure.update_xaxes(range=np.divide(span, 1e6), showgrid=False)
    figure.update_xaxes(title=escape_label(x_title), row=row_count)
    if has_genes:
        add_gene_track(figure, genes, row_count)
    return figure


def _add_variants(
    figure: go.Figure, points: pd.DataFrame, name: str, marker: dict[str, Any]
) -> None:
    if points.empty:
        return
    r2_lines = points["r2"].map(lambda r2: "" if pd.isna(r2) else f"<br>r² {r2:.2f}")
    figure.add_scatter(
        x=points["pos"] / 1e6,
        y=points["neglog10p"],
        text=points["variant"].map(escape_label) + r2_lines,
        customdata=points[["variant"]].to_numpy(),
        name=name,
        mode="markers",
        marker={"size": 7, "line_width": 0} | marker,
        hovertemplate=ASSOCIATION_HOVER_TEMPLATE,
    )
