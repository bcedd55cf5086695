"""The format-independent interface to a table and to a batch of its rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from compute.core.arrays import BoolArray, FloatArray, IntArray
from pipelines.readers.files import InputFile, format_examples
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.layout import DETECTION_ROW_COUNT, Header, NumberedRow, detect_header
from pipelines.readers.tables.numbers import ParsedNumbers, detect_decimal_mark, parse_numbers

MAX_RAGGED_FRACTION = 0.01  # relative to the well-formed rows of the same chunk

_TOTAL_ROW_LABELS = ("total", "totals", "grandtotal", "sum", "mean", "average", "median")
_MAX_EXACT_INTEGER = 2**53
_DECIMAL_DETECTION_COLUMN_COUNT = 200


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of a table, as text. Columns are addressed by 0-based index.

    Attributes:
        table: The table that the rows belong to.
        cells: Every cell, shape (n_rows * n_columns,).
        line_numbers: Each row's 1-based line number, shape (n_rows,).
        order: The order of `cells`: "C" for row-major, "F" for column-major.
        lacks_final_newline: Whether the file ends with this batch and without a line break.
        ragged_row_count: The number of rows omitted for having the wrong number of fields, where
            the table allows that.
    """

    table: "InputTable"
    cells: pa.Array
    line_numbers: IntArray
    order: Literal["C", "F"] = "C"
    lacks_final_newline: bool = False
    ragged_row_count: int = 0

    @staticmethod
    def from_columns(
        table: "InputTable", columns: Iterable[pa.Array], line_numbers: IntArray
    ) -> "RowBatch":
        """Build a column-major batch.

        Args:
            table: The table that the rows belong to.
            columns: String arrays whose concatenation has each column in turn.
            line_numbers: Shape (n_rows,).
        """
        return RowBatch(table, pa.concat_arrays(list(columns)), line_numbers, "F")

    @staticmethod
    def concatenate(batches: Sequence["RowBatch"]) -> "RowBatch":
        """Concatenate the rows of several batches.

        Args:
            batches: At least one batch, all with the same columns.
        """
        table = batches[0].table
        line_numbers = np.concatenate([batch.line_numbers for batch in batches])
        column_parts = (
            batch.get_text(column).cast(pa.large_string())
            for column in range(table.column_count)
            for batch in batches
        )
        return RowBatch.from_columns(table, column_parts, line_numbers)

    def __len__(self) -> int:
        return len(self.line_numbers)

    def get_text(self, column: int) -> pa.Array:
        """Return the cells of the column with index `column` as an Arrow array."""
        if self.order == "F":
            return self.cells.slice(column * len(self), len(self))
        return self.cells.take(np.arange(column, len(self.cells), self.table.column_count))

    def get_series(self, column: int) -> pd.Series:
        """Return the cells of the column with index `column` as a pandas series of strings."""
        return self.get_text(column).to_pandas()

    def encode_cells(self) -> tuple[pa.Array, IntArray]:
        """Return the distinct cells, and each cell's index among them: (n_rows, n_columns)."""
        encoded = self.cells.dictionary_encode()
        shape = (len(self), self.table.column_count)
        return encoded.dictionary, encoded.indices.to_numpy().reshape(shape, order=self.order)

    def select_columns(self, columns: list[int]) -> "RowBatch":
        """Return a batch that has only some columns.

        Args:
            columns: The indices of the columns, in their new order.
        """
        table = self.table.rename_columns([self.table.column_names[column] for column in columns])
        return RowBatch.from_columns(table, map(self.get_text, columns), self.line_numbers)

    def filter_rows(self, mask: BoolArray) -> "RowBatch":
        """Return a batch that has only some rows.

        Args:
            mask: True for each row to keep, shape (n_rows,).
        """
        expand_mask = np.repeat if self.order == "C" else np.tile
        cells = self.cells.filter(expand_mask(mask, self.table.column_count))
        return replace(self, cells=cells, line_numbers=self.line_numbers[mask])

    def drop_total_rows(self, label_column: int) -> "RowBatch":
        """Drop a spreadsheet's closing rows of sums or means. The first row is always kept.

        Args:
            label_column: The index of the column in which such a row has a label like `Total`.
        """
        labels = self.get_text(label_column)
        row_count = len(self)
        while row_count > 1 and normalize_name(labels[row_count - 1].as_py()) in _TOTAL_ROW_LABELS:
            row_count -= 1
        return self.filter_rows(np.arange(len(self)) < row_count)

    def parse_column(self, column: int, *, integer: bool = False) -> ParsedNumbers:
        """Parse a column as numbers, marking invalid cells instead of raising an error for them.

        Args:
            column: The column's index.
            integer: Whether integers are expected.

        Raises:
            InterlociError: If a cell's decimal mark is ambiguous.
        """
        numbers = parse_numbers(self.get_text(column), self.table.decimal, integer=integer)
        self.require_unambiguous(numbers, column)
        return numbers

    def require_unambiguous(self, numbers: ParsedNumbers, column: int) -> None:
        """Raise an error if a comma could be either a decimal mark or a thousands separator.

        Args:
            numbers: The parsed column.
            column: The column's index.
        """
        self.raise_for_rows(
            numbers.is_ambiguous,
            column,
            "has a comma that could mark decimals or thousands. "
            'Set `decimal: ","` or `decimal: "."` for this file.',
        )

    def get_numbers(self, column: int, *, integer: bool = False) -> FloatArray:
        """Return a column as numbers, with NaN for missing values.

        Args:
            column: The column's index.
            integer: Whether every value must be an integer that a float holds exactly.

        Raises:
            InterlociError: If a cell is neither such a number nor a missing value.
        """
        numbers = self.parse_column(column, integer=integer)
        is_invalid = numbers.is_invalid
        if integer:
            is_too_large = np.abs(numbers.values) > _MAX_EXACT_INTEGER
            is_invalid = is_invalid | (numbers.values % 1 > 0) | is_too_large
        expected = "a whole number" if integer else "a number"
        self.raise_for_rows(
            is_invalid, column, f"should hold {expected}. Correct it, or write NA if it is missing."
        )
        return numbers.values

    def get_number_matrix(self, columns: list[int]) -> FloatArray:
        """Return several columns as numbers, shape (n_rows, len(columns)), with NaN for missing.

        Args:
            columns: The columns' indices.

        Raises:
            InterlociError: If a cell is neither a number nor a missing value.
        """
        shape = (len(self), self.table.column_count)
        cell_indices = np.arange(len(self.cells)).reshape(shape, order=self.order)
        cells = self.cells.take(cell_indices[:, columns].ravel())
        numbers = parse_numbers(cells, self.table.decimal)
        invalid_indices = np.flatnonzero(numbers.is_invalid | numbers.is_ambiguous)
        if len(invalid_indices):
            # Parsing that column alone raises an error that names it.
            self.get_numbers(columns[invalid_indices[0] % len(columns)])
        return numbers.values.reshape(len(self), len(columns))

    def raise_for_rows(self, is_invalid: BoolArray, column: int, problem: str) -> None:
        """Raise an error for the first invalid row, if there is one.

        Args:
            is_invalid: Shape (n_rows,).
            column: The index of the column that has the problem.
            problem: The rest of a sentence whose subject is the column, and the remedy.
        """
        invalid_count = is_invalid.sum()
        if not invalid_count:
            return
        others = f" The same goes for {invalid_count - 1:,} more." if invalid_count > 1 else ""
        invalid_cells = self.get_text(column).filter(is_invalid).unique()[:4].to_pylist()
        raise self.table.file.make_error(
            f"{self.table.describe_column(column)} {problem}{others}",
            line=int(self.line_numbers[is_invalid][0]),
            private=f"Found {format_examples(invalid_cells)}.",
        )


