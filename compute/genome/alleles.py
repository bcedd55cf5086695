"""Allele harmonization between two sources of variants.

Every comparison of effects across sources goes through `align_alleles`.
"""

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from compute.core.errors import UntestableError
from compute.genome.chromosomes import UNPLACED_CHROMOSOME

# Allele frequencies resolve a palindromic SNP or a swapped indel only if both MAFs are below the
# first limit, and the frequencies of the aligned alleles differ by less than the second.
MAX_INFORMATIVE_MAF = 0.4
MAX_FREQUENCY_DIFFERENCE = 0.15
MIN_VARIANT_OVERLAP = 0.5
# Two sources share a strand if this many SNPs agree, with at most about 1 in 1,000 flipped.
MIN_SAME_STRAND_SNPS = 100

_COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}
_STATUS_PRIORITY = ("same", "swapped", "flipped", "flipped_swapped", "ambiguous", "mismatch")


def complement_alleles(alleles: pd.Series) -> pd.Series:
    """Return each allele's base on the opposite strand.

    Args:
        alleles: Upper-case alleles. One longer than a base gives NaN, because its position would
            change too.
    """
    return alleles.map(_COMPLEMENTS)


def align_alleles(
    reference: pd.DataFrame, query: pd.DataFrame, *, same_strand: bool = False
) -> pd.DataFrame:
    """Compare the alleles of two tables row by row.

    A palindromic SNP (A/T or C/G) needs informative allele frequencies unless the strands are known
    to agree. A swapped indel always does, because C/CA and CA/C can be different variants.

    Args:
        reference: A table with `effect_allele`, `other_allele` and optionally `eaf`.
        query: A table with the same columns and the same number of rows.
        same_strand: Whether both tables are known to use the same strand.

    Returns:
        A table indexed like `query`. `sign` converts the query's effect to the reference's effect
        allele. `status` is `same`, `swapped`, `flipped` (the opposite strand) or `flipped_swapped`;
        or, with a sign of 0, `ambiguous` or `mismatch`.
    """
    reference_effect, reference_other = _get_allele_columns(reference)
    query_effect, query_other = _get_allele_columns(query)
    flipped_effect = complement_alleles(query_effect)
    flipped_other = complement_alleles(query_other)

    def equals_reference(effect: pd.Series, other: pd.Series) -> BoolArray:
        return ((reference_effect == effect) & (reference_other == other)).to_numpy()

    is_same = equals_reference(query_effect, query_other)
    is_swapped = equals_reference(query_other, query_effect)
    is_flipped = equals_reference(flipped_effect, flipped_other)
    is_flipped_swapped = equals_reference(flipped_other, flipped_effect)
    is_palindromic = (reference_effect == complement_alleles(reference_other)).to_numpy()
    if same_strand:  # nothing is flipped, and a palindromic SNP is like any other
        is_flipped = is_flipped_swapped = is_palindromic = np.zeros(len(reference), bool)
    is_indel = (reference_effect.str.len() != reference_other.str.len()).to_numpy()

    eaf_agrees, eaf_is_reversed = _compare_frequencies(_get_eaf(reference), _get_eaf(query))
    outcomes: dict[str, tuple[int, BoolArray]] = {
        "same": (1, is_same & (~is_palindromic | eaf_agrees)),
        "swapped": (-1, is_swapped & (~(is_palindromic | is_indel) | eaf_is_reversed)),
        "flipped": (1, is_flipped & (~is_palindromic | eaf_agrees)),
        "flipped_swapped": (-1, is_flipped_swapped & (~is_palindromic | eaf_is_reversed)),
        "ambiguous": (0, is_same | is_swapped),
    }
    signs, conditions = zip(*outcomes.values(), strict=True)
    status = np.select(conditions, list(outcomes), "mismatch")
    return pd.DataFrame({"status": status, "sign": np.select(conditions, signs, 0)}, query.index)


