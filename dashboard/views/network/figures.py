"""The network of interacting genes, and the matrix of evidence for each pair."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BLUE,
    CATEGORY_COLORS,
    GREEN,
    GREY,
    ORANGE,
    apply_layout,
    escape_label,
)


class _EdgeStyle(NamedTuple):
    color: str
    dash: str
    symbol: str


_STYLES_BY_STATUS = {
    "Replicated": _EdgeStyle(GREEN, "solid", "circle"),
    "Supported": _EdgeStyle(BLUE, "solid", "square"),
    "Failed to replicate": _EdgeStyle(ORANGE, "dash", "x"),
    "Supported in cells only": _EdgeStyle(BLUE, "dash", "diamond-open"),
    "Scale-dependent": _EdgeStyle(CATEGORY_COLORS[3], "dash", "triangle-up"),
    "Inconclusive": _EdgeStyle(GREY, "dash", "square-open"),
    "Not supported": _EdgeStyle(GREY, "dot", "circle-open"),
}
_MATRIX_HEADERS = {
    "n_cohorts": "Supporting<br>cohorts",
    "n_replicated": "Replicated<br>in",
    "n_failed": "Failed<br>in",
    "n_untestable": "Untestable<br>in",
    "n_eqtl_genes": "Genes with<br>an eQTL",
    "n_cell_lines_supported": "Supporting<br>cell lines",
    "n_published": "In the<br>papers",
}
_MATRIX_COLORS = {
    "n_replicated": GREEN,
    "n_failed": ORANGE,
    "n_untestable": GREY,
    "n_published": GREY,
}


def plot_pair_network(pairs: pd.DataFrame) -> go.Figure:
    """Plot genes on an ellipse, joined at one marker per pair. A clicked marker reports its pair.

    Args:
        pairs: Rows of `pair_evidence`, with the `status` from `classify_pair_evidence`.
    """
    genes = list(dict.fromkeys(pairs["loci"].explode()))
    # Points in the plane are complex numbers, x + iy.
    nodes = np.exp(2j * np.pi * (np.arange(len(genes)) + 0.5) / len(genes))
    nodes_by_gene = dict(zip(genes, nodes, strict=True))
    figure = go.Figure()
    for status in _STYLES_BY_STATUS:
        pairs_with_status = pairs[pairs["status"] == status]
        if not pairs_with_status.empty:
            _add_pairs(figure, pairs_with_status, nodes_by_gene, status)
    figure.add_scatter(
        x=nodes.real,
        y=nodes.imag,
        text=[escape_label(gene) for gene in genes],
        mode="markers+text",
        textposition=[_get_outward_text_position(node) for node in nodes],
        marker={"color": GREY, "size": 7},
        hoverinfo="skip",
        showlegend=False,
    )
    figure.update_xaxes(visible=False, range=[-1.45, 1.45])
    figure.update_yaxes(visible=False, range=[-1.15, 1.15])
    return apply_layout(figure, height=460, show_legend=True)


def _add_pairs(
    figure: go.Figure, pairs: pd.DataFrame, nodes_by_gene: dict[str, complex], status: str
) -> None:
    style = _STYLES_BY_STATUS[status]
    centers, vertices = [], []
    for loci in pairs["loci"]:
        nodes = [nodes_by_gene[gene] for gene in loci]
        center = 0.8 * np.mean(nodes)
        centers.append(center)
        for node in nodes:
            vertices += [center, node, complex(np.nan, np.nan)]
    path = np.array(vertices)
    figure.add_scatter(
        x=path.real,
        y=path.imag,
        mode="lines",
        line={"color": style.color, "dash": style.dash, "width": 2},
        hoverinfo="skip",
        showlegend=False,
    )
    figure.add_scatter(
        x=np.real(centers),
        y=np.imag(centers),
        name=status,
        text=pairs["pair"].map(escape_label),
        customdata=pairs[["pair"]].to_numpy(),
        mode="markers",
        marker={"color": style.color, "symbol": style.symbol, "size": 13},
        hovertemplate="%{text}<extra></extra>",
    )


def _get_outward_text_position(node: complex) -> str:
    horizontal = "right" if node.real > 0 else "left"
    if abs(node.imag) <= 0.9:
        return f"middle {horizontal}"
    return f"top {horizontal}" if node.imag > 0 else f"bottom {horizontal}"


def plot_evidence_matrix(pairs: pd.DataFrame) -> go.Figure:
    """Plot each pair's count of each kind of evidence. A clicked marker reports its pair.

    Args:
        pairs: Rows of `pair_evidence`.
    """
    figure = go.Figure()
    row_indices = np.arange(len(pairs))
    for column_index, column in enumerate(_MATRIX_HEADERS):
        figure.add_scatter(
            x=np.full(len(pairs), column_index),
            y=row_indices,
            text=pairs[column].map(lambda count: str(count) if count else ""),
            customdata=pairs[["pair"]].to_numpy(),
            mode="markers+text",
            textfont_color="#10161d",
            marker={
                "color": _MATRIX_COLORS.get(column, BLUE),
                "size": np.where(pairs[column] > 0, 22, 4),
                "opacity": 1,
                "line_width": 0,
            },
            hoverinfo="none",
        )
    figure.update_xaxes(
        tickvals=np.arange(len(_MATRIX_HEADERS)),
        ticktext=list(_MATRIX_HEADERS.values()),
        side="top",
        showgrid=False,
        autotickangles=[0, -90],
        range=[-0.5, len(_MATRIX_HEADERS) - 0.5],
    )
    # Each name is above its row, since beside it there would be no room left on a phone.
    names = [
        {"text": escape_label(pair[:60]), "y": index, "yshift": 22, "x": 0, "xref": "paper"}
        for index, pair in enumerate(pairs["pair"])
    ]
    figure.update_layout(annotations=names).update_annotations(showarrow=False, xanchor="left")
    figure.update_yaxes(tickvals=row_indices, showticklabels=False, ticks="", showgrid=True)
    figure.update_yaxes(range=[len(pairs) - 0.6, -0.8])
    return apply_layout(figure, height=110 + 52 * len(pairs))
