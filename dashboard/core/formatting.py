"""Format counts, positions, model terms, times and p-values as text."""

import math
import re
from collections.abc import Iterable, Mapping

import pandas as pd

MISSING_VALUE = "–"
_MAX_LISTED_NAMES = 10
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_count(count: float | None) -> str:
    """Format a count with thousands separators.

    Args:
        count: The count. A missing one gives a dash.
    """
    return MISSING_VALUE if count is None or pd.isna(count) else f"{count:,.0f}"


def format_number(value: float, format_spec: str) -> str:
    """Format a number that may be missing.

    Args:
        value: The number. A missing one gives a dash.
        format_spec: A format specification, such as `".2g"`.
    """
    return MISSING_VALUE if pd.isna(value) else format(value, format_spec)


def format_position(chromosome: str, position: int, position_unit: str | None) -> str:
    """Format a genomic position.

    Args:
        chromosome: The chromosome's name.
        position: In base pairs, or in millionths of a centimorgan on a genetic map.
        position_unit: `"cM"` for a genetic map. Any other value means base pairs.
    """
    if position_unit == "cM":
        return f"{chromosome}: {position / 1e6:.2f} cM"
    return f"{chromosome}:{position:,}"


def format_term_positions(positions: list[str], position_unit: str | None) -> str:
    """Format the positions of a model term's variants.

    Args:
        positions: Each variant as `chrom:pos`.
        position_unit: As for `format_position`.
    """
    labels = []
    for text in positions:
        chromosome, _, position = text.rpartition(":")
        labels.append(format_position(chromosome, int(position), position_unit))
    return " × ".join(labels)


def format_chromosome_axis(chromosome: str, position_unit: str | None = None) -> str:
    """Return the title of an axis that shows positions in millions.

    Args:
        chromosome: The chromosome's name.
        position_unit: As for `format_position`.
    """
    return f"Chromosome {chromosome} ({'cM' if position_unit == 'cM' else 'Mb'})"


def format_list(names: pd.Series) -> str:
    """Join `names` with commas. Beyond the first ten, they are only counted."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    listed = ", ".join(names[:_MAX_LISTED_NAMES])
    return f"{listed} and {omitted_count:,} more" if omitted_count > 0 else listed


def format_keys(keys: str | Iterable[str], names: Mapping[str, str]) -> str:
    """Join the `names` of one key or of several `keys`. A key without a name is kept."""
    return ", ".join(names.get(key, key) for key in ([keys] if isinstance(keys, str) else keys))


def format_term(variants: list[str], codings: list[str]) -> str:
    """Format a model term as the product of its variants.

    Args:
        variants: The variant IDs.
        codings: `"additive"`, `"dominance"` or `"genotypic"` for each variant.
    """
    if "genotypic" in codings:
        return f"{' × '.join(variants)} (genotypic)"
    return " × ".join(
        f"{variant} (dominance)" if coding == "dominance" else variant
        for variant, coding in zip(variants, codings, strict=True)
    )


def describe_effect_unit(kind: str | None, scale: str | None, unit: str | None) -> str:
    """Return the unit and scale of an effect, such as `log odds` or `mmol/L, rank-based`.

    Args:
        kind: A value of `traits.kind`.
        scale: A value of `scans.scale`, which may be missing.
        unit: The trait's declared unit, which may be missing.
    """
    if scale == "log_odds" or (kind == "binary" and scale != "original"):
        return "log odds"
    if scale == "rank_normal":
        return "SD, rank-normalised"
    if pd.isna(unit):
        unit = "as imported" if kind == "unknown" else "trait units"
    return f"{unit}, rank-based" if scale == "rank_rescaled" else str(unit)


def format_timestamp(timestamp: pd.Timestamp) -> str:
    """Format a time in UTC, to the minute.

    Args:
        timestamp: A time with a time zone. A missing one gives `"never"`.
    """
    return "never" if pd.isna(timestamp) else f"{timestamp.tz_convert('UTC'):%Y-%m-%d %H:%M} UTC"


def format_p_value(neglog10p: float) -> str:
    """Format a p-value from its logarithm, because the p-value itself can underflow.

    Args:
        neglog10p: -log10 p. A missing one gives an empty string.
    """
    if pd.isna(neglog10p):
        return ""
    if neglog10p < 3:
        return f"{10**-neglog10p:.2g}"
    exponent = math.ceil(neglog10p)
    mantissa = round(10 ** (exponent - neglog10p), 1)
    if mantissa == 10:
        mantissa, exponent = 1, exponent - 1
    return f"{mantissa:.1f}×10{str(-exponent).translate(_SUPERSCRIPTS)}"


def escape_markdown(text: str) -> str:
    """Escape all ASCII punctuation and collapse whitespace, for a link label.

    Args:
        text: Text that may come from a user's file.
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
