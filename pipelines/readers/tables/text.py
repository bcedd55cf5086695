"""Streaming reader of delimited text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipelines.readers.files import InputFile
from pipelines.readers.tables.base import InputTable, RowBatch, resolve_decimal_mark
from pipelines.readers.tables.layout import (
    DETECTION_ROW_COUNT,
    SEPARATOR_NAMES,
    WHITESPACE,
    Header,
    NumberedRow,
    detect_header,
    detect_separator,
    split_rows,
)

MAX_LINE_CHARACTERS = 256 << 20
MAX_LEADING_LINES = 1_000_000

_CHUNK_CHARACTERS = 8 << 20
# Layout detection stops early, after this many rows and characters, in a very wide table.
_MIN_DETECTION_ROWS = 8
_DETECTION_CHARACTERS = 1 << 20
_MAX_QUOTED_LINES = 100
_MAX_COLUMNWISE_WIDTH = 300  # with more columns, splitting by column is slower than by row
_PREAMBLE_PREFIXES = ("#", "track ", "track\t", "browser ")
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class TextTable(InputTable):
    """A table in delimited text.

    Attributes:
        separator: A key of `SEPARATOR_NAMES`.
        is_gff: Whether GFF rules apply: quotes do not delimit fields, and `##FASTA` ends the table.
    """

    separator: str
    is_gff: bool = False

    def iter_chunks(self) -> Iterator[tuple[int, str]]:
        """Yield the text below the header in whole lines, each chunk with its first line number."""
        with self.file.open_text() as stream:
            for _ in range(self.header.last_line):
                _read_line(stream, self.file)
            first_line = self.header.last_line + 1
            while text := stream.read(_CHUNK_CHARACTERS):
                text += _read_line(stream, self.file)
                if not self.is_gff:
                    text = self._complete_quoted_field(text, stream)
                elif "##FASTA" in text:
                    yield first_line, text.partition("##FASTA")[0]
                    return
                yield first_line, text.removeprefix(_BYTE_ORDER_MARK)
                first_line += text.count("\n")

    def _complete_quoted_field(self, text: str, stream: TextIO) -> str:
        """Append lines until the quotes balance, since a quoted field may contain line breaks."""
        for _ in range(_MAX_QUOTED_LINES):
            if '"' not in text or text.count('"') % 2 == 0:
                break
            text += _read_line(stream, self.file)
        return text

    def parse_chunk(self, chunk: tuple[int, str]) -> RowBatch:
        """Split the text in `chunk` with Arrow if it is regular, or else with the `csv` module."""
        first_line, raw_text = chunk
        text = raw_text.replace('"', "") if self.is_gff else raw_text
        batch = self._split_regular_text(text, first_line)
        if batch is None:
            rows = _iter_rows(io.StringIO(text), self.separator, first_line, self.file)
            batch = self.build_batch(rows, unterminated_line=first_line + text.count("\n"))
        return replace(batch, lacks_final_newline=not raw_text.endswith("\n"))

    def _split_regular_text(self, text: str, first_line: int) -> RowBatch | None:
        """Return None if there may be empty or ragged rows, comments or repeated headers."""
        batch = None
        if self.column_count <= _MAX_COLUMNWISE_WIDTH:
            batch = self._split_by_column(text, first_line)
        batch = batch or self._split_by_row(text, first_line)
        if batch is None:
            return None
        if self.separator != WHITESPACE and (" " in text or not text.isascii()):
            batch = replace(batch, cells=pc.utf8_trim_whitespace(batch.cells))
        first_cells = batch.get_text(0)
        is_irregular = pc.or_(
            pc.is_in(first_cells, pa.array(["", self.column_names[0]])),
            pc.starts_with(first_cells, "#"),
        )
        return None if pc.any(is_irregular).as_py() else batch

    def _split_by_column(self, text: str, first_line: int) -> RowBatch | None:
        """Split with Arrow's CSV parser, or return None if its result cannot be trusted."""
        names = [str(column) for column in range(self.column_count)]
        content = text.encode()
        has_quotes = '"' in text
        try:
            parsed = pa.csv.read_csv(
                pa.py_buffer(content),
                pa.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(content) + 1
                ),
                pa.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if has_quotes else False,
                    ignore_empty_lines=False,
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes and (' "' in text or len(parsed) != len(text.splitlines())):
            return None
        column_parts = (part for column in parsed.columns for part in column.chunks)
        batch = RowBatch.from_columns(self, column_parts, first_line + np.arange(len(parsed)))
        # With a white-space separator, Arrow splits correctly only on single spaces.
        if self.separator == WHITESPACE and (
            "\t" in text or not pc.min(pc.binary_length(batch.cells)).as_py()
        ):
            return None
        return batch

    def _split_by_row(self, text: str, first_line: int) -> RowBatch | None:
        """Split with Arrow's string functions, or return None for quotes or ragged rows."""
        if '"' in text:
            return None
        lines = pc.split_pattern(pa.array([text.rstrip("\n")]), "\n").flatten()
        if self.separator == WHITESPACE:
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        else:
            rows = pc.split_pattern(lines, self.separator)
        if (rows.value_lengths().to_numpy() != self.column_count).any():
            return None
        return RowBatch(self, rows.flatten(), first_line + np.arange(len(rows)))


