"""lo-siRF's prediction check, and the distribution of local stability importance."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.interactions import plot_term_network
from dashboard.figures.style import BLUE, ORANGE, REFERENCE_LINE, apply_layout, get_series_style


def plot_prediction_accuracy(accuracy: pd.DataFrame) -> go.Figure:
    """Plot each model's area under the ROC curve, with one series per binarisation threshold.

    Args:
        accuracy: Rows with `model`, `auroc`, and the threshold's label in `groups`.
    """
    figure = go.Figure()
    for index, (label, rows) in enumerate(accuracy.groupby("groups")):
        figure.add_scatter(
            x=rows["model"],
            y=rows["auroc"],
            name=label,
            mode="markers",
            marker={**get_series_style(index), "size": 10},
            hovertemplate="%{y:.3f}",
        )
    figure.add_hline(
        0.5,
        line=REFERENCE_LINE | {"dash": "dash"},
        annotation_text="chance",
        annotation_position="top left",
    )
    auroc = accuracy["auroc"]
    figure.update_yaxes(range=[min(auroc.min(), 0.5) - 0.02, auroc.max() + 0.02])
    figure.update_layout(scattermode="group", scattergap=0.6)
    return apply_layout(figure, y_title="Area under the ROC curve", show_legend=True)


def plot_importance_distributions(bins: pd.DataFrame, low_label: str, high_label: str) -> go.Figure:
    """Plot each group's cumulative distribution, which is comparable although their bins differ.

    Args:
        bins: The rows of `losirf_importance` for one set of loci and one threshold.
        low_label: The name of the low group.
        high_label: The name of the high group.
    """
    figure = go.Figure()
    for is_high, group in bins.groupby("is_high"):
        sample_count = group["n"].sum()
        figure.add_scatter(
            x=[group["low"].iloc[0], *group["high"]],
            y=np.cumsum([0, *group["n"]]) / sample_count,
            name=f"{high_label if is_high else low_label} ({sample_count:,})",
            mode="lines",
            line={"color": ORANGE, "dash": "solid"} if is_high else {"color": BLUE, "dash": "dash"},
            hovertemplate="%{y:.0%} are below %{x:.3g}",
        )
    figure.update_yaxes(tickformat=".0%")
    return apply_layout(
        figure,
        x_title="Local stability importance",
        y_title="Cumulative proportion",
        show_legend=True,
    )


def plot_selected_sets(selected: pd.DataFrame) -> go.Figure:
    """Plot the `selected` loci and sets, each with its list `loci`, as a network."""
    terms = selected.assign(
        variants=selected["loci"], note=selected["mean_p"].map("mean p {:.2g}".format)
    )
    return plot_term_network(
        terms, supported_label="Non-additive", unsupported_label="Selected only"
    )
