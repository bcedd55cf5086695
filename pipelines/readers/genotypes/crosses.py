"""Genotypes of R/qtl and R/qtl2 crosses, which are matrices with known codes."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.calls import Calls
from compute.core.arrays import IntArray
from pipelines.readers.crosses.qtl2 import Qtl2ControlFile, Qtl2Settings
from pipelines.readers.crosses.rqtl import RqtlCross, read_rqtl_cross
from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.base import CallReader, OpenGenotypeFile, ReadRequest
from pipelines.readers.genotypes.codes import CodeTable, GenotypeCode, build_code_table
from pipelines.readers.genotypes.cross_codes import infer_cross_codes
from pipelines.readers.genotypes.maps import MarkerMap, read_marker_map
from pipelines.readers.genotypes.matrix import read_call_table
from pipelines.readers.genotypes.spool import concatenate_readers
from pipelines.readers.samples.ids import assign_sex
from pipelines.readers.tables.base import InputTable
from pipelines.readers.tables.opening import open_table

_HOMOZYGOUS_CROSS_TYPES = ("riself", "risib", "dh", "haploid")
_DIRECTIONAL_CROSS_TYPES = ("f2", "risib")  # their `cross_info` is the direction
_SEX_CODES = {"0": "female", "1": "male"}
_DIRECTION_CODES = {"0": 0, "1": 1}


def read_rqtl(request: ReadRequest) -> OpenGenotypeFile:
    """Read the genotypes of an R/qtl cross, with its `sex` and `pgm`. Partial calls are missing.

    Args:
        request: Its `file` is the cross.
    """
    cross = read_rqtl_cross(request.file)
    codes, note = resolve_rqtl_codes(request, count_rqtl_calls(cross))
    genotypes = read_call_table(request, cross.markers, codes, None, "rows")
    rows = cross.measurements.read_all_rows()
    columns = (cross.measurements.find_column([name]) for name in ("sex", "pgm"))
    sexes, directions = (
        None if column is None else rows.get_series(column).set_axis(cross.sample_ids)
        for column in columns
    )
    return replace(
        genotypes,
        format="R/qtl cross",
        samples=_assign_pedigree(genotypes.samples, sexes, directions),
        is_cross=True,
        notes=[*genotypes.notes, note] if note else genotypes.notes,
    )


def count_rqtl_calls(cross: RqtlCross) -> Counter[str]:
    """Return the number of calls of `cross` that have each code."""
    cells, indices = cross.markers.read_all_rows().encode_cells()
    counts = np.bincount(indices[:, -len(cross.sample_ids) :].ravel(), minlength=len(cells))
    return +Counter(dict(zip(cells.to_pylist(), counts.tolist(), strict=True)))


def resolve_rqtl_codes(
    request: ReadRequest, cell_counts: Counter[str]
) -> tuple[CodeTable, str | None]:
    """Return the `codes` of `request`, or else those that `cell_counts` imply, with any note."""
    if request.spec.codes:
        return build_code_table(request.spec.codes), None
    return infer_cross_codes(cell_counts)


def read_rqtl2(request: ReadRequest) -> OpenGenotypeFile:
    """Read the genotypes of an R/qtl2 cross, with its sex and direction.

    Args:
        request: Its `file` is the control file, or a zip file of the cross.
    """
    control = Qtl2ControlFile.read(request.file)
    settings = control.settings
    marker_map = read_qtl2_map(control, "pmap") or read_qtl2_map(control, "gmap")
    genotypes = read_qtl2_calls(request, control, "geno", build_qtl2_codes(settings), marker_map)
    sexes, directions = control.read_pedigree_columns("sex"), None
    if settings.crosstype in _DIRECTIONAL_CROSS_TYPES:
        directions = control.read_pedigree_columns("cross_info")
    first_columns = (None if cells is None else cells.iloc[:, 0] for cells in (sexes, directions))
    variants, chromosomes = genotypes.variants, genotypes.variants["chrom"]
    is_x = pc.is_in(chromosomes, pa.array(settings.x_chr or [], pa.string()))
    return replace(
        genotypes,
        format=f"R/qtl2 cross ({settings.crosstype})",
        samples=_assign_pedigree(genotypes.samples, *first_columns),
        variants=variants.set_column(1, "chrom", pc.if_else(is_x, "X", chromosomes)),
        max_dosage=2,
        is_haploid=settings.crosstype == "haploid",
        is_cross=True,
    )


def read_qtl2_calls(
    request: ReadRequest,
    control: Qtl2ControlFile,
    key: str,
    codes: CodeTable,
    marker_map: MarkerMap | None = None,
) -> OpenGenotypeFile:
    """Read files of different markers as one. A sample that a file lacks has no calls in it.

    Args:
        request: The scratch directory and the time limit.
        control: The control file.
        key: `geno` or `founder_geno`.
        codes: The meaning of each cell.
        marker_map: The markers' positions.
    """
    marker_axis = "rows" if getattr(control.settings, f"{key}_transposed") else "columns"
    files = [
        read_call_table(
            request, _open_call_table(file, marker_axis), codes, marker_map, marker_axis
        )
        for file in control.resolve_files(key)
    ]
    samples = pd.concat(file.samples for file in files).drop_duplicates("sample", ignore_index=True)
    readers = []
    for file in files:
        columns = pd.Index(file.samples["sample"]).get_indexer(samples["sample"])
        is_aligned = np.array_equal(columns, np.arange(len(samples)))
        reader = file.read_rows if is_aligned else partial(_read_columns, file.read_rows, columns)
        readers.append((len(file.variants), reader))
    return replace(
        files[0],
        samples=samples.assign(number=np.arange(len(samples))),
        variants=pa.concat_tables(file.variants for file in files),
        read_rows=concatenate_readers(readers),
    )


def _open_call_table(file: InputFile, marker_axis: str) -> InputTable:
    """Open a matrix whose first column has the IDs, whatever its header is."""
    table = open_table(file)
    id_name = "marker" if marker_axis == "rows" else "id"
    return table.rename_columns([id_name, *table.column_names[1:]])


def _read_columns(read_rows: CallReader, columns: IntArray, rows: IntArray) -> Calls:
    return Calls.from_dosages(
        np.where(columns < 0, np.nan, read_rows(rows).to_dosages()[:, columns])
    )


def build_qtl2_codes(settings: Qtl2Settings) -> CodeTable:
    """Return the meaning of each code of a control file's `settings`. Partial calls are missing."""
    # Two-parent inbred lines have genotypes 1 and 2, unless a third code makes 2 the heterozygote.
    has_two_genotypes = settings.crosstype in _HOMOZYGOUS_CROSS_TYPES and (
        3 not in settings.genotypes.values()
    )
    dosage_by_genotype = {1: 0, 2: 2} if has_two_genotypes else {1: 0, 2: 1, 3: 2}
    other_allele, effect_allele = settings.alleles if len(settings.alleles) == 2 else ("A", "B")
    codes: dict[str, GenotypeCode | None] = dict.fromkeys(settings.missing)
    for text, genotype in settings.genotypes.items():
        dosage = dosage_by_genotype.get(genotype)
        codes[text] = None if dosage is None else GenotypeCode(dosage, effect_allele, other_allele)
    return codes


