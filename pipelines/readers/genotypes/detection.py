"""Detection of a genotype file's format, from its name or else from its first rows."""

import re
from pathlib import Path

import pyarrow as pa

from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.base import ReadRequest
from pipelines.readers.genotypes.file_sets import (
    GenotypeFormat,
    find_plink_files,
    get_format_by_name,
)
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.numbers import parse_numbers
from pipelines.readers.tables.opening import PARQUET_SUFFIXES, read_leading_rows

_FORMAT_BY_HEADER: dict[tuple[str, ...], GenotypeFormat] = {
    ("rs", "alleles", "chrom", "pos", "strand"): "hapmap",
    ("fid", "iid", "pat", "mat", "sex"): "raw",
    ("chr", "snp", "cm", "pos", "counted"): "traw",
}
_INSPECTED_ROW_COUNT = 3
_BIMBAM_ALLELE = re.compile(r"[A-Z]|[ACGT]+|[-*]")


def detect_file_format(request: ReadRequest) -> GenotypeFormat | None:
    """Return the format of the file of `request`, or None if nothing shows it.

    Raises:
        InterlociError: If the file is missing or unreadable, or is a prefix of several file sets.
    """
    file, spec = request.file, request.spec
    if not file.path.is_file():
        _explain_missing_file(request)
    file.require_readable()
    stated_format = spec.format or get_format_by_name(file)
    if stated_format or spec.codes or spec.markers:
        return spec.detect_format(file)
    return _detect_format_by_content(file) or spec.detect_format(file)


def _explain_missing_file(request: ReadRequest) -> None:
    file, spec = request.file, request.spec
    if file.label not in spec.file:
        raise file.make_error(
            "it is missing, although a companion file or index with its name exists. Restore it "
            "or, to go without its variants, remove those files too."
        )
    prefix = str(Path(file.label).expanduser())
    formats = list(find_plink_files(prefix, request.study_directory, spec.format))
    if len(formats) > 1:
        raise file.make_error(
            f"this prefix has files in several formats. Set `format` to {' or '.join(formats)}."
        )


def _detect_format_by_content(file: InputFile) -> GenotypeFormat | None:
    if file.suffix in PARQUET_SUFFIXES:
        return None
    rows = [cells for _, cells in read_leading_rows(file)]
    for cells in rows:
        if format := _FORMAT_BY_HEADER.get(tuple(map(normalize_name, cells[:5]))):
            return format
    return "bimbam" if all(map(_is_bimbam_row, rows[:_INSPECTED_ROW_COUNT])) else None


def _is_bimbam_row(cells: list[str]) -> bool:
    if not any(cells[3:]) or not all(map(_BIMBAM_ALLELE.fullmatch, cells[1:3])):
        return False
    dosages = parse_numbers(pa.array(cells[3:]), None)
    return not (dosages.is_invalid.any() or (dosages.values > 2).any())
