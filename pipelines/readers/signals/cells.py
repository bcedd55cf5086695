"""The tables of a gene knock-down experiment: its design, its cell measurements, and its qPCR."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
from pydantic import Field

from pipelines.readers.files import FileSpec, InputFile
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.numbers import MISSING_TOKENS
from pipelines.readers.tables.opening import open_table
from warehouse.common.errors import InterlociError
from warehouse.disclosure.paths import shorten_labels

# The factors of the experimental design, each with the normalized names that its column may have.
DESIGN_LABELS = {
    "cell_line": ("cellline", "line", "celltype"),
    "condition": ("condition", "treatment", "knockdown", "sirna"),
    "batch": ("batch", "experiment", "replicate"),
    "flow_rate": ("flowrate", "flow"),
    "outlet": ("outlet",),
}
DEFAULT_LABEL = "all"  # the cell line or batch, if the table has no such column

_CELLPROFILER_PREFIXES = ("metadata", "imagemetadata")
# For each CellProfiler measurement, its feature name and its dimension as a power of length.
_CELLPROFILER_FEATURES = {
    "EquivalentDiameter": ("diameter", 1),
    "Area": ("area", 2),
    "MajorAxisLength": ("major", 1),
    "MinorAxisLength": ("minor", 1),
    "Solidity": ("solidity", 0),
    "FormFactor": ("circularity", 0),
}
_NON_FEATURE_NAMES = (
    *("", "cell", "id", "cellid", "index", "number", "objectnumber", "imagenumber", "frame"),
    *("x", "y", "well", "pool", "plate", "passage", "day", "run", "field", *DESIGN_LABELS["batch"]),
)
_SIZE_FEATURE_WORDS = ("diameter", "size", "area")  # in order of preference
_RECORDING_NAMES = ("file", "recording", "path", "filename", "frames", "video", "folder")
_PIXEL_SIZE_NAMES = ("pixel_size", "pixel_size_um", "pixel_size_µm", "um_per_pixel", "pixel_um")
_NO_TEMPLATE_LABELS = ("ntc", "notemplate", "notemplatecontrol", "water", "h2o", "blank")
_LAST_QPCR_CYCLE = 40


class DesignFile(FileSpec):
    """A table with one row per recording."""

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the table and its recordings, resolved against `study_directory`."""
        recordings: list[InputFile] = []
        with suppress(InterlociError):  # the analysis that reads the table reports the error
            recordings = list(read_design(self, study_directory)["file"])
        return [self.resolve_file(study_directory), *recordings]


class CellFile(FileSpec):
    """A table with one row per cell. `pixel_size` converts CellProfiler's pixels to micrometres."""

    pixel_size: float | None = Field(default=None, gt=0)


class QpcrFile(FileSpec):
    """A table with one row per qPCR well. `reference` names the housekeeping gene."""

    reference: str = "RPLP0"


def parse_condition_genes(condition: str) -> tuple[str, ...]:
    """Return the genes that a condition knocks down, in sorted order.

    Args:
        condition: A gene name, or several joined by `+`.
    """
    return tuple(sorted(" ".join(part.split()) for part in condition.split("+") if part.strip()))


def read_design(spec: DesignFile, study_directory: Path) -> pd.DataFrame:
    """Read the design of an imaging experiment.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.

    Returns:
        One row per recording: the `DESIGN_LABELS`, `recording` (its file name, numbered if it
        repeats), `file` (an `InputFile`, relative to the table) and `pixel_size` in micrometres.
    """
    file = spec.resolve_file(study_directory)
    rows = open_table(file).read_all_rows().drop_total_rows(0)
    path_column = rows.table.require_column(*_RECORDING_NAMES, prefixes=_CELLPROFILER_PREFIXES)
    size_column = rows.table.require_column(*_PIXEL_SIZE_NAMES, prefixes=_CELLPROFILER_PREFIXES)
    paths = rows.get_series(path_column).str.replace("\\", "/")
    pixel_sizes = rows.get_numbers(size_column)
    rows.raise_for_rows(~(pixel_sizes > 0), size_column, "should be the micrometres in one pixel.")
    is_invalid_path = (paths.duplicated() | (paths == "")).to_numpy()
    rows.raise_for_rows(is_invalid_path, path_column, "should name each recording once.")
    names = list(shorten_labels(dict.fromkeys(paths, "")))  # published, so without directories
    return _parse_design_labels(rows).assign(
        recording=names, file=list(map(file.resolve_relative, paths)), pixel_size=pixel_sizes
    )


def read_cells(spec: CellFile, study_directory: Path) -> tuple[pd.DataFrame, list[str]]:
    """Read per-cell measurements from a plain table or from CellProfiler's output.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.

    Returns:
        One row per cell, with the `DESIGN_LABELS` and every mostly numeric column; and the names
        of the columns to analyse by default, with measures of size first.
    """
    rows = open_table(spec.resolve_file(study_directory)).read_all_rows()
    rows = _skip_object_header(rows).drop_total_rows(0)
    table = rows.table
    cells = _parse_design_labels(rows)
    label_columns = _find_label_columns(table).values()
    is_cellprofiler = any("AreaShape_" in name for name in table.column_names)
    default_features = []
    for column, name in enumerate(table.column_names):
        if column in label_columns or name in cells or not _is_mostly_numeric(rows, column):
            continue
        measurement = name.partition("AreaShape_")[2]
        feature, length_power = _CELLPROFILER_FEATURES.get(measurement, (name, 0))
        if feature in cells:  # of several CellProfiler objects, only the first gets the short name
            feature = name
        cells[feature] = rows.get_numbers(column) * (spec.pixel_size or 1) ** length_power
        if is_cellprofiler:
            is_default = feature != name
        else:
            is_default = normalize_name(name) not in _NON_FEATURE_NAMES
        if is_default:
            default_features.append(feature)
    if is_cellprofiler and "area" in cells and "diameter" not in cells:
        cells["diameter"] = 2 * np.sqrt(cells["area"] / np.pi)
        default_features.append("diameter")
    return cells, sorted(default_features, key=_rank_size_features_first)