def read_qtl2_map(control: Qtl2ControlFile, key: str) -> MarkerMap | None:
    """Read the map that `control` names under `key`, `pmap` or `gmap`, or return None."""
    unit = "mb" if key == "pmap" else "cm"
    maps = [read_marker_map(file, pos_unit=unit) for file in control.resolve_files(key)]
    if not maps:
        return None
    markers = pd.concat(marker_map.markers for marker_map in maps)
    return MarkerMap(markers[~markers.index.duplicated()], maps[0].unit)


def _assign_pedigree(
    samples: pd.DataFrame, sexes: pd.Series | None, directions: pd.Series | None
) -> pd.DataFrame:
    """Add the `sexes` and `directions`, which are text by sample ID, to a sample table."""

    def align_cells(cells: pd.Series) -> pd.Series:
        aligned = samples["individual"].map(cells[~cells.index.duplicated()])
        return aligned.fillna("").astype(str).str.removesuffix(".0")

    if sexes is not None:
        cells = align_cells(sexes)
        # With codes 1 and 2, the sex that 1 stands for is unknown.
        samples = assign_sex(samples, cells, {} if (cells == "2").any() else _SEX_CODES)
    if directions is not None:
        samples = samples.assign(cross_direction=align_cells(directions).map(_DIRECTION_CODES))
    return samples
