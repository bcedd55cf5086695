"""Chromosome names, genome order, variant IDs and genome build checks for every reader.

A variant table is an Arrow table with the columns `variant`, `chrom`, `pos`, `effect_allele` and
`other_allele`.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, IntArray
from compute.genome.chromosomes import (
    UNPLACED_CHROMOSOME,
    is_roman_numeral,
    map_chromosome_names,
    rank_chromosomes,
)
from compute.genome.species import (
    detect_builds,
    get_stated_build,
    infer_species,
    is_known_build,
    normalize_build_name,
)
from pipelines.readers.files import InputFile
from warehouse.common.errors import InterlociError

MISSING_VARIANT_IDS = pa.array(["", ".", "NA", "#NA", "-"])
_MAX_LISTED_CHROMOSOMES = 8


def replace_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    """Return a table in which one column has new values.

    Args:
        table: Any Arrow table.
        name: An existing column.
        values: One value per row.
    """
    return table.set_column(table.schema.get_field_index(name), name, values)


def normalize_variant_chromosomes(variants: pa.Table, build: str | None) -> pa.Table:
    """Rewrite the `chrom` column with the standard chromosome names.

    Args:
        variants: A variant table.
        build: The genome build, which decides names such as X for 23.
    """
    encoded = variants["chrom"].combine_chunks().dictionary_encode()
    name_mapping = map_chromosome_names(encoded.dictionary.to_pylist(), build)
    standard_names = pa.array(list(name_mapping.values()), pa.string())
    return replace_column(variants, "chrom", standard_names.take(encoded.indices))


def map_batch_chromosomes(
    file: InputFile, names: Iterable[str], seen_numerals: set[str], build: str | None
) -> dict[str, str]:
    """Return the canonical chromosome names for one batch of a file that is streamed.

    Args:
        file: The file, for the message.
        names: The batch's chromosome names.
        seen_numerals: The Roman numerals among those of the earlier batches. It is updated.
        build: The genome label, or None if it is unknown.

    Raises:
        InterlociError: If this batch shows that earlier names are Roman numerals.
    """
    earlier_mapping = map_chromosome_names(seen_numerals, build)
    mapping = map_chromosome_names({*seen_numerals, *names}, build)
    seen_numerals.update(filter(is_roman_numeral, mapping))
    if not earlier_mapping.items() <= mapping.items():
        raise file.make_error(
            "its chromosomes have Roman numerals, whose meaning depends on the species. Set "
            "`species` or, for one that is not in the table, write them as numbers."
        )
    return mapping


def detect_build(evidence: str, declared_build: str | None) -> str | None:
    """Return a file's genome build, or None if it is unknown.

    Args:
        evidence: Text from the file's header or name. It counts if it names one known build.
        declared_build: The file's `build` option, which takes precedence.
    """
    named_builds = detect_builds(evidence)
    return declared_build or (named_builds.pop() if len(named_builds) == 1 else None)


def is_build_mismatch(
    file_build: str | None, study_build: str | None, *, is_declared: bool
) -> bool:
    """Return whether a file is on a different genome build from the study.

    Args:
        file_build: The file's build, if known.
        study_build: The study's build, if known. A label that is not a known build contradicts a
            build that was only detected if their species differ.
        is_declared: Whether `file_build` comes from the file's `build` option.
    """
    if not file_build or not study_build:
        return False
    file_species, study_species = infer_species(file_build), infer_species(study_build)
    if file_species and study_species and file_species is not study_species:
        return True
    is_comparable = is_known_build(study_build) or (
        is_declared and get_stated_build(study_build) is not None
    )
    return is_comparable and normalize_build_name(file_build) != normalize_build_name(study_build)


def require_matching_build(
    file: InputFile,
    evidence: str,
    study_build: str | None,
    remedy: str,
    *,
    declared_build: str | None = None,
) -> str | None:
    """Detect a file's genome build, and check it against the study's.

    Args:
        file: The file, for the message.
        evidence: Text from the file's header or name.
        study_build: The study's build, if known.
        remedy: The last sentence of the error message.
        declared_build: The file's `build` option.

    Returns:
        The file's build, or None if it is unknown.

    Raises:
        InterlociError: If the builds differ.
    """
    file_build = detect_build(evidence, declared_build)
    if is_build_mismatch(file_build, study_build, is_declared=bool(declared_build)):
        raise file.make_error(f"it is on {file_build}, and the study is on {study_build}. {remedy}")
    return file_build


def require_shared_chromosome(
    label: str,
    chromosomes: Iterable[str],
    reference_label: str,
    reference_chromosomes: Iterable[str],
) -> None:
    """Check that an input shares a chromosome with a reference, unless that is wholly unplaced.

    Args:
        label: The name of the input, for the message.
        chromosomes: The input's chromosomes.
        reference_label: A plural noun phrase for the reference, such as "the genotypes".
        reference_chromosomes: The reference's chromosomes.

    Raises:
        InterlociError: If no chromosome is shared.
    """
    query = list(chromosomes)
    reference = [chrom for chrom in reference_chromosomes if chrom != UNPLACED_CHROMOSOME]
    if reference and set(query).isdisjoint(reference):
        raise InterlociError(
            f"{label}: it shares no chromosome with {reference_label}. It has "
            f"{_format_chromosomes(query)}; {reference_label} have "
            f"{_format_chromosomes(reference)}. Check `build`, and that both are of one organism."
        )


def _format_chromosomes(names: list[str]) -> str:
    listed = ", ".join(names[:_MAX_LISTED_CHROMOSOMES])
    return f"{listed}, ..." if len(names) > _MAX_LISTED_CHROMOSOMES else listed


def compute_genome_order(variants: pa.Table) -> IntArray:
    """Return the row indices that sort variants by chromosome and position.

    Ties are broken by ID and alleles, so the result does not depend on the file's order.

    Args:
        variants: A variant table with standard chromosome names.
    """
    encoded = variants["chrom"].combine_chunks().dictionary_encode()
    ranks = rank_chromosomes(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]
    keys = ("chrom", "pos", "variant", "other_allele", "effect_allele")
    ranked = replace_column(variants, "chrom", pa.array(ranks))
    return pc.sort_indices(ranked, [(key, "ascending") for key in keys]).to_numpy().astype(int)


def make_positional_ids(variants: pa.Table) -> pa.Array:
    """Return `chrom:pos:other:effect` for each variant, omitting null fields.

    Args:
        variants: A variant table.
    """
    fields = (
        variants[name].cast(pa.string())
        for name in ("chrom", "pos", "other_allele", "effect_allele")
    )
    return pc.binary_join_element_wise(*fields, ":", null_handling="skip").combine_chunks()


def assign_unique_ids(variants: pa.Table) -> tuple[pa.Table, int]:
    """Replace missing and repeated variant IDs with positional IDs.

    Variants that also share their position and alleles get the suffixes `#1`, `#2` and so on.

    Args:
        variants: A variant table.

    Returns:
        The table, and the number of IDs that were replaced.
    """
    ids = variants["variant"].combine_chunks()
    is_missing = pc.is_in(ids, MISSING_VARIANT_IDS).to_numpy(zero_copy_only=False)
    needs_id = _find_duplicates(ids) | is_missing
    if not needs_id.any():
        return variants, 0
    positional_ids = make_positional_ids(variants.filter(needs_id))
    ids = pc.replace_with_mask(ids, pa.array(needs_id), positional_ids)
    needs_suffix = _find_duplicates(ids) & needs_id
    if needs_suffix.any():
        names = ids.filter(needs_suffix).to_pandas()
        numbered = names + "#" + (names.groupby(names).cumcount() + 1).astype(str)
        ids = pc.replace_with_mask(
            ids, pa.array(needs_suffix), pa.array(numbered.tolist(), pa.string())
        )
    return replace_column(variants, "variant", ids), int(needs_id.sum())


def _find_duplicates(ids: pa.Array) -> BoolArray:
    """Mark every occurrence of an ID that occurs more than once."""
    codes = ids.dictionary_encode().indices.to_numpy()
    return np.bincount(codes)[codes] > 1
