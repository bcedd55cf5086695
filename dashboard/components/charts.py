"""Render Plotly figures, each with an SVG export and a download menu."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dashboard.components.downloads import build_file_stem, render_download_menu
from dashboard.core.data import get_provenance
from dashboard.core.navigation import build_click_key, get_page_state

# The buttons are listed because `client.disableDataExport` hides the default image export too.
_PLOTLY_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
}


def render_chart(figure: go.Figure, key: str, rows: pd.DataFrame, **options: Any) -> Any:
    """Render a figure and its download menu, and return the result of `st.plotly_chart`.

    Args:
        figure: The figure.
        key: The widget key, unique within the page. It also names the downloaded files.
        rows: The data that the figure draws.
        **options: Further arguments of `st.plotly_chart`.
    """
    get_page_state().sources.record_rows(rows)
    file_stem = build_file_stem(key, get_provenance(rows))
    config = _PLOTLY_CONFIG | {"toImageButtonOptions": {"format": "svg", "filename": file_stem}}
    widget_key = build_click_key(key) if "on_select" in options else key
    event = st.plotly_chart(figure, key=widget_key, config=config, **options)
    render_download_menu(rows, key, is_plot=True)
    return event


def select_chart_point(figure: go.Figure, key: str, rows: pd.DataFrame) -> Any:
    """Render a figure whose points can be clicked. Pass the clicked value on to `switch_page`.

    Args:
        figure: The figure. Clickable traces have `customdata` of shape (n_points, 1).
        key: The widget key, unique within the page.
        rows: The data that the figure draws.

    Returns:
        The `customdata` value of the clicked point, or None.
    """
    event = render_chart(figure, key, rows, on_select="rerun", selection_mode="points")
    for point in event.selection.points:
        if "customdata" in point:
            values = point["customdata"]
            # Plotly serialises a numeric array as a mapping from index to value.
            return values["0"] if isinstance(values, dict) else values[0]
    return None