def open_text_table(file: InputFile) -> TextTable:
    """Open delimited text that has a header, detecting its separator and header.

    Args:
        file: A text file, which may be compressed.
    """
    lines = _read_leading_lines(file)
    separator = detect_separator(lines)
    rows = _split_lines(lines, separator, file)
    return _build_text_table(file, lines, rows, detect_header(rows, separator), separator)


def open_headerless_table(
    file: InputFile, names: Sequence[str] = (), *, separator: str | None = WHITESPACE
) -> TextTable:
    """Open delimited text that has only comments or UCSC track lines above its data rows.

    Args:
        file: A text file, which may be compressed.
        names: The column names. By default they are empty, and the first row sets their number.
        separator: A key of `SEPARATOR_NAMES`, or None to detect it.
    """
    lines = _read_leading_lines(file)
    data_line_indices = (
        index
        for index, line in enumerate(lines)
        if line.strip() and not line.startswith(_PREAMBLE_PREFIXES)
    )
    preamble_length = next(data_line_indices, len(lines))
    separator = separator or detect_separator(lines[preamble_length:])
    rows = _split_lines(lines[preamble_length:], separator, file)
    _, first_cells = rows[0]
    header = Header(0, preamble_length, list(names) or [""] * len(first_cells))
    return _build_text_table(file, lines, rows, header, separator)


def open_gff_table(file: InputFile, names: Sequence[str]) -> TextTable:
    """Open a GTF or GFF3 file.

    Args:
        file: A text file, which may be compressed.
        names: The names of its nine columns.
    """
    return replace(open_headerless_table(file, names, separator="\t"), is_gff=True)


def read_text_rows(file: InputFile) -> list[NumberedRow]:
    """Read every non-empty row, except `##` lines, without detecting a header.

    Args:
        file: A small text file, which may be compressed.
    """
    separator = detect_separator(_read_leading_lines(file))
    with file.open_text() as stream:
        lines = [line.removeprefix(_BYTE_ORDER_MARK) for line in stream]
        return _split_lines(lines, separator, file)


def read_leading_text_rows(file: InputFile) -> list[NumberedRow]:
    """Read the first non-empty rows, except `##` lines, without detecting a header.

    Args:
        file: A text file, which may be compressed.
    """
    lines = _read_leading_lines(file)
    return _split_lines(lines, detect_separator(lines), file)


def _build_text_table(
    file: InputFile, lines: list[str], rows: list[NumberedRow], header: Header, separator: str
) -> TextTable:
    return TextTable(
        file,
        header,
        f"{SEPARATOR_NAMES[separator]}-separated",
        resolve_decimal_mark(file, rows, header),
        separator,
        comments="".join(lines[: header.last_line]),
    )


def _split_lines(lines: list[str], separator: str, file: InputFile) -> list[NumberedRow]:
    """Split lines into at least one row. `##` lines are skipped, but keep their line numbers."""
    uncommented = ("\n" if line.startswith("##") else line for line in lines)
    rows = list(_iter_rows(uncommented, separator, 1, file))
    if not rows:
        raise file.make_error("the file is empty.")
    return rows


def _read_leading_lines(file: InputFile) -> list[str]:
    """Read every leading comment, and enough further lines to detect the layout."""
    lines: list[str] = []
    row_count = character_count = 0
    with file.open_text() as stream:
        while line := _read_line(stream, file):
            if "\0" in line:
                raise file.make_error(
                    "this is not a text file. If it is UTF-16, set `encoding: utf-16`."
                )
            lines.append(line.removeprefix(_BYTE_ORDER_MARK))
            if line.strip() and not lines[-1].startswith("#"):
                row_count += 1
            character_count += len(line)
            if row_count >= DETECTION_ROW_COUNT or (
                row_count >= _MIN_DETECTION_ROWS and character_count > _DETECTION_CHARACTERS
            ):
                break
            if len(lines) > MAX_LEADING_LINES:
                raise file.make_error(
                    f"there is no table in its first {MAX_LEADING_LINES:,} lines."
                )
    return lines


def _read_line(stream: TextIO, file: InputFile) -> str:
    line = stream.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise file.make_error(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters.")
    return line


def _iter_rows(
    lines: Iterable[str], separator: str, first_line: int, file: InputFile
) -> Iterator[NumberedRow]:
    """Call `split_rows`, and report its errors at the line of the last valid row."""
    line = first_line
    try:
        for line, cells in split_rows(lines, separator, first_line):
            yield line, cells
    except csv.Error:
        raise file.make_error("a quote near this line is never closed.", line=line) from None
