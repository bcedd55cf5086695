"""The counts and sums behind quality control, from packed genotypes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from compute.calls import DOSAGE_SCALE, MISSING_DOSAGE, Calls
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.compiled import kernel, popcount
from compute.genotypes.dosage_kernels import DosageCodes, swap_bytes, to_int64
from compute.genotypes.product_kernels import PackedWords

_ONE = np.uint64(1)
_LOW_BIT_OF_EACH_BYTE = np.uint64(0x0101010101010101)
_MAX_BYTE_COUNT = 255


@dataclass(frozen=True)
class GenotypeCounts:
    """Sums over the genotypes of consecutive variants.

    Attributes:
        variant_sums: Shape (n_variants, 5), among the included samples: the numbers that are
            missing, that round to one copy and that round to two; the sum of the dosages; and the
            sum of their squares, which is NaN for a variant that has only hard calls.
        missing_by_sample: The number of missing genotypes of every sample, included or not.
    """

    variant_sums: FloatArray
    missing_by_sample: IntArray

    @classmethod
    def concatenate(cls, blocks: Iterable["GenotypeCounts"]) -> "GenotypeCounts":
        """Combine at least one of `blocks`, which have the same samples."""
        variant_sums, missing_by_sample = [], np.zeros(1, np.int64)
        for block in blocks:
            variant_sums.append(block.variant_sums)
            missing_by_sample = missing_by_sample + block.missing_by_sample
        return cls(np.concatenate(variant_sums), missing_by_sample)


def count_genotypes(calls: Calls, included: BoolArray | None = None) -> GenotypeCounts:
    """Count a block's genotypes.

    Args:
        calls: Hard calls or dosages.
        included: Whether each sample counts towards the per-variant sums. All do by default.
    """
    included = np.ones(calls.n_samples, bool) if included is None else included
    if not calls.is_hard_called:
        return GenotypeCounts(*_count_dosages(calls.to_dosage_codes(), included.astype(np.uint16)))
    sample_mask = Calls.from_codes(included[None].astype(np.int8)).to_words()[0]
    variant_sums, missing_by_slot = _count_hard_calls(calls.to_words(copy=False), sample_mask)
    return GenotypeCounts(variant_sums, missing_by_slot.T.ravel()[: calls.n_samples])


@kernel
def _count_hard_calls(
    words: PackedWords, sample_mask: NDArray[np.uint64]
) -> tuple[FloatArray, IntArray]:
    """Return the variants' sums, and the missing calls in each of a byte's four slots, by byte."""
    sums = np.full((len(words), 5), np.nan)
    missing_by_slot = np.zeros((4, 8 * len(sample_mask)), np.int64)
    byte_counts = np.zeros((4, len(sample_mask)), np.uint64)  # eight 8-bit counts in each word
    for variant in range(len(words)):
        row, n_low, n_high, n_missing, any_missing = words[variant], 0, 0, 0, np.uint64(0)
        for index in range(len(row)):
            low_bits, high_bits = row[index], row[index] >> _ONE
            n_low += popcount(low_bits & sample_mask[index])
            n_high += popcount(high_bits & sample_mask[index])
            any_missing |= low_bits & high_bits
        if any_missing & np.uint64(0x55) * _LOW_BIT_OF_EACH_BYTE:
            for index in range(len(row)):
                n_missing += popcount(row[index] & (row[index] >> _ONE) & sample_mask[index])
            for slot in range(4):
                slot_counts, shift = byte_counts[slot], np.uint64(2 * slot)
                for index in range(len(row)):
                    missing_bits = row[index] & (row[index] >> _ONE)
                    slot_counts[index] += (missing_bits >> shift) & _LOW_BIT_OF_EACH_BYTE
        sums[variant, 0], sums[variant, 3] = n_missing, n_low + 2 * n_high - 3 * n_missing
        sums[variant, 1], sums[variant, 2] = n_low - n_missing, n_high - n_missing
        if (len(words) - 1 - variant) % _MAX_BYTE_COUNT == 0:
            for slot in range(4):
                pending = byte_counts[slot].view(np.uint8)
                for byte in range(len(pending)):
                    missing_by_slot[slot, byte] += pending[byte]
                    pending[byte] = 0
    return sums, missing_by_slot


@kernel
def _count_dosages(codes: DosageCodes, included: NDArray[np.uint16]) -> tuple[FloatArray, IntArray]:
    """Return the variants' sums and the samples' missing counts. A tie rounds to an even count."""
    sums = np.empty((len(codes), 5))
    missing_by_sample = np.zeros(codes.shape[1], np.int64)
    for variant in range(len(codes)):
        row, has_missing = codes[variant], False
        n_carriers = n_two = n_missing = total = square_total = 0
        # Narrow sums fill vector registers best, and cannot overflow within a segment.
        for start in range(0, len(row), 1 << 15):
            segment, weights = row[start : start + (1 << 15)], included[start:]
            carriers = two_copies = maximum = np.uint16(0)
            segment_total = np.uint32(0)
            for sample in range(len(segment)):
                scaled = swap_bytes(segment[sample])
                maximum = max(maximum, scaled)
                scaled = np.uint16(scaled * weights[sample] * (scaled != MISSING_DOSAGE))
                carriers = np.uint16(carriers + (scaled > DOSAGE_SCALE // 2))
                two_copies = np.uint16(two_copies + (scaled >= 3 * DOSAGE_SCALE // 2))
                segment_total = np.uint32(segment_total + scaled)
                square_total += to_int64(scaled) * to_int64(scaled)
            n_carriers, n_two = n_carriers + to_int64(carriers), n_two + to_int64(two_copies)
            total += to_int64(segment_total)
            has_missing |= maximum == MISSING_DOSAGE
        for sample in range(len(row) if has_missing else 0):
            missing_by_sample[sample] += row[sample] == MISSING_DOSAGE
            n_missing += to_int64(included[sample]) * (row[sample] == MISSING_DOSAGE)
        sums[variant, 0], sums[variant, 1], sums[variant, 2] = n_missing, n_carriers - n_two, n_two
        sums[variant, 3], sums[variant, 4] = total / DOSAGE_SCALE, np.nan
        for code in row:
            if code != MISSING_DOSAGE and swap_bytes(code) % DOSAGE_SCALE:
                sums[variant, 4] = square_total / DOSAGE_SCALE**2
                break
    return sums, missing_by_sample
