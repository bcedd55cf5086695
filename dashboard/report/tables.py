"""Format a query's result as the text of a table, under the labels that the pages use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_integer_dtype, is_list_like

from dashboard.core.advice import MESSAGE_COLUMNS, remove_advice
from dashboard.core.formatting import MISSING_VALUE, format_p_value
from dashboard.core.labels import get_column_label
from dashboard.core.specs import ColumnLabel


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are plain text.

    Attributes:
        headers: The header of each column.
        is_numeric: Whether each column is right-aligned.
        rows: The cells of each row that is shown.
        total_row_count: The number of rows, including those that are not shown.
    """

    headers: list[str]
    is_numeric: list[bool]
    rows: list[tuple[str, ...]]
    total_row_count: int


def format_table(
    rows: pd.DataFrame,
    columns: Sequence[str],
    labels: Mapping[str, ColumnLabel],
    max_rows: int,
    *,
    total: int | None = None,
) -> TextTable:
    """Format the first rows of a table. Values of -log10 p are shown as p-values.

    Args:
        rows: The data.
        columns: The columns to show. Those with only missing values are omitted.
        labels: The label of each column, by name.
        max_rows: The number of rows to show.
        total: The number of rows of which `rows` are the first, if they are not all.
    """
    shown = rows[list(columns)].head(max_rows).dropna(axis=1, how="all")
    headers, is_numeric, cells = [], [], []
    for name in shown:
        values = shown[name].dropna().infer_objects()
        header, number_format = get_column_label(name, labels)
        if name.endswith("neglog10p") and "−log₁₀ p" in header:
            header, texts = header.replace("−log₁₀ p", "p"), values.map(format_p_value)
        else:
            texts = _format_values(values, number_format)
        if name in MESSAGE_COLUMNS:
            texts = texts.map(remove_advice).str.replace("`", "")
        headers.append(header)
        is_numeric.append(is_float_dtype(values) or is_integer_dtype(values))
        cells.append(texts.reindex(shown.index).fillna(MISSING_VALUE))
    return TextTable(headers, is_numeric, list(zip(*cells, strict=True)), total or len(rows))


def _format_values(values: pd.Series, number_format: str | None) -> pd.Series:
    if is_bool_dtype(values):
        return values.map({True: "yes", False: "no"})
    if not (is_float_dtype(values) or is_integer_dtype(values)):
        return values.map(
            lambda value: ", ".join(map(str, value)) if is_list_like(value) else str(value)
        )
    if number_format == "percent":
        return values.map("{:.1%}".format)
    if number_format and "%" in number_format:
        return values.map(lambda value: number_format % value)
    is_whole = np.array_equal(values, values.round())
    return values.map(("{:,.0f}" if is_whole else "{:.3g}").format)
