"""Genotype matrices: tables of calls with one marker per row or one marker per column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from compute.calls import Calls
from compute.core.arrays import IntArray
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.genotypes.base import (
    CallReader,
    OpenGenotypeFile,
    ReadRequest,
    build_variant_table,
)
from pipelines.readers.genotypes.codes import (
    STANDARD_CROSS_CODES,
    CallDecoder,
    CodeTable,
    build_code_table,
)
from pipelines.readers.genotypes.maps import (
    MARKER_COLUMN_NAMES,
    MarkerMap,
    find_map_columns,
    look_up_markers,
    make_unmapped_error,
    parse_marker_map,
)
from pipelines.readers.genotypes.plink import read_any_marker_map
from pipelines.readers.genotypes.spool import spool_blocks
from pipelines.readers.samples.id_columns import IdColumns, find_id_columns
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.column_names import SAMPLE_ID_NAMES, normalize_name
from pipelines.readers.tables.opening import open_table

_METADATA_COLUMN_NAMES = (
    *("note", "notes", "comment", "comments", "remark", "remarks"),
    *("sex", "phenotype", "pat", "mat"),
    *("maf", "eaf", "freq", "frequency", "callrate", "missing", "info", "r2", "hwe"),
)
_MARKER_NAME_PATTERN = r"(?i)(rs|snp|marker)[-_]?\d+|\w+:\d+.*"
_ALLELE_COLUMNS = ["effect_allele", "other_allele"]


@dataclass(frozen=True)
class _DecodedMatrix:
    """A matrix whose calls have been spooled.

    Attributes:
        samples: A sample table.
        embedded_map: Every marker in the file's order, with any map columns that the file has.
        allele_pair_indices: Each marker's index in the decoder's `allele_pairs`.
        read_rows: Reads the calls of any markers.
    """

    samples: pd.DataFrame
    embedded_map: MarkerMap
    allele_pair_indices: IntArray
    read_rows: CallReader


def read_matrix(request: ReadRequest) -> OpenGenotypeFile:
    """Read a genotype matrix, using the study's `codes`, `map` and `markers` options.

    Args:
        request: Its `file` is the matrix.
    """
    spec = request.spec
    if request.file.suffix == ".tped":
        raise request.file.make_error("a `.tped` is not read. Convert it with `--make-bed`.")
    marker_map = None
    if spec.map:
        marker_map = read_any_marker_map(spec.map.resolve_file(request.study_directory))
    codes = build_code_table(spec.codes) if spec.codes else None
    return read_call_table(request, open_table(request.file), codes, marker_map, spec.markers)


def read_call_table(
    request: ReadRequest,
    table: InputTable,
    codes: CodeTable | None,
    marker_map: MarkerMap | None,
    marker_axis: str | None,
) -> OpenGenotypeFile:
    """Decode a table of calls into a temporary file.

    Args:
        request: The study's options, the scratch directory and the time limit.
        table: The calls.
        codes: The meaning of each cell, or None for numeric dosages or the standard cross codes.
        marker_map: The markers' positions, or None to use the table's map columns, if any.
        marker_axis: "rows" or "columns", or None to detect it.

    Raises:
        InterlociError: If the axis is ambiguous, a call is invalid, or no marker is in the map.
    """
    first_batch = table.read_first_batch()
    decoder = CallDecoder(table, codes)
    has_marker_rows = (marker_axis or _detect_marker_axis(first_batch, marker_map)) == "rows"
    decode_matrix = _decode_marker_rows if has_marker_rows else _decode_marker_columns
    matrix = decode_matrix(request, first_batch, decoder)
    decoder.require_valid_calls()

    markers = matrix.embedded_map.markers
    if marker_map:
        map_names = _resolve_map_names(markers.index, marker_map)
        markers = look_up_markers(table.file, map_names, marker_map).set_axis(markers.index)
    coded_alleles = np.array(decoder.allele_pairs)[matrix.allele_pair_indices]
    is_haploid = decoder.max_possible_dosage <= 1 and request.spec.ploidy != 2
    return OpenGenotypeFile(
        f"matrix, a marker per {'row' if has_marker_rows else 'column'}",
        matrix.samples,
        _build_variants(markers, coded_alleles),
        matrix.read_rows,
        max_dosage=1 if is_haploid else 2,
        is_haploid=is_haploid,
        is_cross=decoder.codes is STANDARD_CROSS_CODES,
        position_unit=(marker_map or matrix.embedded_map).unit,
        notes=_describe_interpretation(table, decoder, codes),
    )


def _describe_interpretation(
    table: InputTable, decoder: CallDecoder, declared_codes: CodeTable | None
) -> list[str]:
    """Return notes on what the study file left to be detected."""
    notes = []
    if decoder.codes and not declared_codes:
        alleles = ", ".join(effect_allele for effect_allele, _ in decoder.allele_pairs[1:])
        notes.append(f"The calls are read as standard cross codes, counting {alleles}.")
    unused = [name for name in table.column_names if normalize_name(name) in _METADATA_COLUMN_NAMES]
    if unused:
        notes.append(f"Columns that are not used: {', '.join(unused)}.")
    return notes


def _build_variants(markers: pd.DataFrame, coded_alleles: np.ndarray) -> pa.Table:
    """Combine the map with the alleles that the codes name, shape (n_markers, 2)."""
    variants = markers.reindex(columns=["chrom", "pos", *_ALLELE_COLUMNS]).astype(object)
    variants = variants.reset_index(drop=True).fillna({"chrom": UNPLACED_CHROMOSOME, "pos": 0})
    alleles = pd.DataFrame(coded_alleles, columns=_ALLELE_COLUMNS)
    # Codes such as `GG: 0, AA: 2` decide which allele is counted, whichever the map calls ALT.
    is_swapped = (variants[_ALLELE_COLUMNS[::-1]].to_numpy() == alleles.to_numpy()).all(axis=1)
    variants.loc[is_swapped, _ALLELE_COLUMNS] = alleles[is_swapped]
    variants = variants.fillna(alleles)
    return build_variant_table(markers.index, *(variants[name] for name in variants))


def _resolve_map_names(names: pd.Index, marker_map: MarkerMap) -> pd.Index:
    """Return the map's names if `names` is `marker1`, `marker2` and so on, one per map row."""
    map_names = marker_map.markers.index
    numbers = [re.sub(r"^\D*", "", name) for name in names]
    is_serial = numbers == [str(number) for number in range(1, len(map_names) + 1)]
    if is_serial and not names.isin(map_names).any() and names[0] != "1":
        return map_names
    return names


