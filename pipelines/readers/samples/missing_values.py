"""Missing values in a column of measurements: standard tokens, declared codes and sentinels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.numbers import MISSING_TOKENS
from warehouse.common.errors import InterlociError

_SENTINELS = (-9, -99, -999, -9999)
_PLINK_MISSING_VALUE = -9
# Codes for answers such as "do not know". UK Biobank uses most of the negative ones.
_NEGATIVE_ANSWER_CODES = (*range(-13, 0), -17, -21, -23, -27, -77, -88, -98, -121, -818)
_POSITIVE_ANSWER_CODES = (9, 77, 88, 98, 99, 777, 888, 998, 999, 7777, 8888, 9998, 9999, 99999)
_MIN_VALUE_COUNT = 20  # with fewer, a gap in the values is no evidence
_MIN_CODE_COUNT = 3  # for a code among integers, whose tails have gaps anyway
_MAX_SPARSE_CODES = 2  # more distinct negative values can be the tail of a signed scale
_MIN_TAIL_CODE_COUNT = 10  # for a code that such a tail could contain
_MAX_ADJACENT_CODE_FRACTION = 0.1  # for a -1 directly below 0
_MAX_GAP_FRACTION = 0.25


@dataclass(frozen=True)
class MeasurementColumn:
    """One column of measurements whose missing values have been identified.

    Attributes:
        rows: The table's rows.
        index: The column's index.
        name: The column's name.
        is_plink: Whether the file follows PLINK's conventions.
        text: The cells, with NaN for missing values.
        values: The numbers, with NaN for missing values; or None for a non-numeric column.
    """

    rows: RowBatch
    index: int
    name: str
    is_plink: bool
    text: pd.Series
    values: FloatArray | None

    def make_error(self, problem: str) -> InterlociError:
        """Build an error about the column. Its name is omitted from the published message.

        Args:
            problem: The rest of a sentence whose subject is the column, and the remedy.
        """
        error = self.rows.table.file.make_error(f"column `{self.name}` {problem}")
        return error.redact_column_name(self.name)


def parse_measurement_column(
    rows: RowBatch,
    column: int,
    *,
    is_plink: bool,
    missing_codes: list[str],
    real_values: list[float],
    allow_mixed: bool,
) -> MeasurementColumn:
    """Parse a column, and identify its missing values.

    Args:
        rows: The table's rows.
        column: The column's index.
        is_plink: Whether the file follows PLINK's conventions, under which -9 is missing.
        missing_codes: The file's `missing` option for this column.
        real_values: The file's `real` option: sentinels such as -9 that are true values.
        allow_mixed: Whether a mixture of numbers and other text is read as text, instead of being
            an error.

    Raises:
        InterlociError: If the column has an undeclared sentinel, or a mixture that is not allowed.
    """
    text = rows.get_series(column)
    parsed = rows.parse_column(column)
    values = parsed.values
    tokens = [*MISSING_TOKENS, *(code.lower() for code in missing_codes)]
    numeric_codes = pd.to_numeric(pd.Series(missing_codes, dtype=object), errors="coerce")
    is_missing = text.str.lower().isin(tokens).to_numpy() | np.isin(values, numeric_codes)
    for sentinel in _SENTINELS:
        if sentinel not in real_values:
            is_missing |= _find_missing_sentinels(
                rows, column, values, is_missing, sentinel, is_plink=is_plink
            )
    _require_no_answer_codes(rows, column, np.where(is_missing, np.nan, values), real_values)
    is_non_numeric = parsed.is_invalid & ~is_missing
    is_numeric = ~np.isnan(values) & ~is_missing
    is_text = is_non_numeric.any() and (allow_mixed or not is_numeric.any())
    if not is_text:
        rows.raise_for_rows(
            is_non_numeric,
            column,
            "holds words among its numbers. Correct them, list them under `missing`, or say what "
            "the column is with `cases` or `categorical`.",
        )
    return MeasurementColumn(
        rows,
        column,
        rows.table.column_names[column],
        is_plink,
        text.mask(is_missing),
        None if is_text else np.where(is_missing, np.nan, values),
    )


def _find_missing_sentinels(
    rows: RowBatch,
    column: int,
    values: FloatArray,
    is_missing: BoolArray,
    sentinel: int,
    *,
    is_plink: bool,
) -> BoolArray:
    """Mark the cells in which a sentinel means missing, or raise an error if that is unclear."""
    is_sentinel = (values == sentinel) & ~is_missing
    if not is_sentinel.any():
        return is_sentinel
    other_values = values[~is_sentinel & ~is_missing & ~np.isnan(values)]
    is_plink_code = is_plink and sentinel == _PLINK_MISSING_VALUE
    # Beside -8 or -10, a -9 could be a true value even in a PLINK file.
    if is_plink_code and not np.isin(other_values, (-8, -10)).any():
        return is_sentinel
    if is_plink_code or _is_anomalous(sentinel, is_sentinel.sum(), other_values):
        rows.raise_for_rows(
            is_sentinel,
            column,
            f"holds {sentinel}, which may be a code for a missing value. For this file, set "
            f"`missing: [{sentinel}]` if so, or `real: [{sentinel}]` if it is a real value.",
        )
    return np.zeros_like(is_sentinel)


def _is_anomalous(sentinel: int, sentinel_count: int, other_values: FloatArray) -> bool:
    """Return whether a sentinel is far below the other values, or far more frequent than any."""
    other_values = other_values[~np.isin(other_values, _SENTINELS)]
    if not len(other_values):
        return True
    minimum = other_values.min()
    if sentinel < minimum and (minimum >= 0 or minimum - sentinel > 2 * other_values.std()):
        return True
    _, value_counts = np.unique(other_values, return_counts=True)
    return sentinel_count >= 3 * value_counts.max()


def _require_no_answer_codes(
    rows: RowBatch, column: int, values: FloatArray, real_values: list[float]
) -> None:
    """Raise an error for codes that lie outside the scale of the column's other values."""
    observed = values[~np.isnan(values)]
    if len(observed) < _MIN_VALUE_COUNT:
        return
    candidates = (*_find_negative_codes(observed), *_find_positive_codes(observed))
    if codes := [int(code) for code in candidates if code not in real_values]:
        rows.raise_for_rows(
            np.isin(values, codes),
            column,
            f"holds {' and '.join(map(str, codes))}, apart from its other values. Set "
            f"`missing: {codes}` for this file if that means a missing or refused answer, or "
            f"`real: {codes}` if not.",
        )


