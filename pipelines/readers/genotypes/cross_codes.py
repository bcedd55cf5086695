"""The genotype codes of an R/qtl cross, which can be named after its parental strains."""

import re
from collections import Counter

from pipelines.readers.genotypes.codes import STANDARD_CROSS_CODES, CodeTable, GenotypeCode
from pipelines.readers.tables.numbers import MISSING_TOKENS

# The homozygote, by its dosage, that each standard code of a dominant marker excludes.
STANDARD_PARTIAL_CODES = {"C": 0, "D": 2, "k-": 0, "h-": 2}
_PARTIAL_CODE_PATTERN = re.compile(r"not[ _-]?(.+)", re.IGNORECASE)
_HETEROZYGOTE_CODES = ("h", "het")
_UNKNOWN_CODES = (*MISSING_TOKENS, "u")


def infer_cross_codes(cell_counts: Counter[str]) -> tuple[CodeTable, str | None]:
    """Return the meaning of a cross's codes, and a note on it unless they are standard.

    Args:
        cell_counts: The number of calls with each code. Codes such as `CC`, `CB`, `BB` and
            `not CC` name two alleles. So do two codes such as `B6` and `D2`, with or without `H`.
            Codes that fit neither scheme get the standard table, whose reader then reports them.
    """
    partial_codes = [cell for cell in cell_counts if _PARTIAL_CODE_PATTERN.fullmatch(cell)]
    missing_codes = dict.fromkeys([*partial_codes, "U"])
    standard_codes = STANDARD_CROSS_CODES | dict.fromkeys(STANDARD_PARTIAL_CODES) | missing_codes
    full_codes = [
        cell
        for cell, _ in cell_counts.most_common()
        if cell.lower() not in _UNKNOWN_CODES and cell not in partial_codes
    ]
    heterozygotes = [code for code in full_codes if code.lower() in _HETEROZYGOTE_CODES]
    others = [code for code in full_codes if code not in heterozygotes]
    is_standard = {code.upper() for code in others} <= {
        code.upper() for code in STANDARD_CROSS_CODES
    }
    if (is_standard and "Aa" not in others) or not all(code[0].isalpha() for code in others):
        return standard_codes, None
    # Letter case distinguishes the alleles only in a scheme such as AA, Aa and aa.
    commonest_spellings = [*{code.lower(): code for code in reversed(others)}.values()][::-1]
    codes = (
        _define_allele_pair_codes(others)
        or _define_allele_pair_codes([code.upper() for code in commonest_spellings])
        or _define_strain_codes(commonest_spellings)
    )
    if not codes:
        return standard_codes, None
    allele = next(iter(codes.values()))
    codes |= dict.fromkeys(
        heterozygotes, GenotypeCode(1, allele.effect_allele, allele.other_allele)
    )
    ranked = sorted(codes, key=lambda code: codes[code].dosage)
    meanings = ", ".join(f"{code} = {codes[code].dosage:g}" for code in ranked)
    return {**codes, **missing_codes}, f"The cross's codes are read as dosages {meanings}."


def _define_allele_pair_codes(codes: list[str]) -> dict[str, GenotypeCode]:
    """Read two-letter `codes`. The commonest heterozygote's second letter is the effect allele."""
    letters = sorted(set("".join(codes)))
    if len(letters) != 2 or any(len(code) != 2 for code in codes):
        return {}
    other_allele, effect_allele = next(
        (list(code) for code in codes if code[0] != code[1]), letters
    )
    return {
        code: GenotypeCode(code.count(effect_allele), effect_allele, other_allele) for code in codes
    }


def _define_strain_codes(codes: list[str]) -> dict[str, GenotypeCode]:
    """Read exactly two `codes` as homozygotes. The later in the alphabet is the effect allele."""
    if len(codes) != 2:
        return {}
    other_allele, effect_allele = sorted(codes)
    return {
        other_allele: GenotypeCode(0, effect_allele, other_allele),
        effect_allele: GenotypeCode(2, effect_allele, other_allele),
    }


def find_partial_codes(cells: list[str], codes: CodeTable) -> dict[str, float]:
    """Return the dosage that each dominant marker's code among `cells` excludes, given `codes`."""
    dosages = {text.lower(): code.dosage for text, code in codes.items() if code}
    standard_codes = {text.lower(): dosage for text, dosage in STANDARD_PARTIAL_CODES.items()}
    has_standard_alleles = (dosages.get("a"), dosages.get("b")) == (0, 2)
    excluded_dosages = {}
    for cell in cells:
        if match := _PARTIAL_CODE_PATTERN.fullmatch(cell):
            excluded = codes.get(match[1])
            dosage = excluded.dosage if excluded else dosages.get(match[1].lower())
        else:
            is_partial = has_standard_alleles and cell.lower() not in dosages
            dosage = standard_codes.get(cell.lower()) if is_partial else None
        if dosage in (0, 2):
            excluded_dosages[cell] = dosage
    return excluded_dosages
