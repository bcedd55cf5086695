"""LOD curves, effect plots and the two-QTL heat map."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BAND_COLOR,
    BLUE,
    GREY,
    ORANGE,
    THRESHOLD_LINE,
    Z_95,
    apply_layout,
    escape_label,
)

_INTERVAL_COLOR = "rgba(224, 138, 30, 0.18)"
_MAX_CHROMOSOME_LABELS = 30
_COLORBAR = {"thickness": 12, "len": 0.48, "orientation": "h"}  # takes none of a phone's width


def plot_lod_curves(
    curve: pd.DataFrame, chromosomes: pd.DataFrame, peaks: pd.DataFrame, threshold: float
) -> go.Figure:
    """Plot LOD scores along the genome, or along one chromosome with its markers.

    Args:
        curve: Rows of `LOD_CURVE`.
        chromosomes: The rows of `CHROMOSOME_AXIS` to plot.
        peaks: The rows of `PEAKS` whose support intervals are shaded.
        threshold: The genome-wide threshold, or NaN.
    """
    is_genome_wide = len(chromosomes) > 1
    shifts = chromosomes.set_index("chrom")["shift"] * is_genome_wide
    figure = go.Figure()
    for index, (chromosome, shift) in enumerate(shifts.items()):
        points = curve[curve["chrom"] == chromosome]
        figure.add_scatter(
            x=points["position_cm"] + shift,
            y=points["lod"],
            customdata=points["position_cm"],
            text=points["marker"].fillna("").map(escape_label),
            mode="lines" if len(points) > 1 else "markers",
            line={"color": GREY if index % 2 else BLUE, "width": 2},
            hovertemplate=f"{escape_label(chromosome)}: %{{customdata:.1f}} cM %{{text}}"
            "<br>LOD %{y:.2f}<extra></extra>",
        )
    for peak in peaks.itertuples():
        start, end = peak.ci_low_cm + shifts[peak.chrom], peak.ci_high_cm + shifts[peak.chrom]
        figure.add_vrect(start, end, fillcolor=_INTERVAL_COLOR, line_width=0, layer="below")
    if pd.notna(threshold):
        figure.add_hline(threshold, line=THRESHOLD_LINE)
    figure.update_yaxes(rangemode="tozero")
    if is_genome_wide:
        figure.update_xaxes(**_build_genome_axis(chromosomes))
        return apply_layout(figure, x_title="Chromosome", y_title="LOD", height=340)
    markers = curve.dropna(subset="marker")
    figure.add_scatter(
        x=markers["position_cm"],
        y=np.zeros(len(markers)),
        text=markers["marker"].map(escape_label),
        mode="markers",
        marker={"symbol": "line-ns-open", "color": GREY, "size": 10},
        hovertemplate="%{text}<br>%{x:.1f} cM<extra></extra>",
    )
    x_title = f"Chromosome {escape_label(shifts.index[0])} (cM)"
    return apply_layout(figure, x_title=x_title, y_title="LOD")


def plot_effects(effects: pd.DataFrame, y_title: str) -> go.Figure:
    """Plot the mean of each genotype or founder, with its 95% confidence interval.

    Args:
        effects: Rows of `PEAK_EFFECTS`.
        y_title: The trait's name and scale.
    """
    scatter = go.Scatter(
        x=effects["genotype"].map(escape_label),
        y=effects["mean"],
        error_y={"array": Z_95 * effects["se"], "color": BLUE, "thickness": 1.5},
        customdata=effects["n"],
        mode="markers",
        marker={"color": BLUE, "size": 9},
        hovertemplate="%{x}<br>mean %{y:.3g}<br>n ≈ %{customdata:.0f}<extra></extra>",
    )
    figure = go.Figure(scatter).update_xaxes(type="category", range=[-0.5, len(effects) - 0.5])
    return apply_layout(figure, x_title="Genotype or founder", y_title=escape_label(y_title))


def plot_pair_lod(cells: pd.DataFrame, chromosomes: pd.DataFrame) -> go.Figure:
    """Plot the interaction LOD score above the diagonal, and the full model's below it.

    Args:
        cells: Rows of `PAIR_LOD`.
        chromosomes: Rows of `CHROMOSOME_AXIS`.
    """
    shifts = chromosomes.set_index("chrom")["shift"]
    sides = [
        cells[[f"chrom_{side}", f"position_{side}_cm"]].set_axis(["chrom", "position"], axis=1)
        for side in "ab"
    ]
    offsets = [(side["position"] + side["chrom"].map(shifts)).to_numpy(float) for side in sides]
    centers, first_rows, indices = np.unique(offsets, return_index=True, return_inverse=True)
    first, second = indices.reshape(2, -1)
    bins = pd.concat(sides).iloc[first_rows]
    labels = [f"{escape_label(chrom)}: {position:g} cM" for chrom, position in bins.to_numpy()]
    figure = go.Figure()
    for column, title, color, rows, columns, bar_x in (
        ("lod_int", "Interaction", ORANGE, second, first, 0.76),
        ("lod_full", "Full", BLUE, first, second, 0.26),
    ):
        grid = np.full((len(centers), len(centers)), np.nan, np.float32)
        grid[rows, columns] = cells[column]
        figure.add_heatmap(
            x=labels,
            y=labels,
            z=grid,
            zmin=0,
            colorscale=[
                (0, "rgba(138, 148, 160, 0.04)"),
                (0.3, "rgba(138, 148, 160, 0.2)"),
                (1, color),
            ],
            colorbar=_COLORBAR | {"title": {"text": f"{title} LOD", "side": "top"}, "x": bar_x},
            hoverongaps=False,
            hovertemplate=f"%{{x}} × %{{y}}<br>{title} LOD %{{z:.2f}}<extra></extra>",
        )
    # Each bin is one category of the axes, so the chromosomes are measured in bins.
    extents = pd.Series(range(len(bins)), bins["chrom"]).groupby(level=0, sort=False)
    extents = extents.agg(first_cm="min", last_cm="max").reset_index().assign(shift=0)
    axis = _build_genome_axis(extents) | {"type": "category", "constrain": "domain"}
    figure.update_xaxes(**axis).update_yaxes(**axis, scaleanchor="x", constraintoward="top")
    for boundary in extents["first_cm"][1:] - 0.5:
        figure.add_vline(boundary, line={"color": BAND_COLOR, "width": 1})
        figure.add_hline(boundary, line={"color": BAND_COLOR, "width": 1})
    return apply_layout(figure, x_title="Chromosome", y_title="Chromosome", height=700)


def _build_genome_axis(chromosomes: pd.DataFrame) -> dict[str, Any]:
    """Return the options of an axis that names the longest `chromosomes` at their centres."""
    lengths = chromosomes["last_cm"] - chromosomes["first_cm"]
    labelled = chromosomes.loc[lengths.nlargest(_MAX_CHROMOSOME_LABELS).index]
    return {
        "tickvals": labelled["shift"] + (labelled["first_cm"] + labelled["last_cm"]) / 2,
        "ticktext": labelled["chrom"].map(escape_label),
        "tickangle": 0,
        "showgrid": False,
    }