@dataclass(frozen=True)
class InputTable:
    """An open table whose header is known.

    A format implements `iter_chunks` and `parse_chunk`. They are separate so that one thread can
    read chunks while others parse them.

    Attributes:
        file: The table's file.
        header: The column names and their location.
        format: A description of the format, for messages.
        decimal: The decimal mark, if known.
        comments: In a text file, the lines above the data rows.
        allows_ragged_rows: Whether rare rows with the wrong number of fields are counted and
            omitted, instead of being an error.
    """

    file: InputFile
    header: Header
    format: str
    decimal: str | None
    comments: str = field(default="", kw_only=True)
    allows_ragged_rows: bool = field(default=False, kw_only=True)

    def iter_chunks(self) -> Iterator[Any]:
        """Yield consecutive unparsed parts of the data rows."""
        raise NotImplementedError

    def parse_chunk(self, chunk: Any) -> RowBatch:
        """Split a chunk into cells. The batch may be empty.

        Args:
            chunk: An item of `iter_chunks`.
        """
        raise NotImplementedError

    @property
    def column_names(self) -> list[str]:
        """The name of each column, which can be empty."""
        return self.header.names

    @property
    def column_count(self) -> int:
        """The number of columns."""
        return len(self.header.names)

    def rename_columns(self, names: list[str]) -> "InputTable":
        """Return a copy of the table whose header has the column names `names`."""
        return replace(self, header=replace(self.header, names=names))

    def describe_column(self, column: int) -> str:
        """Return a phrase for messages that identifies the column with index `column`."""
        name = self.column_names[column]
        return f"column `{name}`" if name else f"column {column + 1}"

    def find_column(self, synonyms: Iterable[str], *, prefixes: Sequence[str] = ()) -> int | None:
        """Return the index of the column named by the earliest possible synonym, or None.

        Args:
            synonyms: Normalized names (see `normalize_name`), in order of preference.
            prefixes: Normalized prefixes that a name may have, tried after the bare synonym.
        """
        names = [normalize_name(name) for name in self.column_names]
        for synonym in synonyms:
            for prefix in ("", *prefixes):
                if prefix + synonym in names:
                    return names.index(prefix + synonym)
        return None

    def require_column(self, *synonyms: str, prefixes: Sequence[str] = (), remedy: str = "") -> int:
        """Return the index of a column that must exist.

        Args:
            *synonyms: Names in order of preference, which need not be normalized. The error
                message shows the first.
            prefixes: Normalized prefixes that a name may have.
            remedy: Text to append to the error message, with a leading space.

        Raises:
            InterlociError: If no column has one of the names.
        """
        column = self.find_column(map(normalize_name, synonyms), prefixes=prefixes)
        if column is None:
            raise self.file.make_error(
                f"the table needs a column named `{synonyms[0]}`.{remedy}",
                private=f"It has {format_examples(self.column_names, 12)}.",
            )
        return column

    def iter_batches(self) -> Iterator[RowBatch]:
        """Yield the data rows in non-empty batches.

        Raises:
            InterlociError: If the table has no data rows.
        """
        has_rows = False
        for chunk in self.iter_chunks():
            batch = self.parse_chunk(chunk)
            if len(batch):
                has_rows = True
                yield batch
        if not has_rows:
            raise self.file.make_error("there is a header but no rows.")

    def read_first_batch(self) -> RowBatch:
        """Read the first non-empty batch of data rows."""
        return next(self.iter_batches())

    def read_all_rows(self) -> RowBatch:
        """Read every data row into one batch."""
        return RowBatch.concatenate(list(self.iter_batches()))

    def build_batch(self, rows: Iterable[NumberedRow], *, unterminated_line: int = 0) -> RowBatch:
        """Build a batch from split rows, skipping comments and repeated headers.

        Args:
            rows: Data rows.
            unterminated_line: The number of a last line that has no line break. If that line is
                ragged the file is truncated, which is an error even if ragged rows are allowed.

        Raises:
            InterlociError: If a row has the wrong number of fields.
        """
        names, width = self.column_names, self.column_count
        cells: list[str] = []
        line_numbers = []
        ragged_rows = []  # (line number, field count)
        for line, row in rows:
            if len(row) < width or any(row[width:]):
                if not row[0].startswith("#"):
                    ragged_rows.append((line, len(row)))
            elif [row[0].lstrip("#"), *row[1:width]] != names:  # concatenated files repeat it
                cells += row[:width]
                line_numbers.append(line)
        is_tolerated = self.allows_ragged_rows and (
            len(ragged_rows) <= MAX_RAGGED_FRACTION * len(line_numbers)
        )
        if ragged_rows and (not is_tolerated or ragged_rows[-1][0] == unterminated_line):
            line, field_count = ragged_rows[-1 if is_tolerated else 0]
            raise self.file.make_error(
                f"this row has {field_count:,} fields where {width:,} are expected "
                f"({self.format}). Write NA for a missing value, name every column, and check "
                "that the file is complete.",
                line=line,
            )
        return RowBatch(
            self,
            pa.array(cells, pa.string()),
            np.array(line_numbers, int),
            ragged_row_count=len(ragged_rows),
        )


