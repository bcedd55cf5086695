"""Compiled kernels that grow and evaluate classification trees on genotypes.

Each in-bag sample is one 64-bit entry. Its upper half is the sample's index, and its lower half is
the bootstrap count, shifted into the 15-bit counter of the sample's class. A genotype is stored as
a bit shift: heterozygotes stay in the lower half of a sum, homozygotes for the counted allele move
to the upper half, and other samples are shifted out. One shift and one addition per sample then
count both classes for both cut points of a variant.

Indices are unsigned because they are faster. Numba converts a mix of signed and unsigned integers
to a float, hence the explicit casts.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from compute.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from compute.core.compiled import kernel

UInt64Array = NDArray[np.uint64]
SplitArray = NDArray[np.int32]  # (n_splits, N_SPLIT_COLUMNS), in depth-first order

# The columns of a split. Samples with at least CUT copies at FEATURE go right. Leaves are numbered
# depth first: [FIRST_LEAF, MIDDLE_LEAF) are on the left, and [MIDDLE_LEAF, STOP_LEAF) on the right.
N_SPLIT_COLUMNS = 5
FEATURE, CUT, FIRST_LEAF, MIDDLE_LEAF, STOP_LEAF = range(N_SPLIT_COLUMNS)

# The shifts of 0, 1 and 2 copies. A shift of 63 gives zero, because bit 0 of a weight is unused.
GENOTYPE_SHIFTS = np.array([63, 0, 32], np.uint8)
_LOW_CLASS_BIT = 1  # the first bit of each class's counter
_HIGH_CLASS_BIT = 17
_COUNTER_MASK = 0x7FFF00007FFF  # one class's counters in both halves of a word
_LOWER_HALF_MASK = 0xFFFFFFFF
_MAX_BAG_COUNT = 31
_SAMPLES_PER_SUM = 1024  # times _MAX_BAG_COUNT, this cannot overflow a 15-bit counter
_FEATURES_PER_PASS = 4  # over the samples of a node
_SMALL_NODE_SIZE = 96  # below this, all features of a node's samples fit in the CPU cache
_MAX_REJECTIONS = 64  # of repeated features, before drawing from the cumulative weights instead
_SPLITMIX_INCREMENT = 0x9E3779B97F4A7C15

_uint = np.uint64
_int: Any = np.int64


@kernel
def _hash_counter(counter: np.uint64) -> np.uint64:
    """Apply the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    counter = (counter ^ (counter >> _uint(30))) * _uint(0xBF58476D1CE4E5B9)
    counter = (counter ^ (counter >> _uint(27))) * _uint(0x94D049BB133111EB)
    return counter ^ (counter >> _uint(31))


@kernel
def build_alias_table(weights: FloatArray) -> UInt64Array:
    """Build the table for Walker's alias method of weighted sampling.

    Args:
        weights: Non-negative, with a positive sum.

    Returns:
        One word per feature. The upper half is the probability of keeping the slot, times 2³², and
        the lower half is its alias.
    """
    size = len(weights)
    remaining = weights * (size / weights.sum())
    table = np.empty(size, np.uint64)
    for slot in range(size):  # the default for slots that rounding leaves unpaired
        table[slot] = _uint(slot if remaining[slot] > 0.5 else weights.argmax())
    underfull = [slot for slot in range(size) if remaining[slot] < 1]
    overfull = [slot for slot in range(size) if remaining[slot] >= 1]
    while underfull and overfull:
        slot, alias = underfull.pop(), overfull[-1]
        table[slot] = (_uint(remaining[slot] * 2.0**32) << _uint(32)) | _uint(alias)
        remaining[alias] -= 1 - remaining[slot]
        if remaining[alias] < 1:
            underfull.append(overfull.pop())
    return table


@kernel
def _draw_from_alias_table(alias_table: UInt64Array, random_bits: np.uint64) -> np.uint64:
    slot = ((random_bits >> _uint(32)) * _uint(len(alias_table))) >> _uint(32)
    keep_slot = (random_bits << _uint(32)) < (alias_table[slot] >> _uint(32) << _uint(32))
    return slot if keep_slot else alias_table[slot] & _uint(_LOWER_HALF_MASK)


