"""iFORM's selection path, and growth curves and effects over time."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.interactions import plot_term_network
from dashboard.figures.style import (
    BAND_COLOR,
    CATEGORY_COLORS,
    GREY,
    REFERENCE_LINE,
    apply_layout,
    escape_label,
    get_series_style,
)

_DEGREE_LABELS = ("empty model", "main effect", "pair", "three or more")
_STEPS_SHOWN_AFTER_MODEL = 12
_DASH_STYLES = ("solid", "dash", "dot")


def plot_selection_path(path: pd.DataFrame, selected_step: int) -> go.Figure:
    """Plot the extended Bayesian information criterion (EBIC) at each step of the selection.

    Args:
        path: Rows of `iform_path`.
        selected_step: The number of terms in the selected model, whose steps are shaded.
    """
    path = path[path["step"] <= selected_step + _STEPS_SHOWN_AFTER_MODEL]
    figure = go.Figure()
    figure.add_scatter(
        x=path["step"],
        y=path["ebic"],
        mode="lines",
        line=REFERENCE_LINE,
        hoverinfo="skip",
        showlegend=False,
    )
    for degree, steps in path.groupby(path["variants"].map(len).clip(upper=3)):
        style = get_series_style(degree - 1) if degree else {"color": GREY, "symbol": "circle"}
        opacities = [1 if step <= selected_step else 0.4 for step in steps["step"]]
        figure.add_scatter(
            x=steps["step"],
            y=steps["ebic"],
            name=_DEGREE_LABELS[degree],
            showlegend=degree > 0,
            mode="markers",
            marker={**style, "size": 9, "opacity": opacities, "line_width": 0},
            text=[escape_label(" × ".join(variants)) for variants in steps["variants"]],
            customdata=steps["r2"],
            hovertemplate="%{text}<br>EBIC %{y:.3f}, R² %{customdata:.3f}<extra></extra>",
        )
    figure.add_vrect(
        -0.5, selected_step + 0.5, fillcolor=BAND_COLOR, opacity=0.6, line_width=0, layer="below"
    )
    return apply_layout(
        figure, x_title="Terms in the model", y_title="EBIC", height=380, show_legend=True
    )


def plot_growth_curves(curves: pd.DataFrame) -> go.Figure:
    """Plot the mean growth curve of each genotype combination.

    Args:
        curves: Rows of `growth_curves`. The last variant sets the dash, and the others the colour.
    """
    figure = go.Figure()
    for index, (_, curve) in enumerate(curves.iterrows()):
        color_index, dash_index = divmod(index, 2)
        line = {"color": CATEGORY_COLORS[color_index], "dash": _DASH_STYLES[dash_index]}
        _add_time_series(
            figure, curve, "means", f"{', '.join(curve['genotypes'])} (n {curve['n']})", line
        )
    return _apply_time_layout(figure, "Mean fitted size")


def plot_growth_effects(effects: pd.DataFrame, variants: list[str]) -> go.Figure:
    """Plot each main effect and interaction over time, with one dash style per degree.

    Args:
        effects: Rows of `GROWTH_EFFECTS`.
        variants: Up to three variant IDs. The legend refers to them by 1-based index.
    """
    figure = go.Figure()
    for degree_index, (_, terms) in enumerate(effects.groupby(effects["variants"].map(len))):
        # The three-way term gets a colour that no main effect or pair has.
        first_color_index = 3 if degree_index == 2 else 0
        for color_index, (_, term) in enumerate(terms.iterrows(), start=first_color_index):
            name = " × ".join(str(variants.index(variant) + 1) for variant in term["variants"])
            line = {"color": CATEGORY_COLORS[color_index], "dash": _DASH_STYLES[degree_index]}
            _add_time_series(figure, term, "effects", name, line)
    figure.add_hline(0, line=REFERENCE_LINE)
    return _apply_time_layout(figure, "Effect of the effect alleles")


def _add_time_series(
    figure: go.Figure, row: pd.Series, value_column: str, name: str, line: dict[str, str]
) -> None:
    figure.add_scatter(
        x=row["times"],
        y=row[value_column],
        customdata=row["errors"],
        name=escape_label(name),
        mode="lines",
        line=line,
        hovertemplate="%{y:.3g} ± %{customdata:.2g}",
    )


def _apply_time_layout(figure: go.Figure, y_title: str) -> go.Figure:
    apply_layout(figure, x_title="Time", y_title=y_title, height=460, show_legend=True)
    return figure.update_layout(legend={"y": -0.2, "yanchor": "top"}, hovermode="x")


def plot_model_network(terms: pd.DataFrame) -> go.Figure:
    """Plot a model's `terms`, which are rows of `TERMS` with their `effect_unit`."""
    notes = [
        escape_label(
            f"beta {term.beta:.3g} per {' × '.join(term.effect_alleles)} ({term.effect_unit})"
        )
        for term in terms.itertuples()
    ]
    return plot_term_network(terms.assign(note=notes))
