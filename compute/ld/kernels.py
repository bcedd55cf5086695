"""Kernels that compute linkage disequilibrium (LD) by counting bits.

Each variant is stored as three bit planes with one bit per sample: whether the sample carries at
least one effect allele, whether it carries two, and whether it is called. The dosage is the sum of
the first two bits, so every sum that a correlation needs is a population count.
"""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.compiled import kernel, popcount

# Shape (n_variants, 3, n_words), or (3, n_words) for one variant.
VariantBitPlanes = NDArray[np.uint64]

_CARRIER, _HOMOZYGOUS, _CALLED = 0, 1, 2  # the indices of the planes


@kernel
def fill_bit_planes(
    words: NDArray[np.uint64], n_samples: int, bit_planes: VariantBitPlanes, bit_counts: IntArray
) -> None:
    """Convert 2-bit hard calls to bit planes, interleaving each two input words into one.

    Args:
        words: The result of `Calls.to_words`.
        n_samples: The number of samples. The padding after them counts as not called.
        bit_planes: The zero-initialized output.
        bit_counts: The zero-initialized output for each plane's set bits, shape (n_variants, 3).
    """
    even_bits, one = np.uint64(0x5555555555555555), np.uint64(1)
    for variant in range(len(words)):
        for word_index in range(words.shape[1]):
            word, shift = words[variant, word_index], np.uint64(word_index & 1)
            n_padding = max(32 * (word_index + 1) - n_samples, 0)
            sample_mask = even_bits >> np.uint64(2 * n_padding)
            low, high = word & sample_mask, (word >> one) & sample_mask
            carrier, homozygous, called = low ^ high, high & ~low, sample_mask & ~(low & high)
            for plane, bits in enumerate((carrier, homozygous, called)):
                bit_planes[variant, plane, word_index >> 1] |= bits << shift
                bit_counts[variant, plane] += popcount(bits)


@kernel
def count_jointly_called(
    x: VariantBitPlanes, y: VariantBitPlanes
) -> tuple[int, int, int, int, int]:
    """Count genotypes among the samples that are called at both of two variants.

    Args:
        x: The first variant, shape (3, n_words).
        y: The second variant, shape (3, n_words).

    Returns:
        The number of those samples, the carriers and effect-allele homozygotes of `x` among them,
        and the same two counts for `y`.
    """
    n_called = x_carriers = x_homozygotes = y_carriers = y_homozygotes = 0
    for word in range(x.shape[1]):
        n_called += popcount(x[_CALLED, word] & y[_CALLED, word])
        x_carriers += popcount(x[_CARRIER, word] & y[_CALLED, word])
        x_homozygotes += popcount(x[_HOMOZYGOUS, word] & y[_CALLED, word])
        y_carriers += popcount(y[_CARRIER, word] & x[_CALLED, word])
        y_homozygotes += popcount(y[_HOMOZYGOUS, word] & x[_CALLED, word])
    return n_called, x_carriers, x_homozygotes, y_carriers, y_homozygotes


@kernel
def _compute_r2(
    bit_planes: VariantBitPlanes, bit_counts: IntArray, n_samples: int, row_x: int, row_y: int
) -> tuple[float, int]:
    """Return the r² of two variants, or NaN, and the number of samples called at both."""
    x, y = bit_planes[row_x], bit_planes[row_y]
    sum_xy = 0
    for word in range(bit_planes.shape[2]):
        # The product of two carriers' dosages is 1, 2 or 4 as neither, one or both are homozygous.
        both_carriers = x[_CARRIER, word] & y[_CARRIER, word]
        both_homozygous = x[_HOMOZYGOUS, word] & y[_HOMOZYGOUS, word]
        one_homozygous = x[_HOMOZYGOUS, word] ^ y[_HOMOZYGOUS, word]
        sum_xy += popcount(both_carriers) + 3 * popcount(both_homozygous)
        sum_xy += popcount(one_homozygous & both_carriers)

    n = n_samples
    x_carriers, x_homozygotes = bit_counts[row_x, _CARRIER], bit_counts[row_x, _HOMOZYGOUS]
    y_carriers, y_homozygotes = bit_counts[row_y, _CARRIER], bit_counts[row_y, _HOMOZYGOUS]
    if bit_counts[row_x, _CALLED] < n_samples or bit_counts[row_y, _CALLED] < n_samples:
        n, x_carriers, x_homozygotes, y_carriers, y_homozygotes = count_jointly_called(x, y)
    sum_x, sum_xx = x_carriers + x_homozygotes, x_carriers + 3 * x_homozygotes
    sum_y, sum_yy = y_carriers + y_homozygotes, y_carriers + 3 * y_homozygotes
    denominator = float(n * sum_xx - sum_x**2) * (n * sum_yy - sum_y**2)
    r2 = float(n * sum_xy - sum_x * sum_y) ** 2 / denominator if denominator else np.nan
    return r2, n


@kernel
def compute_r2_of_pairs(
    bit_planes: VariantBitPlanes,
    bit_counts: IntArray,
    n_samples: int,
    rows_a: IntArray,
    rows_b: IntArray,
) -> FloatArray:
    """Return r² for pairs of variants.

    Args:
        bit_planes: The genotypes.
        bit_counts: The set bits of each plane, shape (n_rows, 3).
        n_samples: The number of samples.
        rows_a: The row of each pair's first variant.
        rows_b: The row of each pair's second variant.
    """
    r2 = np.empty(len(rows_a))
    for pair in range(len(rows_a)):
        r2[pair] = _compute_r2(bit_planes, bit_counts, n_samples, rows_a[pair], rows_b[pair])[0]
    return r2


