"""Parsing of numbers with decimal commas, thousands separators and typographic characters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, FloatArray

# The lower-case cells that mean a missing value.
MISSING_TOKENS = (
    *("", ".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n"),
)
_COMMON_MISSING_TOKENS = pa.array(["", ".", "NA"])

# Minus signs, dashes, no-break spaces and apostrophes; then full-width digits and punctuation.
_TO_ASCII = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"}
)
_TO_ASCII |= {0xFF10 + digit: str(digit) for digit in range(10)} | {0xFF0E: ".", 0xFF0D: "-"}
_ACCOUNTING_NEGATIVE = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")  # (5) and 5- mean -5
_FLOAT_LITERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_BY_DECIMAL_MARK = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}


@dataclass(frozen=True)
class ParsedNumbers:
    """The result of parsing cells. Every array has shape (n_cells,).

    Attributes:
        values: The numbers, with NaN for missing, invalid and ambiguous cells.
        is_invalid: Whether the cell is neither a finite number nor a missing value.
        is_ambiguous: Whether the cell is like `1,234` and the decimal mark is unknown.
    """

    values: FloatArray
    is_invalid: BoolArray
    is_ambiguous: BoolArray


def is_number(text: str) -> bool:
    """Return whether a cell is a finite number with either decimal mark.

    Args:
        text: The cell.
    """
    return _parse_float(text, ".") is not None or _parse_float(text, ",") is not None


def is_number_or_missing(text: str) -> bool:
    """Return whether the cell `text` is a finite number or a missing value."""
    return text.lower() in MISSING_TOKENS or is_number(text)


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """Detect the decimal mark from the cells that can be parsed with only one of the two.

    Args:
        cells: Any cells of a table.

    Returns:
        "." or ",", or None if there are no such cells or they disagree.
    """
    marks: set[str] = set()
    for cell in cells:
        if "," in cell or "." in cell:
            valid_marks = [mark for mark in ".," if _parse_float(cell, mark) is not None]
            if len(valid_marks) == 1:
                marks.add(valid_marks[0])
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(cells: pa.Array, decimal: str | None, *, integer: bool = False) -> ParsedNumbers:
    """Parse text as numbers. Arrow's cast is tried first; otherwise each distinct cell is parsed.

    Args:
        cells: Strings, shape (n_cells,).
        decimal: The table's decimal mark, if known. Evidence in `cells` takes precedence.
        integer: Whether integers are expected, so that `1,234` and `1.234` both mean 1234.
    """
    if decimal != ",":
        try:
            values = _cast_to_float(cells).to_numpy(zero_copy_only=False, writable=True)
        except pa.ArrowInvalid:
            pass
        else:
            if not (integer and (np.floor(values) < values).any()):
                is_infinite = np.isinf(values)
                values[is_infinite] = np.nan
                return ParsedNumbers(values, is_infinite, np.zeros(len(values), bool))
    encoded = cells.dictionary_encode()
    distinct_cells = encoded.dictionary.to_pylist()
    decimal = detect_decimal_mark(distinct_cells) or decimal
    parsed_cells = [_parse_cell(cell, decimal, integer) for cell in distinct_cells]
    values, is_invalid, is_ambiguous = np.array(parsed_cells, float).reshape(-1, 3).T
    indices = encoded.indices.to_numpy()
    return ParsedNumbers(values[indices], is_invalid[indices] > 0, is_ambiguous[indices] > 0)


def _cast_to_float(cells: pa.Array) -> pa.Array:
    # Looking only at short cells is a fast way to rule out missing values.
    is_short = pc.less_equal(pc.binary_length(cells), 2)
    if pc.any(pc.is_in(cells.filter(is_short), _COMMON_MISSING_TOKENS)).as_py():
        cells = pc.if_else(pc.is_in(cells, _COMMON_MISSING_TOKENS), None, cells)
    return cells.cast(pa.float64())


def _parse_cell(text: str, decimal: str | None, integer: bool) -> tuple[float, bool, bool]:
    """Return a cell's value, whether it is invalid, and whether it is ambiguous."""
    if text.lower() in MISSING_TOKENS:
        return np.nan, False, False
    if _DECIMAL_OR_THOUSANDS.fullmatch(text.translate(_TO_ASCII)):
        if integer:
            decimal = "." if "," in text else ","
        elif "," in text and not decimal:
            return np.nan, False, True
    for mark in (",", ".") if decimal == "," else (".", ","):
        value = _parse_float(text, mark)
        if value is not None:
            return value, False, False
    return np.nan, True, False


def _parse_float(text: str, decimal: str) -> float | None:
    """Parse a finite number with the given decimal mark, or return None."""
    text = text.translate(_TO_ASCII)
    if text.endswith((")", "-")):
        text = _ACCOUNTING_NEGATIVE.sub(r"-\1\2", text)
    if _GROUPED_BY_DECIMAL_MARK[decimal].fullmatch(text):
        text = re.sub(rf"[^\d+\-{decimal}]", "", text)
    elif decimal == "," and "." in text:
        return None
    text = text.replace(decimal, ".")
    return float(text) if _FLOAT_LITERAL.fullmatch(text) and np.isfinite(float(text)) else None
