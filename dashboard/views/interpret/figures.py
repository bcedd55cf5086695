"""A locus's candidate variants, enrichment, tissue expression and shared gene sets."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.genes import add_gene_track, assign_gene_rows
from dashboard.figures.style import (
    BLUE,
    GREEN,
    GREY,
    NEGLOG10P_LABEL,
    ORANGE,
    REFERENCE_LINE,
    apply_layout,
    escape_label,
)

_MAX_LABEL_LENGTH = 45
_MAX_SHARED_SETS = 24
_LOCUS_MARGIN_BP = 20_000.0
_REGION_COLORS = {"in a gene": BLUE, "intergenic": GREY}  # Other regions are orange.


def _shorten_label(label: str) -> str:
    if len(label) > _MAX_LABEL_LENGTH:
        label = label[: _MAX_LABEL_LENGTH - 1] + "…"
    return escape_label(label)


def plot_candidate_variants(
    candidates: pd.DataFrame, annotations: pd.DataFrame, genes: pd.DataFrame, x_title: str
) -> go.Figure:
    """Plot each candidate's r² with the lead variant, above its annotations and the mapped genes.

    Args:
        candidates: Rows of `CANDIDATE_VARIANTS`.
        annotations: Rows of `CANDIDATE_ANNOTATIONS`.
        genes: The mapped genes on the same chromosome, each with a `name` and a `tss`.
        x_title: The title of the position axis.
    """
    positions = pd.concat([candidates["pos"], genes["tss"]])
    span = (positions.min() - _LOCUS_MARGIN_BP, positions.max() + _LOCUS_MARGIN_BP)
    genes = assign_gene_rows(genes, span)
    annotation_height = 18 * annotations["annotation"].nunique() + 1
    gene_height = 1 if genes.empty else 32 * (genes["row"].max() + 1)
    row_heights = [200, annotation_height, gene_height]
    figure = make_subplots(3, 1, shared_xaxes=True, row_heights=row_heights, vertical_spacing=0.03)
    for region, variants in candidates.groupby("region"):
        figure.add_scatter(
            x=variants["pos"] / 1e6,
            y=variants["r2"],
            mode="markers",
            name=region.capitalize(),
            hovertext=variants["variant"].map(escape_label),
            marker={"size": 9, "color": _REGION_COLORS.get(region, ORANGE)},
        )
    figure.add_scatter(
        x=annotations["pos"] / 1e6,
        y=annotations["annotation"].map(_shorten_label),
        mode="markers",
        marker={"symbol": "square", "color": GREEN},
        showlegend=False,
        row=2,
        col=1,
    )
    if not genes.empty:
        add_gene_track(figure, genes, 3)
    apply_layout(
        figure, y_title="r² with the lead", height=sum(row_heights) + 110, show_legend=True
    )
    figure.update_xaxes(range=np.divide(span, 1e6))
    figure.update_xaxes(title=x_title, row=3)
    return figure.update_yaxes(dtick=1, row=2)


def plot_enrichment(enrichment: pd.DataFrame, label_column: str, fisher_label: str) -> go.Figure:
    """Plot the locus-level test as bars, and Fisher's exact test as markers.

    Args:
        enrichment: Rows with `neglog10p`, `fdr` and `fisher_neglog10p`.
        label_column: The column that names each row.
        fisher_label: The legend entry of Fisher's test.
    """
    categories = enrichment[label_column].map(escape_label)
    figure = go.Figure()
    figure.add_bar(
        x=enrichment["neglog10p"],
        y=categories,
        orientation="h",
        name="By locus",
        marker_color=np.where(enrichment["fdr"] <= 0.05, GREEN, GREY),
    )
    figure.add_scatter(
        x=enrichment["fisher_neglog10p"],
        y=categories,
        mode="markers",
        name=fisher_label,
        marker={"color": ORANGE, "symbol": "diamond-open", "size": 9},
    )
    tick_labels = enrichment[label_column].map(_shorten_label)
    figure.update_yaxes(
        autorange="reversed", type="category", tickvals=categories, ticktext=tick_labels
    )
    height = 110 + 24 * len(enrichment)
    return apply_layout(figure, x_title=NEGLOG10P_LABEL, height=height, show_legend=True)


def plot_tissue_expression(expression: pd.DataFrame) -> go.Figure:
    """Plot each gene's expression by tissue, relative to that gene's maximum.

    Args:
        expression: Rows of `gene_tissues`.
    """
    values = expression.pivot(index="gene", columns="tissue", values="value")
    figure = go.Figure()
    figure.add_heatmap(
        z=values.div(values.abs().max(axis=1), axis=0),
        x=values.columns.map(escape_label),
        y=values.index.map(escape_label),
        text=values,
        hoverinfo="x+y+text",
        colorscale=["#e6e8eb", BLUE],
        colorbar={"title": "Of the gene's<br>maximum", "tickformat": ".0%", "thickness": 12},
    )
    figure.update_yaxes(dtick=1, autorange="reversed")
    return apply_layout(figure, height=160 + 18 * len(values))


def plot_shared_gene_sets(pairs: pd.DataFrame) -> go.Figure:
    """Plot a bipartite graph of genes and the sets that they share with an interaction partner.

    Args:
        pairs: Rows of `coassociations`. `shared` lists the terms or regulators of both genes.
    """
    edges = pairs.explode("shared").melt(
        ["shared", "kind"], ["gene_a", "gene_b"], value_name="gene"
    )
    most_shared = edges["shared"].value_counts().index[:_MAX_SHARED_SETS]
    edges = edges[edges["shared"].isin(most_shared)].drop_duplicates(["shared", "gene"])
    gene_y, set_y = _compute_node_heights(edges["gene"]), _compute_node_heights(edges["shared"])

    figure = go.Figure()
    line_y = np.column_stack([gene_y, set_y, np.full(len(edges), np.nan)]).ravel()
    figure.add_scatter(x=[0, 1, None] * len(edges), y=line_y, mode="lines", line=REFERENCE_LINE)
    set_colors = np.where(edges["kind"] == "term", GREEN, ORANGE)
    for x, y, names, color, text_position in [
        (0, gene_y, edges["gene"], BLUE, "middle left"),
        (1, set_y, edges["shared"], set_colors, "middle right"),
    ]:
        figure.add_scatter(
            x=[x] * len(edges),
            y=y,
            mode="markers+text",
            text=names.map(_shorten_label).mask(names.duplicated(), ""),
            textposition=text_position,
            marker={"color": color, "size": 12},
        )
    figure.update_traces(hoverinfo="skip")
    figure.update_xaxes(visible=False, range=[-0.5, 2.3])
    figure.update_yaxes(visible=False, range=[-1, 0])
    return apply_layout(figure, height=80 + 24 * edges[["gene", "shared"]].nunique().max())


def _compute_node_heights(names: pd.Series) -> np.ndarray:
    """Space the distinct names evenly from 0 down to -1, and return each row's height."""
    indices, distinct_names = pd.factorize(names)
    return -(indices + 0.5) / len(distinct_names)
