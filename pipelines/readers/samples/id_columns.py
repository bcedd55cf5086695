"""Finding the columns of a table that hold sample IDs."""

import re
from dataclasses import dataclass
from itertools import compress

import pandas as pd

from pipelines.readers.files import format_examples
from pipelines.readers.samples.ids import DUPLICATE_REMEDY, build_sample_table
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.numbers import MISSING_TOKENS, is_number_or_missing
from warehouse.common.errors import InterlociError

# What R, pandas and readr call a column of row numbers after it has been read and written again.
_ROW_NUMBER_NAME = re.compile(
    r"|x\d*|v1|unnamed\d+(unnamed\d+)?|index|level0|row(name|number)?s?|1"
)
_MAX_INSPECTED_COLUMNS = 20
_MAX_LABEL_ROWS = 2  # rows of units or totals, which have no row number
_MIN_DISTINCT_IDS = 10
_MAX_ROWS_PER_ID = 3
_MAX_CALL = 2  # a few rows of a genotype matrix can have distinct integers too


@dataclass(frozen=True)
class IdColumns:
    """The indices of a table's `individual` (IID) column and its optional `family` (FID) column."""

    individual: int
    family: int | None

    @property
    def indices(self) -> list[int]:
        """The index of the IID column, followed by that of any FID column."""
        return [self.individual] if self.family is None else [self.individual, self.family]

    def extract_ids(self, rows: RowBatch) -> pd.DataFrame:
        """Return a column of IIDs, followed by one of any FIDs. IDs may be repeated.

        Args:
            rows: Rows of the table.
        """
        return pd.DataFrame({column: rows.get_text(column).to_pylist() for column in self.indices})

    def extract_samples(
        self, rows: RowBatch, duplicate_remedy: str = DUPLICATE_REMEDY
    ) -> pd.DataFrame:
        """Return a sample table.

        Args:
            rows: Rows of the table, one per sample.
            duplicate_remedy: What the message about a repeated ID advises.
        """
        families = None if self.family is None else rows.get_text(self.family).to_pylist()
        individuals = rows.get_text(self.individual).to_pylist()
        return build_sample_table(
            rows.table.file,
            individuals,
            families,
            rows.line_numbers,
            duplicate_remedy=duplicate_remedy,
        )


def find_id_columns(rows: RowBatch, declared_name: str | None = None) -> IdColumns:
    """Find the columns that hold sample IDs.

    The IID column is the declared one, or else one with a conventional name, or else the first.
    Row numbers are IDs only if no other column can be.

    Args:
        rows: Rows of the table.
        declared_name: The file's `sample` option.

    Raises:
        InterlociError: If the declared column does not exist, or two columns fit equally well.
    """
    table = rows.table
    family = table.find_column(["fid"])
    if declared_name is not None:
        individual = table.find_column([normalize_name(declared_name)])
        if individual is None:
            raise table.file.make_error(
                f"there is no column `{declared_name}`. Correct `sample`.",
                private=f"It has {format_examples(table.column_names, 8)}.",
            )
        return IdColumns(individual, family)
    individual = table.find_column(SAMPLE_ID_NAMES)
    if individual is None:
        return IdColumns(_find_unconventional_id_column(rows), None)
    if normalize_name(table.column_names[individual]) != "iid":
        _require_no_similar_id_column(rows, individual)
    return IdColumns(individual, family)


def _require_no_similar_id_column(rows: RowBatch, individual: int) -> None:
    """Reject a second column of IDs that could match other samples without any error."""
    ids = rows.get_text(individual).to_pylist()
    for column, name in enumerate(rows.table.column_names):
        if column != individual and normalize_name(name) in SAMPLE_ID_NAMES:
            cells = rows.get_text(column).to_pylist()
            is_similar = get_id_patterns(cells) == get_id_patterns(ids) and cells != ids
            if is_similar and _are_distinct(cells):
                raise _make_ambiguity_error(rows, individual, column)


