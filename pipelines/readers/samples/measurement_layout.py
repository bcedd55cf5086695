"""Checks that a table has samples in its rows and measurement names in its header.

Without them, a sample's ID or values could be published as the names of traits.
"""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from pipelines.readers.files import format_examples
from pipelines.readers.samples.id_columns import get_id_patterns
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.numbers import is_number, parse_numbers

_INSPECTED_ID_COUNT = 100
_INSPECTED_ROW_COUNT = 1000


def require_valid_header(
    rows: RowBatch, id_column: int, names: dict[int, str], *, is_id_column_declared: bool
) -> None:
    """Check that the header gives each measurement a unique name, and is not a sample's row.

    Args:
        rows: The table's rows.
        id_column: The index of the column of sample IDs.
        names: The names of the measurement columns, by index.
        is_id_column_declared: Whether the study file names the ID column, which confirms that
            there is a header.

    Raises:
        InterlociError: If there are no measurements, there is no header, or a name is repeated.
    """
    table, line = rows.table, rows.table.header.line
    if not names:
        raise table.file.make_error(
            "there is only a column of IDs. Separate columns with tabs or commas.", line=line
        )
    id_name = table.column_names[id_column]
    if (
        id_name
        and not is_id_column_declared
        and normalize_name(id_name) not in SAMPLE_ID_NAMES
        and _is_header_a_data_row(rows, id_column, names)
    ):
        raise table.file.make_error(
            "there is no header. Add a row that names the columns or, if this is one, name the "
            "column of IDs with `sample`. For FID, IID and values set `format: plink`, and for "
            "values alone `format: gemma`.",
            line=line,
        )
    repeated_names = [name for name, count in Counter(names.values()).items() if count > 1]
    if repeated_names:
        raise table.file.make_error(
            "two columns have the same name. Rename one.",
            line=line,
            private=f"Found {format_examples(repeated_names)}.",
        )


def _is_header_a_data_row(rows: RowBatch, id_column: int, names: dict[int, str]) -> bool:
    id_name = rows.table.column_names[id_column]
    numeric_names = {column: name for column, name in names.items() if is_number(name)}
    id_patterns = get_id_patterns(rows.get_text(id_column)[:_INSPECTED_ID_COUNT].to_pylist())
    has_values = bool(numeric_names) or "NA" in names.values()
    if has_values and get_id_patterns([id_name]) <= id_patterns:
        return True
    if any(
        name in rows.get_text(column)[:_INSPECTED_ROW_COUNT].to_pylist()
        for column, name in names.items()
        if column not in numeric_names
    ):
        return True
    if not numeric_names:
        return False
    if len(names) == 1 or re.search(r"\d", id_name):
        return True
    return all(_is_typical_value(rows, column, name) for column, name in numeric_names.items())


def _is_typical_value(rows: RowBatch, column: int, name: str) -> bool:
    """Return whether a numeric name is within one range width of its column's values."""
    cells = pa.array([name, *rows.get_text(column)[:_INSPECTED_ROW_COUNT].to_pylist()])
    header_value, *values = parse_numbers(cells, rows.table.decimal).values
    values = [value for value in values if not np.isnan(value)]
    if not values:
        return False
    return min(values) - np.ptp(values) <= header_value <= max(values) + np.ptp(values)


def is_likely_transposed(rows: RowBatch, id_column: int) -> bool:
    """Return whether a table has more columns than rows, and no sign that its rows are samples.

    Args:
        rows: All of the table's rows.
        id_column: The index of the presumed column of sample IDs.
    """
    names = rows.table.column_names
    if len(names) <= max(len(rows) + 1, 5):
        return False
    pattern_count = len(get_id_patterns(rows.get_text(id_column).to_pylist()))
    has_serial_ids = pattern_count <= max(len(rows) // 4, 1)
    return not (has_serial_ids and normalize_name(names[id_column]) in SAMPLE_ID_NAMES)