def resolve_decimal_mark(
    file: InputFile, rows: Sequence[NumberedRow], header: Header
) -> str | None:
    """Return the file's `decimal` option, or else the mark that its first data rows use.

    Args:
        file: The table's file.
        rows: The first rows of the file.
        header: The header. Rows up to its last line are ignored.
    """
    cells = (
        cell
        for line, row in rows[:DETECTION_ROW_COUNT]
        if line > header.last_line
        for cell in row[:_DECIMAL_DETECTION_COLUMN_COUNT]
    )
    return file.options.decimal or detect_decimal_mark(cells)


@dataclass(frozen=True)
class InMemoryTable(InputTable):
    """A table whose data rows are already in memory, as `rows`."""

    rows: list[NumberedRow]

    @staticmethod
    def from_raw_rows(file: InputFile, rows: list[NumberedRow], format: str) -> "InMemoryTable":
        """Build a table from rows among which the header must be detected.

        Args:
            file: The file that the rows came from.
            rows: Every row, including any titles and the header.
            format: A description of the format, for messages.
        """
        header = detect_header(rows[:DETECTION_ROW_COUNT], "\t")
        body = [(line, cells) for line, cells in rows if line > header.last_line]
        return InMemoryTable(file, header, format, resolve_decimal_mark(file, body, header), body)

    @staticmethod
    def from_data_rows(
        file: InputFile, names: list[str], rows: list[NumberedRow], format: str
    ) -> "InMemoryTable":
        """Build a table whose column names are known.

        Args:
            file: The file that the rows came from.
            names: The column names.
            rows: The data rows.
            format: A description of the format, for messages.
        """
        header = Header(1, 0, names)
        return InMemoryTable(file, header, format, resolve_decimal_mark(file, rows, header), rows)

    def iter_chunks(self) -> Iterator[list[NumberedRow]]:
        """Yield all rows as one chunk."""
        yield self.rows

    def parse_chunk(self, chunk: list[NumberedRow]) -> RowBatch:
        """Build a batch from the rows in `chunk`."""
        return self.build_batch(chunk)
