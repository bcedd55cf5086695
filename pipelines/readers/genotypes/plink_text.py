"""PLINK's text formats: `.ped` with a `.map`, and the dosage exports `.raw` and `.traw`."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from compute.calls import Calls
from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.base import OpenGenotypeFile, ReadRequest, build_variant_table
from pipelines.readers.genotypes.dosage_rows import parse_dosages, spool_dosage_rows
from pipelines.readers.genotypes.file_sets import list_companion_files
from pipelines.readers.genotypes.maps import look_up_markers
from pipelines.readers.genotypes.plink import parse_positions, read_any_marker_map, read_map_rows
from pipelines.readers.genotypes.spool import spool_blocks
from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.plink_tables import FAM_COLUMNS, extract_plink_samples
from pipelines.readers.tables.base import RowBatch
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import open_table, open_whitespace_table

_UNKNOWN_ALLELE = "0"
_MISSING_ALLELES = (_UNKNOWN_ALLELE, "N", "NA", ".", "")
_RAW_DESCRIPTION_NAMES = ("fid", "iid", "sid", "pat", "mat", "sex", "phenotype")
_RAW_COLUMN_NAME = re.compile(r"(?P<variant>.+)_(?P<counted>[^_()]+)(\(/(?P<other>.+)\))?")
_TRAW_COLUMNS = ("CHROM", "ID", "CM", "POS", "COUNTED", "ALT")


def read_ped(request: ReadRequest) -> OpenGenotypeFile:
    """Read a `.ped` and its `.map`. The minor allele is counted, as in PLINK 1.9.

    The calls are held in memory, packed, to transpose them.

    Args:
        request: Its `file` is the `.ped`.
    """
    ped = request.file
    [map_file] = list_companion_files(ped, "ped")
    if request.spec.map:
        map_file = request.spec.map.resolve_file(request.study_directory)
    map_rows = read_map_rows(map_file)
    table = open_whitespace_table(ped, len(FAM_COLUMNS) + 1)
    call_column_count = table.column_count - len(FAM_COLUMNS)
    if call_column_count not in (len(map_rows), 2 * len(map_rows)):
        raise ped.make_error(
            f"its first row has {table.column_count:,} fields. It should have 6 that describe the "
            f"sample, and 2 for each of the {len(map_rows):,} variants in {map_file.label}."
        )
    table = table.rename_columns([*FAM_COLUMNS, *[""] * call_column_count])
    counter = _AlleleCounter(map_rows.get_text(1))
    descriptions, sample_blocks = [], []
    for rows in table.iter_batches():
        descriptions.append(rows.select_columns(list(range(len(FAM_COLUMNS)))))
        sample_blocks.append(counter.count_second_alleles(rows))
    is_flipped = counter.find_major_second_alleles()
    blocks = _flip_alleles(Calls.concatenate(sample_blocks).iter_transposed(), is_flipped)
    first_alleles, second_alleles = counter.get_allele_names()
    positions, position_unit = parse_positions(map_rows)
    return OpenGenotypeFile(
        "PLINK text",
        extract_plink_samples(RowBatch.concatenate(descriptions)),
        build_variant_table(
            map_rows.get_text(1),
            map_rows.get_text(0),
            positions,
            effect_allele=np.where(is_flipped, first_alleles, second_alleles),
            other_allele=np.where(is_flipped, second_alleles, first_alleles),
        ),
        spool_blocks(blocks, request.scratch_directory),
        position_unit=position_unit,
    )


class _AlleleCounter:
    """Finds each variant's two alleles in the rows of a `.ped`, and counts the second one."""

    def __init__(self, variant_ids: pa.Array) -> None:
        self._variant_ids = variant_ids
        self._codes = {_UNKNOWN_ALLELE: 0}
        self._alleles = np.zeros((2, len(variant_ids)), np.int32)  # codes, in order of appearance
        self._second_allele_excess = np.zeros(len(variant_ids))  # its copies, less the first's

    def count_second_alleles(self, rows: RowBatch) -> Calls:
        """Return the calls of `rows`, with a row per sample. A half-missing call is missing."""
        codes = self._encode_alleles(rows)
        is_unmatched = codes > 0
        for alleles in self._alleles:
            # An allele that is still unknown is the first one that nothing has matched.
            candidates = np.where(is_unmatched, codes, 0).reshape(-1, len(alleles))
            first_candidates = candidates[(candidates > 0).argmax(axis=0), np.arange(len(alleles))]
            np.copyto(alleles, first_candidates, where=alleles == 0)
            is_unmatched &= codes != alleles
        if is_unmatched.any():
            row, _, variant = np.argwhere(is_unmatched)[0]
            raise rows.table.file.make_error(
                f"variant {self._variant_ids[variant]} has a third allele. Write 0 for a missing "
                "allele.",
                line=int(rows.line_numbers[row]),
            )
        dosages = (codes == self._alleles[1]).sum(axis=1, dtype=np.float32)
        dosages[(codes == 0).any(axis=1)] = np.nan
        self._second_allele_excess += 2 * np.nansum(dosages - 1, axis=0)
        return Calls.from_dosages(dosages)

    def _encode_alleles(self, rows: RowBatch) -> NDArray[np.int32]:
        """Return allele codes, 0 for missing, shape (n_rows, 2, n_variants)."""
        distinct_cells, cell_indices = rows.encode_cells()
        cell_indices = cell_indices[:, len(FAM_COLUMNS) :]
        is_compound = cell_indices.shape[1] == len(self._variant_ids)  # as in `AG`, or `A G`
        codes = np.zeros((2, len(distinct_cells)), np.int32)
        for index in np.flatnonzero(np.bincount(cell_indices.ravel())):
            cell = distinct_cells[index].as_py().upper()
            alleles = [cell] * 2
            if is_compound and cell not in _MISSING_ALLELES:
                alleles = cell.split() if " " in cell else list(cell)
            if len(alleles) != 2:
                raise rows.table.file.make_error(
                    "a call does not have two alleles. Check that the `.map` belongs to this file.",
                    line=int(rows.line_numbers[(cell_indices == index).any(axis=1)][0]),
                )
            codes[:, index] = [self._encode_allele(allele) for allele in alleles]
        if is_compound:
            return codes[:, cell_indices].swapaxes(0, 1)
        return codes[0, cell_indices].reshape(len(rows), -1, 2).swapaxes(1, 2)

    def _encode_allele(self, allele: str) -> int:
        return 0 if allele in _MISSING_ALLELES else self._codes.setdefault(allele, len(self._codes))

    def get_allele_names(self) -> NDArray[np.object_]:
        """Return each variant's first and second allele, shape (2, n_variants)."""
        return np.array(list(self._codes), object)[self._alleles]

    def find_major_second_alleles(self) -> NDArray[np.bool_]:
        """Return where the second allele is more frequent or, in a tie, sorts before the first."""
        first_names, second_names = self.get_allele_names()
        excess = self._second_allele_excess
        return (excess > 0) | ((excess == 0) & (second_names < first_names))


