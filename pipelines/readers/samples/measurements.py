"""Tables of traits or covariates, with one row per sample and one column per measurement."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.stats.records import TraitRecords
from pipelines.readers.crosses.qtl2 import Qtl2ControlFile, list_qtl2_data_files
from pipelines.readers.crosses.rqtl import PEDIGREE_COLUMNS, read_rqtl_cross
from pipelines.readers.files import FileSpec, InputFile, Names
from pipelines.readers.samples.headerless import (
    GemmaTable,
    detect_headerless_format,
    open_plink_measurements,
    read_gemma_measurements,
)
from pipelines.readers.samples.id_columns import (
    IdColumns,
    find_id_columns,
    is_redundant_id_column,
    is_row_number_column,
)
from pipelines.readers.samples.ids import (
    DUPLICATE_REMEDY,
    PLINK_SEX_CODES,
    assign_sex,
    match_samples,
)
from pipelines.readers.samples.measurement_layout import is_likely_transposed, require_valid_header
from pipelines.readers.samples.missing_values import MeasurementColumn, parse_measurement_column
from pipelines.readers.samples.plink_tables import (
    OxfordTable,
    is_oxford_type_row,
    open_plink_sample_table,
    read_oxford_sample_table,
)
from pipelines.readers.samples.records import (
    GROUP_NAMES,
    RecordLayout,
    RecordOptions,
    find_record_layout,
)
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.opening import PARQUET_SUFFIXES, open_table, read_leading_rows
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import suggest_closest_name

MAX_CATEGORY_LEVELS = 500

_PLINK_ID_COLUMNS = ("pat", "mat", "sid")  # in a PLINK table these are IDs, not measurements
_RECORDS_REMEDY = (
    f"{DUPLICATE_REMEDY} If the rows are repeated records, such as plots or visits, set "
    "`repeated: true`, or name their column with `environment`."
)
_NUMBER_WITH_UNIT = r"[-+]?\d[\d.,]* ?[^\d\s]{1,8}\d?"
_CONTROL_LABEL_BY_CASE_LABEL = {
    "case": "control",
    "yes": "no",
    "y": "n",
    "true": "false",
    "affected": "unaffected",
}


class MeasurementFile(FileSpec):
    """A table of per-sample measurements.

    Attributes:
        format: The cross format, for measurements that are stored in a cross. For a file without a
            header, `plink` (FID, IID and values) or `gemma` (values alone).
        sample: The name of the column of sample IDs.
        columns: The columns to read. The default is all.
        missing: Additional missing-value codes, for all columns or by column name.
        real: Sentinels such as -9 that are true values in this file.
    """

    format: Literal["rqtl", "rqtl2", "plink", "gemma"] | None = None
    sample: str | None = None
    columns: Names | None = None
    missing: Names | dict[str, Names] | None = None
    real: list[float] = []  # noqa: RUF012

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the file and any R/qtl2 data files, resolved against `study_directory`."""
        file = self.resolve_file(study_directory)
        return [file, *list_qtl2_data_files(file)] if self.format == "rqtl2" else [file]

    def get_missing_codes(self, column_name: str) -> list[str]:
        """Return the declared missing-value codes of the column named `column_name`."""
        codes = self.missing.get(column_name) if isinstance(self.missing, dict) else self.missing
        return codes or []

    def open_measurement_table(self, study_directory: Path) -> InputTable:
        """Open the table. The columns of a headerless file are named as PLINK names them.

        Args:
            study_directory: The directory that a relative path starts from.
        """
        file = self.resolve_file(study_directory)
        holds_traits = isinstance(self, TraitFile)
        if self.format == "rqtl":
            return read_rqtl_cross(file).measurements
        if self.format == "rqtl2":
            key = "pheno" if holds_traits else "covar"
            return Qtl2ControlFile.read(file).read_measurement_table(key)
        if file.suffix == ".fam":
            return open_plink_sample_table(file)
        layout = self.format or _detect_layout(file, has_header=self.sample is not None)
        prefix = "PHENO" if holds_traits else "COVAR"
        if layout == "oxford":
            return read_oxford_sample_table(file)
        if layout == "plink":
            return open_plink_measurements(file, prefix)
        return read_gemma_measurements(file, prefix) if layout == "gemma" else open_table(file)


