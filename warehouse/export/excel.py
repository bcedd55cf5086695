"""Write rows as an Excel workbook, with p-values and a sheet that explains the columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

_MAX_SHEET_DATA_ROWS = (1 << 20) - 1  # Excel's limit, less the header row.
_MAX_NUMERIC_NEGLOG10P = 307  # Excel has no positive number below 2.2e-308.
_MAX_COLUMN_WIDTH_PIXELS = 320
_NEGLOG10P_SUFFIX = "neglog10p"
_P_VALUE_DESCRIPTION = (
    "The p-value of the previous column. Below 1E-307, which Excel cannot store, it is text."
)


@dataclass(frozen=True)
class Legend:
    """What a workbook says about its rows.

    Attributes:
        headers: The header of each column, by name. The default is the name.
        descriptions: The description of each column, by name.
        facts: Statements about the whole table, such as its study and its units, by their label.
    """

    headers: Mapping[str, str] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)


def write_workbook(
    names: Sequence[str], rows: Iterator[Sequence[Any]], stream: BinaryIO, legend: Legend
) -> None:
    """Write the sheets `Results` and `Legend`. Text is never a formula or a link.

    Args:
        names: The column names. A column of -log10 p is followed by one of p-values.
        rows: Cells that are numbers, text or None. Those beyond Excel's limit continue on
            further sheets.
        stream: The output.
        legend: The headers, and the content of the second sheet.
    """
    import xlsxwriter  # Imported lazily because the other formats do not need it.

    columns = _describe_columns(names, legend)
    has_p_value = [_needs_p_value(name, names) for name in names]
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        scientific = workbook.add_format({"num_format": "0.0E+00", "align": "right"})
        for number, sheet_rows in enumerate(_split_into_sheets(rows), start=1):
            sheet = _add_sheet(workbook, "Results" if number == 1 else f"Results {number}")
            sheet.write_row(0, 0, [header for header, _, _ in columns], bold)
            for row_index, row in enumerate(sheet_rows, start=1):
                column_index = 0
                for value, adds_p_value in zip(row, has_p_value, strict=True):
                    sheet.write(row_index, column_index, value)
                    if adds_p_value:
                        sheet.write(row_index, column_index + 1, _convert_to_p(value), scientific)
                    column_index += 1 + adds_p_value
            sheet.freeze_panes(1, 0)
            sheet.autofit(_MAX_COLUMN_WIDTH_PIXELS)
        _write_legend(workbook, columns, legend.facts)


def _needs_p_value(name: str, names: Sequence[str]) -> bool:
    return name.endswith(_NEGLOG10P_SUFFIX) and _get_p_value_name(name) not in names


def _get_p_value_name(name: str) -> str:
    return name.removesuffix(_NEGLOG10P_SUFFIX) + "p"


def _describe_columns(names: Sequence[str], legend: Legend) -> list[tuple[str, str, str]]:
    """Return the header, name and description of each column of a sheet."""
    columns = []
    for name in names:
        header = legend.headers.get(name, name)
        columns.append((header, name, legend.descriptions.get(name, "")))
        if _needs_p_value(name, names):
            p_header = header.replace("−log₁₀ p", "p")
            p_header = _get_p_value_name(name) if p_header == header else p_header
            columns.append((p_header, "", _P_VALUE_DESCRIPTION))
    return columns


def _convert_to_p(neglog10p: object) -> float | str | None:
    if not isinstance(neglog10p, int | float) or neglog10p < 0:
        return None
    if neglog10p <= _MAX_NUMERIC_NEGLOG10P:
        return 10.0**-neglog10p
    exponent = math.ceil(neglog10p)
    mantissa, _, carry = f"{10 ** (exponent - neglog10p):.1E}".partition("E")
    return f"{mantissa}E-{exponent - int(carry)}"


def _split_into_sheets(rows: Iterator[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    """Yield each worksheet's rows. An empty result has one empty worksheet."""
    yield list(islice(rows, _MAX_SHEET_DATA_ROWS))
    while sheet_rows := list(islice(rows, _MAX_SHEET_DATA_ROWS)):
        yield sheet_rows


def _add_sheet(workbook: Any, name: str) -> Any:
    """Add a worksheet that writes every string as text, whatever it starts with."""
    sheet = workbook.add_worksheet(name)
    sheet.add_write_handler(str, _write_text)
    return sheet


def _write_text(sheet: Any, row: int, column: int, text: str, *formats: Any) -> int:
    # XlsxWriter would store a string of this form as unescaped XML, unless it is in fragments.
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, *text[:2], text[2:], *filter(None, formats))
    return sheet.write_string(row, column, text, *formats)


def _write_legend(
    workbook: Any, columns: list[tuple[str, str, str]], facts: Mapping[str, str]
) -> None:
    sheet = _add_sheet(workbook, "Legend")
    sheet.set_column(0, 1, 28)
    sheet.set_column(2, 2, 110)
    wrapped = workbook.add_format({"text_wrap": True, "valign": "top"})
    sheet.write_row(0, 0, ("Column", "Name in SQL", "Meaning"), workbook.add_format({"bold": True}))
    fact_rows = [(label, "", text) for label, text in facts.items()]
    for row_index, row in enumerate([*columns, (), *fact_rows], start=1):
        sheet.write_row(row_index, 0, row, wrapped)