def _flip_alleles(blocks: Iterator[Calls], is_flipped: NDArray[np.bool_]) -> Iterator[Calls]:
    start = 0
    for calls in blocks:
        dosages = calls.to_dosages()
        is_block_flipped = is_flipped[start : start + len(calls), None]
        yield Calls.from_dosages(np.where(is_block_flipped, 2 - dosages, dosages))
        start += len(calls)


def read_raw(request: ReadRequest) -> OpenGenotypeFile:
    """Read the output of `--export A` or `AD`, which is held in memory, packed, to transpose it.

    Args:
        request: Its `file` is the `.raw`. Its `map` option supplies the positions.
    """
    file, table = request.file, open_table(request.file)
    description_columns, names = [], {}
    for column, name in enumerate(table.column_names):
        if not name or normalize_name(name) in _RAW_DESCRIPTION_NAMES:
            description_columns.append(column)
        elif not (match := _RAW_COLUMN_NAME.fullmatch(name)):
            raise file.make_error(
                f"column {column + 1} is not named after a variant and its counted allele, as in "
                "`rs1_A`. For another table of dosages, set `format: matrix`.",
                line=table.header.line,
            )
        elif match["counted"] != "HET":  # the dominance coding adds nothing to the dosage
            names[column] = match.groupdict()
    if not names or table.find_column(["iid"]) is None:
        raise file.make_error("its header should have `IID`, and a column for each variant.")
    descriptions, sample_blocks = [], []
    for rows in table.iter_batches():
        descriptions.append(rows.select_columns(description_columns))
        sample_blocks.append(Calls.from_dosages(parse_dosages(rows, list(names))))
    variants, position_unit = _describe_raw_variants(request, pd.DataFrame(names.values()))
    return OpenGenotypeFile(
        "PLINK sample-major dosages",
        extract_plink_samples(RowBatch.concatenate(descriptions)),
        variants,
        spool_blocks(Calls.concatenate(sample_blocks).iter_transposed(), request.scratch_directory),
        position_unit=position_unit,
    )


