"""Kernels that decode the biallelic records of a `.pgen` straight into the encodings of `Calls`.

A record has a track of hard calls, then an optional one of phases, and then one of dosages. The
bits of its type say which are present and how they are compressed. Hard calls have the same 2-bit
codes as `Calls`. Each function that parses a track takes a record and the track's offset in it,
and returns the offset after the track, or `_MALFORMED`. None reads outside the record.
"""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import ByteArray, IntArray
from compute.core.compiled import kernel, popcount
from compute.genotypes.dosage_kernels import to_int64

# The lowest three bits of a record's type. Other values mean a difference list from one genotype.
_PLAIN, _ONE_BIT, _LD, _INVERTED_LD, _ALL_REFERENCE = 0, 1, 2, 3, 5
_HAS_PHASES = 0x10
DOSAGE_TYPE_MASK = 0x60
_DOSAGE_LIST, _ALL_DOSAGES = 0x20, 0x40  # with both bits, a bit array marks the samples

PGEN_DOSAGE_SCALE = 16384
_MISSING_PGEN_DOSAGE = 0xFFFF
_LIST_GROUP_SIZE = 64
_MALFORMED = -1
# Each byte with its bit i moved to bit 2i.
_SPREAD_BITS = ((np.arange(256)[:, None] >> np.arange(8) & 1) @ 4 ** np.arange(8)).astype(np.uint16)


def is_ld_compressed(record_types: ByteArray) -> NDArray[np.bool_]:
    """Return whether each of `record_types` lists differences from an earlier record."""
    return record_types & 6 == _LD


@kernel
def _parse_varint(record: ByteArray, offset: int) -> tuple[int, int]:
    """Return a base-128 integer and the offset after it. The integer is negative if malformed."""
    value = 0
    for index in range(min(5, len(record) - offset)):
        byte = to_int64(record[offset + index])
        value |= (byte & 127) << (7 * index)
        if byte < 128:
            return value, offset + index + 1
    return _MALFORMED, offset