def _detect_layout(file: InputFile, *, has_header: bool) -> str | None:
    """Return "oxford", "plink" or "gemma"; or None for a table with an ordinary header."""
    if file.suffix in PARQUET_SUFFIXES:
        return None
    rows = [cells for _, cells in read_leading_rows(file)]
    for names, cells in pairwise(rows):
        is_named = file.suffix == ".sample" or normalize_name(names[0]) in ("id", "id1")
        if is_named and is_oxford_type_row(cells) and any(map(str.isalpha, cells)):
            return "oxford"
    return None if has_header else detect_headerless_format(file, rows)


class TraitFile(MeasurementFile, RecordOptions):
    """A table of traits.

    Attributes:
        quantitative: Traits to read as quantitative even if they have two values.
        cases: The value that marks a case, by the name of a binary trait.
    """

    quantitative: Names = []  # noqa: RUF012
    cases: dict[str, str] = {}  # noqa: RUF012


class CovariateFile(MeasurementFile, RecordOptions):
    """A table of covariates, in which the columns listed as `categorical` are categories."""

    categorical: Names = []  # noqa: RUF012


@dataclass
class Measurements:
    """The traits or covariates from one source.

    Attributes:
        label: The name of the source, for messages.
        format: A description of its format.
        samples: A sample table.
        values: Arrays of shape (n_samples,) by name, with NaN for missing values. A categorical
            covariate has one indicator per level after the first.
        kinds: The type of each column of the source, by name.
        notes: Pairs of a column name and a note on how the column was read.
        looks_transposed: Whether the samples may be in the columns of the source.
        to_scan: Whether every GWAS of the study includes these traits.
        has_ids: False if the source's rows are the genotyped samples, in order, without IDs.
        id_column: The name of the column of sample IDs. It is not stored.
        unused_columns: The names of the columns that were not read. They are not stored.
        reference_levels: By categorical covariate, the level that has no indicator.
        records: By trait with repeated records, the `row` in `samples`, the `environment` and the
            `value` of each. `values` then has the samples' adjusted means.
        record_layout: The rows' samples, if the source has repeated records. It is not stored.
    """

    label: str
    format: str
    samples: pd.DataFrame
    values: dict[str, FloatArray] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    notes: list[tuple[str, str]] = field(default_factory=list)
    looks_transposed: bool = False
    to_scan: bool = False
    has_ids: bool = True
    id_column: str = ""
    unused_columns: list[str] = field(default_factory=list)
    reference_levels: dict[str, str] = field(default_factory=dict)
    records: dict[str, pd.DataFrame] = field(default_factory=dict)
    record_layout: RecordLayout | None = None

    def match_rows(self, samples: pd.DataFrame, source: str) -> tuple[IntArray, str]:
        """Match these measurements with another input's samples, as `match_samples` does.

        Args:
            samples: A sample table, whose order the result follows.
            source: A noun for that input, such as "genotypes".

        Raises:
            InterlociError: If the IDs do not match or, without IDs, the row counts differ.
        """
        if self.has_ids:
            return match_samples(samples, source, self.samples, self.label)
        if len(samples) != len(self.samples):
            raise InterlociError(
                f"{self.label}: it has no header or sample IDs, so it needs one row for each of "
                f"the {len(samples):,} samples in the {source}, in their order. It has "
                f"{len(self.samples):,}. Write NA for a missing value, or add IDs and a header."
            )
        return np.arange(len(samples)), ""

    def get_metadata(self) -> dict[str, object]:
        """Return the small fields that are stored, and the keys of `values` as `columns`."""
        return {
            "label": self.label,
            "format": self.format,
            "kinds": self.kinds,
            "notes": self.notes,
            "looks_transposed": self.looks_transposed,
            "to_scan": self.to_scan,
            "has_ids": self.has_ids,
            "reference_levels": self.reference_levels,
            "columns": list(self.values),
        }


