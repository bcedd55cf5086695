"""The chromosomes, positions and alleles of imported variants, on the study's genome build."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, FloatArray
from compute.genome.alleles import align_alleles
from compute.genome.chromosomes import (
    UNPLACED_CHROMOSOME,
    is_human_build,
    map_chromosome_names,
)
from pipelines.readers.files import InputFile
from pipelines.readers.genotypes.plink import read_plink_sites, split_multiallelic_sites
from pipelines.readers.sumstats.builds import select_build_evidence
from pipelines.readers.sumstats.outcomes import RowOutcomes
from pipelines.readers.variants import (
    MISSING_VARIANT_IDS,
    normalize_variant_chromosomes,
    require_matching_build,
)

MAX_POSITION = 2**32

# Arrow arrays of shape (n_rows,): `variant`, `chrom`, `pos`, `effect_allele` and `other_allele`.
VariantColumns = dict[str, Any]

_MISSING_ALLELES = ("", ".", "NA", "#NA", "?")
_HUMAN_AUTOSOME_COUNT = 22


def parse_variant_columns(
    cells: dict[str, pa.Array],
    positions: FloatArray | None,
    build: str | None,
    outcomes: RowOutcomes,
    *,
    file_chromosomes: Sequence[str] = (),
) -> VariantColumns:
    """Normalize the columns that identify variants, and reject rows in which they are invalid.

    Args:
        cells: Text by role, shape (n_rows,). It must include `effect_allele`.
        positions: Shape (n_rows,). If None, every variant is at position 0 of chromosome 0.
        build: The file's genome build.
        outcomes: Updated with the rejected rows.
        file_chromosomes: The chromosome names in the file's other rows, where they decide
            whether `X` is a Roman numeral.

    Returns:
        The columns, with null for a missing ID or allele.
    """
    row_count = len(outcomes.is_kept)
    if positions is None or "chrom" not in cells:
        chrom, positions = pa.repeat(UNPLACED_CHROMOSOME, row_count), np.zeros(row_count)
    else:
        chrom = _map_distinct(
            cells["chrom"], lambda names: _parse_chromosomes(names, file_chromosomes, build)
        )
        outcomes.reject_rows("the chromosome is missing or impossible", _to_mask(chrom.is_null()))
        is_valid = (positions >= 0) & (positions < MAX_POSITION) & (positions == np.rint(positions))
        outcomes.reject_rows("the position is missing or impossible", ~is_valid)
        positions = np.where(is_valid, positions, 0)

    effect_allele, other_allele = _parse_allele_columns(cells)
    lacks_allele = _to_mask(effect_allele.is_null())
    if other_allele.null_count < row_count:  # otherwise the file has no other alleles at all
        lacks_allele = lacks_allele | _to_mask(other_allele.is_null())
    outcomes.reject_rows("an allele is missing", lacks_allele)
    outcomes.reject_rows(
        "the two alleles are the same", _to_mask(pc.equal(effect_allele, other_allele))
    )
    outcomes.reject_rows(
        "the site has several alleles, and the row does not show which two it compares",
        _has_comma(effect_allele) | _has_comma(other_allele),
    )
    ids = cells.get("variant", pa.repeat("", row_count)).cast(pa.string())
    return {
        "variant": pc.if_else(pc.is_in(ids, MISSING_VARIANT_IDS), None, ids),
        "chrom": chrom,
        "pos": pa.array(positions.astype(np.int64)),
        "effect_allele": effect_allele,
        "other_allele": other_allele,
    }


def _map_distinct(cells: pa.Array, convert: Callable[[list[str]], list[str | None]]) -> pa.Array:
    """Convert a column by passing each of its distinct values to `convert` once."""
    encoded = cells.dictionary_encode()
    return pa.array(convert(encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _to_mask(values: pa.Array) -> BoolArray:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def _has_comma(alleles: pa.Array) -> BoolArray:
    return _to_mask(pc.match_substring(alleles, ","))


def infer_omitted_alleles(cells: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Give each row of a multiallelic site, as its other allele, the one allele that has no row.

    PLINK 2 tests each allele against that one, but names it only in the optional column OMITTED.

    Args:
        cells: Text by role, shape (n_rows,). They are returned unchanged without `ref` and `alt`.
    """
    if not {"ref", "alt"} <= cells.keys():
        return cells
    is_unresolved = _has_comma(cells.get("other_allele", cells["alt"]))
    if not is_unresolved.any():
        return cells
    site_roles = [role for role in ("variant", "chrom", "pos", "ref", "alt") if role in cells]
    table = pa.table({role: cells[role] for role in (*site_roles, "effect_allele")})
    rows = list(zip(*table.filter(is_unresolved).to_pydict().values(), strict=True))
    untested: dict[tuple[str, ...], set[str]] = {}
    for *site, allele in rows:
        ref, alt = site[-2:]
        untested.setdefault(tuple(site), {ref, *alt.split(",")}).discard(allele)
    # Several remaining alleles keep a comma, so that the row is rejected.
    omitted = [",".join(untested[row[:-1]]) for row in rows]
    other_allele = _parse_allele_columns(cells)[1]
    resolved = pc.replace_with_mask(other_allele, is_unresolved, pa.array(omitted, pa.string()))
    return cells | {"other_allele": resolved.fill_null("")}


