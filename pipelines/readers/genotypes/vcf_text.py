"""The parser of the common kind of VCF line, which runs on any number of threads.

It takes a biallelic site whose calls are all diploid, with dosages from DS or GT. It reports no
errors: any other line is left to htslib and `DosageParser`, which give the same results.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from compute.calls import DOSAGE_SCALE, MISSING_DOSAGE
from compute.core.arrays import BoolArray, ByteArray, IntArray
from compute.core.compiled import kernel
from compute.genotypes.dosage_kernels import swap_bytes, to_int64
from pipelines.readers.genotypes.sites import (
    DOSAGE_TOLERANCE,
    IMPUTATION_QUALITY_KEYS,
    SiteBlock,
    VariantRow,
    build_diploid_block,
)

# CHROM, POS, ID, REF, ALT, INFO and FORMAT.
_FIXED_FIELDS = re.compile(
    rb"([^\t\n]+)\t([1-9]\d{0,8})\t([^\t\n]+)\t([^\t\n,]+)\t([^\t\n,]+)\t[^\t\n]+\t[^\t\n]+"
    rb"\t([^\t\n]+)\t([^\t\n]+)\t"
)
_QUALITY_PATTERNS = [re.compile(f";{key}=([^;]*)".encode()) for key in IMPUTATION_QUALITY_KEYS]
_TAB, _RETURN, _COLON, _DOT, _SLASH, _BAR, _ZERO, _ONE, _E, _MINUS = b"\t\r:./|01e-"
_NO_DOSAGE = -1  # as an index of DS
_MAX_DIGITS = 15  # so the digits and their power of ten are exact, and one division rounds them
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
_UNSUPPORTED = -1


@dataclass(frozen=True)
class UnparsedLine:
    """A line for htslib.

    Attributes:
        index: Its index among the records of its chunk.
        text: Its text, without the line ending.
        previous_location: The chromosome and position of the chunk's previous record, if any.
    """

    index: int
    text: str
    previous_location: str | None


@dataclass(frozen=True)
class ParsedChunk:
    """The parsed `block` of a chunk, its `unparsed_lines`, and the `last_location` in it."""

    block: SiteBlock
    unparsed_lines: list[UnparsedLine]
    last_location: str | None


def parse_chunk(
    text: bytes, *, sample_count: int, field: str | None, is_dosage_declared: bool
) -> ParsedChunk:
    """Parse the lines of the common kind, and skip header lines and empty lines.

    Args:
        text: Whole lines.
        sample_count: The number of samples in the header.
        field: The option `field`.
        is_dosage_declared: Whether the header declares DS as Float.
    """
    lines = _find_records(text)
    variants: dict[int, VariantRow] = {}
    layouts = []
    for index, (start, stop) in enumerate(lines):
        match = _FIXED_FIELDS.match(text, start, stop)
        if not match or stop - start < 2 * sample_count:
            continue
        chrom, pos, variant_id, ref, alt, info, format_keys = match.groups()
        if layout := _find_layout(format_keys, field, is_dosage_declared):
            with suppress(ValueError):  # text that is not UTF-8, or an unusual score
                site = (variant_id.decode(), chrom.decode(), int(pos), alt.decode(), ref.decode())
                variants[index] = (*site, _parse_quality(info))
                layouts.append((match.end(), stop, *layout))
    codes = np.empty((len(layouts), sample_count), np.uint16)
    layout_array = np.array(layouts, np.int64).reshape(-1, 5)
    is_parsed = _parse_lines(np.frombuffer(text, np.uint8), layout_array, codes)
    block = build_diploid_block(variants, codes, is_parsed)
    unparsed_lines = [
        UnparsedLine(
            index, text[slice(*lines[index])].decode(errors="replace"), _locate(text, lines, index)
        )
        for index in np.setdiff1d(np.arange(len(lines)), block.site_indices).tolist()
    ]
    return ParsedChunk(block, unparsed_lines, _locate(text, lines, len(lines)))


def _find_records(text: bytes) -> list[tuple[int, int]]:
    """Return the start and stop of each line that is a record, without its line ending."""
    lines, start = [], 0
    while (newline := text.find(b"\n", start)) >= 0:
        stop = newline - (text[newline - 1] == _RETURN)
        if (
            stop > start
            and text[start] != ord("#")
            and (text[start] > 32 or text[start:stop].strip())
        ):
            lines.append((start, stop))
        start = newline + 1
    return lines


def _locate(text: bytes, lines: Sequence[tuple[int, int]], index: int) -> str | None:
    """Return the chromosome and position of the record before `lines[index]`."""
    if not index:
        return None
    return b":".join(text[slice(*lines[index - 1])].split(b"\t", 2)[:2]).decode(errors="replace")


@cache
def _find_layout(
    format_keys: bytes, field: str | None, is_dosage_declared: bool
) -> tuple[bool, int, bool] | None:
    """Return whether GT is present, the index of DS, and whether GT replaces a missing DS."""
    keys = format_keys.split(b":")
    has_calls = keys[0] == b"GT"
    if b"GT" in keys[1:] or len(set(keys)) < len(keys) or field in ("HDS", "GP"):
        return None
    has_other_field = field is None and (b"HDS" in keys or b"GP" in keys)
    if field != "GT" and b"DS" in keys:
        return (has_calls, keys.index(b"DS"), not has_other_field) if is_dosage_declared else None
    return (True, _NO_DOSAGE, True) if has_calls and field != "DS" and not has_other_field else None


def _parse_quality(info: bytes) -> float | None:
    if b"R2=" in info or b"INFO=" in info:
        for pattern in _QUALITY_PATTERNS:
            if match := pattern.search(b";" + info):
                return round(float(match[1]), 6)
    return None


@kernel
def _parse_call(text: ByteArray, offset: np.uint64) -> int:
    """Return the scaled dosage of the three characters of a diploid GT, or `_UNSUPPORTED`."""
    first, separator = text[offset], text[offset + np.uint64(1)]
    second = text[offset + np.uint64(2)]
    if (separator != _SLASH) & (separator != _BAR):
        return _UNSUPPORTED
    if ((first | 1) == _ONE) & ((second | 1) == _ONE):
        return DOSAGE_SCALE * to_int64((first & 1) + (second & 1))
    if (first == _DOT or first | 1 == _ONE) and (second == _DOT or second | 1 == _ONE):
        return MISSING_DOSAGE
    return _UNSUPPORTED


@kernel
def _parse_dosage(text: ByteArray, offset: np.uint64) -> tuple[int, np.uint64]:
    """Return a scaled DS, or `_UNSUPPORTED`, and the offset after it."""
    step = np.uint64(1)
    digits, digit_count, point_index = 0, 0, -1
    while _ZERO <= text[offset] <= _ZERO + 9 or (text[offset] == _DOT and point_index < 0):
        if text[offset] == _DOT:
            point_index = digit_count
        else:
            digits, digit_count = 10 * digits + to_int64(text[offset]) - _ZERO, digit_count + 1
        offset += step
    if digit_count == 0:
        return MISSING_DOSAGE if point_index == 0 else _UNSUPPORTED, offset
    decimals = digit_count - point_index if point_index >= 0 else 0
    if text[offset] == _E and text[offset + step] == _MINUS:
        offset, exponent = offset + step + step, 0
        while _ZERO <= text[offset] <= _ZERO + 9 and exponent < len(_POWERS_OF_TEN):
            offset, exponent = offset + step, 10 * exponent + to_int64(text[offset]) - _ZERO
        decimals += exponent if exponent else len(_POWERS_OF_TEN)
    if digit_count > _MAX_DIGITS or decimals >= len(_POWERS_OF_TEN):
        return _UNSUPPORTED, offset
    dosage = np.float32(digits / _POWERS_OF_TEN[decimals])
    if dosage > 2 + DOSAGE_TOLERANCE:
        return _UNSUPPORTED, offset
    return min(to_int64(np.rint(dosage * np.float32(DOSAGE_SCALE))), 2 * DOSAGE_SCALE), offset


@kernel
def _parse_line(text: ByteArray, layout: IntArray, codes: NDArray[np.uint16]) -> bool:
    """Fill one variant's `codes`, and return whether its line is of the supported kind.

    Every loop ends at a control character, so none passes the newline that ends `text`.
    """
    offset, stop, step = np.uint64(layout[0]), np.uint64(layout[1]), np.uint64(1)
    has_calls, dosage_index, can_use_call = layout[2], layout[3], layout[4]
    for sample in range(len(codes)):
        scaled = to_int64(MISSING_DOSAGE)
        if offset + np.uint64(3 if has_calls else 1) > stop:
            return False
        if has_calls:
            scaled = _parse_call(text, offset)
            offset += np.uint64(3)
            if scaled == _UNSUPPORTED or (text[offset] > _RETURN and text[offset] != _COLON):
                return False
        if dosage_index != _NO_DOSAGE:
            key_index, dosage = 0, to_int64(MISSING_DOSAGE)
            while key_index < dosage_index and text[offset] > _RETURN:
                key_index += text[offset] == _COLON
                offset += step
            if key_index == dosage_index:
                dosage, offset = _parse_dosage(text, offset)
                if dosage == _UNSUPPORTED or (text[offset] > _RETURN and text[offset] != _COLON):
                    return False
            if dosage != MISSING_DOSAGE:
                scaled = dosage
            elif not can_use_call:
                return False
        while text[offset] > _RETURN:
            offset += step
        if text[offset] != _TAB and offset != stop:
            return False
        codes[sample] = swap_bytes(np.uint16(scaled))
        offset += step
    return bool(offset == stop + step)


@kernel
def _parse_lines(text: ByteArray, layouts: IntArray, codes: NDArray[np.uint16]) -> BoolArray:
    """Parse each line into its row of `codes`, and return whether each is supported.

    Args:
        text: Whole lines.
        layouts: For each line, the offsets at which its samples start and stop, and then the
            result of `_find_layout`.
        codes: The output, shape (n_lines, n_samples).
    """
    is_parsed = np.empty(len(layouts), np.bool_)
    for line in range(len(layouts)):
        is_parsed[line] = _parse_line(text, layouts[line], codes[line])
    return is_parsed
