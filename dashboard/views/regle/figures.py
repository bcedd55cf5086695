"""Decoded curves, correlations of coordinates with expert features, and survival curves."""

import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures.estimates import plot_intervals
from dashboard.figures.style import (
    BLUE,
    DIVERGING_COLORS,
    GREEN,
    GREY,
    ORANGE,
    apply_layout,
    escape_label,
)

_MAX_SUBPLOT_COLUMNS = 3
_QUARTILE_LINES = {
    1: {"color": BLUE, "dash": "solid"},
    2: {"color": GREEN, "dash": "dash"},
    3: {"color": GREY, "dash": "dot"},
    4: {"color": ORANGE, "dash": "solid"},
}
TRAIT_SET_LABELS = {
    "spincs": "Learned coordinates",
    "rspincs": "Features and residual coordinates",
    "pca": "Principal components",
    "rpca": "Features and residual components",
    "features": "Expert features",
}
METRIC_LABELS = {
    "auc_roc": "AUC-ROC",
    "auc_pr": "AUC-PR",
    "correlation": "Correlation",
} | {
    f"{end}_{name}_prevalence": f"Prevalence in the {end} {percent}%"
    for end in ("top", "bottom")
    for name, percent in {"1pct": 1, "5pct": 5, "decile": 10, "20pct": 20}.items()
}
_NULL_VALUES_BY_METRIC = {"auc_roc": 0.5, "correlation": 0}  # For the others, it is the prevalence.


def plot_decoded_curves(points: pd.DataFrame) -> go.Figure:
    """Plot each channel's curve at the selected coordinates, and at the origin.

    Args:
        points: Rows with `channel`, the x title `axis`, `x`, and y values `central` and `shifted`.
    """
    channels = points.groupby("channel", sort=False)
    column_count = min(len(channels), _MAX_SUBPLOT_COLUMNS)
    row_count = math.ceil(len(channels) / column_count)
    titles = [escape_label(channel) for channel in points["channel"].unique()]
    figure = make_subplots(row_count, column_count, subplot_titles=titles)
    for index, (_, curve) in enumerate(channels):
        row_index, column_index = divmod(index, column_count)
        for value_column, label, line in [
            ("central", "All coordinates at 0", {"color": GREY, "dash": "dot"}),
            ("shifted", "Selected coordinates", {"color": BLUE}),
        ]:
            figure.add_scatter(
                x=curve["x"],
                y=curve[value_column],
                name=label,
                line=line,
                showlegend=index == 0,
                row=row_index + 1,
                col=column_index + 1,
            )
    apply_layout(
        figure,
        x_title=escape_label(points["axis"].iloc[0]),
        height=60 + 300 * row_count,
        show_legend=True,
    )
    figure.update_annotations(font_size=13)
    return figure.update_layout(legend_y=1.08, margin_t=60)


def plot_feature_correlations(correlations: pd.DataFrame) -> go.Figure:
    """Plot a heat map of each coordinate's correlation with each expert-defined feature.

    Args:
        correlations: Rows of `regle_correlations`.
    """
    matrix = correlations.pivot(index="trait", columns="feature", values="r")
    # Residual coordinates, whose names start with "r", go last.
    matrix = matrix.sort_index(key=lambda traits: traits.str.startswith("r"), kind="stable")
    figure = go.Figure()
    figure.add_heatmap(
        z=matrix,
        x=matrix.columns.map(escape_label),
        y=matrix.index,
        zmin=-1,
        zmax=1,
        colorscale=DIVERGING_COLORS,
        texttemplate="%{z:.2f}",
        hovertemplate="%{y}, %{x}: %{z:.2f}<extra></extra>",
    )
    figure.update_xaxes(type="category")
    figure.update_yaxes(autorange="reversed")
    return apply_layout(figure, height=90 + 30 * len(matrix))


def plot_survival(survival: pd.DataFrame) -> go.Figure:
    """Plot survival, with its confidence interval, by quartile of one coordinate.

    Args:
        survival: One coordinate's rows of `regle_survival`.
    """
    figure = go.Figure()
    for quartile, curve in survival.groupby("quartile"):
        figure.add_scatter(
            x=curve["time"],
            y=curve["survival"],
            error_y={
                "array": curve["ci_high"] - curve["survival"],
                "arrayminus": curve["survival"] - curve["ci_low"],
                "width": 0,
                "thickness": 0.6,
            },
            name=f"Quartile {quartile}",
            mode="lines",
            line=_QUARTILE_LINES[quartile],
        )
    y_min = np.floor(10 * survival["survival"].min()) / 10
    figure.update_yaxes(tickformat=".0%", range=[y_min, 1.01])
    return apply_layout(
        figure, x_title="Follow-up", y_title="Event-free survival", show_legend=True
    )


def combine_shifted_curves(curves: pd.DataFrame, shifts: dict[str, float]) -> pd.DataFrame:
    """Return each channel's central curve, and that curve plus the change from every shift.

    Args:
        curves: The result of `DECODED_CURVES`.
        shifts: The shift of each coordinate, in standard deviations.
    """
    central = curves[curves["shift"] == 0].drop_duplicates("channel")
    stored_shifts = (2 * curves["trait"].map(shifts)).round() / 2  # Stored in steps of 0.5.
    selected = curves[curves["shift"] == stored_shifts]
    totals = {
        channel: np.sum(list(rows["y"]), axis=0) for channel, rows in selected.groupby("channel")
    }
    # Each selected curve includes the central curve, which must be counted only once.
    shifted = [totals[row.channel] - (len(shifts) - 1) * row.y for row in central.itertuples()]
    points = central[["channel", "axis", "x"]].assign(central=central["y"], shifted=shifted)
    return points.explode(["x", "central", "shifted"]).infer_objects()


def plot_risk_scores(scores: pd.DataFrame, study: str, titles: dict[str, str]) -> go.Figure:
    """Plot the accuracy of each set's risk score, against that expected by chance.

    Args:
        scores: The rows of `SCORE_ACCURACY` for one disease and metric.
        study: The key of the study in which they were tested.
        titles: Each study's title, by its key.
    """
    metric = scores["metric"].iloc[0]
    source_suffixes = (", from " + scores["other_study"].map(titles)).where(
        scores["other_study"] != study, ""
    )
    intervals = scores.assign(
        label=scores["model"].map(TRAIT_SET_LABELS) + source_suffixes,
        series="",
        low=scores["ci_low"],
        high=scores["ci_high"],
    )
    sample_count = scores["n"].iloc[0]
    null_value = _NULL_VALUES_BY_METRIC.get(metric, scores["n_cases"].iloc[0] / sample_count)
    return plot_intervals(intervals, METRIC_LABELS[metric], null_value)
