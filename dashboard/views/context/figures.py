"""The figure of a variant's effect along an exposure."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.style import (
    BAND_COLOR,
    BLUE,
    REFERENCE_LINE,
    Z_95,
    apply_layout,
    escape_label,
)


def plot_effect_by_exposure(test: pd.Series, scan: pd.Series, y_title: str) -> go.Figure:
    """Plot the fitted effect of one allele against the exposure, with its 95% interval.

    Args:
        test: A row of `gxe` that has a main effect.
        scan: Its row of `context_scans`. The plot spans the values of a binary exposure, or else
            the mean plus and minus one standard deviation.
        y_title: The allele, unit and scale of the effect.
    """
    is_binary = bool(pd.notna(scan["lower_level"]))
    exposures = scan["mean"] + scan["sd"] * np.linspace(-1, 1)
    if is_binary:
        exposures = scan[["lower_level", "upper_level"]].to_numpy(float)
    distances = exposures - scan["mean"]
    effects = test["main_beta"] + test["beta"] * distances
    half_widths = Z_95 * np.hypot(test["main_se"], test["se"] * distances)
    figure = go.Figure()
    figure.add_scatter(
        x=exposures,
        y=effects,
        error_y={"array": half_widths, "width": 0, "visible": is_binary},
        mode="markers" if is_binary else "lines",
        marker={"color": BLUE, "size": 10},
        hovertemplate="%{y:.3g}<extra></extra>",
    )
    if is_binary:
        margins = np.ptp(exposures) * np.array([-0.5, 0.5])
        labels = ["no", "yes"] if "=" in scan["term"] else None
        figure.update_xaxes(tickvals=exposures, ticktext=labels, range=exposures + margins)
    else:
        figure.add_scatter(
            x=np.concatenate([exposures, exposures[::-1]]),
            y=np.concatenate([effects - half_widths, (effects + half_widths)[::-1]]),
            mode="none",
            fill="toself",
            fillcolor=BAND_COLOR,
            hoverinfo="skip",
        )
    figure.add_hline(0, line=REFERENCE_LINE)
    return apply_layout(figure, x_title=escape_label(scan["term"]), y_title=escape_label(y_title))
