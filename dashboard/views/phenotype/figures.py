"""The comparison of two studies' effect sizes."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.estimates import plot_forest
from dashboard.figures.style import (
    BLUE,
    GREY,
    Z_95,
    apply_layout,
    build_row_customdata,
    escape_label,
)

_MIN_COMPARED_NEGLOG10P = 5
_MIN_COMPARED_VARIANTS = 3


def plot_correlation_forest(correlations: pd.DataFrame, labels: pd.Series) -> go.Figure:
    """Plot `correlations`, which are rows of `TRAIT_CORRELATIONS`, beside their `labels`."""
    rows = correlations.assign(label=labels, beta=correlations["rg"], kind="study")
    return plot_forest(rows, "Genetic correlation")


def pair_effects(effects: pd.DataFrame, study_a: str, study_b: str) -> pd.DataFrame:
    """Return one row for each suggestive variant that two studies have, with both its effects.

    Args:
        effects: The result of `META_EFFECTS`.
        study_a: The key of the study whose columns get the suffix `_a`.
        study_b: The key of the other study.
    """
    effects_a = effects[effects["other_study"] == study_a]
    effects_b = effects[effects["other_study"] == study_b][["chrom", "pos", "beta", "se"]]
    paired = effects_a.merge(effects_b, on=["chrom", "pos"], suffixes=("_a", "_b"))
    paired = paired.dropna(subset=["se_a", "se_b"])
    suggestive_count = (paired["pooled_neglog10p"] >= _MIN_COMPARED_NEGLOG10P).sum()
    return paired[: max(suggestive_count, _MIN_COMPARED_VARIANTS)]


def plot_effect_comparison(effects: pd.DataFrame, title_a: str, title_b: str) -> go.Figure:
    """Plot one study's effects against another's. A clicked point reports its row index.

    Args:
        effects: Rows with `variant`, `effect_allele`, `beta_a`, `se_a`, `beta_b` and `se_b`.
        title_a: The title of the study on the x axis.
        title_b: The title of the study on the y axis.
    """
    figure = go.Figure()
    figure.add_scatter(
        x=effects["beta_a"],
        y=effects["beta_b"],
        error_x=_build_error_bars(effects["se_a"]),
        error_y=_build_error_bars(effects["se_b"]),
        text=(effects["variant"] + ", per " + effects["effect_allele"]).map(escape_label),
        customdata=build_row_customdata(len(effects)),
        mode="markers",
        marker={"color": BLUE, "size": 8},
        hovertemplate="%{text}<br>%{x:.3g}, %{y:.3g}<extra></extra>",
    )
    limit = 1.25 * effects[["beta_a", "beta_b"]].abs().max(axis=None)
    figure.add_shape(
        type="line", x0=-limit, y0=-limit, x1=limit, y1=limit, line={"color": GREY, "dash": "dot"}
    )
    return apply_layout(
        figure, x_title=escape_label(title_a), y_title=escape_label(title_b), height=380
    )


def _build_error_bars(standard_errors: pd.Series) -> dict[str, Any]:
    return {"array": Z_95 * standard_errors, "width": 0, "thickness": 1, "color": GREY}
