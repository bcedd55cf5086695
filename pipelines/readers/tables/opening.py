"""Entry points that choose a table reader from the file's suffix."""

from dataclasses import replace

from pipelines.readers.files import InputFile
from pipelines.readers.tables.base import InMemoryTable, InputTable
from pipelines.readers.tables.binary import (
    SPREADSHEET_SUFFIXES,
    open_parquet_table,
    read_spreadsheet_rows,
)
from pipelines.readers.tables.layout import DETECTION_ROW_COUNT, NumberedRow, drop_title_rows
from pipelines.readers.tables.text import (
    open_headerless_table,
    open_text_table,
    read_leading_text_rows,
    read_text_rows,
)

PARQUET_SUFFIXES = (".parquet", ".pq")


def open_table(file: InputFile) -> InputTable:
    """Open a table that has a header, and detect its layout from its first rows.

    Args:
        file: Delimited text, a spreadsheet or Parquet.
    """
    if file.suffix in SPREADSHEET_SUFFIXES:
        return InMemoryTable.from_raw_rows(file, read_spreadsheet_rows(file), "spreadsheet")
    if file.suffix in PARQUET_SUFFIXES:
        return open_parquet_table(file)
    return open_text_table(file)


def read_raw_rows(file: InputFile) -> list[NumberedRow]:
    """Read every non-empty row of a small file, without detecting a header.

    Args:
        file: Delimited text or a spreadsheet, whose layout the caller interprets.
    """
    if file.suffix in SPREADSHEET_SUFFIXES:
        return read_spreadsheet_rows(file)
    return read_text_rows(file)


def read_leading_rows(file: InputFile) -> list[NumberedRow]:
    """Read the first non-empty rows below any title, without detecting a header.

    Args:
        file: Delimited text or a spreadsheet.
    """
    if file.suffix in SPREADSHEET_SUFFIXES:
        return drop_title_rows(read_spreadsheet_rows(file)[:DETECTION_ROW_COUNT])
    return drop_title_rows(read_leading_text_rows(file))


def open_table_without_header(file: InputFile) -> InputTable:
    """Open a table whose columns have no names. Empty columns at its end are omitted.

    Args:
        file: Text with any separator, or a spreadsheet.
    """
    table: InputTable
    if file.suffix in SPREADSHEET_SUFFIXES:
        rows = drop_title_rows(read_spreadsheet_rows(file))
        table = InMemoryTable.from_data_rows(file, [], rows, "spreadsheet")
    else:
        rows, table = read_leading_rows(file), open_headerless_table(file, separator=None)
        last_line = max(table.header.last_line, rows[0][0] - 1)
        table = replace(table, header=replace(table.header, last_line=last_line))
    widths = (
        max(index for index, cell in enumerate(cells, start=1) if cell)
        for _, cells in rows
        if not cells[0].startswith("#")
    )
    return table.rename_columns([""] * max(widths, default=1))


def open_whitespace_table(file: InputFile, min_column_count: int) -> InputTable:
    """Open a headerless table that should be separated by white space, as PLINK's files are.

    Its cells may hold commas and semicolons, so the separator is detected only if white space
    gives too few columns, or there is a title.

    Args:
        file: A text file, which may be compressed.
        min_column_count: The least number of columns that the format has.
    """
    table = open_headerless_table(file)
    if table.column_count < min_column_count:
        return open_table_without_header(file)
    has_title = read_leading_rows(file)[0][0] > table.header.last_line + 1
    return open_table_without_header(file) if has_title else table
