"""Render result tables with the registered label and number format of each column."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_string_dtype

from dashboard.components.downloads import render_download_menu
from dashboard.components.headers import get_study_titles
from dashboard.core.advice import MESSAGE_COLUMNS
from dashboard.core.centimorgans import select_converted_columns
from dashboard.core.formatting import format_keys
from dashboard.core.genetic_maps import convert_genetic_positions
from dashboard.core.labels import SHARED_COLUMN_LABELS, get_column_label
from dashboard.core.navigation import build_click_key, get_page_state
from dashboard.core.registry import get_methods, merge_column_labels
from dashboard.core.sources import STUDY_COLUMNS
from dashboard.core.specs import ColumnLabel
from dashboard.core.viewer import adapt_message


def render_table(
    rows: pd.DataFrame, columns: list[str], *, position_unit: str | None = None, **options: Any
) -> None:
    """Render a table and its download menu.

    Args:
        rows: The data. The download has all its columns.
        columns: The columns to show. Those with only missing values are omitted.
        position_unit: `"cM"` if the rows are on a genetic map. By default their studies decide.
        **options: Further arguments of `st.dataframe`.
    """
    get_page_state().sources.record_rows(rows)
    converted = convert_genetic_positions(rows, position_unit)
    _render_dataframe(select_converted_columns(converted, columns), **options)
    render_download_menu(converted, columns[0])


def select_table_row(
    rows: pd.DataFrame,
    columns: list[str],
    *,
    key: str,
    position_unit: str | None = None,
    max_rows: int | None = None,
    **options: Any,
) -> pd.Series | None:
    """Render a table whose rows can be clicked, and return the clicked row or None.

    Pass the row on to `switch_page`, also to select it on the same page.

    Args:
        rows: The data. The download has all its rows and columns.
        columns: The columns to show. Those with only missing values are omitted.
        key: The widget key, unique within the page. It also names the downloaded files.
        position_unit: `"cM"` if the rows are on a genetic map. By default their studies decide.
        max_rows: The number of rows to show. The default is all.
        **options: Further arguments of `st.dataframe`.
    """
    options |= {"key": build_click_key(key), "on_select": "rerun", "selection_mode": "single-cell"}
    get_page_state().sources.record_rows(rows)
    converted = convert_genetic_positions(rows, position_unit)
    event = _render_dataframe(select_converted_columns(converted, columns)[:max_rows], **options)
    render_download_menu(converted, key)
    if not event.selection.cells:
        return None
    row_index, _ = event.selection.cells[0]
    return rows.iloc[row_index]


def _render_dataframe(table: pd.DataFrame, **options: Any) -> Any:
    table = table.dropna(axis=1, how="all")
    labels = merge_column_labels(SHARED_COLUMN_LABELS, get_page_state().page.url_path)
    column_config = {}
    for name in table:
        if name in MESSAGE_COLUMNS:
            table[name] = table[name].map(adapt_message, na_action="ignore")
        table[name] = _convert_for_display(_replace_keys(table[name]))
        column_config[name] = _build_column_config(table[name], labels)
    return st.dataframe(
        table, column_config=column_config, hide_index=True, placeholder="–", **options
    )


def _replace_keys(column: pd.Series) -> pd.Series:
    """Replace the keys of studies and methods with their titles. Downloads keep the keys."""
    if column.name in STUDY_COLUMNS:
        names = get_study_titles()
    elif column.name in ("method", "methods"):
        names = {key: method.display_name for key, method in get_methods().items()}
    else:
        return column
    return column.map(lambda keys: format_keys(keys, names), na_action="ignore")


def _convert_for_display(column: pd.Series) -> pd.Series:
    """Convert booleans to yes and no, and lists to comma-separated text."""
    present_values = column.dropna()
    if is_bool_dtype(present_values.infer_objects()):
        return column.map({True: "yes", False: "no"})
    if isinstance(present_values.iloc[0], np.ndarray):
        return column.map(", ".join, na_action="ignore")
    return column


def _build_column_config(column: pd.Series, labels: dict[str, ColumnLabel]) -> Any:
    header, number_format = get_column_label(column.name, labels)
    if number_format is not None and is_string_dtype(column.dropna()):
        # Another view's numeric column has the same name.
        header, number_format = get_column_label(column.name, {})
    if number_format is None and is_integer_dtype(column):
        number_format = "localized"
    if number_format is None:
        return st.column_config.TextColumn(header)
    return st.column_config.NumberColumn(header, format=number_format)
