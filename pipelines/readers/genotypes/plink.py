"""PLINK 1 and PLINK 2 file sets. The effect allele is A1 in a `.bim`, and ALT in a `.pvar`."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.calls import Calls
from compute.core.arrays import ByteArray, IntArray
from compute.core.compiled import kernel
from pipelines.readers.files import COMPRESSION_SUFFIXES, InputFile
from pipelines.readers.genotypes.base import (
    POSITION_UNITS_PER_CM,
    OpenGenotypeFile,
    ReadRequest,
    build_variant_table,
)
from pipelines.readers.genotypes.byte_ranges import read_byte_ranges
from pipelines.readers.genotypes.file_sets import list_companion_files
from pipelines.readers.genotypes.maps import MarkerMap, read_marker_map
from pipelines.readers.genotypes.pgen import PgenCallReader
from pipelines.readers.genotypes.sites import IMPUTATION_QUALITY_KEYS
from pipelines.readers.samples.plink_tables import extract_plink_samples, open_plink_sample_table
from pipelines.readers.tables.base import InputTable, RowBatch
from pipelines.readers.tables.numbers import is_number, parse_numbers
from pipelines.readers.tables.opening import open_whitespace_table, read_leading_rows
from pipelines.readers.tables.text import open_headerless_table
from pipelines.readers.variants import replace_column

_MAP_COLUMNS = ("CHROM", "ID", "CM", "POS")
_BIM_COLUMNS = (*_MAP_COLUMNS, "ALT", "REF")
_BED_MAGIC = b"\x6c\x1b\x01"
_IMPUTATION_QUALITY_PATTERN = f"(?:^|;)(?:{'|'.join(IMPUTATION_QUALITY_KEYS)})=(?P<value>[^;]+)"


def read_bed(request: ReadRequest) -> OpenGenotypeFile:
    """Open a PLINK 1 file set. If every position is 0, the genetic map supplies the positions.

    Args:
        request: Its `file` is the `.bed`.
    """
    bed = request.file
    bim, fam = list_companion_files(bed, "bed")
    samples = _read_samples(fam)
    variants, _ = read_plink_sites(bim)
    bed = _decompress_file(bed, request.scratch_directory)
    _require_valid_bed(bed, len(samples), len(variants))
    row_bytes = (len(samples) + 3) // 4

    def read_rows(rows: IntArray) -> Calls:
        starts = len(_BED_MAGIC) + rows * row_bytes
        packed = read_byte_ranges(bed, starts, starts + row_bytes)
        _convert_bed_codes(packed)
        packed = packed.reshape(len(rows), row_bytes)
        packed[:, -1] &= 0xFF >> (2 * (-len(samples) % 4))
        return Calls(packed, len(samples))

    variants, position_unit = _fall_back_to_genetic_map(variants, bim)
    return OpenGenotypeFile("PLINK 1", samples, variants, read_rows, position_unit=position_unit)


@kernel
def _convert_bed_codes(packed: ByteArray) -> None:
    """Replace the codes for two copies, missing, one copy and none by those of `Calls`."""
    for index in range(len(packed)):
        byte = packed[index]
        packed[index] = (~byte & 0xAA) | ((byte ^ byte >> 1) & 0x55)


def _decompress_file(file: InputFile, scratch_directory: Path) -> InputFile:
    """Return `file`, or a temporary copy if it is compressed, for random access."""
    if file.path.suffix.lower() not in COMPRESSION_SUFFIXES:
        return file
    with (
        file.open_text() as stream,
        NamedTemporaryFile(dir=scratch_directory, delete=False) as copy,
    ):
        shutil.copyfileobj(stream.buffer, copy)
    return replace(file, path=Path(copy.name))


def _fall_back_to_genetic_map(variants: pa.Table, file: InputFile) -> tuple[pa.Table, str]:
    """Return the variants, in centimorgans if every position in `file` is 0, and their unit."""
    if pc.any(pc.not_equal(variants["pos"], 0)).as_py():
        return variants, "bp"
    positions, unit = parse_positions(_open_site_table(file).read_all_rows())
    return replace_column(variants, "pos", pa.array(positions)), unit


def parse_positions(rows: RowBatch) -> tuple[IntArray, str]:
    """Return the column POS of `rows` or, if it is 0 throughout, the column CM; and the unit."""
    names = rows.table.column_names
    positions = np.nan_to_num(rows.get_numbers(names.index("POS"), integer=True))
    if not positions.any() and "CM" in names:
        centimorgans = np.nan_to_num(rows.get_numbers(names.index("CM")))
        if centimorgans.any():
            return np.rint(centimorgans * POSITION_UNITS_PER_CM).astype(int), "cM"
    return positions.astype(int), "bp"


def read_pgen(request: ReadRequest) -> OpenGenotypeFile:
    """Open a PLINK 2 file set, with one variant per ALT allele.

    Args:
        request: Its `file` is the `.pgen`.
    """
    pgen = request.file
    pvar, psam = list_companion_files(pgen, "pgen")
    samples = _read_samples(psam)
    sites, header = read_plink_sites(pvar)
    variants, site_indices = split_multiallelic_sites(sites)
    pgen = _decompress_file(pgen, request.scratch_directory)
    reader = PgenCallReader(pgen, len(samples), len(sites), site_indices)
    return OpenGenotypeFile("PLINK 2", samples, variants, reader.read_rows, header=header)


def _read_samples(file: InputFile) -> pd.DataFrame:
    return extract_plink_samples(open_plink_sample_table(file).read_all_rows())


def read_map_rows(file: InputFile) -> RowBatch:
    """Read the `.map` file `file`, whose columns are CHROM, ID, an optional CM, and POS."""
    return _open_headerless_sites(file, _MAP_COLUMNS).read_all_rows()


def _open_headerless_sites(file: InputFile, names: tuple[str, ...]) -> InputTable:
    """Open a table that has the columns `names`, among which CM is optional."""
    table = open_whitespace_table(file, len(names) - 1)
    has_centimorgans = table.column_count != len(names) - 1
    return table.rename_columns([name for name in names if has_centimorgans or name != "CM"])


def read_any_marker_map(file: InputFile) -> MarkerMap:
    """Read a map of markers. An ID that is repeated in a PLINK file is left out of it.

    Args:
        file: A `.bim`, a `.pvar`, a headerless `.map`, or a table with a header.
    """
    if file.suffix in (".bim", ".pvar"):
        variants, unit = _fall_back_to_genetic_map(read_plink_sites(file)[0], file)
        markers = variants.to_pandas()
    elif file.suffix == ".map" and is_number([*filter(None, read_leading_rows(file)[0][1])][-1]):
        rows = read_map_rows(file)
        positions, unit = parse_positions(rows)
        markers = pd.DataFrame(
            {"variant": rows.get_series(1), "chrom": rows.get_series(0), "pos": positions}
        )
    else:
        return read_marker_map(file)
    return MarkerMap(markers.drop_duplicates("variant", keep=False).set_index("variant"), unit)


def read_plink_sites(file: InputFile) -> tuple[pa.Table, str]:
    """Read a PLINK variant file.

    Args:
        file: A `.bim` or `.pvar`.

    Returns:
        A variant table with one row per site, in which `effect_allele` may list several alleles
        separated by commas, as may `info` if it is text; and the file's comment lines.
    """
    table = _open_site_table(file)
    return pa.concat_tables(map(_parse_sites, table.iter_batches())), table.comments


def _open_site_table(file: InputFile) -> InputTable:
    table = _open_headerless_sites(file, _BIM_COLUMNS)
    for line in table.comments.splitlines():
        if line.startswith("#CHROM"):
            separator = "\t" if "\t" in line else " "
            table = open_headerless_table(file, line[1:].split(), separator=separator)
    missing_names = {"POS", "ID", "REF", "ALT"} - set(table.column_names)
    if missing_names:
        raise file.make_error(f"its header lacks {', '.join(sorted(missing_names))}.")
    return table


def _parse_sites(rows: RowBatch) -> pa.Table:
    columns = {name: index for index, name in enumerate(rows.table.column_names)}
    sites = build_variant_table(
        variant=rows.get_text(columns["ID"]),
        chrom=rows.get_text(columns["CHROM"]),
        pos=np.nan_to_num(rows.get_numbers(columns["POS"], integer=True)),
        effect_allele=rows.get_text(columns["ALT"]),
        other_allele=rows.get_text(columns["REF"]),
    )
    if "INFO" not in columns:
        return sites
    matches = pc.extract_regex(rows.get_text(columns["INFO"]), _IMPUTATION_QUALITY_PATTERN)
    return replace_column(sites, "info", matches.field("value").cast(pa.string()))


def _select_imputation_quality(scores: pa.Array, site_indices: IntArray) -> pa.Array:
    """Return each variant's score, from its site's text: one score, or one for each ALT."""
    score_lists = pc.split_pattern(scores, ",")
    values = parse_numbers(score_lists.flatten(), ".").values
    score_counts = score_lists.value_lengths().to_numpy()
    alt_indices = np.arange(len(site_indices)) - np.searchsorted(site_indices, site_indices)
    offsets = (np.cumsum(score_counts) - score_counts)[site_indices]
    indices = offsets + np.minimum(alt_indices, score_counts[site_indices] - 1)
    return pa.array(values[indices], from_pandas=True)


def split_multiallelic_sites(sites: pa.Table) -> tuple[pa.Table, IntArray]:
    """Split sites into one variant per ALT allele.

    Args:
        sites: A table from `read_plink_sites`.

    Returns:
        The variants, and the row index of each variant's site.
    """
    alt_alleles = pc.split_pattern(sites["effect_allele"].combine_chunks(), ",")
    site_indices = pc.list_parent_indices(alt_alleles).to_numpy()
    variants = replace_column(sites.take(site_indices), "effect_allele", alt_alleles.flatten())
    if pa.types.is_string(sites["info"].type):
        scores = _select_imputation_quality(sites["info"].combine_chunks(), site_indices)
        variants = replace_column(variants, "info", scores)
    return variants, site_indices


def _require_valid_bed(bed: InputFile, sample_count: int, variant_count: int) -> None:
    with bed.path.open("rb") as stream:
        if stream.read(len(_BED_MAGIC)) != _BED_MAGIC:
            raise bed.make_error("this is not a PLINK 1 `.bed` file. Rewrite it with `--make-bed`.")
    bytes_per_variant = (sample_count + 3) // 4
    expected_size = len(_BED_MAGIC) + variant_count * bytes_per_variant
    actual_size = bed.path.stat().st_size
    if actual_size != expected_size:
        raise bed.make_error(
            f"it has {actual_size:,} bytes, but the {variant_count:,} variants in the `.bim` and "
            f"the {sample_count:,} samples in the `.fam` need {expected_size:,}. One of the three "
            "is truncated, or they are from different sets."
        )
