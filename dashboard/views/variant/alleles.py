"""Harmonise the alleles of one position's associations across studies."""

import re

import numpy as np
import pandas as pd

_ALLELE_COLUMNS = ["effect_allele", "other_allele"]
_COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}


def harmonize_strands(associations: pd.DataFrame) -> pd.DataFrame:
    """Return associations with both alleles stated, on the strand of a reference row.

    The reference is the first row that states both alleles. A missing other allele is inferred
    from the reference, or else becomes `?`.

    Args:
        associations: Rows of `VARIANT_ASSOCIATIONS`, with the default index.
    """
    complete_rows = associations.dropna(subset="other_allele")
    reference = (associations if complete_rows.empty else complete_rows).iloc[0]
    first, second = reference_alleles = reference[_ALLELE_COLUMNS].tolist()
    inferred = associations["effect_allele"].map({first: second, second: first})
    other_alleles = associations["other_allele"].fillna(inferred).fillna("?")
    alleles = associations.assign(other_allele=other_alleles)[_ALLELE_COLUMNS]
    complemented = alleles.replace(_COMPLEMENTS)
    matches_as_written = alleles.isin(reference_alleles).all(axis=1)
    is_opposite_strand = complemented.isin(reference_alleles).all(axis=1) & ~matches_as_written
    return associations.assign(**alleles.mask(is_opposite_strand, complemented, axis=0))


def format_allele_pairs(associations: pd.DataFrame) -> pd.Series:
    """Return each row's alleles in alphabetical order, as in `A/G`.

    Without a build, one position can be a different variant in each study. The label then also
    has the rsID, or a cross's marker name and species, or else the study.

    Args:
        associations: A result of `harmonize_strands`.
    """
    pairs = associations[_ALLELE_COLUMNS].apply(lambda alleles: "/".join(sorted(alleles)), axis=1)
    if associations["build"].iloc[0] or associations["study"].nunique() == 1:
        return pairs
    return pairs + associations.apply(_identify_variant, axis=1).map(" ({})".format)


def _identify_variant(row: pd.Series) -> str:
    """Return a label that two studies without a build share only for the same variant."""
    if re.fullmatch(r"rs\d+", row["variant"]):
        return row["variant"]
    is_marker = row["position_unit"] == "cM" and not re.search(r"\bloc\d", row["variant"])
    if is_marker and pd.notna(row["species"]):
        return f"{row['variant']}, {row['species']}"
    return row["study"]


def align_effect_alleles(associations: pd.DataFrame, effect_allele: str) -> pd.DataFrame:
    """Express every effect per copy of one allele.

    Args:
        associations: Rows from `harmonize_strands` that have the same pair of alleles.
        effect_allele: One of those alleles.

    Returns:
        The aligned rows, with a `direction` of 1, -1, or 0 where the sign is unknown.
    """
    signs = np.where(associations["effect_allele"] == effect_allele, 1, -1)
    return associations.assign(
        other_allele=associations["effect_allele"].mask(signs > 0, associations["other_allele"]),
        effect_allele=effect_allele,
        eaf=0.5 + signs * (associations["eaf"] - 0.5),
        beta=signs * associations["beta"],
        raw_beta=signs * associations["raw_beta"],
        z=signs * associations["z"],
        direction=np.sign(signs * associations["beta"].fillna(associations["z"])).fillna(0),
    )


def filter_by_alleles(rows: pd.DataFrame, alleles: set[str]) -> pd.DataFrame:
    """Return the rows that have a pair of alleles, trying the opposite strand if none does.

    Args:
        rows: Rows with `effect_allele` and `other_allele`.
        alleles: The two alleles.
    """
    if not rows[_ALLELE_COLUMNS].isin(alleles).all(axis=1).any():
        rows = rows.assign(**rows[_ALLELE_COLUMNS].replace(_COMPLEMENTS))
    return rows[rows[_ALLELE_COLUMNS].isin(alleles).all(axis=1)]


def match_allele(requested: str, alleles: list[str]) -> str:
    """Return the one of `alleles` that is `requested`, on either strand, or else the first."""
    candidates = (requested, _COMPLEMENTS.get(requested, ""))
    return next((allele for allele in candidates if allele in alleles), alleles[0])


def is_palindromic(alleles: set[str]) -> bool:
    """Return whether a pair of alleles is its own complement, so that its strand is ambiguous.

    Args:
        alleles: The two alleles.
    """
    return alleles in ({"A", "T"}, {"C", "G"})
