"""Serialise query results as CSV, JSON, Parquet or Excel, at full precision."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from warehouse.export.excel import Legend, write_workbook

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def write_csv(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    """Write UTF-8 CSV, escaping text that a spreadsheet would evaluate as a formula.

    Args:
        reader: The query result. Lists and structs are written as JSON.
        stream: The output, which is left open.
    """
    text_stream = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    writer = csv.writer(text_stream, lineterminator="\n")
    writer.writerow(map(_convert_to_csv_cell, reader.schema.names))
    writer.writerows(map(_convert_to_csv_cell, row) for row in _iter_rows(reader))
    text_stream.detach()


def write_json(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    """Write a JSON array with one object per row.

    Args:
        reader: The query result. NaN and infinity are written as null.
        stream: The output, which is left open.
    """
    names = deduplicate_names(reader.schema.names)
    stream.write(b"[")
    separator = ""
    for row in _iter_rows(reader):
        record = dict(zip(names, _convert_to_json_value(row), strict=True))
        stream.write((separator + json.dumps(record, default=str)).encode())
        separator = ",\n"
    stream.write(b"]\n")


def write_parquet(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    """Write a Parquet file with Zstandard compression.

    Args:
        reader: The query result.
        stream: The output.
    """
    schema = _normalize_batch(pa.RecordBatch.from_pylist([], reader.schema)).schema
    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        for batch in reader:
            writer.write_batch(_normalize_batch(batch))


def write_xlsx(
    reader: pa.RecordBatchReader, stream: BinaryIO, legend: Legend | None = None
) -> None:
    """Write an Excel workbook, in which text is never a formula or a link.

    Args:
        reader: The query result.
        stream: The output.
        legend: The columns' headers and descriptions. The default is their names alone.
    """
    rows = (list(map(_convert_to_excel_cell, row)) for row in _iter_rows(reader))
    write_workbook(reader.schema.names, rows, stream, legend or Legend())


WRITERS: dict[str, Callable[[pa.RecordBatchReader, BinaryIO], None]] = {
    "csv": write_csv,
    "json": write_json,
    "parquet": write_parquet,
    "xlsx": write_xlsx,
}


def serialize_table(rows: pa.Table, file_format: str, legend: Legend | None = None) -> bytes:
    """Return the content of a file that holds a table.

    Args:
        rows: The query result.
        file_format: A key of `WRITERS`.
        legend: The headers and the legend, which only an Excel file has.
    """
    buffer = io.BytesIO()
    if file_format == "xlsx":
        write_xlsx(rows.to_reader(), buffer, legend)
    else:
        WRITERS[file_format](rows.to_reader(), buffer)
    return buffer.getvalue()


def deduplicate_names(names: list[str]) -> list[str]:
    """Make column names unique by appending `_1` to each repeat.

    Args:
        names: A query's column names, which a join can repeat.
    """
    unique_names: list[str] = []
    for name in names:
        while name in unique_names:
            name += "_1"
        unique_names.append(name)
    return unique_names


def _normalize_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Make column names unique, and convert intervals to text, since no format has that type."""
    columns = [
        _format_intervals(column) if pa.types.is_interval(column.type) else column
        for column in batch.columns
    ]
    return pa.record_batch(columns, deduplicate_names(batch.schema.names))


def _format_intervals(intervals: pa.Array) -> pa.Array:
    """Format intervals as ISO 8601 durations."""
    durations = [
        None if value is None else f"P{value.months}M{value.days}DT{value.nanoseconds / 1e9}S"
        for value in intervals.to_pylist()
    ]
    return pa.array(durations, pa.string())


def _iter_rows(reader: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in reader:
        columns = [column.to_pylist() for column in _normalize_batch(batch).columns]
        yield from zip(*columns, strict=True)


def _convert_to_json_value(value: Any) -> Any:
    if isinstance(value, Decimal):  # DuckDB returns sums of integers as decimals.
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list | tuple):
        return [_convert_to_json_value(item) for item in value]
    if isinstance(value, dict):
        return {key: _convert_to_json_value(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _convert_to_csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(_convert_to_json_value(value), default=str, ensure_ascii=False)
    if isinstance(value, str) and len(value) > 1 and value.startswith(_FORMULA_PREFIXES):
        return f"'{value}"  # The apostrophe stops a spreadsheet from evaluating the text.
    return value


def _convert_to_excel_cell(value: Any) -> Any:
    value = _convert_to_json_value(value)
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value if value is None or isinstance(value, int | float) else str(value)
