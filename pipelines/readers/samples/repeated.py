"""One quantity measured over time: a column per time (wide) or a row per measurement (long)."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from compute.core.arrays import FloatArray
from pipelines.readers.files import InputFile
from pipelines.readers.samples.id_columns import IdColumns, find_id_columns
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.measurements import MeasurementFile, read_measurement_columns
from pipelines.readers.samples.missing_values import parse_measurement_column
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import normalize_name
from warehouse.common.yaml_files import suggest_closest_name

MAX_MATRIX_CELLS = 100_000_000  # samples times time points
MIN_TIME_POINTS = 4

_TIME_COLUMN_NAMES = (
    *("time", "t", "timepoint", "age", "date", "day", "days", "week", "month", "year", "visit"),
)
_REPLICATE_COLUMN_NAMES = ("replicate", "rep")
_DATE_PATTERN = r"\d{1,4}[-/. ]\w{1,9}[-/., ]+\d{2,4}"
_NUMBER_IN_LABEL = r"(?:(?<![\w-])-)?\d+(?:[.,]\d+)?"
# Ordinal suffixes, plural endings, digits and punctuation. What remains of a label is its unit.
_NON_UNIT_TEXT = r"(?<=\d) ?(st|nd|rd|th)\b|s\b|[\W\d_]"


class GrowthFile(MeasurementFile):
    """A table of repeated measurements.

    Attributes:
        name: The prefix of the derived traits, which end in `_a`, `_b`, `_r` or `_midpoint`.
        time: In a long table, the column of times.
        value: In a long table, the column of measurements.
        times: In a wide table, the time of each column, if the column names do not show it.
        date_format: The format of dates, as for `strptime`.
    """

    name: str = "growth"
    time: str | None = None
    value: str | None = None
    times: list[float] | None = None
    date_format: str | None = None


@dataclass(frozen=True)
class RepeatedMeasurements:
    """Measurements by sample and time.

    Attributes:
        label: The file's label.
        format: "wide" or "long".
        samples: A sample table.
        times: Ascending, shape (n_times,). Dates are converted to days since the first.
        values: The mean of any replicates, or NaN; shape (n_samples, n_times).
    """

    label: str
    format: str
    samples: pd.DataFrame
    times: FloatArray
    values: FloatArray


def read_repeated_measurements(spec: GrowthFile, study_directory: Path) -> RepeatedMeasurements:
    """Read a wide or long table of repeated measurements.

    A table is long if it has a time column, and either a sample ID is repeated or the study file
    sets `time` or `value`.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.

    Raises:
        InterlociError: If the times cannot be determined, or there are fewer than four.
    """
    table = spec.open_measurement_table(study_directory)
    time_names = [normalize_name(spec.time)] if spec.time else _TIME_COLUMN_NAMES
    time_column = table.find_column(time_names)
    if spec.time and time_column is None:
        raise table.file.make_error(
            f"there is no column `{spec.time}`. Correct `time`.",
            private=suggest_closest_name(spec.time, table.column_names),
        )
    if time_column is not None:
        rows = table.read_all_rows()
        id_column = find_id_columns(rows, spec.sample).individual
        if spec.time or spec.value or len(rows.get_text(id_column).unique()) < len(rows):
            return _read_long_format(spec, rows.drop_total_rows(id_column), time_column)
    return _read_wide_format(spec, study_directory)


def _read_wide_format(spec: GrowthFile, study_directory: Path) -> RepeatedMeasurements:
    file = spec.resolve_file(study_directory)
    measurements, columns = read_measurement_columns(spec, study_directory, declared_names=[])
    columns = [column for column in columns if column.values is not None]
    names = pd.Series([column.name for column in columns], dtype="str")
    if spec.times and len(spec.times) != len(names):
        raise file.make_error(
            f"`times` has {len(spec.times)} entries, for {len(names)} columns of numbers. "
            "Give one time for each column."
        )
    times = np.array(spec.times) if spec.times else _parse_time_labels(names, spec, file)
    if np.isnan(times).any():
        raise file.make_error(
            "the name of a column does not show one time. List `times` or choose `columns`; or, "
            "for a row per measurement, name the `time` and `value` columns.",
            line=columns[0].rows.table.header.line,
            private=f"Found `{names[np.isnan(times)].iloc[0]}`.",
        )
    is_repeated = pd.Index(times).duplicated()
    if not spec.times and is_repeated.any():
        raise file.make_error(
            "two columns are for one time. Choose `columns`, or list `times` to average them.",
            private=f"Found `{names[is_repeated].iloc[0]}`.",
        )
    means = pd.DataFrame([column.values for column in columns]).groupby(times).mean()
    return _build_measurements(file, "wide", measurements.samples, means.T)


def _read_long_format(spec: GrowthFile, rows: RowBatch, time_column: int) -> RepeatedMeasurements:
    file = rows.table.file
    id_columns = find_id_columns(rows, spec.sample)
    value_column = _find_value_column(spec, rows, id_columns, time_column)
    values = parse_measurement_column(
        rows,
        value_column,
        is_plink=False,
        missing_codes=spec.get_missing_codes(rows.table.column_names[value_column]),
        real_values=spec.real,
        allow_mixed=False,
    ).values
    if values is None:
        values = rows.get_numbers(value_column)  # raises an error for the non-numeric cells
    times = _parse_time_column(spec, rows, time_column)
    rows.raise_for_rows(
        np.isnan(times) & ~np.isnan(values),
        time_column,
        "should hold a time: a number, or a date in its `date_format`.",
    )

    ids = [rows.get_series(column) for column in id_columns.indices]
    sample_indices, distinct_ids = pd.MultiIndex.from_arrays(ids).factorize()
    if len(distinct_ids) * len(np.unique(times)) > MAX_MATRIX_CELLS:
        raise file.make_error("the table has too many distinct times. Round them.")
    individuals, *families = map(list, zip(*distinct_ids, strict=True))
    samples = build_sample_table(file, individuals, families[0] if families else None)
    means = pd.Series(values).groupby([sample_indices, times]).mean().unstack()
    return _build_measurements(file, "long", samples, means.reindex(range(len(samples))))


def _find_value_column(
    spec: GrowthFile, rows: RowBatch, id_columns: IdColumns, time_column: int
) -> int:
    """Return the column of measurements: by its name, or else the only numeric candidate."""
    table = rows.table
    numeric_columns = [
        column
        for column, name in enumerate(table.column_names)
        if name
        and column not in (*id_columns.indices, time_column)
        and normalize_name(name) not in _REPLICATE_COLUMN_NAMES
        and not np.isnan(rows.parse_column(column).values).all()
    ]
    value_names = [spec.value] if spec.value else [spec.name, "value"]
    named_column = table.find_column(map(normalize_name, value_names))
    if named_column is not None:
        return named_column
    if len(numeric_columns) == 1 and not spec.value:
        return numeric_columns[0]
    raise table.file.make_error(
        "name the column of measurements with `value`.",
        private=f"It has {', '.join(table.column_names[:20])}.",
    )


def _parse_time_column(spec: GrowthFile, rows: RowBatch, column: int) -> FloatArray:
    """Parse a long table's times, which may be numbers, dates or labels such as `day 3`."""
    table = rows.table
    labels = rows.get_series(column)
    times = rows.parse_column(column).values
    if spec.date_format or normalize_name(table.column_names[column]) == "date":
        return _parse_dates_as_days(labels, spec, table.file)
    if np.isnan(times).all():
        return _parse_time_labels(labels, spec, table.file)
    return times


