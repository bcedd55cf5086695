"""The colour palette and the common layout.

The colours are legible in the light and the dark theme, and with colour-vision deficiency.
"""

from html import escape

import numpy as np
import plotly.graph_objects as go

BLUE = "#3d8fd1"
ORANGE = "#e08a1e"
GREEN = "#009e73"
GREY = "#8a94a0"
BAND_COLOR = "rgba(138, 148, 160, 0.22)"
SERIES_COLORS = (BLUE, ORANGE, GREEN)
SERIES_SYMBOLS = ("circle", "square", "diamond")
# Adapted from Okabe and Ito's palette.
CATEGORY_COLORS = (*SERIES_COLORS, "#cc79a7", "#c24e00", "#86ccf4", "#d4c41f")
DIVERGING_COLORS = [BLUE, "#e6e8eb", ORANGE]
REFERENCE_LINE = {"color": GREY, "width": 1}
THRESHOLD_LINE = {"color": ORANGE, "dash": "dash", "width": 1.5}

Z_95 = 1.96  # The half-width of a 95% confidence interval, in standard errors.
NEGLOG10P_LABEL = "−log<sub>10</sub> p"
ASSOCIATION_HOVER_TEMPLATE = f"%{{text}}<br>{NEGLOG10P_LABEL} %{{y:.2f}}<extra></extra>"


def escape_label(value: object) -> str:
    """Escape a value for Plotly, which interprets HTML tags, `%{...}` and `$` in text.

    Args:
        value: A value that may come from a user's file.
    """
    return escape(str(value), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def get_series_style(index: int) -> dict[str, str]:
    """Return the marker colour and symbol of a series. Styles repeat after the third.

    Args:
        index: The 0-based index of the series.
    """
    index %= len(SERIES_COLORS)
    return {"color": SERIES_COLORS[index], "symbol": SERIES_SYMBOLS[index]}


def build_row_customdata(row_count: int) -> np.ndarray:
    """Return the `customdata` with which a clicked point reports its row index.

    Args:
        row_count: The number of points in the trace.
    """
    return np.arange(row_count)[:, None]


def apply_layout(
    figure: go.Figure,
    *,
    x_title: str = "",
    y_title: str = "",
    height: int = 320,
    show_legend: bool = False,
) -> go.Figure:
    """Apply the common layout in place, and return the figure.

    Args:
        figure: The figure.
        x_title: The title of every x axis.
        y_title: The title of the first y axis.
        height: The height in pixels.
        show_legend: Whether to show a horizontal legend above the plot.
    """
    figure.update_layout(
        height=int(height),  # Streamlit ignores NumPy integers.
        margin={"l": 10, "r": 10, "t": 30 if show_legend else 10, "b": 10},
        showlegend=show_legend,
        legend={"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
        yaxis_title=y_title,
    )
    return figure.update_xaxes(title=x_title, zeroline=False).update_yaxes(zeroline=False)
