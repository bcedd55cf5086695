"""Tables in spreadsheets and in Parquet files."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from pipelines.readers.files import InputFile
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import clean_header_cell
from pipelines.readers.tables.layout import Header, NumberedRow

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_SPREADSHEET_BYTES = 1 << 30  # uncompressed

_PANDAS_INDEX_COLUMN = "__index_level_0__"
_PARQUET_CHUNK_CELLS = 1_000_000


def read_spreadsheet_rows(file: InputFile) -> list[NumberedRow]:
    """Read the non-empty rows of one sheet as text.

    Args:
        file: A workbook. Its `sheet` option is needed if several sheets hold tables.

    Raises:
        InterlociError: If the workbook is unreadable, too large or empty, or the sheet is
            ambiguous.
    """
    file.require_readable()
    try:
        _require_uncompressed_size(file)
        grid = _select_sheet(file).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile):
        raise file.make_error(
            "this is not a readable spreadsheet. Save it again, with no password."
        ) from None
    rows = []
    for line, values in enumerate(grid, start=1):
        cells = [_format_cell(value) for value in values]
        if any(cells):
            rows.append((line, cells))
    if not rows:
        raise file.make_error("the file is empty.")
    return rows


def _require_uncompressed_size(file: InputFile) -> None:
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_SPREADSHEET_BYTES:
                raise file.make_error("the spreadsheet unpacks to over 1 GB. Save it as CSV.")


def _select_sheet(file: InputFile) -> Any:
    """Return the sheet that the `sheet` option names, or else the only one that holds a table."""
    workbook = CalamineWorkbook.from_path(file.path)
    sheets = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False)
        for name in workbook.sheet_names
    }
    non_empty = [name for name, sheet in sheets.items() if sheet.height]
    if not non_empty:
        raise file.make_error("the file is empty.")
    requested = file.options.sheet
    if requested:
        candidates = [name for name in non_empty if name.casefold() == requested.casefold()]
    else:  # a sheet with one column usually holds notes
        candidates = [name for name in non_empty if sheets[name].width > 1] or non_empty
    if len(candidates) != 1:
        raise file.make_error(
            f"choose one of its sheets with `sheet`: {', '.join(non_empty[:20])}."
        )
    return sheets[candidates[0]]


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value).strip()
    text = repr(value).removesuffix(".0")
    # A fourth decimal stops 1.234 from being parsed as 1234 beside cells typed with commas.
    has_three_decimals = text[-4:-3] == "." and "e" not in text
    return text + "0" if has_three_decimals else text


@dataclass(frozen=True)
class ParquetTable(InputTable):
    """The non-nested columns of a Parquet file, whose names in the file are `stored_names`."""

    stored_names: list[str]

    def iter_chunks(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yield record batches, each with the 1-based number of its first row."""
        batch_size = max(_PARQUET_CHUNK_CELLS // len(self.stored_names), 1)
        with open_parquet_file(self.file) as parquet:
            first_row = 1
            for batch in parquet.iter_batches(batch_size, columns=self.stored_names):
                yield first_row, batch
                first_row += len(batch)

    def parse_chunk(self, chunk: tuple[int, pa.RecordBatch]) -> RowBatch:
        """Convert the record batch in `chunk` to stripped text."""
        first_row, batch = chunk
        columns = (
            pc.utf8_trim_whitespace(batch[name].cast(pa.string()).fill_null(""))
            for name in self.stored_names
        )
        return RowBatch.from_columns(self, columns, first_row + np.arange(len(batch)))


def open_parquet_table(file: InputFile) -> InputTable:
    """Open a Parquet file as a table. An unnamed pandas index becomes its first column.

    Args:
        file: The Parquet file.

    Raises:
        InterlociError: If it has no non-nested column, or two of them have the same name.
    """
    with open_parquet_file(file) as parquet:
        schema = parquet.schema_arrow
    flat_names = [field.name for field in schema if not pa.types.is_nested(field.type)]
    if not flat_names or len(set(flat_names)) < len(flat_names):
        raise file.make_error("the file needs non-nested columns, each with a unique name.")
    stored_names = sorted(flat_names, key=lambda name: name != _PANDAS_INDEX_COLUMN)
    names = [
        "" if name == _PANDAS_INDEX_COLUMN else clean_header_cell(name) for name in stored_names
    ]
    return ParquetTable(file, Header(0, 0, names), "Parquet", file.options.decimal, stored_names)


@contextmanager
def open_parquet_file(file: InputFile) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file with Arrow.

    Args:
        file: The Parquet file.

    Raises:
        InterlociError: If opening it, or reading it within the block, fails.
    """
    file.require_readable()
    try:
        with pq.ParquetFile(file.path) as parquet:
            yield parquet
    except (pa.ArrowInvalid, OSError):
        raise file.make_error("this is not Parquet, or it is truncated. Copy it again.") from None
