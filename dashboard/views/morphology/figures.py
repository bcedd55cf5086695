"""A knock-down experiment's distributions, quantile effects, additivity and gates."""

from itertools import cycle

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.style import (
    CATEGORY_COLORS,
    GREY,
    REFERENCE_LINE,
    apply_layout,
    escape_label,
)

_CATEGORY_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "star", "x", "cross")
_DEFAULT_STYLE = {"color": GREY, "symbol": "circle-open"}
_GATE_OUTCOMES = ["kept", "clump", "shape", "debris", "stuck"]
_GATE_AXES = (("solidity", "peaks"), ("circularity", "roundness_error"), ("major", "minor"))


def _assign_styles(categories: list[str]) -> dict[str, dict[str, str]]:
    """Return each category's marker colour and symbol, which depend only on its index."""
    styles = [
        {"color": color, "symbol": symbol}
        for color, symbol in zip(CATEGORY_COLORS, _CATEGORY_SYMBOLS, strict=True)
    ]
    return dict(zip(categories, cycle(styles)))


def plot_feature_distributions(
    bins: pd.DataFrame, knockdowns: list[str], feature: str
) -> go.Figure:
    """Plot a feature's distribution in each condition. The control is grey and dashed.

    Args:
        bins: Rows of `cell_distributions`.
        knockdowns: Every condition but the control, in the order that sets their colours.
        feature: The feature's name.
    """
    styles = _assign_styles(knockdowns)
    figure = go.Figure()
    for condition, rows in bins.groupby("condition", sort=False):
        if condition in styles:
            line = {"color": styles[condition]["color"], "dash": "solid"}
        else:
            line = {"color": GREY, "dash": "dash"}
        figure.add_scatter(
            x=rows["value"], y=rows["share"], name=escape_label(condition), mode="lines", line=line
        )
    figure.update_yaxes(tickformat=".0%")
    return apply_layout(
        figure,
        x_title=escape_label(feature),
        y_title="Proportion of cells",
        height=400,
        show_legend=True,
    )


def plot_quantile_effects(effects: pd.DataFrame, knockdowns: list[str]) -> go.Figure:
    """Plot each knock-down's relative change from the control at each quantile.

    Args:
        effects: Rows of `cell_effect_quantiles`.
        knockdowns: Every condition but the control, in the order that sets their colours.
    """
    styles = _assign_styles(knockdowns)
    groups = effects.groupby("condition", sort=False)
    figure = go.Figure()
    for index, (condition, rows) in enumerate(groups):
        x_offset = 0.05 * (index / len(groups) - 0.4)
        figure.add_scatter(
            x=rows["quantile"] + x_offset,
            y=rows["relative_change"],
            error_y={
                "array": rows["ci_high"] - rows["relative_change"],
                "width": 0,
                "thickness": 1,
            },
            name=escape_label(condition),
            marker={**styles.get(condition, _DEFAULT_STYLE), "size": 8},
            hovertemplate="%{y:.1%}",
        )
    figure.add_hline(0, line=REFERENCE_LINE)
    figure.update_xaxes(dtick=0.1)
    figure.update_yaxes(tickformat=".0%")
    return apply_layout(
        figure, x_title="Quantile", y_title="Change from the control", height=400, show_legend=True
    )


def plot_additivity(pools: pd.DataFrame, knockdowns: list[str]) -> go.Figure:
    """Plot each batch's observed against its additive change from the control.

    Args:
        pools: The rows of `POOL_MEDIANS` for double knock-downs.
        knockdowns: Every condition but the control, in the order that sets their colours.
    """
    styles = _assign_styles(knockdowns)
    figure = go.Figure()
    for condition, rows in pools.groupby("condition", sort=False):
        figure.add_scatter(
            x=rows["expected"] - rows["control"],
            y=rows["median"] - rows["control"],
            text=rows["batch"].map(escape_label),
            textposition="top center",
            name=escape_label(condition),
            mode="markers+text",
            marker={**styles.get(condition, _DEFAULT_STYLE), "size": 10},
            hovertemplate="Batch %{text}: expected %{x:.3g}, observed %{y:.3g}",
        )
    changes = pools[["expected", "median"]].sub(pools["control"], axis=0).to_numpy()
    diagonal = [changes.min(), changes.max()]
    figure.add_scatter(
        x=diagonal, y=diagonal, mode="lines", name="Additive", line={"color": GREY, "dash": "dash"}
    )
    return apply_layout(
        figure,
        x_title="Sum of the single knock-downs' changes",
        y_title="Double knock-down's change",
        height=380,
        show_legend=True,
    )


def plot_gates(points: pd.DataFrame) -> go.Figure:
    """Plot three pairs of shape measurements, coloured by gating outcome.

    Args:
        points: Rows of `cell_gate_points`.
    """
    styles = _assign_styles(_GATE_OUTCOMES)
    figure = make_subplots(cols=len(_GATE_AXES), horizontal_spacing=0.09)
    apply_layout(figure, show_legend=True)
    for column, (x_measure, y_measure) in enumerate(_GATE_AXES, start=1):
        for outcome, rows in points.groupby("outcome", sort=False):
            figure.add_scatter(
                x=rows[x_measure],
                y=rows[y_measure],
                name=escape_label(outcome),
                legendgroup=escape_label(outcome),
                showlegend=column == 1,
                mode="markers",
                marker={**styles.get(outcome, _DEFAULT_STYLE), "size": 5, "opacity": 0.6},
                row=1,
                col=column,
            )
        figure.update_xaxes(title=x_measure.capitalize(), col=column)
        figure.update_yaxes(title=y_measure.replace("_", " ").capitalize(), col=column)
    return figure
