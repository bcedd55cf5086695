"""Genomic intervals, from BED and related formats or from a table with a header."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipelines.readers.files import FileSpec, InputFile, NamedFileSpec
from pipelines.readers.sumstats.builds import select_build_evidence
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table, read_raw_rows
from pipelines.readers.tables.text import open_headerless_table
from pipelines.readers.variants import map_batch_chromosomes, require_matching_build

BED_SUFFIXES = (".bed", ".narrowpeak", ".broadpeak", ".gappedpeak", ".bedgraph", ".bdg", ".bg")

_CHROM_NAMES = (
    *("chrom", "chr", "chromosome", "chromosomename", "chromosomescaffoldname"),
    *("seqname", "seqnames", "seqid"),
)
_START_NAMES = (
    *("start", "chromstart", "txstart", "genestartbp", "startposition", "genestart"),
    *("startbp", "firstpos"),
)
_END_NAMES = (
    *("end", "chromend", "txend", "stop", "geneendbp", "endposition", "geneend"),
    *("endbp", "lastpos"),
)
_COORDINATE_NAMES = (_CHROM_NAMES, _START_NAMES, _END_NAMES)
_UCSC_START_NAMES = ("chromstart", "txstart")
_HEADER_SEARCH_ROWS = 20


class IntervalFile(FileSpec):
    """A file with genomic coordinates.

    Attributes:
        one_based: Whether starts are 1-based. By default BED and UCSC tables are 0-based, and
            other tables 1-based.
        build: The genome build. By default it is detected from the file's header or name.
    """

    one_based: bool | None = None
    build: str | None = None


class AnnotationFile(IntervalFile, NamedFileSpec):
    """A file with genomic coordinates, and a `name` that identifies it in the results."""


@dataclass(frozen=True)
class IntervalTable:
    """The content of a file of intervals.

    Attributes:
        format: A description of the format.
        build: The file's declared or detected genome build, if any.
        coordinates: `chrom`, `first_pos` and `last_pos`, which are 1-based and inclusive.
        rows: All of the file's columns, for the same rows.
    """

    format: str
    build: str | None
    coordinates: pd.DataFrame
    rows: RowBatch


def find_coordinate_columns(table: InputTable) -> list[int]:
    """Return the indices of the chromosome, start and end columns; or none unless all exist.

    Args:
        table: A table with a header.
    """
    candidates = [table.find_column(names) for names in _COORDINATE_NAMES]
    columns = [column for column in candidates if column is not None]
    return columns if len(columns) == len(candidates) else []


def is_interval_file(file: InputFile) -> bool:
    """Return whether a file has a BED suffix, or a header with coordinates and no gene column.

    Args:
        file: A file that holds either intervals or gene names.
    """
    if file.suffix in BED_SUFFIXES:
        return True
    if file.suffix == ".gmt":
        return False
    for _, cells in read_raw_rows(file)[:_HEADER_SEARCH_ROWS]:
        names = {normalize_name(cell) for cell in cells}
        has_gene_column = any(name.startswith(("gene", "symbol")) for name in names)
        has_coordinates = all(names.intersection(synonyms) for synonyms in _COORDINATE_NAMES)
        if has_coordinates and not has_gene_column:
            return True
    return False


def read_intervals(
    file: InputFile, spec: IntervalFile, build: str | None, *, alternative_columns: str = ""
) -> IntervalTable:
    """Read a file of intervals.

    Args:
        file: BED, with or without a header, or a table with a header.
        spec: The file's options.
        build: The study's genome build, if known.
        alternative_columns: Text for the error message, naming other columns that the caller
            would have accepted.

    Raises:
        InterlociError: If coordinates are missing or invalid, or the file is on another build.
    """
    is_bed = file.suffix in BED_SUFFIXES
    table = open_table(file)
    columns = find_coordinate_columns(table)
    if is_bed and not columns:
        table, columns = open_headerless_table(file, separator=None), [0, 1, 2]
    if not columns or table.column_count < 3:
        raise file.make_error(
            f"it needs columns named {alternative_columns}`chrom`, `start` and `end`, or BED's "
            "first three and a name that ends in `.bed`."
        )
    file_build = require_annotation_build(file, spec, table.comments, build)
    rows = table.read_all_rows().drop_total_rows(0)
    if spec.one_based is None:
        zero_based = is_bed or table.find_column(_UCSC_START_NAMES) is not None
    else:
        zero_based = not spec.one_based
    coordinates = parse_coordinates(rows, columns, file_build or build, zero_based=zero_based)
    return IntervalTable("BED" if is_bed else table.format, file_build, coordinates, rows)


def require_annotation_build(
    file: InputFile, spec: IntervalFile, header: str, study_build: str | None
) -> str | None:
    """Return a file's genome build, if known, after checking it against the study's.

    Args:
        file: The file, whose name counts only if its options and header state no build.
        spec: The file's options, which may declare its build.
        header: Text from the file that may show its build.
        study_build: The study's build, if known.

    Raises:
        InterlociError: If the builds differ.
    """
    remedy = "Use a file on the study's build; or, if that is wrong, set the file's `build`."
    evidence = select_build_evidence(file, [header], study_build)
    return require_matching_build(file, evidence, study_build, remedy, declared_build=spec.build)


def parse_coordinates(
    rows: RowBatch,
    columns: list[int],
    build: str | None,
    *,
    zero_based: bool,
    seen_chromosomes: set[str] | None = None,
) -> pd.DataFrame:
    """Parse intervals as `chrom`, `first_pos` and `last_pos`, which are 1-based and inclusive.

    Args:
        rows: Rows of a table.
        columns: The indices of the chromosome, start and end columns.
        build: The genome build, which decides the standard chromosome names.
        zero_based: Whether intervals are 0-based and half-open, as in BED. An empty interval then
            becomes one base.
        seen_chromosomes: For a file that is read in batches, the Roman numerals in the earlier
            ones, which decide whether `X` is one. It is updated.

    Raises:
        InterlociError: If a start is missing or before the first base, or an end precedes it.
    """
    chrom_column, start_column, end_column = columns
    starts = rows.get_numbers(start_column, integer=True)
    ends = rows.get_numbers(end_column, integer=True)
    first_positions = starts + 1 if zero_based else starts
    # The comparisons are negated so that NaN is invalid too.
    rows.raise_for_rows(
        ~(first_positions >= 1),
        start_column,
        "should be a position. If the file counts from 0, set `one_based: false`.",
    )
    rows.raise_for_rows(
        ~(ends >= starts), end_column, "should be a position at or after the start."
    )
    names = rows.get_series(chrom_column)
    seen_chromosomes = set() if seen_chromosomes is None else seen_chromosomes
    mapping = map_batch_chromosomes(rows.table.file, names.unique(), seen_chromosomes, build)
    return pd.DataFrame(
        {
            "chrom": names.map(mapping),
            "first_pos": first_positions.astype(int),
            "last_pos": np.maximum(first_positions, ends).astype(int),
        }
    )
