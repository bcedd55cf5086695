"""The genetic correlation matrix, and polygenic score accuracy by p-value threshold."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.estimates import plot_intervals
from dashboard.figures.style import (
    DIVERGING_COLORS,
    REFERENCE_LINE,
    Z_95,
    apply_layout,
    escape_label,
    get_series_style,
)

_MAX_TRAITS_WITH_CELL_TEXT = 12
_ESTIMATOR_LABELS = {"reml": "Mixed model (REML)", "ldsc": "LD score regression"}
_SCORE_SOURCE_LABELS = {
    "cross_validation": "cross-validated",
    "weights": "weights",
    "sumstats": "imported scan",
    "cross_validation_shrinkage": "cross-validated, shrinkage",
    "sumstats_shrinkage": "imported scan, shrinkage",
}


def plot_genetic_correlations(pairs: pd.DataFrame) -> go.Figure:
    """Plot a symmetric heat map of genetic correlations.

    Args:
        pairs: Rows of `genetic_correlations`, with each pair of traits once.
    """
    mirrored = pairs.rename(columns={"trait_a": "trait_b", "trait_b": "trait_a"})
    symmetric = pd.concat([pairs, mirrored])
    correlations = symmetric.pivot(index="trait_a", columns="trait_b", values="rg")
    standard_errors = symmetric.pivot(index="trait_a", columns="trait_b", values="se")
    labels = correlations.index.map(escape_label)
    figure = go.Figure()
    figure.add_heatmap(
        z=correlations,
        x=labels,
        y=labels,
        customdata=standard_errors,
        zmin=-1,
        zmax=1,
        colorscale=DIVERGING_COLORS,
        texttemplate="%{z:.2f}" if len(labels) <= _MAX_TRAITS_WITH_CELL_TEXT else None,
        hoverongaps=False,
        hovertemplate="%{x}, %{y}<br>%{z:.2f} (SE %{customdata:.2f})<extra></extra>",
    )
    figure.update_xaxes(type="category")
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False)
    return apply_layout(figure, height=min(180 + 40 * len(labels), 900))


def plot_score_accuracy(accuracy: pd.DataFrame) -> go.Figure:
    """Plot each score's correlation with the trait against the p-value threshold.

    Args:
        accuracy: Rows of `score_accuracy`, with a `label` that names the score.
    """
    figure = go.Figure()
    for index, (label, rows) in enumerate(accuracy.groupby("label")):
        figure.add_scatter(
            x=rows["threshold"],
            y=rows["r"],
            error_y={"array": Z_95 * rows["se"], "width": 0},
            name=escape_label(label),
            marker={**get_series_style(index), "size": 8},
            mode="lines+markers",
            hovertemplate="p ≤ %{x}: r %{y:.3f}<extra></extra>",
        )
    figure.add_hline(0, line=REFERENCE_LINE)
    figure.update_xaxes(type="log", exponentformat="power", dtick=1)
    return apply_layout(
        figure, x_title="p-value threshold", y_title="Correlation with the trait", show_legend=True
    )


def label_scores(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Add each score's `label`, with its source, to the rows `accuracy` of `SCORE_ACCURACY`."""
    sources = accuracy["source"].map(_SCORE_SOURCE_LABELS)
    return accuracy.assign(label=accuracy["score"] + " (" + sources + ")")


def label_estimators(estimates: pd.DataFrame) -> pd.DataFrame:
    """Spell out the `method` of the rows `estimates` of `HERITABILITY`."""
    return estimates.assign(method=estimates["method"].map(_ESTIMATOR_LABELS))


def plot_heritability(estimates: pd.DataFrame) -> go.Figure:
    """Plot each trait's heritability, from the result `estimates` of `label_estimators`."""
    new_names = {"trait": "label", "method": "series", "h2": "estimate"}
    intervals = estimates.rename(columns=new_names | {"ci_low": "low", "ci_high": "high"})
    return plot_intervals(intervals, "Heritability", 0)


def plot_heritability_enrichment(annotations: pd.DataFrame) -> go.Figure:
    """Plot the enrichment of `annotations`, which are rows of `STRATIFIED_HERITABILITY`."""
    enrichment, half_width = annotations["enrichment"], Z_95 * annotations["enrichment_se"]
    intervals = annotations.assign(
        label=annotations["annotation"],
        series="",
        estimate=enrichment,
        low=enrichment - half_width,
        high=enrichment + half_width,
    )
    return plot_intervals(intervals, "Enrichment", 1)
