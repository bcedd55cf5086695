"""Tables with several records per sample, such as plots, replicates or visits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from pipelines.readers.files import Names
from pipelines.readers.samples.id_columns import IdColumns
from pipelines.readers.samples.ids import build_sample_table, count_near_duplicate_ids
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.numbers import MISSING_TOKENS
from warehouse.common.yaml_files import ConfigModel

MAX_ENVIRONMENTS = 2000
GROUP_NAMES = ("family", "set")  # in a table of records, these are not traits

_ENVIRONMENT_NAMES = (
    *("environment", "environ", "env", "trial", "site", "location", "loc", "year", "season"),
    *("visit", "instance", "wave", "timepoint"),
)
_REPLICATE_NAMES = ("replicate", "rep", "block", "plot")
# Without the option `repeated`, a smaller proportion of repeated IDs is taken for an accident.
_MIN_REPEATED_PROPORTION = 0.25
_MIN_REPEATED_IDS = 5


class RecordOptions(ConfigModel):
    """The options of a table that can have several rows per sample.

    Attributes:
        repeated: Whether it has. The default is true if `environment` is set, or if many IDs are
            repeated and columns with conventional names distinguish their rows.
        environment: The columns whose combination is a row's environment. The default is those
            with conventional names.
    """

    repeated: bool | None = None
    environment: Names | None = None


@dataclass(frozen=True)
class RecordLayout:
    """The sample and the environment of each row of a table.

    Attributes:
        samples: A sample table, with one row per distinct ID.
        sample_rows: Each record's row in `samples`.
        environments: Each record's environment, which is "" if the table names none.
        design_columns: The indices of the columns that describe a record, and measure nothing.
        description: A note on how the table is read.
    """

    samples: pd.DataFrame
    sample_rows: IntArray
    environments: pd.Series
    design_columns: list[int]
    description: str

    def average_by_sample(self, values: FloatArray) -> FloatArray:
        """Return each sample's mean of the non-missing `values`, which are one per record."""
        return pd.Series(values).groupby(self.sample_rows).mean().to_numpy()

    def select_first_by_sample(self, values: pd.Series) -> pd.Series:
        """Return each sample's first non-missing element of `values`, which are one per record."""
        return values.groupby(self.sample_rows).first()

    def count_varying_samples(self, values: pd.Series) -> int:
        """Return the number of samples whose records have several different `values`."""
        return int((values.groupby(self.sample_rows).nunique() > 1).sum())

    def tabulate_records(self, values: FloatArray) -> pd.DataFrame:
        """Return the `row`, `environment` and `value` of each record with one of `values`."""
        records = {"row": self.sample_rows, "environment": self.environments, "value": values}
        return pd.DataFrame(records)[~np.isnan(values)]


def find_record_layout(
    rows: RowBatch, id_columns: IdColumns, options: RecordOptions
) -> RecordLayout | None:
    """Return the layout of a table of repeated records, or None if it has one row per sample.

    Args:
        rows: The table's rows.
        id_columns: Its columns of IDs.
        options: The study file's options for it.

    Raises:
        InterlociError: If IDs are repeated without evidence that it is intended, or a record has
            no environment.
    """
    ids = id_columns.extract_ids(rows)
    is_declared = bool(options.repeated or options.environment)
    is_repeat = ids.duplicated().to_numpy()
    if options.repeated is False or not (is_declared or is_repeat.any()):
        return None
    environment_columns = _find_environment_columns(rows, options.environment)
    design_columns = [*environment_columns, *_find_named_columns(rows, _REPLICATE_NAMES)]
    sample_rows = ids.groupby(list(ids), sort=False).ngroup().to_numpy()
    design = _read_labels(rows, design_columns).assign(sample=sample_rows)
    duplicate_count = int(design.duplicated().sum())
    if not is_declared and not _is_repetition_intended(sample_rows, duplicate_count):
        return None

    file, first_rows = rows.table.file, ids[~is_repeat]
    individuals, *families = (first_rows[column].tolist() for column in first_rows)
    samples = build_sample_table(
        file, individuals, families[0] if families else None, rows.line_numbers[~is_repeat]
    )
    if near_duplicate_count := count_near_duplicate_ids(samples["sample"]):
        raise file.make_error(
            f"{near_duplicate_count:,} IDs differ from others only by letter case, leading zeros "
            "or `.0`. Write each sample's ID identically in all of its rows."
        )
    environments = _combine_environments(rows, environment_columns)
    description = f"{len(ids):,} rows are read as repeated records of {len(samples):,} samples"
    if environment_columns:
        names = ", ".join(f"`{rows.table.column_names[index]}`" for index in environment_columns)
        description += f", in {environments.nunique():,} environments ({names})"
    description += "."
    if design_columns and duplicate_count:
        description += (
            f" {duplicate_count:,} rows repeat an earlier row's sample and design columns, and "
            "count as replicates. Remove any that are accidental."
        )
    return RecordLayout(samples, sample_rows, environments, design_columns, description)


def _is_repetition_intended(sample_rows: IntArray, duplicate_count: int) -> bool:
    """Return whether many samples have several rows, most of which the design distinguishes."""
    record_counts = np.bincount(sample_rows)
    min_repeated_count = max(_MIN_REPEATED_PROPORTION * len(record_counts), _MIN_REPEATED_IDS)
    repeat_count = len(sample_rows) - len(record_counts)
    repeated_sample_count = int(np.sum(record_counts > 1))
    return repeated_sample_count >= min_repeated_count and duplicate_count < repeat_count * 0.9


def _find_named_columns(rows: RowBatch, names: tuple[str, ...]) -> list[int]:
    column_names = rows.table.column_names
    return [index for index, name in enumerate(column_names) if normalize_name(name) in names]


def _find_environment_columns(rows: RowBatch, declared_names: list[str] | None) -> list[int]:
    if declared_names is None:
        return _find_named_columns(rows, _ENVIRONMENT_NAMES)
    columns = []
    for name in declared_names:
        column = rows.table.find_column([normalize_name(name)])
        if column is None:
            raise rows.table.file.make_error(f"there is no column `{name}`. Correct `environment`.")
        columns.append(column)
    return columns


def _read_labels(rows: RowBatch, columns: list[int]) -> pd.DataFrame:
    """Return the cells of `columns`. Spellings that differ only by letter case become one."""
    labels = pd.DataFrame(index=range(len(rows)))
    for column in columns:
        cells = pd.Series(rows.get_text(column).to_pylist(), dtype="str").str.removesuffix(".0")
        labels[column] = cells.groupby(cells.str.casefold()).transform("first")
    return labels


def _combine_environments(rows: RowBatch, columns: list[int]) -> pd.Series:
    """Return each row's environment: its cells in `columns`, joined by spaces."""
    environments, file = pd.Series("", range(len(rows)), "str"), rows.table.file
    for column, cells in _read_labels(rows, columns).items():
        is_missing = cells.str.lower().isin(MISSING_TOKENS).to_numpy()
        if is_missing.any():
            raise file.make_error(
                f"{is_missing.sum():,} rows have no `{rows.table.column_names[column]}`. Fill it "
                "in, or choose other columns with `environment`.",
                line=int(rows.line_numbers[is_missing][0]),
            )
        environments = (environments + " " + cells).str.lstrip()
    if environments.nunique() > min(MAX_ENVIRONMENTS, max(len(rows) // 2, 1)):
        raise file.make_error(
            f"its {len(rows):,} rows would be in {environments.nunique():,} environments. Choose "
            "columns that many samples share with `environment`, or none with `environment: []`."
        )
    return environments