def _find_unconventional_id_column(rows: RowBatch) -> int:
    names = rows.table.column_names[:_MAX_INSPECTED_COLUMNS]
    cells = {column: rows.get_text(column).to_pylist() for column in range(len(names))}
    first, *others = [column for column in cells if names[column] or any(cells[column])] or [0]
    is_numbered = [_is_integer(cell) for cell in cells[first]]
    if not _has_row_number_name(names[first]) or is_numbered.count(False) > _MAX_LABEL_ROWS:
        return first
    cells = {column: list(compress(values, is_numbered)) for column, values in cells.items()}
    is_zero_padded = any(re.match(r"0\d", cell) for cell in cells[first])
    if not cells[first] or is_zero_padded or not _are_distinct(cells[first]):
        return first
    others = [column for column in others if not is_row_number_column(rows, column)]
    if len(others) == 1 and all(map(is_number_or_missing, cells[others[0]])):
        return first  # that column is the only measurement
    candidates = [column for column in others if _can_be_ids(cells[column])]
    if not candidates:
        if others and _can_be_faulty_ids(cells[others[0]]):
            raise _make_ambiguity_error(rows, first, others[0])
        return first
    if _are_distinct_integers(cells[candidates[0]]):
        # After R has sorted or subset a table, its row numbers look like any numeric IDs.
        if not _are_row_numbers(cells[first]):
            raise _make_ambiguity_error(rows, first, candidates[0])
        if len(candidates) > 1:
            raise _make_ambiguity_error(rows, *candidates[:2])
        if candidates[0] != others[0] and _can_be_faulty_ids(cells[others[0]]):
            raise _make_ambiguity_error(rows, others[0], candidates[0])
    return candidates[0]


def is_redundant_id_column(rows: RowBatch, column: int) -> bool:
    """Return whether the column with index `column` of `rows` holds row numbers or further IDs."""
    if normalize_name(rows.table.column_names[column]) in SAMPLE_ID_NAMES:
        return _can_be_ids(rows.get_text(column).to_pylist())
    return is_row_number_column(rows, column)


def is_row_number_column(rows: RowBatch, column: int) -> bool:
    """Return whether the column with index `column` of `rows` is R's or pandas' row numbers."""
    return _has_row_number_name(rows.table.column_names[column]) and _are_row_numbers(
        rows.get_text(column).to_pylist()
    )


def get_id_patterns(ids: list[str]) -> set[str]:
    """Replace each run of digits in `ids` with 0, so that serial IDs share one pattern."""
    return {re.sub(r"\d+", "0", sample_id) for sample_id in ids}


def _has_row_number_name(name: str) -> bool:
    # readr's `...1` is one, but a header of times or visits can start with a plain `1`.
    return not name.isdecimal() and bool(_ROW_NUMBER_NAME.fullmatch(normalize_name(name)))


def _are_row_numbers(cells: list[str]) -> bool:
    numbers = [float(cell) for cell in cells if _is_integer(cell)]
    return len(numbers) == len(cells) and any(
        numbers == list(range(start, start + len(cells))) for start in (0, 1)
    )


def _is_integer(cell: str) -> bool:
    return cell.removesuffix(".0").isdecimal()


def _are_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def _are_distinct_integers(cells: list[str]) -> bool:
    return _are_distinct(cells) and all(map(_is_integer, cells))


def _can_be_ids(cells: list[str]) -> bool:
    """Return whether cells are distinct, and are integers or at least partly text."""
    if _are_distinct_integers(cells):
        return max(map(float, cells)) > _MAX_CALL
    text_count = sum(not is_number_or_missing(cell) for cell in cells)
    integer_count = sum(map(_is_integer, cells))
    return _are_distinct(cells) and text_count + integer_count == len(cells) and text_count > 0


def _can_be_faulty_ids(cells: list[str]) -> bool:
    """Return whether cells can be IDs of which some are repeated or missing."""
    values = {cell for cell in cells if cell.lower() not in MISSING_TOKENS}
    is_varied = len(values) >= max(_MIN_DISTINCT_IDS, len(cells) / _MAX_ROWS_PER_ID)
    return is_varied and _can_be_ids(list(values))


def _make_ambiguity_error(rows: RowBatch, first: int, second: int) -> InterlociError:
    table = rows.table
    remedy = "Name the right one with `sample`"
    if not table.column_names[first]:
        remedy += ' (`""` for the one without a name)'
    return table.file.make_error(
        f"the sample IDs could be in column {first + 1} or in column {second + 1}. {remedy}.",
        line=table.header.line,
        private=f"They are {table.describe_column(first)} and {table.describe_column(second)}.",
    )
