"""The kernels behind `DosageMatrix`, which multiply 2-bit hard calls by lookup tables.

A byte holds four calls. A missing call counts as 0, so each byte is recoded as a base-3 number. To
sum over samples, the 81 possible sums of each byte are tabulated once and looked up for every
variant. To sum over variants, the weights are accumulated in a bucket per byte value, and each
bucket is then distributed to the byte's four samples.

Weight columns are processed in panels. One row of a panel fills one cache line, so `add_rows` and
`set_rows` handle it with vector instructions. Each 32-bit half-word covers 16 samples, and uses
four consecutive tables of 81 rows, which fit in the L1 cache. The steps of the two main kernels are
written inline, because they are slower as separate functions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compute.core.compiled import ROW_BYTES, add_rows, kernel, popcount, set_rows

PackedWords = NDArray[np.uint64]  # shape (n_variants, n_words), with 32 calls in each word

_LOW_BITS = np.uint64(0x5555555555555555)  # the low bit of each call
_ONE = np.uint64(1)
_WORDS_PER_BATCH = 8  # one cache line of each variant
_LOW_CALL_OF_EACH_NIBBLE = np.uint64(0x3333333333333333)
_LOW_NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)


@kernel
def allocate_aligned_rows(n_rows: int, template: NDArray[Any]) -> NDArray[Any]:
    """Return `n_rows` zeroed rows with the dtype of `template`, each aligned to a cache line."""
    n_lanes = ROW_BYTES // template.itemsize
    buffer = np.zeros((n_rows + 1) * n_lanes, template.dtype)
    offset = np.int64(ROW_BYTES - buffer.ctypes.data % ROW_BYTES) // template.itemsize
    return buffer[offset : offset + n_rows * n_lanes].reshape(n_rows, n_lanes)


@kernel
def _load_word_batch(words: PackedWords, first_word: int, batch: NDArray[np.uint64]) -> None:
    """Copy some words of every variant, transposed, and recode each byte in base 3."""
    for variant in range(len(words)):
        for offset in range(min(_WORDS_PER_BATCH, words.shape[1] - first_word)):
            batch[offset, variant] = words[variant, first_word + offset]
    flat_batch = batch.reshape(-1)
    for index in range(len(flat_batch)):
        word = flat_batch[index]
        missing_bits = word & (word >> _ONE) & _LOW_BITS
        word ^= missing_bits | (missing_bits << _ONE)
        word -= (word >> np.uint64(2)) & _LOW_CALL_OF_EACH_NIBBLE  # a + 4b becomes a + 3b
        flat_batch[index] = word - np.uint64(7) * ((word >> np.uint64(4)) & _LOW_NIBBLES)


@kernel
def _get_table_rows(half_word: np.uint32) -> tuple[np.int64, ...]:
    """Return the row of each of the four bytes, in four consecutive tables."""
    bits = np.int64(half_word)
    return bits & 255, 81 + (bits >> 8 & 255), 162 + (bits >> 16 & 255), 243 + (bits >> 24)


@kernel
def sum_over_samples(
    words: PackedWords, weights: NDArray[Any], n_linear: int, sums: NDArray[Any]
) -> None:
    """Add the product of the genotype matrix and `weights` to `sums`.

    Args:
        words: The hard calls. A missing call counts as 0.
        weights: Shape (n_samples, k).
        n_linear: The number of leading columns that multiply dosages. The rest multiply squares.
        sums: The output, shape (n_panels, n_variants, n_lanes), with the dtype of `weights`.
    """
    n_panels, n_variants, n_lanes = sums.shape
    batch = np.empty((_WORDS_PER_BATCH, n_variants), np.uint64)
    half_words = batch.view(np.uint32)
    terms = allocate_aligned_rows(16, sums)  # 4 codes for each of a byte's 4 calls
    nibble_sums = allocate_aligned_rows(18, sums)  # 9 values for each of a byte's 2 nibbles
    byte_sums = allocate_aligned_rows(324, sums)  # 81 values for each of a half-word's 4 bytes
    for first_word in range(0, words.shape[1], _WORDS_PER_BATCH):
        _load_word_batch(words, first_word, batch)
        for panel in range(n_panels):
            panel_sums, first_column = sums[panel], panel * n_lanes
            for half in range(2 * min(_WORDS_PER_BATCH, words.shape[1] - first_word)):
                for byte in range(4):
                    # Each sample's term for one and for two copies. Other codes stay 0.
                    for slot in range(4):
                        sample = 32 * first_word + 16 * half + 4 * byte + slot
                        for lane in range(min(n_lanes, weights.shape[1] - first_column)):
                            column = first_column + lane
                            weight = weights[sample, column] if sample < len(weights) else 0
                            terms[4 * slot + 1, lane] = weight
                            terms[4 * slot + 2, lane] = weight * (2 if column < n_linear else 4)
                    # Sum the terms into nibbles, and the nibbles into the byte's table.
                    for nibble in range(9):
                        code_a, code_b = nibble % 3, nibble // 3
                        set_rows(nibble_sums, (nibble,), terms, (code_a, 4 + code_b))
                        set_rows(nibble_sums, (9 + nibble,), terms, (8 + code_a, 12 + code_b))
                    for high in range(9):
                        for low in range(9):
                            row = 81 * byte + 9 * high + low
                            set_rows(byte_sums, (row,), nibble_sums, (low, 9 + high))
                # Look up the four bytes of each variant.
                batch_row, parity = half_words[half >> 1], half & 1
                for variant in range(n_variants):
                    table_rows = _get_table_rows(batch_row[2 * variant + parity])
                    add_rows(panel_sums, (variant,), byte_sums, table_rows)


@kernel
def sum_over_variants(words: PackedWords, weights: NDArray[Any], sums: NDArray[Any]) -> None:
    """Add the product of the transposed genotype matrix and `weights` to `sums`.

    Args:
        words: The hard calls. A missing call counts as 0.
        weights: Shape (n_panels, n_variants, n_lanes).
        sums: The output, shape (32 * n_words, n_panels, n_lanes), with the dtype of `weights`.
    """
    n_panels, n_variants, _ = weights.shape
    batch = np.empty((_WORDS_PER_BATCH, n_variants), np.uint64)
    half_words = batch.view(np.uint32)
    zero_row = allocate_aligned_rows(1, sums)
    nibble_buckets = allocate_aligned_rows(18, sums)
    byte_buckets = allocate_aligned_rows(324, sums)
    for first_word in range(0, words.shape[1], _WORDS_PER_BATCH):
        _load_word_batch(words, first_word, batch)
        for panel in range(n_panels):
            panel_weights = weights[panel]
            for half in range(2 * min(_WORDS_PER_BATCH, words.shape[1] - first_word)):
                # Add each variant's weights to the buckets of its four bytes.
                batch_row, parity = half_words[half >> 1], half & 1
                for variant in range(n_variants):
                    table_rows = _get_table_rows(batch_row[2 * variant + parity])
                    add_rows(byte_buckets, table_rows, panel_weights, (variant,))
                for byte in range(4):
                    # Empty each of the byte's buckets into the buckets of its two nibbles.
                    for high in range(9):
                        for low in range(9):
                            row = 81 * byte + 9 * high + low
                            add_rows(nibble_buckets, (low, 9 + high), byte_buckets, (row,))
                            set_rows(byte_buckets, (row,), zero_row, (0,))
                    # Empty each nibble's bucket into its two samples, once per allele copy.
                    for row in range(18):
                        for slot in range(2):
                            sample = 32 * first_word + 16 * half + 4 * byte + 2 * (row // 9) + slot
                            for _ in range(row % 9 // 3 if slot else row % 3):
                                add_rows(sums, (sample * n_panels + panel,), nibble_buckets, (row,))
                        set_rows(nibble_buckets, (row,), zero_row, (0,))


@kernel
def add_rows_at_missing_calls(
    missing: tuple[NDArray[np.int32], NDArray[np.int32]],
    by_variant: NDArray[Any],
    by_sample: NDArray[Any],
    adds_to_samples: bool,
) -> None:
    """For each missing call, add its sample's row to its variant's row, or the reverse.

    Args:
        missing: The result of `find_missing_calls`.
        by_variant: Contiguous, shape (n_variants, n_panels * n_lanes).
        by_sample: Contiguous, shape (n_samples, n_panels * n_lanes), with the same dtype.
        adds_to_samples: Whether `by_sample` is the output, instead of `by_variant`.
    """
    samples, offsets = missing
    n_panels = by_variant.shape[1] * by_variant.itemsize // ROW_BYTES
    for variant in range(len(by_variant)):
        for panel in range(n_panels):
            variant_row = (variant * n_panels + panel,)
            for index in range(offsets[variant], offsets[variant + 1]):
                sample_row = (np.int64(samples[index]) * n_panels + panel,)
                if adds_to_samples:
                    add_rows(by_sample, sample_row, by_variant, variant_row)
                else:
                    add_rows(by_variant, variant_row, by_sample, sample_row)


@kernel
def find_missing_calls(words: PackedWords) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the sample indices and per-variant offsets of the missing calls, in CSR format.

    Args:
        words: The hard calls.
    """
    offsets = np.zeros(len(words) + 1, np.int32)
    for variant in range(len(words)):
        missing_count = 0
        for word_index in range(words.shape[1]):
            word = words[variant, word_index]
            missing_count += popcount(word & (word >> _ONE) & _LOW_BITS)
        offsets[variant + 1] = offsets[variant] + missing_count

    samples = np.empty(offsets[-1], np.int32)
    output_index = 0
    for variant in range(len(words)):
        if offsets[variant] == offsets[variant + 1]:
            continue
        for word_index in range(words.shape[1]):
            word = words[variant, word_index]
            missing_bits = word & (word >> _ONE) & _LOW_BITS
            while missing_bits:
                trailing_zeros = popcount(~missing_bits & (missing_bits - _ONE))
                samples[output_index] = 32 * word_index + trailing_zeros // 2
                missing_bits &= missing_bits - _ONE  # clear the lowest set bit
                output_index += 1
    return samples, offsets