def _describe_raw_variants(request: ReadRequest, names: pd.DataFrame) -> tuple[pa.Table, str]:
    """Return the variant table and the position unit, given the parts of each column's name."""
    marker_map = None
    if request.spec.map:
        marker_map = read_any_marker_map(request.spec.map.resolve_file(request.study_directory))
    markers = look_up_markers(request.file, pd.Index(names["variant"]), marker_map)
    is_swapped = markers["other_allele"] == names["counted"]
    mapped_alleles = markers["other_allele"].mask(is_swapped, markers["effect_allele"])
    mapped_alleles = mapped_alleles.where(
        is_swapped | (markers["effect_allele"] == names["counted"])
    )
    other_alleles = names["other"].astype(object).fillna(mapped_alleles).fillna(_UNKNOWN_ALLELE)
    variants = build_variant_table(
        names["variant"], markers["chrom"], markers["pos"], names["counted"], other_alleles
    )
    return variants, marker_map.unit if marker_map else "bp"


def read_traw(request: ReadRequest) -> OpenGenotypeFile:
    """Stream the output of `--export Av` into a temporary file of packed dosages.

    Args:
        request: Its `file` is the `.traw`.
    """
    table = open_table(request.file)
    sample_ids = table.column_names[len(_TRAW_COLUMNS) :]
    if not sample_ids or table.find_column(["counted"]) != _TRAW_COLUMNS.index("COUNTED"):
        raise request.file.make_error(
            "its header should be CHR, SNP, (C)M, POS, COUNTED, ALT and the samples.",
            line=table.header.line,
        )
    samples = _split_sample_ids(request.file, sample_ids)
    table = table.rename_columns([*_TRAW_COLUMNS, *[""] * len(sample_ids)])
    rows, read_rows, _ = spool_dosage_rows(request, table, len(_TRAW_COLUMNS))
    positions, position_unit = parse_positions(rows)
    chroms, ids, _, _, counted_alleles, other_alleles = map(rows.get_text, range(6))
    return OpenGenotypeFile(
        "PLINK variant-major dosages",
        samples,
        build_variant_table(ids, chroms, positions, counted_alleles, other_alleles),
        read_rows,
        position_unit=position_unit,
    )


def _split_sample_ids(file: InputFile, joined_ids: list[str]) -> pd.DataFrame:
    """Split `FID_IID` where every ID has one reading. Otherwise, the joined IDs are the IIDs."""
    families, individuals = [], []
    for joined_id in joined_ids:
        half = joined_id[: len(joined_id) // 2]
        family, _, individual = joined_id.partition("_")
        if joined_id == f"{half}_{half}":
            family = individual = half
        elif not individual or (family != "0" and "_" in individual):
            return build_sample_table(file, joined_ids)
        families.append(family)
        individuals.append(individual)
    return build_sample_table(file, individuals, families)
