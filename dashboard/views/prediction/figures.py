"""The figure of predictive ability."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.estimates import plot_intervals
from dashboard.figures.style import Z_95

_SCHEME_LABELS = {"within_families": "Within families", "across_families": "Across families"}


def label_schemes(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the display name of each `scheme`."""
    return rows.assign(scheme=rows["scheme"].map(_SCHEME_LABELS))


def plot_predictive_ability(rows: pd.DataFrame, label_column: str) -> go.Figure:
    """Plot each scheme's predictive ability, with its 95% interval.

    Args:
        rows: Rows of `prediction_accuracy` or `prediction_families`.
        label_column: The column that names each line of the plot.
    """
    intervals = rows.assign(
        label=rows[label_column],
        series=rows["scheme"].map(_SCHEME_LABELS),
        estimate=rows["r"],
        low=rows["r"] - Z_95 * rows["se"],
        high=rows["r"] + Z_95 * rows["se"],
    )
    return plot_intervals(intervals, "Correlation of held-out predictions with the trait", 0)
