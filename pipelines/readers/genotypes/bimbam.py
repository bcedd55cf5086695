"""BIMBAM mean genotypes, as GEMMA reads them. The first of a row's two alleles is counted."""

from dataclasses import replace

import pandas as pd

from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.base import OpenGenotypeFile, ReadRequest, build_variant_table
from pipelines.readers.genotypes.dosage_rows import spool_dosage_rows
from pipelines.readers.genotypes.maps import MarkerMap, build_marker_map, look_up_markers
from pipelines.readers.genotypes.plink import read_any_marker_map
from pipelines.readers.samples.ids import build_numbered_samples
from pipelines.readers.samples.lists import read_ordered_samples
from pipelines.readers.tables.numbers import is_number_or_missing
from pipelines.readers.tables.opening import open_table_without_header, read_leading_rows

_DESCRIPTION_COLUMN_COUNT = 3  # the variant's ID, the effect allele and the other allele
_ANNOTATION_COLUMNS = {"bp": 1, "chrom": 2}


def read_bimbam(request: ReadRequest) -> OpenGenotypeFile:
    """Stream a BIMBAM mean genotype file into a temporary file of packed dosages.

    Args:
        request: Its `file` holds the genotypes. Its options name the annotation (`map`) and any
            list of the samples' IDs (`sample`).
    """
    file, spec = request.file, request.spec
    table = open_table_without_header(file)
    sample_count = table.column_count - _DESCRIPTION_COLUMN_COUNT
    if sample_count < 1:
        raise file.make_error("each row should hold a variant's ID, two alleles and the dosages.")
    samples = _read_samples(request, sample_count)
    rows, read_rows, max_dosage = spool_dosage_rows(request, table, _DESCRIPTION_COLUMN_COUNT)
    names = pd.Index(rows.get_series(0))
    marker_map = None
    if spec.map:
        marker_map = _read_annotation(spec.map.resolve_file(request.study_directory))
    markers = look_up_markers(file, names, marker_map)
    genotypes = OpenGenotypeFile(
        "BIMBAM",
        samples,
        build_variant_table(
            names, markers["chrom"], markers["pos"], rows.get_text(1), rows.get_text(2)
        ),
        read_rows,
        position_unit=marker_map.unit if marker_map else "bp",
        notes=[] if spec.sample else ["The file has no sample IDs, so they are 1, 2 and so on."],
    )
    if max_dosage <= 1 and spec.ploidy != 2:
        return replace(genotypes, max_dosage=1, is_haploid=True)
    return genotypes


def _read_samples(request: ReadRequest, sample_count: int) -> pd.DataFrame:
    if not request.spec.sample:
        return build_numbered_samples(request.file, sample_count)
    sample_file = request.spec.sample.resolve_file(request.study_directory)
    samples = read_ordered_samples(sample_file)
    if len(samples) != sample_count:
        raise sample_file.make_error(
            f"it lists {len(samples):,} samples, and {request.file.label} has {sample_count:,}. "
            "List each sample once, in the order of the genotypes."
        )
    return samples


def _read_annotation(file: InputFile) -> MarkerMap:
    """Read GEMMA's headerless table of ID, position and chromosome, or else any other map."""
    if file.suffix not in (".bim", ".pvar", ".parquet"):
        _, cells = read_leading_rows(file)[0]
        if any(cells[2:3]) and is_number_or_missing(cells[_ANNOTATION_COLUMNS["bp"]]):
            rows = open_table_without_header(file).read_all_rows()
            return build_marker_map(rows, 0, _ANNOTATION_COLUMNS, negative_is_unknown=True)
    return read_any_marker_map(file)
