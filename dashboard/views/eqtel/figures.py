"""A gene's associations and inclusion probabilities, above annotation and gene tracks."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.estimates import plot_intervals
from dashboard.figures.genes import (
    add_gene_track,
    assign_gene_rows,
    build_interval_coordinates,
    get_gene_track_height,
)
from dashboard.figures.style import (
    CATEGORY_COLORS,
    GREEN,
    GREY,
    NEGLOG10P_LABEL,
    REFERENCE_LINE,
    apply_layout,
    escape_label,
)

_CREDIBLE_SET_MARKERS = (
    {"color": CATEGORY_COLORS[1], "symbol": "diamond", "size": 9},
    {"color": CATEGORY_COLORS[2], "symbol": "square", "size": 9},
    {"color": CATEGORY_COLORS[3], "symbol": "triangle-up", "size": 9},
    {"color": CATEGORY_COLORS[4], "symbol": "star", "size": 9},
)
_MAX_TRACK_LABEL_LENGTH = 28
_MARGIN_BP = 1000
_FEATURE_KIND_LABELS = {"track": "Annotation, near and far", "interaction": "Variant-gene feature"}
_MAX_PLOTTED_WEIGHTS = 20


def plot_eqtl_locus(
    points: pd.DataFrame, tracks: pd.DataFrame, genes: pd.DataFrame, tss: int, x_title: str
) -> go.Figure:
    """Plot -log10 p and the posterior inclusion probability (PIP) of one gene's cis variants.

    Args:
        points: Rows of `GENE_ASSOCIATIONS`.
        tracks: Rows of `ANNOTATION_TRACKS`.
        genes: Rows of `GENES_IN_REGION`.
        tss: The gene's transcription start site, in base pairs.
        x_title: The title of the position axis.
    """
    span = min(points["pos"].min(), tss) - _MARGIN_BP, max(points["pos"].max(), tss) + _MARGIN_BP
    genes = assign_gene_rows(genes, span)
    row_heights = [220, 150]
    if not tracks.empty:
        row_heights.append(22 * tracks["track"].nunique())
    if not genes.empty:
        row_heights.append(get_gene_track_height(genes))
    row_count = len(row_heights)
    figure = make_subplots(
        row_count, shared_xaxes=True, vertical_spacing=0.025, row_heights=row_heights
    )

    _add_variants(
        figure, points[points["credible_set"].isna()], "In no set", {"color": GREY, "size": 5}
    )
    for (number, members), marker in zip(
        points.groupby("credible_set"), cycle(_CREDIBLE_SET_MARKERS)
    ):
        _add_variants(figure, members, f"Set {number:.0f}", marker)
    apply_layout(figure, y_title=NEGLOG10P_LABEL, height=sum(row_heights) + 130, show_legend=True)
    figure.update_yaxes(title="PIP", range=[-0.05, 1.08], row=2)
    if not tracks.empty:
        _add_annotation_tracks(figure, tracks)
    if not genes.empty:
        add_gene_track(figure, genes, row_count)
    figure.add_vline(tss / 1e6, line=REFERENCE_LINE | {"dash": "dash"})
    figure.update_xaxes(range=np.divide(span, 1e6), showgrid=False)
    return figure.update_xaxes(title=escape_label(x_title), row=row_count)


def _add_variants(
    figure: go.Figure, points: pd.DataFrame, name: str, marker: dict[str, Any]
) -> None:
    for row, column in enumerate(("neglog10p", "pip"), start=1):
        plotted = points.dropna(subset=column)
        figure.add_scatter(
            x=plotted["pos"] / 1e6,
            y=plotted[column],
            text=plotted["variant"].map(escape_label),
            name=name,
            legendgroup=name,
            showlegend=row == 1,
            mode="markers",
            marker=marker,
            hovertemplate="%{text}: %{y:.2f}<extra></extra>",
            row=row,
            col=1,
        )


def _add_annotation_tracks(figure: go.Figure, tracks: pd.DataFrame) -> None:
    track_indices, names = pd.factorize(tracks["track"])
    figure.add_scatter(
        x=build_interval_coordinates(tracks),
        y=-track_indices.repeat(3),
        mode="lines+markers",
        line={"color": GREEN, "width": 10},
        marker={"symbol": "line-ns", "size": 7, "line": {"color": GREEN, "width": 0.5}},
        showlegend=False,
        hoverinfo="skip",
        row=3,
        col=1,
    )
    figure.update_yaxes(
        tickvals=-np.arange(len(names)),
        ticktext=[_shorten_track_name(name) for name in names],
        tickfont_size=10,
        range=[0.4 - len(names), 0.6],
        showgrid=False,
        fixedrange=True,
        row=3,
    )


def _shorten_track_name(name: str) -> str:
    if len(name) > _MAX_TRACK_LABEL_LENGTH:
        name = "…" + name[-_MAX_TRACK_LABEL_LENGTH:]
    return escape_label(name)


def select_plotted_weights(weights: pd.DataFrame) -> pd.DataFrame:
    """Return the strongest of `weights`, from `FEATURE_WEIGHTS`, that belong to a feature."""
    return weights[weights["kind"].isin(list(_FEATURE_KIND_LABELS))].head(_MAX_PLOTTED_WEIGHTS)


def plot_feature_weights(weights: pd.DataFrame) -> go.Figure:
    """Plot the `weights` of `select_plotted_weights`, with their intervals."""
    new_names = {"feature": "label", "weight": "estimate", "ci_low": "low", "ci_high": "high"}
    intervals = weights.rename(columns=new_names).assign(
        series=weights["kind"].map(_FEATURE_KIND_LABELS)
    )
    return plot_intervals(intervals, "Log odds of being a regulator, per SD", 0)
