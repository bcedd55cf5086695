"""Epigenomic data: peaks, chromatin states, signals, loops, cell-type signals and allelic reads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.genome.intervals import GenomeAxis
from pipelines.readers.annotations.gene_names import strip_ensembl_versions
from pipelines.readers.annotations.intervals import (
    AnnotationFile,
    IntervalFile,
    find_coordinate_columns,
    parse_coordinates,
    read_intervals,
    require_annotation_build,
)
from pipelines.readers.files import FileSpec, InputFile
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table
from pipelines.readers.tables.text import open_headerless_table

TrackKind = Literal["peaks", "states", "signal", "loops"]

MAX_CHROMATIN_STATES = 100
MIN_ALLELIC_READS = 10
MIN_CELL_TYPES = 3

_BED_NAME_COLUMN = 3
# The chromosome, start and end of the first anchor, then of the second.
_LOOP_COLUMN_NAMES = [
    *(("chr1", "chrom1"), ("x1", "start1", "s1"), ("x2", "end1", "e1")),
    *(("chr2", "chrom2"), ("y1", "start2", "s2"), ("y2", "end2", "e2")),
]
_LABEL_NAMES = ("state", "label", "name")
_BED_ONLY_NAMES = ("strand", "thickstart")
_NON_SIGNAL_NAMES = ("name", "strand", "id", "gene", "geneid", "peakid", "width", "length", "")


class EpigenomeFile(AnnotationFile):
    """An epigenomic file. By default its `kind` is detected from its name and columns."""

    kind: TrackKind | None = None


@dataclass(frozen=True)
class EpigenomeTracks:
    """The tracks in one file: one per chromatin state or signal column, or else a single one.

    Attributes:
        kind: The type of the data.
        features: The tracks by name. Each has `chrom`, `first_pos`, `last_pos` and `value`, which
            is the arcsinh of a signal and otherwise 1. Loops are as `read_loops` returns them.
    """

    kind: TrackKind
    features: dict[str, pd.DataFrame]


def read_epigenome_tracks(
    spec: EpigenomeFile, study_directory: Path, build: str | None
) -> EpigenomeTracks:
    """Read peaks, chromatin states, signals or loops.

    Args:
        spec: The file and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.

    Raises:
        InterlociError: If the file is invalid, on another build, or not of the declared `kind`.
    """
    file, name = spec.resolve_file(study_directory), spec.get_name(study_directory)
    if spec.kind == "loops" or (spec.kind is None and _is_loop_file(file)):
        return EpigenomeTracks("loops", {name: read_loops(spec, study_directory, build)})
    intervals = read_intervals(file, spec, build)
    rows, track = intervals.rows, intervals.coordinates.assign(value=1.0)
    labels = _get_labels(rows)
    signal_columns = _find_signal_columns(rows)
    kind = spec.kind or _detect_kind(rows, labels, signal_columns)
    if kind == "signal" and signal_columns:
        return EpigenomeTracks(kind, _build_signal_tracks(name, track, rows, signal_columns))
    if kind == "states" and 0 < labels.nunique() <= MAX_CHROMATIN_STATES:
        return EpigenomeTracks(
            kind, {f"{name}: {state}": segments for state, segments in track.groupby(labels)}
        )
    if kind in ("signal", "states"):
        raise file.make_error(
            f"as `{kind}`, it needs a fourth column: numbers, or up to {MAX_CHROMATIN_STATES} "
            "labels."
        )
    return EpigenomeTracks("peaks", {name: track})


def _get_labels(rows: RowBatch) -> pd.Series:
    """Return the column that could hold chromatin states: by its name, or else the fourth."""
    if rows.table.column_count <= _BED_NAME_COLUMN:
        return pd.Series([], dtype="str")
    column = rows.table.find_column(_LABEL_NAMES)
    return rows.get_series(_BED_NAME_COLUMN if column is None else column)


def _find_signal_columns(rows: RowBatch) -> list[int]:
    """Return the columns that could hold signals. In a wide headerless BED, only the fourth can."""
    table = rows.table
    if any(table.column_names) or table.column_count == 4:
        return _find_numeric_columns(rows)
    return [_BED_NAME_COLUMN] if table.column_count > 4 else []


def _build_signal_tracks(
    name: str, track: pd.DataFrame, rows: RowBatch, columns: list[int]
) -> dict[str, pd.DataFrame]:
    tracks = {}
    for column in columns:
        track_name = f"{name}: {rows.table.column_names[column]}" if len(columns) > 1 else name
        tracks[track_name] = track.assign(value=np.arcsinh(rows.get_numbers(column))).dropna()
    return tracks


def _detect_kind(rows: RowBatch, labels: pd.Series, signal_columns: list[int]) -> TrackKind:
    table = rows.table
    if table.file.suffix.endswith("peak") or table.find_column(["signalvalue"]) is not None:
        return "peaks"
    is_bed = not any(table.column_names) or table.find_column(_BED_ONLY_NAMES) is not None
    has_signals = bool(signal_columns) and table.find_column(_LABEL_NAMES) not in signal_columns
    if has_signals and (table.column_count == 4 or not is_bed):
        return "signal"
    # States recur: on average, each labels at least five intervals.
    max_state_count = min(MAX_CHROMATIN_STATES, len(labels) // 5)
    return "states" if 2 <= labels.nunique() <= max_state_count else "peaks"


def _find_numeric_columns(rows: RowBatch) -> list[int]:
    """Return the mostly numeric columns, other than coordinates and known descriptions."""
    table = rows.table
    has_header = any(table.column_names)
    coordinate_columns = find_coordinate_columns(table) if has_header else [0, 1, 2]
    return [
        column
        for column, name in enumerate(table.column_names)
        if not (has_header and normalize_name(name) in _NON_SIGNAL_NAMES)
        and column not in coordinate_columns
        and rows.parse_column(column).is_invalid.mean() < 0.5
    ]


def _is_loop_file(file: InputFile) -> bool:
    return file.suffix == ".bedpe" or bool(_find_loop_columns(file))


def _find_loop_columns(file: InputFile) -> list[int]:
    """Return the indices of the six anchor columns, or none unless the header names them all."""
    table = open_table(file)
    candidates = [table.find_column(names) for names in _LOOP_COLUMN_NAMES]
    columns = [column for column in candidates if column is not None]
    return columns if len(columns) == len(candidates) else []


def read_loops(spec: IntervalFile, study_directory: Path, build: str | None) -> pd.DataFrame:
    """Read chromatin loops from BEDPE, or from a table with its columns such as HiCCUPS writes.

    Args:
        spec: The file and its options. Starts are 0-based unless `one_based` is true.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.

    Returns:
        `chrom`, `first_pos` and `last_pos` of the first anchor, and the same with the prefix
        `other_` for the second.
    """
    file = spec.resolve_file(study_directory)
    file_build = require_annotation_build(file, spec, "", build)
    columns = _find_loop_columns(file)
    if columns:
        table = open_table(file)
    else:
        table, columns = open_headerless_table(file, separator=None), list(range(6))
    if table.column_count < 6:
        raise file.make_error(
            "a loop needs six columns: the chromosome, start and end of each anchor."
        )
    rows = table.read_all_rows().drop_total_rows(0)
    first_anchors, second_anchors = (
        parse_coordinates(rows, anchor_columns, build or file_build, zero_based=not spec.one_based)
        for anchor_columns in (columns[:3], columns[3:])
    )
    return first_anchors.join(second_anchors.add_prefix("other_"))


def map_loop_anchors(axis: GenomeAxis, loops: pd.DataFrame) -> IntArray:
    """Convert loop anchors to genome-wide coordinates.

    Args:
        axis: The genome-wide coordinate system.
        loops: A result of `read_loops`.

    Returns:
        The start and end of the first anchor, then of the second; shape (n_loops, 4).
    """
    second_anchors = loops.filter(like="other_").rename(
        columns=lambda name: name.removeprefix("other_")
    )
    return np.column_stack(
        [
            axis(anchors, position_column)
            for anchors in (loops, second_anchors)
            for position_column in ("first_pos", "last_pos")
        ]
    )


def read_cell_type_signals(
    regions: IntervalFile, genes: FileSpec | None, study_directory: Path, build: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame | None]:
    """Read the signals of regions, and optionally the expression of genes, across cell types.

    Args:
        regions: Intervals with one numeric column per cell type.
        genes: A table with gene names in its first column, and one column per cell type.
        study_directory: The directory that relative paths start from.
        build: The study's genome build, if known.

    Returns:
        The regions' coordinates; their signals, shape (n_regions, n_cell_types); and the
        expression by upper-case gene name, shape (n_genes, n_cell_types), or None. Values are
        arcsinh-transformed, and limited to the cell types that both files have.

    Raises:
        InterlociError: If there are fewer than three such cell types.
    """
    file = regions.resolve_file(study_directory)
    intervals = read_intervals(file, regions, build)
    signals = _parse_cell_type_matrix(intervals.rows)
    expression = None
    if genes:
        file = genes.resolve_file(study_directory)
        rows = open_table(file).read_all_rows().drop_total_rows(0)
        gene_names = strip_ensembl_versions(rows.get_series(0).str.upper())
        expression = _parse_cell_type_matrix(rows).set_axis(gene_names)
        shared_cell_types = signals.columns.intersection(expression.columns)
        signals = signals[shared_cell_types]
        expression = expression.loc[~expression.index.duplicated(), shared_cell_types]
    if signals.shape[1] < MIN_CELL_TYPES:
        raise file.make_error(
            f"a correlation needs {MIN_CELL_TYPES} cell types, in columns that have the same "
            f"names in every file, and there are {signals.shape[1]}."
        )
    return intervals.coordinates, signals, expression


def _parse_cell_type_matrix(rows: RowBatch) -> pd.DataFrame:
    columns = _find_numeric_columns(rows)
    cell_types = [normalize_name(rows.table.column_names[column]) for column in columns]
    return pd.DataFrame(np.arcsinh(rows.get_number_matrix(columns)), columns=cell_types)


def read_allelic_counts(
    spec: IntervalFile, study_directory: Path, build: str | None
) -> pd.DataFrame:
    """Read allele-specific read counts at the sites that have enough reads, of both alleles.

    Args:
        spec: A table with 1-based positions, and its options.
        study_directory: The directory that a relative path starts from.
        build: The study's genome build, if known.

    Returns:
        One row per site: `chrom`, `pos`, `depth`, and `imbalance`, which is |ref - alt| / depth.
        If a site has several rows, such as one per sample, these are their means.
    """
    file = spec.resolve_file(study_directory)
    table = open_table(file)
    file_build = require_annotation_build(file, spec, "", build)
    chrom_column = table.find_column(("chrom", "chr", "contig", "chromosome"))
    pos_column = table.find_column(("pos", "position"))
    ref_column = table.find_column(("refcount", "refreads", "refcounts"))
    alt_column = table.find_column(("altcount", "altreads", "altcounts"))
    if chrom_column is None or pos_column is None or ref_column is None or alt_column is None:
        raise file.make_error("it needs columns named `chrom`, `pos`, `ref_count` and `alt_count`.")
    rows = table.read_all_rows().drop_total_rows(0)
    sites = parse_coordinates(
        rows, [chrom_column, pos_column, pos_column], build or file_build, zero_based=False
    )
    counts = rows.get_number_matrix([ref_column, alt_column])
    sites = sites.assign(
        pos=sites["first_pos"], depth=counts.sum(axis=1), difference=np.ptp(counts, axis=1)
    )
    sites = sites[(sites["depth"] >= MIN_ALLELIC_READS) & (counts.min(axis=1) > 0)]
    sites = sites.assign(imbalance=sites["difference"] / sites["depth"])
    return sites.groupby(["chrom", "pos"], as_index=False)[["depth", "imbalance"]].mean()
