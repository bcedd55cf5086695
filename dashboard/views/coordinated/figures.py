"""Coordinated epistasis by threshold, by score quantile, by chromosome pair and by tissue."""

from statistics import NormalDist

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.estimates import plot_intervals
from dashboard.figures.style import (
    BLUE,
    DIVERGING_COLORS,
    GREEN,
    GREY,
    ORANGE,
    Z_95,
    apply_layout,
    escape_label,
)

_LINE_STYLES = (
    {"color": BLUE, "dash": "solid"},
    {"color": ORANGE, "dash": "dash"},
    {"color": GREEN, "dash": "dashdot"},
    {"color": GREY, "dash": "dot"},
    {"color": GREY, "dash": "longdash"},
)
_MAX_COLUMNS_WITH_CELL_TEXT = 7
SCALE_LABELS = {
    "raw": "As measured",
    "rank_normal": "Rank-normalised",
    "log_odds": "Log odds",
    "link": "Best link function",
    "paper": "As published",
}


def plot_z_by_threshold(tests: pd.DataFrame, critical_z: float) -> go.Figure:
    """Plot the signed test's z against the p-value threshold, with one line per scale.

    Args:
        tests: Rows with `threshold`, `estimate`, `se`, and the scale's label in `series`.
        critical_z: The half-width of the shaded band of non-significant values.
    """
    figure = go.Figure()
    for (name, rows), line in zip(tests.groupby("series", sort=False), _LINE_STYLES, strict=False):
        figure.add_scatter(
            x=rows["threshold"],
            y=rows["estimate"] / rows["se"],
            name=name,
            mode="lines+markers",
            line=line,
            hovertemplate="p ≤ %{x}: z %{y:.2f}",
        )
    figure.add_hrect(-critical_z, critical_z, fillcolor=GREY, opacity=0.15, line_width=0)
    figure.update_xaxes(type="log", exponentformat="power", dtick=1)
    return apply_layout(
        figure,
        x_title="p-value threshold",
        y_title="z of the signed test",
        height=380,
        show_legend=True,
    )


def _plot_matrix(
    values: pd.DataFrame,
    colorbar_title: str,
    *,
    x_title: str = "",
    y_title: str = "",
    midpoint: float = 0,
) -> go.Figure:
    figure = go.Figure()
    figure.add_heatmap(
        z=values,
        x=[escape_label(label) for label in values.columns],
        y=[escape_label(label) for label in values.index],
        colorbar={"title": colorbar_title, "thickness": 12},
        texttemplate="%{z:.3~g}" if values.shape[1] <= _MAX_COLUMNS_WITH_CELL_TEXT else None,
        hoverongaps=False,
        hovertemplate="%{x}, %{y}: %{z:.3g}<extra></extra>",
        xgap=1,
        ygap=1,
        colorscale=DIVERGING_COLORS,
        zmid=midpoint,
    )
    figure.update_xaxes(type="category", showgrid=False)
    figure.update_yaxes(type="category", showgrid=False)
    height = max(min(130 + 50 * len(values), 380), 18 * len(values))
    return apply_layout(figure, x_title=x_title, y_title=y_title, height=height)


def plot_score_grid(grid: pd.DataFrame, trait: str) -> go.Figure:
    """Plot the trait's mean by quantile of the even and of the odd chromosomes' score.

    Args:
        grid: Rows of `ce_grid`.
        trait: The trait name.
    """
    return _plot_matrix(
        grid.pivot(index="odd", columns="even", values="mean"),
        escape_label(trait[:20]),
        x_title="Even score, low to high",
        y_title="Odd score, low to high",
        midpoint=grid["mean"].mean(),
    )


def plot_chromosome_pairs(pairs: pd.DataFrame) -> go.Figure:
    """Plot a symmetric heat map of each chromosome pair's interaction z.

    Args:
        pairs: Rows of `ce_pairs`, in genome order.
    """
    pairs = pairs.assign(z=pairs["estimate"] / pairs["se"])
    chromosomes = pd.unique(pairs[["chrom_a", "chrom_b"]].to_numpy().ravel())
    z_scores = pairs.pivot(index="chrom_a", columns="chrom_b", values="z")
    z_scores = z_scores.reindex(index=chromosomes, columns=chromosomes)
    return _plot_matrix(
        z_scores.fillna(z_scores.T), "z", x_title="Chromosome", y_title="Chromosome"
    )