def _find_negative_codes(values: FloatArray) -> FloatArray:
    """Return the negative values, if all are answer codes that do not continue the scale."""
    is_negative = values < 0
    if not is_negative.any() or not np.isin(values[is_negative], _NEGATIVE_ANSWER_CODES).all():
        return np.empty(0)
    codes, counts = np.unique(values[is_negative], return_counts=True)
    levels = np.unique(values[~is_negative])
    if len(levels) < 2:  # as in the contrast of -1 and 1
        return np.empty(0)
    if (levels % 1 > 0).mean() > 0.5:
        return codes
    if [*codes, *levels[:2]] == [-1, 0, 1]:
        is_abrupt = len(levels) == 2 or counts[0] >= _MIN_TAIL_CODE_COUNT
        is_code = is_abrupt and is_negative.mean() < _MAX_ADJACENT_CODE_FRACTION
        return codes if is_code else np.empty(0)
    steps = np.diff(levels)
    if (steps > steps.min()).mean() > _MAX_GAP_FRACTION and codes.max() != -1:
        return np.empty(0)  # a scale with many gaps, such as days of measurement
    next_values = codes + steps.min()
    can_be_tail = len(codes) > _MAX_SPARSE_CODES and levels[0] == 0
    min_count = _MIN_TAIL_CODE_COUNT if can_be_tail else _MIN_CODE_COUNT
    is_isolated = ~np.isin(next_values, [*codes, *levels]) & (counts >= min_count)
    return codes if is_isolated.any() else np.empty(0)


def _find_positive_codes(values: FloatArray) -> FloatArray:
    """Return the answer codes that are more than twice as large as any other value."""
    is_code = np.isin(values, _POSITIVE_ANSWER_CODES)
    if not is_code.any() or is_code.mean() > 0.5:
        return np.empty(0)
    codes = np.unique(values[is_code])
    return codes[codes > 2 * np.abs(values[~is_code]).max()]
