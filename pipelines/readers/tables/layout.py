"""Detection of a table's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipelines.readers.tables.column_names import clean_header_cell
from pipelines.readers.tables.numbers import is_number, is_number_or_missing

DETECTION_ROW_COUNT = 60
WHITESPACE = " "  # as a separator, any run of spaces and tabs
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", WHITESPACE: "space"}

NumberedRow = tuple[int, list[str]]  # a 1-based line number, and the row's cells


@dataclass(frozen=True)
class Header:
    """A table's header.

    Attributes:
        line: The header's 1-based line number, or 0 if the file has no header line.
        last_line: The number of the last line before the data rows.
        names: The column names. A name can be empty.
    """

    line: int
    last_line: int
    names: list[str]


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[NumberedRow]:
    """Split lines into stripped cells, honouring quotes and skipping empty rows.

    Args:
        lines: Lines of text.
        separator: A key of `SEPARATOR_NAMES`.
        first_line: The line number of the first of `lines`.

    Raises:
        csv.Error: If a field exceeds the `csv` module's limit, as after an unclosed quote.
    """
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line_offset = 0
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells]
        if any(cells):
            yield first_line + line_offset, cells
        line_offset = reader.line_num


def detect_separator(lines: list[str]) -> str:
    """Return the separator that gives the fewest rows of irregular width, or else a tab.

    Args:
        lines: The first lines of a file. Comments, and titles above the table, do not count.
    """
    body = [line for line in lines if not line.startswith("#")] or lines
    irregular_row_counts, first_rows, modal_widths = {}, {}, {}
    for separator in SEPARATOR_NAMES:
        try:
            widths = [len(cells) for _, cells in split_rows(body, separator)]
        except csv.Error:  # with the wrong separator, a wide line is one oversized field
            continue
        if not widths:
            continue
        modal_width = _find_modal_width(widths)
        if modal_width > 1:
            first_rows[separator], modal_widths[separator] = widths.index(modal_width), modal_width
            table_widths = widths[first_rows[separator] :]
            irregular_row_counts[separator] = len(table_widths) - table_widths.count(modal_width)
    best = min(irregular_row_counts, key=irregular_row_counts.__getitem__, default="\t")
    # A list such as `G,T` in every row makes a space-separated header look like a title.
    if best != "\t" and irregular_row_counts.get(WHITESPACE) == 0:
        has_earlier_header = first_rows[WHITESPACE] < first_rows[best]
        if has_earlier_header and modal_widths[WHITESPACE] > modal_widths[best]:
            return WHITESPACE
    return best


def detect_header(rows: list[NumberedRow], separator: str) -> Header:
    """Find the header, skipping titles and comments.

    A header that is one name short is taken to be R's, which has no name for the row names.

    Args:
        rows: The first rows of a file; at least one.
        separator: The separator that the rows were split on.
    """
    body = [cells for _, cells in rows if not cells[0].startswith("#")] or [rows[-1][1]]
    width = _find_modal_width([len(cells) for cells in body])
    has_trailing_separators = len(body) > 1 and all(
        not cells[-1] for cells in body[1:] if len(cells) == width
    )
    cell_counts = Counter(cell for cells in body if len(cells) >= width for cell in cells)
    next_rows = [*rows[1:], (rows[-1][0] + 1, [])]
    for (line, cells), (next_line, next_cells) in zip(rows, next_rows, strict=True):
        names = _extract_names(cells)
        next_could_be_header = _could_be_header(next_cells, cell_counts)
        is_single_cell_title = (
            _count_non_empty(cells) == 1
            and cells[0]
            and _count_non_empty(next_cells) > 1
            and (next_could_be_header or len(cells) > 1)
        )
        if is_single_cell_title:
            continue
        if len(cells) == width - 1 and len(next_cells) == width and not next_could_be_header:
            if not cells[0].startswith("#"):
                names = names if has_trailing_separators else ["", *names]
                return Header(line, next_line - 1, names)
        elif len(cells) >= width and not (
            next_could_be_header and _is_full_width_title(cells, next_cells, separator)
        ):
            return Header(line, next_line - 1, names)
    line, cells = next((row for row in rows if len(row[1]) == width), rows[0])
    return Header(line, line, _extract_names(cells))


def drop_title_rows(rows: list[NumberedRow]) -> list[NumberedRow]:
    """Drop the titles above a table that may have no header.

    A title is text in one or two cells, and is too narrow to be a header that lacks one name.

    Args:
        rows: The first rows of a file, or all of them; at least one.
    """
    width = _find_modal_width([_count_non_empty(cells) for _, cells in rows[:DETECTION_ROW_COUNT]])
    for index, (_, cells) in enumerate(rows):
        is_narrow = _count_non_empty(cells) <= min(2, width - 2)
        is_title = is_narrow and cells[0] and not is_number_or_missing(cells[0])
        if not is_title and not cells[0].startswith("sep="):
            return rows[index:]
    return rows


def _find_modal_width(widths: list[int]) -> int:
    """Return the most common width. A tie goes to the one that occurs last."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _count_non_empty(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _extract_names(cells: list[str]) -> list[str]:
    """Clean a header row, dropping trailing empty names and a leading `#`."""
    names = [clean_header_cell(cell) for cell in cells]
    while not names[-1] and len(names) > 1:
        names.pop()
    names[0] = names[0].lstrip("# ")
    return names


def _is_full_width_title(cells: list[str], next_cells: list[str], separator: str) -> bool:
    """Return whether a row as wide as the table is a title, given that a header could follow."""
    if cells[0].startswith("#"):
        return not re.fullmatch(r"#(FID|IID|CHROM)", cells[0], re.IGNORECASE)
    if separator == WHITESPACE and not _could_be_header(cells, Counter(cells)):
        return True
    return len(_extract_names(cells)) < len(_extract_names(next_cells))


def _could_be_header(cells: list[str], cell_counts: Counter[str]) -> bool:
    """Return whether a row's cells are non-numeric and, unlike values, unique in `cell_counts`."""
    non_empty = [cell for cell in cells if cell]
    recurring_count = sum(cell_counts[cell] > 1 for cell in non_empty)
    # In concatenated files, the whole header recurs.
    is_repeated_header = recurring_count == len(set(non_empty)) == len(non_empty)
    if not non_empty or (recurring_count and not is_repeated_header):
        return False
    return not any(is_number(cell) or cell == "NA" for cell in non_empty)