@kernel
def _draw_unused_feature(
    weights: FloatArray, last_node: IntArray, node: int, random_bits: np.uint64
) -> int:
    """Draw by weight among the features that `node` has not drawn yet."""
    cumulative = np.cumsum(weights * (last_node != node))
    target = cumulative[-1] * (random_bits >> _uint(12)) / 2.0**52
    return int(np.searchsorted(cumulative, target, side="right"))


@njit(inline="always")  # as a separate kernel, the call slows tree growth by about 5%
def _count_genotypes_by_class(
    codes: ByteArray,
    layout: tuple[int, int, int],
    entries: UInt64Array,
    start: int,
    stop: int,
    scratch: UInt64Array,
) -> None:
    """Count the genotypes of `entries[start:stop]` at the four features in `scratch[0]`.

    `scratch[1]` receives the counts of the low class, and `scratch[2]` those of the high class.
    In each word, the lower half counts samples with one copy, and the upper half those with two.
    `layout` is the offset, the sample stride and the feature stride in `codes`.
    """
    base_offset, sample_stride, feature_stride = layout
    offset_a = scratch[0, 0] * _uint(feature_stride)
    offset_b = scratch[0, 1] * _uint(feature_stride)
    offset_c = scratch[0, 2] * _uint(feature_stride)
    offset_d = scratch[0, 3] * _uint(feature_stride)
    for slot in range(_FEATURES_PER_PASS):
        scratch[1, slot] = scratch[2, slot] = 0
    for block_start in range(start, stop, _SAMPLES_PER_SUM):
        sum_a = sum_b = sum_c = sum_d = _uint(0)
        for index in range(block_start, min(block_start + _SAMPLES_PER_SUM, stop)):
            entry = entries[_uint(index)]
            sample_offset = _uint(base_offset) + (entry >> _uint(32)) * _uint(sample_stride)
            weight = entry & _uint(_LOWER_HALF_MASK)
            sum_a += weight << _uint(codes[sample_offset + offset_a])
            sum_b += weight << _uint(codes[sample_offset + offset_b])
            sum_c += weight << _uint(codes[sample_offset + offset_c])
            sum_d += weight << _uint(codes[sample_offset + offset_d])
        for slot, packed_sum in enumerate((sum_a, sum_b, sum_c, sum_d)):
            scratch[1, slot] += (packed_sum >> _uint(_LOW_CLASS_BIT)) & _uint(_COUNTER_MASK)
            scratch[2, slot] += (packed_sum >> _uint(_HIGH_CLASS_BIT)) & _uint(_COUNTER_MASK)


@kernel
def _find_best_split(
    codes: ByteArray,
    layout: tuple[int, int, int],
    entries: UInt64Array,
    node_span: tuple[int, int, int, int],
    sampler_state: tuple[UInt64Array, FloatArray, IntArray, int],
    node: int,
    counter: np.uint64,
    scratch: UInt64Array,
) -> tuple[int, int, int, int, float]:
    """Draw the candidate features of one node, and find the split that most reduces Gini impurity.

    `node_span` is the node's range in `entries` and its low and high counts. `sampler_state` is
    the alias table, the weights, the last node that drew each feature, and mtry.

    Returns the feature (-1 if every candidate is constant), its cut, the low and high counts on
    the right, and the decrease in impurity.
    """
    start, stop, n_low, n_high = node_span
    alias_table, weights, last_node, mtry = sampler_state
    n_total = n_low + n_high
    best_feature, best_cut, best_right_low, best_right_high = -1, 0, 0, 0
    best_numerator, best_denominator = -1.0, 1.0  # a fraction, which avoids a division per cut
    for n_drawn in range(0, mtry, _FEATURES_PER_PASS):
        n_slots = min(_FEATURES_PER_PASS, mtry - n_drawn)
        for slot in range(n_slots):  # draw without replacement, by rejection
            for _ in range(_MAX_REJECTIONS):
                counter += _uint(_SPLITMIX_INCREMENT)
                random_bits = _hash_counter(counter)
                feature = _draw_from_alias_table(alias_table, random_bits)
                if last_node[feature] != node:
                    break
            else:
                random_bits = _hash_counter(random_bits)
                feature = _uint(_draw_unused_feature(weights, last_node, node, random_bits))
            last_node[feature], scratch[0, slot] = node, feature

        _count_genotypes_by_class(codes, layout, entries, start, stop, scratch)

        for slot in range(n_slots):
            low_counts, high_counts = _int(scratch[1, slot]), _int(scratch[2, slot])
            het_low, het_high = low_counts & _LOWER_HALF_MASK, high_counts & _LOWER_HALF_MASK
            hom_low, hom_high = low_counts >> 32, high_counts >> 32
            cuts = ((1, het_low + hom_low, het_high + hom_high), (2, hom_low, hom_high))
            for cut, right_low, right_high in cuts:
                n_right = right_low + right_high
                numerator = float(right_high * n_total - n_high * n_right) ** 2
                denominator = float(n_right * (n_total - n_right))
                # This is false when one side is empty, because both terms are then zero.
                if numerator * best_denominator > best_numerator * denominator:
                    best_feature = _int(scratch[0, slot])
                    # Without heterozygotes the cut is at the midpoint, 1, so they would go left.
                    best_cut = 2 if het_low + het_high == 0 else cut
                    best_right_low, best_right_high = right_low, right_high
                    best_numerator, best_denominator = numerator, denominator
        if (best_right_low == n_low and best_right_high == 0) or (
            best_right_low == 0 and best_right_high == n_high
        ):
            break  # both sides are pure, and the earliest feature wins a tie
    gain = 2 * best_numerator / best_denominator / n_total
    return best_feature, best_cut, best_right_low, best_right_high, gain