def _skip_object_header(rows: RowBatch) -> RowBatch:
    """Use the first row as the header if CellProfiler put each column's object above its name."""
    table = rows.table
    has_repeated_names = len(set(table.column_names)) < table.column_count
    if "condition" in _find_label_columns(table) or not has_repeated_names:
        return rows
    names = [rows.get_text(column)[0].as_py() for column in range(table.column_count)]
    return replace(rows.filter_rows(np.arange(len(rows)) > 0), table=table.rename_columns(names))


def _is_mostly_numeric(rows: RowBatch, column: int) -> bool:
    numbers = rows.parse_column(column)
    return bool(np.isfinite(numbers.values).sum() > numbers.is_invalid.sum())


def _rank_size_features_first(name: str) -> list[bool]:
    return [word not in normalize_name(name) for word in _SIZE_FEATURE_WORDS]


def read_qpcr(spec: QpcrFile, study_directory: Path) -> pd.DataFrame:
    """Read qPCR threshold cycles, omitting no-template controls.

    An undetermined well has a missing `ct`. If all replicate wells of a gene other than the
    reference are undetermined, they count as the last cycle instead.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.

    Returns:
        One row per well: the `DESIGN_LABELS`, `gene` in upper case, and `ct`.

    Raises:
        InterlociError: If a column is missing or invalid, or the reference gene has no wells.
    """
    rows = open_table(spec.resolve_file(study_directory)).read_all_rows().drop_total_rows(0)
    table, prefixes = rows.table, _CELLPROFILER_PREFIXES
    gene_column = table.require_column("gene", "target", "target_name", prefixes=prefixes)
    ct_column = table.require_column("ct", "cq", prefixes=prefixes)
    condition_column = table.require_column(*DESIGN_LABELS["condition"], prefixes=prefixes)
    is_no_template = rows.get_series(condition_column).map(normalize_name).isin(_NO_TEMPLATE_LABELS)
    rows = rows.filter_rows(~is_no_template.to_numpy())
    wells = _parse_design_labels(rows).assign(
        gene=_parse_label_column(rows, gene_column).str.upper(), ct=np.nan
    )
    is_undetermined = rows.get_series(ct_column).str.lower().str.startswith(("undet", "no c"))
    determined_rows = rows.filter_rows(~is_undetermined.to_numpy())
    wells.loc[~is_undetermined, "ct"] = determined_rows.get_numbers(ct_column)
    replicate_keys = [wells[name] for name in (*DESIGN_LABELS, "gene")]
    is_undetected = is_undetermined.groupby(replicate_keys).transform("all")
    reference_gene = spec.reference.upper()
    wells.loc[is_undetected & (wells["gene"] != reference_gene), "ct"] = _LAST_QPCR_CYCLE
    if reference_gene not in set(wells["gene"]):
        raise table.file.make_error(
            f"it has no wells of `{spec.reference}`. Name yours as `reference`."
        )
    return wells


def _find_label_columns(table: InputTable) -> dict[str, int]:
    """Return the column index of each design factor that the table has."""
    columns = {
        label: table.find_column(names, prefixes=_CELLPROFILER_PREFIXES)
        for label, names in DESIGN_LABELS.items()
    }
    return {label: column for label, column in columns.items() if column is not None}


def _parse_design_labels(rows: RowBatch) -> pd.DataFrame:
    """Return a column for each of the `DESIGN_LABELS`. Only `condition` has no default."""
    table = rows.table
    table.require_column(*DESIGN_LABELS["condition"], prefixes=_CELLPROFILER_PREFIXES)
    batch_names = {
        name
        for name in DESIGN_LABELS["batch"]
        if table.find_column([name], prefixes=_CELLPROFILER_PREFIXES) is not None
    }
    if batch_names == {"experiment", "replicate"}:
        raise table.file.make_error(
            "it has both `experiment` and `replicate`. Rename the one that numbers "
            "independent repeats to `batch`."
        )
    defaults = {"cell_line": DEFAULT_LABEL, "batch": DEFAULT_LABEL, "flow_rate": "", "outlet": ""}
    labels = {
        label: _parse_label_column(rows, column)
        for label, column in _find_label_columns(table).items()
    }
    return pd.DataFrame(defaults | labels)


def _parse_label_column(rows: RowBatch, column: int) -> pd.Series:
    """Unify labels that differ only in letter case, spacing, a final `.0` or order around `+`."""
    labels = rows.get_series(column)
    labels = labels.map({label: _clean_label(label) for label in labels.unique()})
    is_missing = labels.str.lower().isin(MISSING_TOKENS).to_numpy()
    rows.raise_for_rows(is_missing, column, "is empty. Fill in every row.")
    first_label_by_key: dict[tuple[str, ...], str] = {}
    canonical_labels = {}
    for label in labels.unique():
        key = parse_condition_genes(label.casefold())
        first_label_by_key.setdefault(key, re.sub(r"\s*\+\s*", "+", label))
        canonical_labels[label] = first_label_by_key[key]
    return labels.map(canonical_labels)


def _clean_label(label: str) -> str:
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", normalize("NFKC", label))