def _parse_allele_columns(cells: dict[str, pa.Array]) -> tuple[pa.Array, pa.Array]:
    """Return the effect allele and the other allele, which may come from `ref` and `alt`."""
    effect_allele = _map_distinct(cells["effect_allele"], _parse_alleles)
    if "other_allele" in cells:
        return effect_allele, _map_distinct(cells["other_allele"], _parse_alleles)
    if "ref" in cells and "alt" in cells:
        ref, alt = (_map_distinct(cells[role], _parse_alleles) for role in ("ref", "alt"))
        return effect_allele, pc.if_else(pc.equal(effect_allele, ref), alt, ref)
    return effect_allele, pa.nulls(len(effect_allele), pa.string())


def _parse_alleles(alleles: list[str]) -> list[str | None]:
    return [_parse_allele(allele) for allele in alleles]


def _parse_allele(allele: str) -> str | None:
    if allele == "TRUE":  # spreadsheets and R convert T to TRUE
        return "T"
    if re.fullmatch("[acgtnACGTN]+|[dirDIR]", allele):  # METAL writes alleles in lower case
        allele = allele.upper()
    return None if allele in _MISSING_ALLELES else allele


def _parse_chromosomes(
    names: list[str], file_chromosomes: Sequence[str], build: str | None
) -> list[str | None]:
    """Return the standard name of each chromosome, or None if it is missing or impossible."""
    standard_names = map_chromosome_names([*names, *file_chromosomes], build)

    def is_valid_name(name: str) -> bool:
        standard_name = standard_names[name]
        if standard_name == UNPLACED_CHROMOSOME:
            return "0" in name  # an explicit 0, as opposed to a missing value
        if standard_name.isdigit():
            return not is_human_build(build) or int(standard_name) <= _HUMAN_AUTOSOME_COUNT
        return not re.fullmatch(r"[-+.\d]+", standard_name)

    return [standard_names[name] if is_valid_name(name) else None for name in names]


def to_variant_columns(frame: pd.DataFrame, template: VariantColumns) -> VariantColumns:
    """Convert `frame` back to Arrow arrays with the types of `template`."""
    return {
        name: pa.array(frame[name].astype(object), values.type, from_pandas=True)
        for name, values in template.items()
    }


@dataclass(frozen=True)
class VariantLookup:
    """Positions and alleles by variant ID, for files that lack them, as METAL's and PLINK 1's do.

    Attributes:
        variants: A variant table indexed by ID. IDs that are repeated are omitted.
        build: The genome build that the file's header or name shows, if any.
    """

    variants: pd.DataFrame
    build: str | None

    @classmethod
    def read(
        cls, file: InputFile, build: str | None, *, is_build_declared: bool
    ) -> "VariantLookup":
        """Read the file that the `variants` option names.

        Args:
            file: A `.bim` or `.pvar`.
            build: The genome build of the summary statistics, which the file must not contradict.
            is_build_declared: Whether their `build` option gives it, so that the name is ignored.
        """
        sites, header = read_plink_sites(file)
        remedy = "List the variants on the build of the results, or correct that `build`."
        evidence = select_build_evidence(None if is_build_declared else file, [header], build)
        detected_build = require_matching_build(file, evidence, build, remedy)
        split_sites, _ = split_multiallelic_sites(sites)
        frame = normalize_variant_chromosomes(split_sites, build or detected_build).to_pandas()
        variants = frame.drop_duplicates("variant", keep=False).set_index("variant")
        variants.index.get_indexer([""])  # builds the index's hash table before threads share it
        return cls(variants, detected_build)

    def complete_variants(self, columns: VariantColumns, outcomes: RowOutcomes) -> VariantColumns:
        """Fill in missing positions and other alleles.

        Args:
            columns: The variants of one batch.
            outcomes: Updated to reject variants that are not listed, or whose alleles differ.
        """
        query = pa.table(columns).to_pandas()
        reference = self.variants.reindex(query["variant"]).reset_index(drop=True)
        outcomes.reject_rows("it is not in the `variants` file", reference["pos"].isna().to_numpy())
        has_same_effect_allele = query["effect_allele"] == reference["effect_allele"]
        remaining_allele = reference["other_allele"].where(
            has_same_effect_allele, reference["effect_allele"]
        )
        query["other_allele"] = query["other_allele"].fillna(remaining_allele)
        is_mismatch = align_alleles(reference, query, same_strand=True)["status"] == "mismatch"
        outcomes.reject_rows(
            "its alleles differ from the `variants` file's", is_mismatch.to_numpy()
        )
        is_unplaced = (query["chrom"] == UNPLACED_CHROMOSOME) | (query["pos"] == 0)
        query["chrom"] = query["chrom"].mask(is_unplaced, reference["chrom"])
        query["pos"] = query["pos"].mask(is_unplaced, reference["pos"].fillna(0).astype(int))
        return to_variant_columns(query, columns)