def read_traits(spec: TraitFile, study_directory: Path) -> Measurements:
    """Read quantitative and binary traits. A binary trait is 1 for a case and 0 for a control.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.

    Raises:
        InterlociError: If the table is invalid or has no trait.
    """
    traits, columns = read_measurement_columns(
        spec, study_directory, declared_names=[*spec.quantitative, *spec.cases]
    )
    for column in columns:
        name = column.name
        case_status = None
        if name not in spec.quantitative:
            case_status = _encode_case_status(column, spec.cases.get(name), traits.notes)
        if case_status is not None:
            traits.values[name], traits.kinds[name] = case_status, "binary"
        elif column.values is not None:
            traits.values[name], traits.kinds[name] = column.values, "quantitative"
        elif name in spec.quantitative:
            column.rows.get_numbers(column.index)  # raises an error for the non-numeric cells
        else:
            traits.notes.append((name, "Left out: it holds words, and names no cases (`cases`)."))
            traits.unused_columns.append(name)
    if not traits.values:
        file = spec.resolve_file(study_directory)
        raise file.make_error("no column holds a trait. Give each trait a column.")
    if traits.record_layout:
        _summarize_trait_records(traits, traits.record_layout)
    return traits


def _summarize_trait_records(traits: Measurements, layout: RecordLayout) -> None:
    """Replace the records in `traits.values` by each sample's adjusted mean."""
    for name, values in traits.values.items():
        is_repeated = np.bincount(layout.sample_rows, ~np.isnan(values)).max() > 1
        is_constant = not layout.count_varying_samples(pd.Series(values))
        if is_constant and (is_repeated or traits.kinds[name] == "binary"):
            traits.values[name] = layout.select_first_by_sample(pd.Series(values)).to_numpy()
            continue
        if traits.kinds[name] == "binary":
            traits.kinds[name] = "quantitative"
            note = "It varies between a sample's records, so it is read as a proportion of cases."
            traits.notes.append((name, note))
        records = layout.tabulate_records(values)
        is_alone = records.groupby("environment")["row"].transform("nunique") == 1
        if is_alone.any() and not is_alone.all():
            records = records[~is_alone]
            note = (
                f"{is_alone.sum():,} records are left out, because no other sample has their "
                "environment. Check its spelling."
            )
            traits.notes.append((name, note))
        traits.records[name] = records
        traits.values[name] = TraitRecords.from_frame(records, len(layout.samples)).adjusted_means


def _encode_case_status(
    column: MeasurementColumn, declared_case: str | None, notes: list[tuple[str, str]]
) -> FloatArray | None:
    """Return a binary trait as 0 and 1, or None for another column. May append to `notes`."""
    case_value: str | float | None
    if column.values is None:
        cells = column.text.str.casefold()
        levels = set(cells.dropna())
        case_value = declared_case.casefold() if declared_case else _find_case_label(levels)
    else:
        cells = pd.Series(column.values)
        levels = set(cells.dropna().unique()[:4])  # four levels already rule out a binary trait
        if column.is_plink and levels == {0, 1, 2}:
            if declared_case is None:
                raise column.make_error(
                    "holds 0, 1 and 2. To PLINK that means missing, control and case: set "
                    f"`cases: {{{column.name}: 2}}` if so, or else `quantitative: [{column.name}]`."
                )
            cells, levels = cells.mask(cells == 0), {1, 2}
        if declared_case is not None:
            case_value = pd.to_numeric(declared_case, errors="coerce")
        else:
            case_value = max(levels) if levels in ({0, 1}, {1, 2}) else None
    if case_value is None:
        return None
    if declared_case is not None and (len(levels) > 2 or case_value not in levels):
        raise column.make_error(f"should hold its case value, `{declared_case}`, and one other.")
    if declared_case is None and case_value == 2:
        notes.append((column.name, "Read as binary, with 2 for a case and 1 for a control."))
    return np.where(cells.isna(), np.nan, cells == case_value)


def _find_case_label(levels: set[str]) -> str | None:
    for case_label, control_label in _CONTROL_LABEL_BY_CASE_LABEL.items():
        if levels <= {case_label, control_label}:
            return case_label
    return None