@kernel
def assign_clumps(
    bit_planes: VariantBitPlanes,
    bit_counts: IntArray,
    n_samples: int,
    rows: IntArray,
    order: IntArray,
    window_starts: IntArray,
    window_stops: IntArray,
    min_r2: float,
    extend_window: bool,
) -> IntArray:
    """Return each variant's index variant, as `LdPanel.clump_variants` describes.

    Args:
        bit_planes: The genotypes.
        bit_counts: The set bits of each plane, shape (n_rows, 3).
        n_samples: The number of samples.
        rows: The row of each variant.
        order: The variant indices by decreasing priority.
        window_starts: The index of each variant's first neighbour.
        window_stops: The index after each variant's last neighbour.
        min_r2: The LD threshold.
        extend_window: Whether the search continues in the window of each variant in LD.
    """
    index_variant = np.full(len(rows), -1)
    for lead in order:
        if index_variant[lead] >= 0:
            continue
        index_variant[lead] = lead
        for step in (-1, 1):
            start, stop = window_starts[lead], window_stops[lead]
            other = lead + step
            while start <= other < stop:
                if index_variant[other] < 0:
                    r2, _ = _compute_r2(bit_planes, bit_counts, n_samples, rows[lead], rows[other])
                    if r2 >= min_r2:
                        index_variant[other] = lead
                        if extend_window:
                            start, stop = window_starts[other], window_stops[other]
                    elif np.isnan(r2) and window_starts[lead] <= other < window_stops[lead]:
                        index_variant[other] = lead
                other += step
    return index_variant


@kernel
def mark_index_variants(
    bit_planes: VariantBitPlanes,
    bit_counts: IntArray,
    n_samples: int,
    rows: IntArray,
    window_starts: IntArray,
    window_stops: IntArray,
    min_r2: float,
    ld_cache: NDArray[np.uint64],
    cache_offsets: IntArray,
    is_cached: BoolArray,
    order: IntArray,
) -> BoolArray:
    """Return whether each variant is an index variant in one scan, and update the LD cache.

    Args:
        bit_planes: The genotypes.
        bit_counts: The set bits of each plane, shape (n_rows, 3).
        n_samples: The number of samples.
        rows: The row of each variant.
        window_starts: The index of each variant's first neighbour.
        window_stops: The index after each variant's last neighbour.
        min_r2: The LD threshold.
        ld_cache: Bit `b % 64` of `ld_cache[cache_offsets[a] + b // 64]` is set if the r² of
            variants a and b is at least `min_r2`, or is unknown.
        cache_offsets: The offset of each variant's bit set in `ld_cache`.
        is_cached: Whether each variant's bit set has been computed.
        order: The indices of the scan's variants by decreasing priority.
    """
    clumped_bits = np.zeros(len(rows) // 64 + 1, np.uint64)
    is_index_variant = np.zeros(len(rows), np.bool_)
    for lead in order:
        lead_word, lead_bit = lead >> 6, np.uint64(1) << np.uint64(lead & 63)
        if clumped_bits[lead_word] & lead_bit:
            continue
        is_index_variant[lead] = True
        if not is_cached[lead]:
            for other in range(window_starts[lead], window_stops[lead]):
                if is_cached[other]:  # LD is symmetric
                    is_in_ld = (ld_cache[cache_offsets[other] + lead_word] & lead_bit) > 0
                else:
                    r2, _ = _compute_r2(bit_planes, bit_counts, n_samples, rows[lead], rows[other])
                    is_in_ld = not r2 < min_r2  # also true for NaN
                other_bit = np.uint64(is_in_ld) << np.uint64(other & 63)
                ld_cache[cache_offsets[lead] + (other >> 6)] |= other_bit
            is_cached[lead] = True
        for word in range(window_starts[lead] >> 6, (window_stops[lead] + 63) >> 6):
            clumped_bits[word] |= ld_cache[cache_offsets[lead] + word]
    return is_index_variant


@kernel
def sum_r2_in_windows(
    bit_planes: VariantBitPlanes,
    bit_counts: IntArray,
    n_samples: int,
    window_stops: IntArray,
    weights: FloatArray,
) -> FloatArray:
    """Add each pair's bias-corrected r² to both variants, times the other variant's weights.

    Args:
        bit_planes: The genotypes, in genome order.
        bit_counts: The set bits of each plane, shape (n_rows, 3).
        n_samples: The number of samples.
        window_stops: For each of the leading rows, the row after its last neighbour.
        weights: Shape (n_rows, n_annotations), which is also the shape of the result.
    """
    sums = np.zeros_like(weights)
    for left in range(len(window_stops)):
        for right in range(left + 1, window_stops[left]):
            r2, n_called = _compute_r2(bit_planes, bit_counts, n_samples, left, right)
            if n_called > 2 and not np.isnan(r2):
                r2 -= (1 - r2) / (n_called - 2)
                for annotation in range(weights.shape[1]):
                    sums[left, annotation] += r2 * weights[right, annotation]
                    sums[right, annotation] += r2 * weights[left, annotation]
    return sums
