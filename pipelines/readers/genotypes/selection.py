"""Which of the genotype files' variants are stored, in what order, and under which IDs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, IntArray
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.maps import MARKER_COLUMN_NAMES
from pipelines.readers.genotypes.plink import read_plink_sites
from pipelines.readers.tables.column_names import normalize_name
from pipelines.readers.tables.opening import read_raw_rows
from pipelines.readers.variants import MISSING_VARIANT_IDS, assign_unique_ids, compute_genome_order

# An overlapping deletion, which has its own record; and "any other allele" in a genomic VCF.
_PLACEHOLDER_ALLELES = ("*", "<NON_REF>", "<*>")
_HEADER_SEARCH_ROWS = 10


def select_variants(
    variants: pa.Table, exclusion_file: InputFile | None, notes: list[str]
) -> tuple[pa.Table, IntArray]:
    """Return the variants to store, in genome order with unique IDs, and their row indices.

    Args:
        variants: The variants of all files, with standard chromosome names.
        exclusion_file: A list of variants to omit, by their IDs in the files or in the store.
        notes: Receives a note for each kind of variant that is omitted, renamed or unplaced.
    """
    rows = compute_genome_order(variants)
    # PLINK can put either allele first, so a placeholder can be the other allele too.
    is_placeholder = _is_in(variants["effect_allele"], _PLACEHOLDER_ALLELES) | _is_in(
        variants["other_allele"], _PLACEHOLDER_ALLELES
    )
    omissions = {
        "variants have a negative position, PLINK's mark to omit": variants["pos"].to_numpy() < 0,
        "alleles are `*` or `<NON_REF>`, which are not variants and are omitted": is_placeholder,
    }
    for reason, is_omitted in omissions.items():
        if omitted_count := is_omitted[rows].sum():
            notes.append(f"{omitted_count:,} {reason}.")
            rows = rows[~is_omitted[rows]]
    variants = variants.take(rows)
    if not len(rows):
        return variants, rows
    file_ids = variants["variant"]
    variants, renamed_count = assign_unique_ids(variants)
    if renamed_count:
        notes.append(f"{renamed_count:,} variants had no unique ID, and are named by position.")
    if exclusion_file:
        ids = read_variant_list(exclusion_file)
        is_excluded = _is_in(file_ids, ids) | _is_in(variants["variant"], ids)
        notes.append(f"{is_excluded.sum():,} variants are excluded, by a list of {len(ids):,} IDs.")
        variants, rows = variants.filter(~is_excluded), rows[~is_excluded]
    if unplaced_count := _is_in(variants["chrom"], [UNPLACED_CHROMOSOME]).sum():
        notes.append(f"{unplaced_count:,} variants have no position, and are on chromosome 0.")
    return variants, rows


def _is_in(values: pa.ChunkedArray, candidates: list[str] | tuple[str, ...]) -> BoolArray:
    return np.asarray(pc.is_in(values, pa.array(candidates, pa.string())), bool)


def read_variant_list(file: InputFile) -> list[str]:
    """Read the distinct variant IDs in a file.

    Args:
        file: A `.bim` or `.pvar`, a table with a column such as `SNP`, or IDs alone.
    """
    if file.suffix in (".bim", ".pvar"):
        ids = read_plink_sites(file)[0]["variant"].to_pylist()
    else:
        ids = _extract_listed_ids([cells for _, cells in read_raw_rows(file)])
    return sorted(set(ids) - set(MISSING_VARIANT_IDS.to_pylist()))


def _extract_listed_ids(rows: list[list[str]]) -> list[str]:
    for index, header in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        for column, name in enumerate(header):
            if normalize_name(name) in (*MARKER_COLUMN_NAMES, "id"):
                return [cells[column] for cells in rows[index + 1 :] if column < len(cells)]
    return [cell for cells in rows if not cells[0].startswith("#") for cell in cells]