def read_covariates(
    spec: CovariateFile, study_directory: Path, table: InputTable | None = None
) -> Measurements:
    """Read covariates. A category becomes a 0/1 indicator for each level but the most common.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        table: The table, if the caller has already opened or transposed it.

    Raises:
        InterlociError: If the table is invalid, or a non-numeric column is unlikely to be a
            category.
    """
    covariates, columns = read_measurement_columns(spec, study_directory, spec.categorical, table)
    for column in columns:
        name = column.name
        is_declared = name in spec.categorical or _get_oxford_type(column.rows, name) == "D"
        if layout := covariates.record_layout:
            column = _summarize_covariate_records(column, layout, is_declared=is_declared)
        if column.values is not None and not is_declared:
            covariates.values[name], covariates.kinds[name] = column.values, "numeric"
            continue
        labels, levels = _find_category_levels(column, is_declared=is_declared)
        covariates.kinds[name] = f"categorical, {len(levels)} levels"
        covariates.reference_levels[name] = levels[0]
        for level in levels[1:] if len(levels) > 1 else levels:
            covariates.values[f"{name}={level}"] = np.where(labels.isna(), np.nan, labels == level)
    return covariates


def _summarize_covariate_records(
    column: MeasurementColumn, layout: RecordLayout, *, is_declared: bool
) -> MeasurementColumn:
    """Return `column` with one value per sample: the mean of a number, or a category's level."""
    is_numeric = column.values is not None
    labels = pd.Series(column.values) if is_numeric else column.text.str.casefold()
    varying_count = layout.count_varying_samples(labels)
    if varying_count and (is_declared or not is_numeric):
        raise column.make_error(
            f"is a category that differs between the records of {varying_count:,} samples. List "
            "it under `phenotypes.environment`, and choose the covariates with `columns`."
        )
    values = None if column.values is None else layout.average_by_sample(column.values)
    return replace(column, text=layout.select_first_by_sample(column.text), values=values)