def _parse_dates_as_days(labels: pd.Series, spec: GrowthFile, file: InputFile) -> FloatArray:
    """Return days since the first date. Of the candidate formats, one must parse the most."""
    date_formats = {spec.date_format} if spec.date_format else _guess_date_formats(labels)
    try:
        candidates = [
            pd.to_datetime(labels, format=date_format, errors="coerce")
            for date_format in date_formats
        ]
    except ValueError as error:
        raise file.make_error(f"`date_format` is not usable: {error}.") from None
    candidates.sort(key=lambda dates: -dates.count())
    if not candidates or any(
        dates.count() == candidates[0].count() and not dates.equals(candidates[0])
        for dates in candidates
    ):
        raise file.make_error('say how its dates are written, as in `date_format: "%d/%m/%Y"`.')
    dates = candidates[0]
    return ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(float)


def _guess_date_formats(labels: pd.Series) -> set[str]:
    """Guess formats from the first date. Unless the year leads, day and month may be swapped."""
    dates = labels[labels.str.contains(r"\d")]
    if dates.str.match(r"\d{4}\D").all():
        guesses = [guess_datetime_format(date) for date in dates.head(1)]
    else:
        with warnings.catch_warnings(action="ignore"):
            guesses = [guess_datetime_format(dates.iloc[0], dayfirst) for dayfirst in (True, False)]
    date_formats = {guess for guess in guesses if guess}
    # "May" is both a full and an abbreviated month name.
    return date_formats | {date_format.replace("%B", "%b") for date_format in date_formats}


def _parse_time_labels(labels: pd.Series, spec: GrowthFile, file: InputFile) -> FloatArray:
    """Parse labels as dates, or take the one number that varies among them; otherwise NaN."""
    if spec.date_format or labels.str.match(_DATE_PATTERN).mean() > 0.5:
        return _parse_dates_as_days(labels, spec, file)
    numbers = pd.DataFrame([_extract_numbers(label) for label in labels])
    varying = numbers.loc[:, numbers.nunique() > 1]
    units = labels.str.lower().str.replace(_NON_UNIT_TEXT, "", regex=True)
    if varying.shape[1] != 1:
        return np.full(len(labels), np.nan)
    # A label whose words differ from the majority's may have another unit, or not be a time.
    return varying.iloc[:, 0].where(units == units.mode().iloc[0]).to_numpy(float)


def _extract_numbers(label: str) -> dict[int, float]:
    """Return the numbers in a label, keyed by their order of appearance."""
    matches = re.findall(_NUMBER_IN_LABEL, label)
    return {index: float(text.replace(",", ".")) for index, text in enumerate(matches)}


def _build_measurements(
    file: InputFile, format: str, samples: pd.DataFrame, means: pd.DataFrame
) -> RepeatedMeasurements:
    """Build the result from `means`, which has a row per sample and a column per time."""
    time_count = means.shape[1]
    if time_count < MIN_TIME_POINTS:
        raise file.make_error(
            f"a growth curve needs at least {MIN_TIME_POINTS} times, and it has {time_count}."
        )
    return RepeatedMeasurements(
        file.label, format, samples, means.columns.to_numpy(float), means.to_numpy(float)
    )