def _get_allele_columns(variants: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    effect, other = (
        variants[column].astype("str").str.upper().reset_index(drop=True)
        for column in ("effect_allele", "other_allele")
    )
    return effect, other


def _get_eaf(variants: pd.DataFrame) -> FloatArray:
    return variants["eaf"].to_numpy(float) if "eaf" in variants else np.full(len(variants), np.nan)


def _compare_frequencies(
    reference_eaf: FloatArray, query_eaf: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return where the frequencies show that the effect alleles are the same, and opposite."""
    reference_maf = np.minimum(reference_eaf, 1 - reference_eaf)
    query_maf = np.minimum(query_eaf, 1 - query_eaf)
    is_informative = np.maximum(reference_maf, query_maf) < MAX_INFORMATIVE_MAF
    agrees = np.abs(reference_eaf - query_eaf) < MAX_FREQUENCY_DIFFERENCE
    is_reversed = np.abs(reference_eaf - (1 - query_eaf)) < MAX_FREQUENCY_DIFFERENCE
    return is_informative & agrees, is_informative & is_reversed


def match_variants(
    reference: pd.DataFrame, query: pd.DataFrame, *, same_strand: bool = False
) -> pd.DataFrame:
    """Find each query variant in a reference table, and align its alleles.

    Variants are matched by `chrom` and `pos`, or by `variant` (the ID) if the query has no
    position.

    Args:
        reference: A table with `variant`, `chrom`, `pos`, `effect_allele`, `other_allele` and
            optionally `eaf`.
        query: A table with the same columns. Its `other_allele` may be missing.
        same_strand: Whether both tables are known to use the same strand.

    Returns:
        A table indexed like `query`. `row` is the zero-based row of the match in `reference`, or
        -1. `sign` and `status` are as in `align_alleles`, with the status `absent` if no reference
        variant has that position or ID.
    """
    numbered_query = query.reset_index(drop=True).reset_index(names="query_row")
    numbered_reference = reference.reset_index(drop=True).reset_index(names="row")
    candidates = _find_candidate_pairs(numbered_reference, numbered_query)
    alignment = _align_with_inferred_strand(
        numbered_reference.iloc[candidates["row"]].reset_index(drop=True),
        numbered_query.iloc[candidates["query_row"]].reset_index(drop=True),
        same_strand,
    )
    candidates = candidates.join(alignment)

    # At a site with several variants, prefer one whose alleles match, and on the same strand.
    ranks = {status: rank for rank, status in enumerate(_STATUS_PRIORITY)}
    order = np.argsort(candidates["status"].map(ranks).to_numpy(), kind="stable")
    best = candidates.iloc[order].drop_duplicates("query_row")
    matches = best.set_index("query_row").reindex(numbered_query.index).set_axis(query.index)
    matches.loc[matches["status"] == "mismatch", "row"] = np.nan
    matches = matches.fillna({"row": -1, "sign": 0, "status": "absent"})
    return matches.astype({"row": int, "sign": int})


def _find_candidate_pairs(reference: pd.DataFrame, query: pd.DataFrame) -> pd.DataFrame:
    """Return the `query_row` and reference `row` of all pairs with the same position, or ID."""

    def join_on(query_rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        joined = query_rows[["query_row", *keys]].merge(reference[["row", *keys]], on=keys)
        return joined[["query_row", "row"]]

    has_position = query["chrom"] != UNPLACED_CHROMOSOME
    by_position = join_on(query[has_position], ["chrom", "pos"])
    by_id = join_on(query[~has_position], ["variant"])
    return pd.concat([by_position, by_id], ignore_index=True)


def _align_with_inferred_strand(
    reference: pd.DataFrame, query: pd.DataFrame, same_strand: bool
) -> pd.DataFrame:
    """Align alleles, using what the non-palindromic SNPs show about the strand.

    That evidence overrides allele frequencies, which differ by ancestry. A missing other allele in
    the query is taken from the reference. A swapped indel with the same ID is the same variant.
    """
    reference_effect = reference["effect_allele"].str.upper()
    reference_other = reference["other_allele"].str.upper()
    query_effect = query["effect_allele"].str.upper()
    implied_other = reference_other.where(query_effect == reference_effect, reference_effect)
    query = query.assign(other_allele=query["other_allele"].astype("str").fillna(implied_other))
    alignment = align_alleles(reference, query, same_strand=same_strand)
    same_strand_alignment = align_alleles(reference, query, same_strand=True)

    def is_reference_allele(alleles: pd.Series) -> pd.Series:
        return (alleles == reference_effect) | (alleles == reference_other)

    other_complement = complement_alleles(reference_other)
    is_palindromic = reference_effect == other_complement
    is_snp = complement_alleles(reference_effect).notna() & other_complement.notna()
    shows_strand = is_snp & ~is_palindromic
    is_on_opposite_strand = ~is_reference_allele(query_effect) & is_reference_allele(
        complement_alleles(query_effect)
    )
    agreeing_count = (shows_strand & (same_strand_alignment["sign"] != 0)).sum()
    flipped_count = (shows_strand & is_on_opposite_strand).sum()
    if agreeing_count >= MIN_SAME_STRAND_SNPS * (1 + 10 * flipped_count):
        alignment[is_palindromic] = same_strand_alignment[is_palindromic]
    elif agreeing_count and not flipped_count:
        is_flipped = alignment["status"].str.startswith("flipped")
        alignment.loc[is_flipped, ["status", "sign"]] = "ambiguous", 0

    is_swapped_indel = same_strand_alignment["status"] == "ambiguous"
    is_same_variant = (reference["variant"] == query["variant"]) | same_strand
    alignment.loc[is_swapped_indel & is_same_variant, ["status", "sign"]] = "swapped", -1
    return alignment


def flip_effect_signs(effects: pd.DataFrame, sign: FloatArray) -> pd.DataFrame:
    """Restate effects for the other allele.

    Args:
        effects: A table with any of `beta`, `z`, `odds_ratio`, the odds ratio's `ci_low` and
            `ci_high`, and `eaf`. Other columns are copied.
        sign: Per row, 1 keeps the effect, -1 flips it and 0 makes it NaN. The sign of a product
            term is the product of its variants' signs.
    """
    sign = np.where(sign == 0, np.nan, sign)
    flipped = {column: effects[column] * sign for column in ("beta", "z") if column in effects}
    for column in {"odds_ratio", "ci_low", "ci_high"} & set(effects):
        flipped[column] = np.exp(np.log(effects[column]) * sign)
    if "ci_low" in flipped:
        bounds = np.sort([flipped["ci_low"], flipped["ci_high"]], axis=0)
        flipped["ci_low"], flipped["ci_high"] = bounds
    if "eaf" in effects:
        flipped["eaf"] = 0.5 + (effects["eaf"] - 0.5) * sign
    return effects.assign(**flipped)


def require_variant_overlap(
    matched_counts: pd.Series, total_counts: pd.Series, min_overlap: float = MIN_VARIANT_OVERLAP
) -> None:
    """Check that enough variants matched between two sources.

    Args:
        matched_counts: The number of matched variants, indexed by chromosome.
        total_counts: The number of query variants, indexed by chromosome.
        min_overlap: The smallest acceptable proportion of matched variants.

    Raises:
        UntestableError: If the proportion is smaller.
    """
    if matched_counts.sum() < min_overlap * total_counts.sum():
        match_rates = ", ".join(
            f"{chrom}: {matched_counts.get(chrom, 0) / count:.0%}"
            for chrom, count in total_counts.head(30).items()
        )
        raise UntestableError(
            f"Only {matched_counts.sum():,} of {total_counts.sum():,} variants match, but at least "
            f"{min_overlap:.0%} must (by chromosome, {match_rates}). The two sources may be on "
            "different builds, use different variant IDs, or cover different variants."
        )
