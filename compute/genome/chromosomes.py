"""Canonical chromosome names, and their sort order."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from compute.genome.species import (
    HUMAN,
    ROMAN_NUMERAL_CODES,
    infer_species,
    infer_species_name,
)

UNPLACED_CHROMOSOME = "0"  # the chromosome of a variant whose position is unknown

_CHROMOSOME_ALIASES = {
    **dict.fromkeys(("M", "MITO", "MTDNA"), "MT"),
    # The pseudoautosomal regions have the coordinates of X, which is their name in VCF and GTF.
    **dict.fromkeys(("XY", "PAR1", "PAR2"), "X"),
    **dict.fromkeys(("", ".", "NA", "UN", "UNKNOWN"), UNPLACED_CHROMOSOME),
}
# In sort order. Only results that an earlier version stored have `XY`.
_NON_AUTOSOMES = ("X", "Y", "XY", "Z", "W", "MT", "PT")


def is_autosome(chroms: pd.Series) -> BoolArray:
    """Return whether each chromosome is neither a sex chromosome nor of an organelle.

    Args:
        chroms: Canonical chromosome names.
    """
    return ~chroms.isin(_NON_AUTOSOMES).to_numpy()


def is_human_build(build: str | None) -> bool:
    """Return whether a genome label states or implies that the species is human.

    Args:
        build: The genome label, or None if it is unknown.
    """
    return infer_species_name(build) == HUMAN


def map_chromosome_names(names: Iterable[str], build: str | None) -> dict[str, str]:
    """Map a file's chromosome names to canonical ones, such as `chr07` to `7` and `chrM` to `MT`.

    The species decides what numeric codes and Roman numerals mean: `20` is `X` in the mouse, and
    `X` is `10` in yeast. If it is not in the table, Roman numerals become numbers in a file that
    has `IX` or `XI`.

    Args:
        names: All the chromosome names in the file.
        build: The genome label, or None if it is unknown.
    """
    cleaned_names = {name: _clean_chromosome_name(name) for name in names}
    species = infer_species(build)
    codes = species.chromosome_codes if species else {}
    if not codes and {"IX", "XI"} & set(cleaned_names.values()):
        codes = ROMAN_NUMERAL_CODES
    return {name: codes.get(cleaned, cleaned) for name, cleaned in cleaned_names.items()}


def is_roman_numeral(name: str) -> bool:
    """Return whether the chromosome name `name`, such as `chrIV`, can be a Roman numeral."""
    return _clean_chromosome_name(name) in ROMAN_NUMERAL_CODES


def normalize_chromosome_names(chroms: pd.Series, build: str | None) -> pd.Series:
    """Replace each chromosome name by its canonical form, as `map_chromosome_names` defines it.

    Args:
        chroms: A file's chromosome column.
        build: The genome build, or None if it is unknown.
    """
    return chroms.map(map_chromosome_names(chroms.unique(), build))


def _clean_chromosome_name(name: str) -> str:
    """Apply the rules that do not depend on the build: prefix, number format, case and aliases."""
    unprefixed = re.sub(r"^chr(om(osome)?)?[ _.]?", "", name.strip(), flags=re.IGNORECASE)
    if re.fullmatch(r"\d+(\.0*)?", unprefixed):
        return str(int(unprefixed.partition(".")[0]))
    upper_case = unprefixed.upper()
    if upper_case in _CHROMOSOME_ALIASES:
        return _CHROMOSOME_ALIASES[upper_case]
    if upper_case in _NON_AUTOSOMES or upper_case in ROMAN_NUMERAL_CODES:
        return upper_case
    return unprefixed


def rank_chromosomes(chroms: Iterable[str]) -> IntArray:
    """Return each value's zero-based dense rank in genome order.

    The order is 1, 2, 10, X, Y, MT, other contigs, and finally `UNPLACED_CHROMOSOME`.

    Args:
        chroms: Canonical chromosome names, possibly repeated.
    """
    codes, names = pd.factorize(pd.Series(chroms))
    order = sorted(range(len(names)), key=lambda code: _make_chromosome_sort_key(names[code]))
    return np.argsort(order)[codes]


def make_natural_sort_key(name: str) -> str:
    """Return a sort key under which `frame2` precedes `frame10`.

    Args:
        name: Text whose runs of digits should compare as numbers.
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _make_chromosome_sort_key(name: str) -> tuple[int, str]:
    if name in _NON_AUTOSOMES:
        return 1 + _NON_AUTOSOMES.index(name), ""
    name = ROMAN_NUMERAL_CODES.get(name, name)
    if name == UNPLACED_CHROMOSOME:
        tier = len(_NON_AUTOSOMES) + 2
    elif name[0].isdigit():
        tier = 0
    else:
        tier = len(_NON_AUTOSOMES) + 1
    return tier, make_natural_sort_key(name)