def plot_pair_correlations(pairs: pd.DataFrame) -> go.Figure:
    """Plot each chromosome pair's interaction estimate against the correlation of its scores.

    Args:
        pairs: The rows of `ce_pairs` that have a `theta`.
    """
    figure = go.Figure(_build_pair_points(pairs, "theta", "estimate"))
    return apply_layout(
        figure, x_title="Score correlation θ", y_title="Interaction estimate", height=280
    )


def _build_pair_points(pairs: pd.DataFrame, x_column: str, y_column: str) -> go.Scatter:
    return go.Scatter(
        x=pairs[x_column],
        y=pairs[y_column],
        text=pairs["chrom_a"].map(escape_label) + " × " + pairs["chrom_b"].map(escape_label),
        mode="markers",
        marker={"color": BLUE, "size": 6},
        hoverinfo="text",
        showlegend=False,
    )


def label_other_tissues(tissues: pd.DataFrame) -> pd.DataFrame:
    """Name the `other_tissue` of the tests of one tissue in `tissues`, rows of `ce_tissues`."""
    return tissues.assign(other_tissue=tissues["other_tissue"].replace("", "any"))


def select_plotted_tissues(tissues: pd.DataFrame) -> pd.DataFrame:
    """Return the cross-validated score's rows of one trait's `tissues`, or else all of them."""
    return tissues if tissues["external"].all() else tissues[~tissues["external"]]


def plot_tissue_enrichment(enrichment: pd.DataFrame, row_column: str) -> go.Figure:
    """Plot a heat map of enrichment z, with one column per tissue.

    Args:
        enrichment: Rows of `ce_tissues`.
        row_column: The column whose values are the heat map's rows: `trait` or `other_tissue`.
    """
    return _plot_matrix(
        enrichment.pivot(index=row_column, columns="tissue", values="enrichment_z"), "z"
    )


def plot_external_agreement(pairs: pd.DataFrame, regression: pd.Series) -> go.Figure:
    """Plot each chromosome pair's external estimate against its cross-validated one.

    Args:
        pairs: The rows of `ce_pairs` that have an external estimate.
        regression: The trait's row of `ce_replication`.
    """
    figure = go.Figure(_build_pair_points(pairs, "estimate", "external_estimate"))
    x_range = pairs["estimate"].agg(["min", "max"])
    for name, slope, line in [
        ("Fitted", regression["slope"], {"color": ORANGE}),
        ("With no epistasis", regression["null_slope"], {"color": GREY, "dash": "dash"}),
    ]:
        figure.add_scatter(x=x_range, y=slope * x_range, mode="lines", name=name, line=line)
    return apply_layout(
        figure,
        x_title="Cross-validated estimate",
        y_title="External estimate",
        height=380,
        show_legend=True,
    )


def plot_gammas(gammas: pd.DataFrame) -> go.Figure:
    """Plot each trait's even/odd interaction on each scale, from `EVEN_ODD_ESTIMATES` `gammas`."""
    intervals = gammas.assign(
        label=gammas["trait"],
        series=gammas["scale"].map(SCALE_LABELS),
        low=gammas["estimate"] - Z_95 * gammas["se"],
        high=gammas["estimate"] + Z_95 * gammas["se"],
    )
    return plot_intervals(intervals, "Even/odd interaction γ: buffering ← → synergy", 0)


def plot_signed_tests(tests: pd.DataFrame) -> go.Figure:
    """Plot one trait's signed `tests`, which are rows of `ce_tests`, on each scale."""
    tests = pd.concat(
        tests[tests["scale"] == scale].assign(series=label) for scale, label in SCALE_LABELS.items()
    )
    # Two-sided at 0.05, with a Bonferroni correction for the number of thresholds.
    critical_z = NormalDist().inv_cdf(1 - 0.025 / tests["threshold"].nunique())
    return plot_z_by_threshold(tests, critical_z)
