"""Represent the decision path to each leaf of a forest as a set of signed loci.

A signed locus is an integer: twice the locus index, plus 1 if the path takes the branch with more
copies of the counted allele.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from compute.core.arrays import BoolArray, IntArray
from compute.core.compiled import kernel, popcount
from compute.losirf.forest import Forest
from compute.losirf.tree_kernels import (
    FEATURE,
    FIRST_LEAF,
    MIDDLE_LEAF,
    STOP_LEAF,
    SplitArray,
    UInt64Array,
)

SignedSet = tuple[int, ...]  # signed loci in ascending order
_ALL_BITS = np.uint64(2**64 - 1)


def remove_signs(signed_set: SignedSet) -> tuple[int, ...]:
    """Return the locus index of each member.

    Args:
        signed_set: Signed loci.
    """
    return tuple(signed_locus >> 1 for signed_locus in signed_set)


@dataclass(frozen=True)
class DecisionPathIndex:
    """For each sign of some loci, a bitset of the leaves whose path contains that signed locus.

    Attributes:
        bitsets: Shape (2 * n_indexed_loci, n_leaves // 64 + 1).
        locus_slots: Each locus's index among the indexed loci, or -1.
        n_leaves: The number of leaves in the forest.
    """

    bitsets: UInt64Array
    locus_slots: IntArray
    n_leaves: int

    @classmethod
    def from_forest(
        cls, forest: Forest, loci: IntArray, indexed_loci: Iterable[int], *, first_split_only: bool
    ) -> "DecisionPathIndex":
        """Build the bitsets.

        Args:
            forest: The forest.
            loci: Each feature's locus.
            indexed_loci: The loci that later queries may contain. Repeats are ignored.
            first_split_only: Whether to count only a path's first split on each locus. If false,
                a path can contain both signs of a locus.
        """
        distinct_loci, n_leaves = sorted(set(indexed_loci)), len(forest.votes)
        locus_slots = np.full(loci.max() + 1, -1)
        locus_slots[distinct_loci] = np.arange(len(distinct_loci))
        bitsets = np.zeros((2 * len(distinct_loci), n_leaves // 64 + 1), np.uint64)
        _fill_bitsets(forest.splits, locus_slots[loci], first_split_only, bitsets)
        return cls(bitsets, locus_slots, n_leaves)

    def merge_signs(self) -> "DecisionPathIndex":
        """Return an index in which each sign of a locus matches both signs."""
        merged = (self.bitsets[::2] | self.bitsets[1::2]).repeat(2, axis=0)
        return DecisionPathIndex(merged, self.locus_slots, self.n_leaves)

    def sum_leaf_counts(self, sets: Sequence[SignedSet], leaf_counts: IntArray) -> IntArray:
        """Sum counts over the leaves whose path contains each set, giving shape (n_sets, k).

        Args:
            sets: Signed sets of indexed loci.
            leaf_counts: Shape (n_leaves, k).
        """
        members = np.array(list(chain.from_iterable(sets)), np.int64)
        set_offsets = np.cumsum([0, *map(len, sets)])
        prefix_sums = np.vstack([np.zeros_like(leaf_counts[:1]), leaf_counts.cumsum(axis=0)])
        return _sum_over_sets(self.bitsets, self._get_rows(members), set_offsets, prefix_sums)

    def find_leaves_with_set(self, signed_set: SignedSet) -> BoolArray:
        """Return whether the path to each leaf contains a set.

        Args:
            signed_set: A signed set of indexed loci.
        """
        words = np.bitwise_and.reduce(self.bitsets[self._get_rows(np.array(signed_set))])
        return np.unpackbits(words.view(np.uint8), count=self.n_leaves, bitorder="little") > 0

    def _get_rows(self, signed_loci: IntArray) -> IntArray:
        return 2 * self.locus_slots[signed_loci >> 1] + (signed_loci & 1)


def find_leaf_sets(forest: Forest, loci: IntArray, leaves: IntArray) -> list[frozenset[int]]:
    """Return the signed loci on the path to each leaf, using the first split on each locus.

    Args:
        forest: The forest.
        loci: Each feature's locus.
        leaves: Leaf indices in the forest.
    """
    members, offsets = trace_leaf_paths(forest, loci, leaves)
    member_list = members.tolist()
    return [frozenset(member_list[start:stop]) for start, stop in pairwise(offsets.tolist())]


def trace_leaf_paths(forest: Forest, loci: IntArray, leaves: IntArray) -> tuple[IntArray, IntArray]:
    """Return the members of `find_leaf_sets(forest, loci, leaves)` in one array, with offsets."""
    trees = np.searchsorted(forest.leaf_offsets, leaves, side="right") - 1
    root_splits = forest.leaf_offsets[trees] - trees
    tree_sizes = np.diff(forest.leaf_offsets)[trees]
    return _trace_paths(forest.splits, loci, root_splits, tree_sizes, leaves)


@kernel
def _trace_paths(
    splits: SplitArray,
    loci: IntArray,
    root_splits: IntArray,
    tree_sizes: IntArray,
    leaves: IntArray,
) -> tuple[IntArray, IntArray]:
    """Return the concatenated signed loci of the paths to `leaves`, and each path's offset."""
    members = [0]  # a placeholder from which Numba infers the element type
    offsets = np.zeros(len(leaves) + 1, np.int64)
    last_path = np.full(loci.max() + 1, -1)  # the last path that contained each locus
    for path, leaf in enumerate(leaves):
        split, n_subtree_leaves = root_splits[path], tree_sizes[path]
        while n_subtree_leaves > 1:
            first, middle = splits[split, FIRST_LEAF], splits[split, MIDDLE_LEAF]
            locus, goes_right = loci[splits[split, FEATURE]], leaf >= middle
            if last_path[locus] != path:
                last_path[locus] = path
                members.append(2 * locus + goes_right)
            if goes_right:
                n_subtree_leaves = splits[split, STOP_LEAF] - middle
                split += middle - first
            else:
                n_subtree_leaves = middle - first
                split += 1
        offsets[path + 1] = len(members) - 1
    return np.array(members)[1:], offsets


@kernel
def _fill_bitsets(
    splits: SplitArray, feature_slots: IntArray, first_split_only: bool, bitsets: UInt64Array
) -> None:
    """Set the bits of the leaves on each side of every split on an indexed locus."""
    for split in range(len(splits)):  # depth first, so every split follows its ancestors
        row, first = 2 * feature_slots[splits[split, FEATURE]], splits[split, FIRST_LEAF]
        if row < 0:
            continue
        either_sign = bitsets[row, first >> 6] | bitsets[row + 1, first >> 6]
        has_ancestor_split = (either_sign >> np.uint64(first & 63)) & np.uint64(1)
        if first_split_only and has_ancestor_split:
            continue
        for side in range(2):
            start, stop = splits[split, FIRST_LEAF + side], splits[split, MIDDLE_LEAF + side]
            mask = _ALL_BITS << np.uint64(start & 63)
            for word_index in range(start >> 6, stop >> 6):
                bitsets[row + side, word_index] |= mask
                mask = _ALL_BITS
            bitsets[row + side, stop >> 6] |= mask & ~(_ALL_BITS << np.uint64(stop & 63))


@kernel
def _sum_over_sets(
    bitsets: UInt64Array, member_rows: IntArray, set_offsets: IntArray, prefix_sums: IntArray
) -> IntArray:
    """Sum the leaf counts in the intersection of each set's bitsets.

    The leaves form runs of consecutive bits, and each run adds a difference of two prefix sums.
    """
    sums = np.zeros((len(set_offsets) - 1, prefix_sums.shape[1]), np.int64)
    intersection, one = np.empty(bitsets.shape[1], np.uint64), np.uint64(1)
    for set_index in range(len(sums)):
        intersection[:] = _ALL_BITS
        for row in member_rows[set_offsets[set_index] : set_offsets[set_index + 1]]:
            for word_index in range(len(intersection)):
                intersection[word_index] &= bitsets[row, word_index]
        carry, sign = np.uint64(0), -1  # subtract at the start of a run, and add at its end
        for word_index, word in enumerate(intersection):
            run_boundaries = word ^ ((word << one) | carry)
            carry = word >> np.uint64(63)
            while run_boundaries:
                n_trailing_zeros = popcount(~run_boundaries & (run_boundaries - one))
                leaf = 64 * word_index + n_trailing_zeros
                for column in range(prefix_sums.shape[1]):
                    sums[set_index, column] += sign * prefix_sums[leaf, column]
                run_boundaries &= run_boundaries - one  # clears the lowest set bit
                sign = -sign
    return sums