@kernel
def _parse_sample_list(
    record: ByteArray, offset: int, has_genotypes: bool, samples: IntArray
) -> tuple[int, int, int]:
    """Fill the start of `samples`, which has one element per sample, from a difference list.

    Returns:
        The offset after the list, its length, and the offset of its 2-bit genotypes.
    """
    length, offset = _parse_varint(record, offset)
    if length == 0:
        return offset, 0, offset
    index_bytes = 1
    while len(samples) >> (8 * index_bytes):
        index_bytes += 1
    group_count = (length + _LIST_GROUP_SIZE - 1) // _LIST_GROUP_SIZE
    genotype_offset = offset + group_count * (index_bytes + 1) - 1
    delta_offset = genotype_offset + has_genotypes * ((length + 3) // 4)
    if not 0 < length <= len(samples) or delta_offset > len(record):
        return _MALFORMED, 0, 0
    sample = 0
    for index in range(length):
        if index % _LIST_GROUP_SIZE == 0:
            delta, sample = 0, 0
            for byte in range(index_bytes):
                delta |= to_int64(record[offset + byte]) << (8 * byte)
            offset += index_bytes
        elif delta_offset < len(record) and record[delta_offset] < 128:
            delta = to_int64(record[delta_offset])
            delta_offset += 1
        else:
            delta, delta_offset = _parse_varint(record, delta_offset)
        sample += delta
        if delta < 0 or sample >= len(samples):
            return _MALFORMED, 0, 0
        samples[index] = sample
    return delta_offset, length, genotype_offset


@kernel
def _decode_call_track(
    record: ByteArray, record_type: int, row: NDArray[np.uint16], samples: IntArray
) -> int:
    """Decode the hard calls into `row`, which holds the base's calls if the record needs them."""
    compression, packed, offset = record_type & 7, row.view(np.uint8), 0
    if compression == _PLAIN:
        offset = (len(samples) + 3) // 4
        if offset > len(record):
            return _MALFORMED
        for index in range(offset):
            packed[index] = record[index]
        return offset
    if compression == _ALL_REFERENCE:
        row[:] = 0
        return offset
    if compression == _ONE_BIT:
        offset = 1 + len(row)
        if offset > len(record):
            return _MALFORMED
        low_genotypes, difference, bits = 0x5555 * (record[0] >> 2), record[0] & 3, record[1:]
        for index in range(len(row)):
            row[index] = low_genotypes + difference * _SPREAD_BITS[bits[index]]
    elif compression > _INVERTED_LD:
        row[:] = 0x5555 * (compression & 3)

    offset, length, genotype_offset = _parse_sample_list(record, offset, True, samples)
    for index in range(length):
        genotype = record[genotype_offset + (index >> 2)] >> (2 * (index & 3)) & 3
        byte, shift = samples[index] >> 2, 2 * (samples[index] & 3)
        packed[byte] = packed[byte] & ~(3 << shift) | genotype << shift
    if compression == _INVERTED_LD:
        for index in range(len(row)):
            row[index] ^= ~row[index] << 1 & 0xAAAA  # exchanges the two homozygotes
    return offset


@kernel
def decode_hard_calls(
    content: ByteArray, records: IntArray, bases: IntArray, n_samples: int
) -> tuple[ByteArray, IntArray]:
    """Decode the hard calls of some records.

    Args:
        content: The bytes of the records and of their bases.
        records: Each record's start and stop in `content`, and its type, shape (n_variants, 3).
        bases: The same for the record from which each one lists differences, if it does.
        n_samples: The number of samples.

    Returns:
        The packed calls, with each row padded to an even width; and the offset in each record at
        which its next track starts, which is negative if the record is malformed.
    """
    rows = np.empty((len(records), (n_samples + 7) // 8), np.uint16)
    offsets, samples = np.empty(len(records), np.int64), np.empty(n_samples, np.int64)
    for variant in range(len(records)):
        row, offset = rows[variant], 0
        for track in range(0 if records[variant, 2] & 6 == _LD else 1, 2):
            source = records[variant] if track else bases[variant]
            if offset != _MALFORMED:
                offset = _decode_call_track(content[source[0] : source[1]], source[2], row, samples)
        row[-1] &= 0xFFFF >> (2 * (-n_samples % 8))
        offsets[variant] = offset
    return rows.view(np.uint8), offsets


@kernel
def _count_set_bits(values: ByteArray) -> int:
    count = 0
    for index in range(len(values)):
        count += popcount(np.uint64(values[index]))
    return count


@kernel
def _skip_phase_track(record: ByteArray, offset: int, packed: ByteArray) -> int:
    """Skip one bit per heterozygote and, if the first bit is set, one per phased heterozygote."""
    heterozygote_count = 0
    for index in range(len(packed)):
        heterozygote_count += popcount(np.uint64(packed[index] & ~(packed[index] >> 1) & 0x55))
    stop = offset + 1 + heterozygote_count // 8
    if stop > len(record):
        return _MALFORMED
    if record[offset] & 1:
        stop += (_count_set_bits(record[offset:stop]) + 6) // 8
    return stop if stop <= len(record) else _MALFORMED


@kernel
def _decode_dosage_track(
    record: ByteArray,
    offset: int,
    dosage_type: int,
    codes: NDArray[np.uint16],
    row: NDArray[np.uint16],
    samples: IntArray,
) -> int:
    """Replace the elements of `row` for which the record has a dosage."""
    length = len(row)
    if dosage_type == _DOSAGE_LIST:
        offset, length, _ = _parse_sample_list(record, offset, False, samples)
    elif dosage_type != _ALL_DOSAGES:
        bits = record[offset : offset + (len(row) + 7) // 8]
        offset, length = offset + (len(row) + 7) // 8, _count_set_bits(bits)
    if offset == _MALFORMED or offset + 2 * length > len(record):
        return _MALFORMED
    values = record[offset : offset + 2 * length].view(np.uint16)
    if dosage_type == _DOSAGE_LIST:
        for index in range(length):
            row[samples[index]] = codes[values[index]]
    elif dosage_type == _ALL_DOSAGES:
        for index in range(length):
            if values[index] != _MISSING_PGEN_DOSAGE:
                row[index] = codes[values[index]]
    else:
        if length and to_int64(bits[-1]) >> (8 - -len(row) % 8):
            return _MALFORMED
        value_index = np.uint64(0)
        for word_index in range((len(bits) + 3) // 4):
            word, word_row = np.uint64(0), row[32 * word_index :]
            for byte in range(min(4, len(bits) - 4 * word_index)):
                word |= np.uint64(bits[4 * word_index + byte]) << np.uint64(8 * byte)
            while word:
                lower_bits = word - np.uint64(1)
                word_row[np.uint64(popcount(~word & lower_bits))] = codes[values[value_index]]
                value_index += np.uint64(1)
                word &= lower_bits
    return offset + 2 * length


@kernel
def decode_dosages(
    content: ByteArray,
    records: IntArray,
    offsets: IntArray,
    hard_calls: ByteArray,
    codes: NDArray[np.uint16],
    n_samples: int,
) -> NDArray[np.uint16]:
    """Return the dosages of some records, shape (n_variants, n_samples), or else their hard calls.

    Args:
        content: The bytes of the records.
        records: As for `decode_hard_calls`.
        offsets: From `decode_hard_calls`. That of a malformed record is set to a negative number.
        hard_calls: From `decode_hard_calls`.
        codes: The output for each of the 65,536 values that a `.pgen` can store.
        n_samples: The number of samples.
    """
    byte_codes = np.empty(4 * 256, np.uint16)
    for index in range(len(byte_codes)):
        call = (index >> 2) >> (2 * (index & 3)) & 3
        byte_codes[index] = codes[_MISSING_PGEN_DOSAGE if call == 3 else call * PGEN_DOSAGE_SCALE]
    byte_words, samples = byte_codes.view(np.uint64), np.empty(n_samples, np.int64)
    dosages = np.empty((len(records), n_samples), np.uint16)
    for variant in range(len(records)):
        start, stop, record_type = records[variant]
        record = content[start:stop]
        row, packed, offset = dosages[variant], hard_calls[variant], offsets[variant]
        row_words = row[: n_samples // 4 * 4].view(np.uint64)
        for byte in range(len(row_words)):
            row_words[byte] = byte_words[packed[byte]]
        for sample in range(4 * len(row_words), n_samples):
            row[sample] = byte_codes[4 * to_int64(packed[sample >> 2]) + (sample & 3)]
        dosage_type = record_type & DOSAGE_TYPE_MASK
        if dosage_type and record_type & _HAS_PHASES and offset != _MALFORMED:
            offset = _skip_phase_track(record, offset, packed)
        if dosage_type and offset != _MALFORMED:
            offset = _decode_dosage_track(record, offset, dosage_type, codes, row, samples)
        offsets[variant] = offset
    return dosages
