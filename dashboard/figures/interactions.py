"""Trait means by genotype combination, and the network of a model's terms."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.style import (
    BAND_COLOR,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Z_95,
    apply_layout,
    escape_label,
    get_series_style,
)

MAX_PLOTTED_VARIANTS = 3


def plot_genotype_means(means: pd.DataFrame, variants: list[str], trait: str) -> go.Figure:
    """Plot a trait's mean, with its 95% confidence interval, in each genotype combination.

    Args:
        means: One row per combination, with the lists `dosages` and `genotypes`, and with `n`,
            `mean`, `se` and optionally `expected`, the mean under the lower-order model.
        variants: One to three variant IDs, for the x axis, the lines and the panels.
        trait: The trait name.
    """
    dosages, genotype_labels = _tabulate_genotypes(means, len(variants))
    x_labels, line_labels, panel_labels = genotype_labels
    has_panels = len(variants) == MAX_PLOTTED_VARIANTS
    has_lines = len(variants) > 1
    panel_titles = [f"{escape_label(variants[-1])}: {label}" for label in panel_labels.values()]
    figure = make_subplots(
        cols=len(panel_labels),
        shared_yaxes=True,
        subplot_titles=panel_titles if has_panels else None,
        horizontal_spacing=0.04,
    )
    for column, panel_dosage in enumerate(panel_labels, start=1):
        for line_index, (line_dosage, label) in enumerate(line_labels.items()):
            rows = means[(dosages[2] == panel_dosage) & (dosages[1] == line_dosage)]
            x = dosages[0][rows.index] + 0.03 * (line_index - (len(line_labels) - 1) / 2)
            _add_mean_line(figure, rows.assign(x=x), label, line_index, column)
    figure.update_xaxes(
        tickvals=list(x_labels),
        ticktext=list(x_labels.values()),
        range=[min(x_labels) - 0.3, max(x_labels) + 0.3],
    )
    figure.update_annotations(font_size=13, y=1, yanchor="top", bgcolor=BAND_COLOR, borderpad=3)
    figure.update_yaxes(domain=[0, 0.9 if has_panels else 1])
    figure.update_layout(legend_title=escape_label(variants[1]) if has_lines else None)
    return apply_layout(
        figure,
        x_title=escape_label(variants[0]),
        y_title=f"Mean {escape_label(trait)}",
        height=380,
        show_legend=has_lines,
    )


def _tabulate_genotypes(
    means: pd.DataFrame, variant_count: int
) -> tuple[pd.DataFrame, list[dict[int, str]]]:
    """Return the dosages in three columns, and each column's genotype labels by sorted dosage.

    Columns beyond `variant_count` have the dosage 0 and an empty label.
    """
    columns = range(MAX_PLOTTED_VARIANTS)
    dosages = pd.DataFrame([list(row) for row in means["dosages"]], means.index)
    genotypes = pd.DataFrame([list(row) for row in means["genotypes"]], means.index)
    for column in columns[variant_count:]:
        dosages[column], genotypes[column] = 0, ""
    labels = [
        dict(sorted(zip(dosages[column], genotypes[column].map(escape_label), strict=True)))
        for column in columns
    ]
    return dosages, labels


def _add_mean_line(
    figure: go.Figure, rows: pd.DataFrame, label: str, line_index: int, column: int
) -> None:
    style = get_series_style(line_index)
    trace_options = {"x": rows["x"], "legendgroup": label, "row": 1, "col": column}
    figure.add_scatter(
        y=rows["mean"],
        error_y={"array": Z_95 * rows["se"], "thickness": 1.5, "width": 4},
        name=label,
        showlegend=column == 1,
        mode="lines+markers",
        marker={**style, "size": 9},
        customdata=rows["n"],
        hovertemplate="mean %{y:.4~g}, n %{customdata:,}<extra></extra>",
        **trace_options,
    )
    if "expected" in rows:
        figure.add_scatter(
            y=rows["expected"],
            showlegend=False,
            mode="lines",
            line={"color": style["color"], "dash": "dot", "width": 1.5},
            hovertemplate="expected %{y:.4~g}<extra></extra>",
            **trace_options,
        )


def plot_term_network(
    terms: pd.DataFrame,
    *,
    supported_label: str = "Supported",
    unsupported_label: str = "Not supported",
) -> go.Figure:
    """Plot variants on a circle, and join each interaction's variants at their centroid.

    Args:
        terms: Rows with the list `variants`, a `verdict` and a hover `note`. A row with one
            variant is a main effect, which fills that variant's node.
        supported_label: The legend entry of interactions with the verdict `supported`.
        unsupported_label: The legend entry of those that are not scale-dependent either.
    """
    variants = list(dict.fromkeys(terms["variants"].explode()))
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(variants)) / len(variants)
    nodes = pd.DataFrame({"x": np.cos(angles), "y": np.sin(angles)}, variants)
    is_interaction = terms["variants"].map(len) > 1

    figure = go.Figure()
    labels = {"supported": supported_label, "scale_dependent": "Scale-dependent"}
    legend_labels = set()
    for _, term in terms[is_interaction].iterrows():
        label = labels.get(term["verdict"], unsupported_label)
        _add_interaction(figure, term, nodes, label, show_legend=label not in legend_labels)
        legend_labels.add(label)
    has_main_effect = nodes.index.isin(terms["variants"][~is_interaction].explode())
    figure.add_scatter(
        x=nodes["x"],
        y=nodes["y"],
        text=nodes.index.map(escape_label),
        textposition=np.where(nodes["y"] > -0.01, "top center", "bottom center"),
        mode="markers+text",
        marker={
            "color": BLUE,
            "size": 15,
            "symbol": np.where(has_main_effect, "circle", "circle-open"),
            "opacity": 1,
        },
        hoverinfo="skip",
        showlegend=False,
    )
    figure.update_xaxes(visible=False, range=[-1.7, 1.7])
    figure.update_yaxes(visible=False, range=[-1.3, 1.3])
    return apply_layout(figure, height=380, show_legend=True)


def _add_interaction(
    figure: go.Figure, term: pd.Series, nodes: pd.DataFrame, label: str, *, show_legend: bool
) -> None:
    members = nodes.loc[list(term["variants"])]
    centroid = members.mean()
    x, y = [], []
    for member in members.itertuples():
        x += [member.x, centroid["x"], None]
        y += [member.y, centroid["y"], None]
    if term["verdict"] == "supported":
        line = {"color": GREEN, "width": 3, "dash": "solid"}
    elif term["verdict"] == "scale_dependent":
        line = {"color": ORANGE, "width": 2, "dash": "dash"}
    else:
        line = {"color": GREY, "width": 1.5, "dash": "dot"}
    figure.add_scatter(
        x=x, y=y, mode="lines", line=line, name=label, showlegend=show_legend, hoverinfo="skip"
    )
    figure.add_scatter(
        x=[centroid["x"]],
        y=[centroid["y"]],
        mode="markers",
        marker={"color": line["color"], "size": 14 if len(members) > 2 else 6, "symbol": "diamond"},
        hovertext=f"{escape_label(' × '.join(term['variants']))}<br>{term['note']}",
        hoverinfo="text",
        showlegend=False,
    )