def _find_category_levels(
    column: MeasurementColumn, *, is_declared: bool
) -> tuple[pd.Series, pd.Index]:
    """Return each sample's level, and the levels by descending frequency and then by name."""
    if column.values is None:
        labels = column.text.str.casefold()
    else:  # 1 and 1.0 are one level
        labels = pd.Series(column.values).map("{:.15g}".format, na_action="ignore")
    levels = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    if len(levels) > min(MAX_CATEGORY_LEVELS, max(labels.count() // 2, 2)):
        raise column.make_error(
            f"would be a category with {len(levels):,} levels. If it holds dates, units or "
            "IDs, make it a number or choose the covariates with `columns`."
        )
    if not is_declared and len(levels) > 5 and levels.str.fullmatch(_NUMBER_WITH_UNIT).all():
        raise column.make_error(
            "holds numbers with units. Remove the units, or list it as `categorical`."
        )
    return labels, levels


def read_measurement_columns(
    spec: MeasurementFile,
    study_directory: Path,
    declared_names: list[str],
    table: InputTable | None = None,
) -> tuple[Measurements, list[MeasurementColumn]]:
    """Read a table's samples and its selected, non-empty measurement columns.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        declared_names: The columns whose type the study file declares. They must exist, and may
            mix numbers with other text.
        table: The table, if the caller has already opened it.

    Returns:
        Measurements whose `values` and `kinds` the caller is to fill, and the columns.

    Raises:
        InterlociError: If the header or any column is invalid. All invalid columns are reported.
    """
    table = table or spec.open_measurement_table(study_directory)
    rows = table.read_all_rows()
    id_columns = find_id_columns(rows, spec.sample)
    rows = rows.drop_total_rows(id_columns.individual)
    is_plink = normalize_name(table.column_names[id_columns.individual]) == "iid"
    names = {
        index: name
        for index, name in enumerate(table.column_names)
        if name
        and index not in id_columns.indices
        and not (is_plink and normalize_name(name) in _PLINK_ID_COLUMNS)
    }
    require_valid_header(
        rows, id_columns.individual, names, is_id_column_declared=spec.sample is not None
    )
    _require_named_columns(spec, table.file, declared_names, list(names.values()))

    measurements = _read_samples(spec, rows, id_columns)
    _describe_id_column(measurements, spec, rows, id_columns)
    if spec.sample is None and measurements.has_ids:
        measurements.looks_transposed = is_likely_transposed(rows, id_columns.individual)
    columns, errors = [], []
    for index, name in names.items():
        is_declared = name in declared_names
        if not _is_selected(spec, rows, index, measurements.record_layout, is_declared=is_declared):
            measurements.unused_columns.append(name)
            continue
        try:
            column = parse_measurement_column(
                rows,
                index,
                is_plink=is_plink,
                missing_codes=spec.get_missing_codes(name),
                real_values=spec.real,
                allow_mixed=is_declared or _get_oxford_type(rows, name) == "D",
            )
        except InterlociError as error:
            errors.append(error.redact_column_name(name))
            continue
        if column.text.isna().all():
            measurements.notes.append((name, "Left out: it has no values."))
            measurements.unused_columns.append(name)
        else:
            columns.append(column)
    InterlociError.raise_all(errors)
    return measurements, columns


def _read_samples(spec: MeasurementFile, rows: RowBatch, id_columns: IdColumns) -> Measurements:
    """Return measurements that have only their samples, and the layout of any repeated records."""
    table, layout, remedy = rows.table, None, DUPLICATE_REMEDY
    if isinstance(spec, RecordOptions):
        layout, remedy = find_record_layout(rows, id_columns, spec), _RECORDS_REMEDY
    samples = layout.samples if layout else id_columns.extract_samples(rows, remedy)
    if (sex_column := table.find_column(["sex", "gender"])) is not None:
        # Tests on sex chromosomes need it, even if it is not a selected trait or covariate.
        cells = rows.get_text(sex_column).to_pylist()
        codes = PLINK_SEX_CODES if "2" in cells else {"0": "female", "1": "male"}
        if layout:
            cells = layout.select_first_by_sample(pd.Series(cells)).tolist()
        samples = assign_sex(samples, cells, codes)
    measurements = Measurements(table.file.label, table.format, samples, record_layout=layout)
    if layout:
        measurements.notes.append((table.column_names[id_columns.individual], layout.description))
    return measurements


def _describe_id_column(
    measurements: Measurements, spec: MeasurementFile, rows: RowBatch, id_columns: IdColumns
) -> None:
    """Record the source of the IDs, with a note if neither the study nor a convention names it."""
    table = rows.table
    name = table.column_names[id_columns.individual]
    measurements.id_column = table.describe_column(id_columns.individual)
    if isinstance(table, GemmaTable):
        measurements.has_ids = False
        note = "The file has no IDs, so its rows are taken to be the samples in order."
        measurements.notes.append((table.column_names[1], note))
        if table.note:
            measurements.notes.append((table.column_names[-1], table.note))
    elif (
        spec.sample is None
        and id_columns.individual > 0
        and normalize_name(name) not in SAMPLE_ID_NAMES
    ):
        measurements.notes.append((name, "Read as the sample IDs, instead of the first column."))
    elif spec.sample is None and is_row_number_column(rows, id_columns.individual):
        note = "These row numbers are read as the sample IDs, since no other column can be."
        measurements.notes.append((name, note))


def _get_oxford_type(rows: RowBatch, name: str) -> str | None:
    return rows.table.types.get(name) if isinstance(rows.table, OxfordTable) else None


def _require_named_columns(
    spec: MeasurementFile, file: InputFile, declared_names: list[str], available_names: list[str]
) -> None:
    """Check that every column that the study file mentions exists."""
    names_with_codes = spec.missing if isinstance(spec.missing, dict) else {}
    for name in (*declared_names, *(spec.columns or ()), *names_with_codes):
        if name not in available_names:
            raise file.make_error(
                f"the study file names a column `{name}`, which is not in this file.",
                private=suggest_closest_name(name, available_names).strip(),
            )


def _is_selected(
    spec: MeasurementFile,
    rows: RowBatch,
    column: int,
    layout: RecordLayout | None,
    *,
    is_declared: bool,
) -> bool:
    """Apply the `columns` option. Without it, select the columns that are meant for this role."""
    name, holds_traits = rows.table.column_names[column], isinstance(spec, TraitFile)
    if spec.columns:
        return name in spec.columns
    if layout and not is_declared:
        is_group = holds_traits and normalize_name(name) in GROUP_NAMES
        if is_group or column in layout.design_columns:
            return False
    if oxford_type := _get_oxford_type(rows, name):
        return is_declared or oxford_type in ("PB" if holds_traits else "DC")
    has_pedigree = spec.format == "rqtl" or rows.table.file.suffix in (".fam", ".psam")
    if has_pedigree and holds_traits and normalize_name(name) in PEDIGREE_COLUMNS:
        return False
    return is_declared or not is_redundant_id_column(rows, column)