def _detect_marker_axis(first_batch: RowBatch, marker_map: MarkerMap | None) -> str:
    """Return "rows" or "columns", from the map if possible, or else from the names."""
    table = first_batch.table
    row_names = first_batch.get_series(_find_marker_column(first_batch))
    if marker_map:
        map_names = marker_map.markers.index
        header_names = _resolve_map_names(pd.Index(table.column_names[1:]), marker_map)
        rows_are_mapped = row_names.isin(map_names).any()
        columns_are_mapped = header_names.isin(map_names).any()
        if not rows_are_mapped and not columns_are_mapped:
            raise make_unmapped_error(table.file, row_names, marker_map)
        if rows_are_mapped != columns_are_mapped:
            return "rows" if rows_are_mapped else "columns"
    if table.find_column(MARKER_COLUMN_NAMES) is not None or "chrom" in find_map_columns(table):
        return "rows"
    if row_names.str.fullmatch(_MARKER_NAME_PATTERN).mean() > 0.5:
        return "rows"
    if table.find_column(name for name in SAMPLE_ID_NAMES if name != "id") is not None:
        return "columns"
    raise table.file.make_error(
        "it is not clear whether markers or samples are in the rows. "
        "Set `markers: rows` or `markers: columns`."
    )


def _find_marker_column(first_batch: RowBatch) -> int:
    column = first_batch.table.find_column(MARKER_COLUMN_NAMES)
    return find_id_columns(first_batch).individual if column is None else column