@kernel
def _goes_right(code: int, cut: int) -> bool:
    """Return, without branching, whether the genotype `code` has at least `cut` copies."""
    return (code == 32) | (code + cut == 1)


@kernel
def _partition_entries(
    feature_codes: ByteArray, cut: int, entries: UInt64Array, buffer: UInt64Array
) -> int:
    """Move the entries that go left to the front, keeping their order, and return their number."""
    n_left = n_right = _uint(0)
    for entry in entries:
        goes_right = _uint(_goes_right(feature_codes[entry >> _uint(32)], cut))
        entries[n_left] = buffer[n_right] = entry  # writing to both sides avoids a branch
        n_left, n_right = n_left + _uint(1) - goes_right, n_right + goes_right
    for index in range(n_right):
        entries[n_left + _uint(index)] = buffer[_uint(index)]
    return _int(n_left)


@kernel
def _pack_entries(
    is_high: BoolArray, sample_indices: IntArray, bag_counts: IntArray
) -> tuple[UInt64Array, int, int]:
    """Return the entries of the in-bag samples, and the weighted sizes of the two classes."""
    entries = np.empty(len(sample_indices), np.uint64)
    n_entries = n_total = n_high = 0
    for index, sample in enumerate(sample_indices):
        weight = min(bag_counts[index], _MAX_BAG_COUNT)
        class_bit = _HIGH_CLASS_BIT if is_high[sample] else _LOW_CLASS_BIT
        entries[n_entries] = (sample << 32) | (weight << class_bit)
        n_entries += weight > 0  # an out-of-bag entry is overwritten, which avoids a branch
        n_total += weight
        n_high += weight * is_high[sample]
    return entries[:n_entries], n_total - n_high, n_high


