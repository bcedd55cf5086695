"""Tables of traits or covariates without a header: PLINK's have two IDs, and GEMMA's have none."""

import re
from dataclasses import dataclass
from typing import Literal

from pipelines.readers.files import InputFile
from pipelines.readers.tables.base import InMemoryTable, InputTable
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.layout import NumberedRow, drop_title_rows
from pipelines.readers.tables.numbers import is_number, is_number_or_missing
from pipelines.readers.tables.opening import open_table_without_header, read_raw_rows

ROW_NUMBER_COLUMN = "sample"  # the column that is added to a table without IDs

_PLINK_SUFFIXES = (".pheno", ".phen", ".cov", ".covar", ".qcovar")
_MIN_DETECTION_ROWS = 3


@dataclass(frozen=True)
class GemmaTable(InMemoryTable):
    """A table whose rows are the samples of the genotypes, in order. They are numbered from 1.

    Attributes:
        note: What was left out of it, if anything.
    """

    note: str = ""


def detect_headerless_format(
    file: InputFile, leading_rows: list[list[str]]
) -> Literal["plink", "gemma"] | None:
    """Return the format of a table whose first row is a sample's, or None if it shows neither.

    Args:
        file: The table's file.
        leading_rows: The cells of its first rows.
    """
    first_row = _strip_padding(leading_rows[0])
    if first_row[0].startswith("#") or not first_row[0]:
        return None
    if any(normalize_name(cell) in ("fid", *SAMPLE_ID_NAMES) for cell in first_row[:2]):
        return None  # a header whose other names can be numbers, such as UK Biobank's fields
    if len(first_row) >= 3 and all(is_number(cell) or cell == "NA" for cell in first_row[2:]):
        families = [cells[0] for cells in leading_rows]
        individuals = [cells[1] for cells in leading_rows if len(cells) > 1]
        has_no_families = set(families) == {"0"} or first_row[0] == first_row[1]
        has_shared_families = families[1:].count(families[0]) and not is_number(families[0])
        is_plink = file.suffix in _PLINK_SUFFIXES or has_no_families or has_shared_families
        if is_plink and _can_be_ids(individuals, allow_repeats=len(set(families)) > 1):
            return "plink"
    columns = [
        [cells[column] for cells in leading_rows if len(cells) > column] for column in (0, 1)
    ]
    is_numeric = all(is_number_or_missing(cell) for cell in [*columns[0], *columns[1]])
    if is_numeric and len(leading_rows) >= _MIN_DETECTION_ROWS:
        has_ids = any(cells and _can_be_ids(cells) for cells in columns[: len(first_row) - 1])
        has_ids = has_ids or (len(first_row) >= 3 and _can_be_id_pairs(*columns))
        if not has_ids or _has_only_decimal_commas(file, leading_rows):
            return "gemma"
    return None


def _can_be_ids(cells: list[str], *, allow_repeats: bool = False) -> bool:
    """Return whether cells are text or integers. Repeated integers are measurements."""
    if all(map(is_number_or_missing, cells)):
        are_integers = all(cell.isdecimal() for cell in cells)
        is_varied = len(set(cells)) > (2 if allow_repeats else len(cells) - 1)
        return are_integers and (is_varied or len(set(cells)) == len(cells))
    return True


def _can_be_id_pairs(families: list[str], individuals: list[str]) -> bool:
    """Return whether two columns can be numbered families, and members numbered within each."""
    are_integers = all(cell.isdecimal() for cell in [*families, *individuals])
    return are_integers and len(set(zip(families, individuals, strict=False))) == len(families)


def _strip_padding(cells: list[str]) -> list[str]:
    return cells[: max(index for index, cell in enumerate(cells, start=1) if cell)]


def _has_only_decimal_commas(file: InputFile, rows: list[list[str]]) -> bool:
    """Return whether a table of two columns can be one column that was split at decimal commas."""
    if file.options.decimal == "." or max(map(len, rows)) != 2:
        return False
    if open_table_without_header(file).format != "comma-separated":
        return False
    return all(re.fullmatch(r"-?\d+,\d+", ",".join(cells)) for cells in rows if len(cells) == 2)


def open_plink_measurements(file: InputFile, prefix: str) -> InputTable:
    """Open a headerless table of FID, IID and values.

    Args:
        file: The table's file.
        prefix: PLINK's name for the columns of values, which are numbered from 1.
    """
    table = open_table_without_header(file)
    return table.rename_columns(["FID", "IID", *_number_columns(prefix, table.column_count - 2)])


def read_gemma_measurements(file: InputFile, prefix: str) -> GemmaTable:
    """Read a table of values alone, and add a column of row numbers.

    Args:
        file: The table's file.
        prefix: The name of the columns of values, which are numbered from 1.

    Raises:
        InterlociError: If a comma could be a decimal mark or a separator.
    """
    rows = [(line, cells) for line, cells in read_raw_rows(file) if not cells[0].startswith("#")]
    if not rows:
        raise file.make_error("the file is empty.")
    rows = drop_title_rows(rows)
    if _has_only_decimal_commas(file, [cells for _, cells in rows]):
        if file.options.decimal is None and all(len(cells) == 2 for _, cells in rows):
            raise file.make_error(
                'its commas could mark decimals or separate two columns. Set `decimal: ","` for '
                'the former, or `decimal: "."` for the latter.'
            )
        rows = [(line, [",".join(cells)]) for line, cells in rows]
    column_count, note = max(len(_strip_padding(cells)) for _, cells in rows), ""
    if intact_count := _count_intact_columns(rows, column_count):
        rows = [(line, cells[:intact_count]) for line, cells in rows]
        note = (
            f"The {column_count - intact_count:,} columns after it are left out: in some rows, two "
            "numbers have no separator."
        )
        column_count = intact_count
    names = [ROW_NUMBER_COLUMN, *_number_columns(prefix, column_count)]
    numbered_rows = [
        (line, [str(number), *cells]) for number, (line, cells) in enumerate(rows, start=1)
    ]
    table = InMemoryTable.from_data_rows(file, names, numbered_rows, "GEMMA")
    return GemmaTable(file, table.header, table.format, table.decimal, table.rows, note)


def _count_intact_columns(rows: list[NumberedRow], column_count: int) -> int:
    """Return the columns before any fused numbers, if those explain every short row; or else 0."""
    fused_columns = []
    for _, cells in rows:
        missing_count = column_count - len(_strip_padding(cells))
        if missing_count:
            fused = [index for index, cell in enumerate(cells) if not is_number_or_missing(cell)]
            if len(fused) < missing_count:
                return 0
            fused_columns.append(fused[0])
    return min(fused_columns, default=0)


def _number_columns(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]