def _find_call_columns(table: InputTable, excluded_columns: set[int]) -> list[int]:
    return [
        column
        for column, name in enumerate(table.column_names)
        if name
        and normalize_name(name) not in _METADATA_COLUMN_NAMES
        and column not in excluded_columns
    ]


def _find_embedded_map_columns(table: InputTable, marker_column: int) -> dict[str, int]:
    columns = find_map_columns(table)
    if "chrom" in columns:
        return columns
    has_positions = "bp" in columns or "cm" in columns
    if has_positions and 0 not in (marker_column, *columns.values()):
        return columns | {"chrom": 0}  # an unrecognised first column is the linkage group
    return {}  # without a map, a column named `Ref` or `MB` is a sample


def _decode_marker_rows(
    request: ReadRequest, first_batch: RowBatch, decoder: CallDecoder
) -> _DecodedMatrix:
    """Stream a matrix that has one marker per row."""
    table = first_batch.table
    marker_column = _find_marker_column(first_batch)
    map_columns = _find_embedded_map_columns(table, marker_column)
    description_columns = [marker_column, *map_columns.values()]
    call_columns = _find_call_columns(table, set(description_columns))
    samples = build_sample_table(
        table.file,
        [table.column_names[column] for column in call_columns],
        line_numbers=np.full(len(call_columns), table.header.line),
    )
    description_batches, allele_pair_indices = [], []

    def iter_call_blocks() -> Iterator[Calls]:
        for rows in request.budget.limit_items(table.iter_batches()):
            dosages, pair_indices = decoder.decode_calls(rows, call_columns, sample_axis=1)
            description_batches.append(rows.select_columns(description_columns))
            allele_pair_indices.append(pair_indices)
            yield Calls.from_dosages(dosages)

    read_rows = spool_blocks(iter_call_blocks(), request.scratch_directory)
    selected_map_columns = {role: index for index, role in enumerate(map_columns, start=1)}
    embedded_map = parse_marker_map(
        RowBatch.concatenate(description_batches), 0, selected_map_columns
    )
    return _DecodedMatrix(samples, embedded_map, np.concatenate(allele_pair_indices), read_rows)


def _decode_marker_columns(
    request: ReadRequest, first_batch: RowBatch, decoder: CallDecoder
) -> _DecodedMatrix:
    """Read a matrix that has one marker per column. It is held in memory, packed, to transpose."""
    table = first_batch.table
    id_columns = find_id_columns(first_batch)
    call_columns = _find_call_columns(table, set(id_columns.indices))
    if not call_columns:
        raise table.file.make_error("there are no markers.")
    id_batches, sample_blocks = [], []
    allele_pair_indices = np.zeros(len(call_columns), int)
    for rows in table.iter_batches():
        dosages, pair_indices = decoder.decode_calls(rows, call_columns, sample_axis=0)
        id_batches.append(rows.select_columns(id_columns.indices))
        sample_blocks.append(Calls.from_dosages(dosages))
        allele_pair_indices = np.maximum(allele_pair_indices, pair_indices)
    selected_id_columns = IdColumns(0, None if id_columns.family is None else 1)
    samples = selected_id_columns.extract_samples(RowBatch.concatenate(id_batches))
    marker_blocks = Calls.concatenate(sample_blocks).iter_transposed()
    read_rows = spool_blocks(marker_blocks, request.scratch_directory)
    markers = pd.DataFrame(index=pd.Index([table.column_names[column] for column in call_columns]))
    return _DecodedMatrix(samples, MarkerMap(markers, "bp"), allele_pair_indices, read_rows)