@kernel
def grow_tree(
    codes: ByteArray,
    is_high: BoolArray,
    sample_indices: IntArray,
    bag_counts: IntArray,
    feature_sampler: tuple[UInt64Array, FloatArray, int],
    seed: np.uint64,
    importance: FloatArray,
) -> tuple[SplitArray, BoolArray]:
    """Grow one tree until each leaf is pure or all its candidate features are constant.

    Args:
        codes: `EncodedSamples.codes`.
        is_high: Whether each encoded sample is in the high class.
        sample_indices: The samples that were bootstrapped.
        bag_counts: The number of times that each of `sample_indices` was drawn.
        feature_sampler: An alias table, its weights, and the number of features to draw per node.
        seed: The seed of the feature draws and of tied votes.
        importance: Each split's decrease in Gini impurity is added to its feature's element.

    Returns:
        The splits, and whether each leaf votes for the high class.
    """
    n_samples, n_features = len(is_high), len(importance)
    entries, n_low, n_high = _pack_entries(is_high, sample_indices, bag_counts)
    buffer, scratch = np.empty_like(entries), np.zeros((3, _FEATURES_PER_PASS), np.uint64)
    alias_table, weights, mtry = feature_sampler
    sampler_state = alias_table, weights, np.full(n_features, -1), mtry
    splits = np.empty((len(entries), N_SPLIT_COLUMNS), np.int32)
    votes = np.empty(len(entries), np.bool_)
    n_splits = n_leaves = 0
    # A node is its range of entries, its class counts, and its parent split if it is a right child.
    stack = [(0, len(entries), n_low, n_high, -1)]
    while stack:
        start, stop, n_low, n_high, parent_split = stack.pop()
        if parent_split >= 0:
            splits[parent_split, MIDDLE_LEAF] = n_leaves
        node, feature = n_splits + n_leaves, -1
        counter = _hash_counter(seed + _uint(node))
        if n_low and n_high:
            if stop - start < _SMALL_NODE_SIZE:
                layout = (n_samples * n_features, n_features, 1)  # the sample-major copy
            else:
                layout = (0, 1, n_samples)
            node_span = (start, stop, n_low, n_high)
            feature, cut, right_low, right_high, gain = _find_best_split(
                codes, layout, entries, node_span, sampler_state, node, counter, scratch
            )
        if feature < 0:
            votes[n_leaves] = n_high > n_low if n_high != n_low else counter & _uint(1) == 0
            n_leaves += 1
            continue
        importance[feature] += gain
        feature_codes = codes[feature * n_samples :]
        middle = start + _partition_entries(feature_codes, cut, entries[start:stop], buffer)
        splits[n_splits, FEATURE], splits[n_splits, CUT] = feature, cut
        splits[n_splits, FIRST_LEAF] = n_leaves
        stack.append((middle, stop, right_low, right_high, n_splits))
        stack.append((start, middle, n_low - right_low, n_high - right_high, -1))
        n_splits += 1
    _fill_stop_leaves(splits[:n_splits], n_leaves)
    return splits[:n_splits], votes[:n_leaves]


@kernel
def _fill_stop_leaves(splits: SplitArray, n_leaves: int) -> None:
    """Fill in the STOP_LEAF column, given that a subtree with k leaves has k - 1 splits."""
    splits[:1, STOP_LEAF] = n_leaves
    for split in range(len(splits)):
        first, middle = splits[split, FIRST_LEAF], splits[split, MIDDLE_LEAF]
        stop = splits[split, STOP_LEAF]
        if middle - first > 1:
            splits[split + 1, STOP_LEAF] = middle
        if stop - middle > 1:
            splits[split + middle - first, STOP_LEAF] = stop


@kernel
def find_tree_leaves(
    splits: SplitArray, codes: ByteArray, n_samples: int, sample_indices: IntArray
) -> IntArray:
    """Return the leaf that each sample reaches in one tree, counted from the tree's first leaf.

    All samples descend one level at a time, so that their memory accesses are independent.

    Args:
        splits: The tree's splits.
        codes: `EncodedSamples.codes`.
        n_samples: The number of samples in `codes`.
        sample_indices: The samples to evaluate.
    """
    leaves = np.zeros(len(sample_indices), np.int64)
    # The samples that have not reached a leaf, and the split that each is at.
    active = np.arange(len(sample_indices), dtype=np.uint64)
    active_splits = np.zeros(len(sample_indices), np.uint64)
    n_active = len(sample_indices) if len(splits) > 0 else 0
    while n_active:
        n_remaining = _uint(0)
        for index in range(n_active):
            query, split = active[_uint(index)], active_splits[_uint(index)]
            code = codes[_uint(_int(splits[split, FEATURE]) * n_samples + sample_indices[query])]
            side = _int(_goes_right(code, splits[split, CUT]))
            first = splits[split, _uint(FIRST_LEAF + side)]
            stop = splits[split, _uint(MIDDLE_LEAF + side)]
            leaves[query] = first - splits[0, FIRST_LEAF]
            active[n_remaining] = query
            # The left child is the next split, and the right child follows the left subtree.
            child_offset = first - splits[split, FIRST_LEAF] + 1 - side
            active_splits[n_remaining] = split + _uint(child_offset)
            n_remaining += _uint(stop - first > 1)
        n_active = _int(n_remaining)
    return leaves
