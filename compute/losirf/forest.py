"""Feature-weighted random forests for two classes, grown as the R package ranger grows them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import isqrt

import numpy as np

from compute.core.arrays import BoolArray, ByteArray, FloatArray, IntArray
from compute.core.compiled import kernel
from compute.losirf.tree_kernels import (
    FIRST_LEAF,
    GENOTYPE_SHIFTS,
    N_SPLIT_COLUMNS,
    SplitArray,
    UInt64Array,
    build_alias_table,
    find_tree_leaves,
    grow_tree,
)

_TREES_PER_BATCH = 20
_MIN_FEATURE_WEIGHT = 1e-5


@dataclass(frozen=True)
class EncodedSamples:
    """Labelled samples, with their features in the layout that the tree kernels read.

    Attributes:
        codes: The `GENOTYPE_SHIFTS` of all features, first feature-major and then sample-major.
        is_high: Whether each sample is in the high class.
    """

    codes: ByteArray
    is_high: BoolArray

    @classmethod
    def from_features(cls, features: ByteArray, is_high: BoolArray) -> "EncodedSamples":
        """Encode hard calls.

        Args:
            features: Values of 0, 1 and 2, shape (n_features, n_samples).
            is_high: Whether each sample is in the high class.
        """
        codes = GENOTYPE_SHIFTS[features]
        return cls(np.concatenate([codes.ravel(), codes.T.ravel()]), np.array(is_high, bool))

    def __len__(self) -> int:
        return len(self.is_high)

    @property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.codes) // (2 * len(self))


@dataclass(frozen=True)
class Forest:
    """A random forest. Leaves are numbered consecutively across its trees.

    Attributes:
        splits: The splits of all trees, concatenated. A tree with k leaves has k - 1 splits.
        leaf_offsets: The index of each tree's first leaf, followed by the number of leaves.
        votes: Whether each leaf votes for the high class.
        out_of_bag_counts: The numbers of low and of high out-of-bag samples that reach each leaf,
            shape (n_leaves, 2).
        importance: Each feature's decrease in Gini impurity, averaged over the trees.
    """

    splits: SplitArray
    leaf_offsets: IntArray
    votes: BoolArray
    out_of_bag_counts: IntArray
    importance: FloatArray

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self.leaf_offsets) - 1

    def iterate_leaves(self, samples: EncodedSamples) -> Iterator[IntArray]:
        """Yield, for each tree, the leaf that each sample reaches.

        Args:
            samples: Samples with the features that the forest was grown on.
        """
        sample_indices = np.arange(len(samples))
        for tree, (first_leaf, stop_leaf) in enumerate(pairwise(self.leaf_offsets)):
            splits = self.splits[first_leaf - tree : stop_leaf - tree - 1]
            yield first_leaf + find_tree_leaves(splits, samples.codes, len(samples), sample_indices)

    def predict_probability(self, samples: EncodedSamples) -> FloatArray:
        """Return, for each sample, the proportion of trees that vote for the high class.

        Args:
            samples: Samples with the features that the forest was grown on.
        """
        return self.sum_leaf_values(samples, self.votes) / self.n_trees

    def sum_leaf_values(self, samples: EncodedSamples, leaf_values: np.ndarray) -> FloatArray:
        """Sum the values of the leaves that each sample reaches, giving shape (n_samples, ...).

        Args:
            samples: Samples with the features that the forest was grown on.
            leaf_values: Shape (n_leaves, ...).
        """
        sums = np.zeros((len(samples), *leaf_values.shape[1:]))
        for leaves in self.iterate_leaves(samples):
            sums += leaf_values[leaves]
        return sums


def grow_forest(
    samples: EncodedSamples,
    weights: FloatArray,
    n_trees: int,
    rng: np.random.Generator,
    *,
    sample_indices: IntArray | None = None,
    mtry: int | None = None,
) -> Forest:
    """Grow each tree on its own bootstrap sample until its leaves are pure.

    Args:
        samples: The training samples.
        weights: Each node draws its candidate features in proportion to these, without
            replacement. If all are zero, the features are drawn uniformly.
        n_trees: The number of trees.
        rng: The source of the bootstrap samples and of each tree's seed.
        sample_indices: The samples to bootstrap from. The default is all of them.
        mtry: The number of candidate features per node. The default is the square root of the
            number of features.
    """
    if sample_indices is None:
        sample_indices = np.arange(len(samples))
    if not weights.any():
        weights = np.ones(len(weights))
    mtry = min(mtry or isqrt(len(weights)), int(np.count_nonzero(weights)))
    feature_sampler = (build_alias_table(weights), weights, mtry)
    importance = np.zeros(len(weights))
    batches, n_leaves = [], 0
    for first_tree in range(0, n_trees, _TREES_PER_BATCH):
        batch_size = min(_TREES_PER_BATCH, n_trees - first_tree)
        bootstrap_draws = rng.integers(len(sample_indices), size=(batch_size, len(sample_indices)))
        seeds = rng.integers(1 << 64, size=batch_size, dtype=np.uint64)
        batch = _grow_tree_batch(
            samples.codes,
            samples.is_high,
            sample_indices,
            bootstrap_draws,
            feature_sampler,
            seeds,
            n_leaves,
            importance,
        )
        batches.append(batch)
        n_leaves += len(batch[2])  # one vote per leaf
    splits, first_leaves, votes, out_of_bag_counts = map(np.concatenate, zip(*batches, strict=True))
    leaf_offsets = np.append(first_leaves, n_leaves)
    return Forest(splits, leaf_offsets, votes, out_of_bag_counts, importance / n_trees)


def grow_iterated_forests(
    samples: EncodedSamples, n_forests: int, n_trees: int, rng: np.random.Generator
) -> tuple[Forest, FloatArray, Forest]:
    """Grow a sequence of forests, each weighted by the importances of the previous one.

    Args:
        samples: The training samples.
        n_forests: The length of the sequence.
        n_trees: The number of trees per forest.
        rng: The source of all random numbers.

    Returns:
        The first forest, which is unweighted; the weights of the last forest; and the last forest.
    """
    weights = np.ones(samples.n_features)
    first_forest = last_forest = grow_forest(samples, weights, n_trees, rng)
    for _ in range(n_forests - 1):
        weights = last_forest.importance
        last_forest = grow_forest(samples, np.maximum(weights, _MIN_FEATURE_WEIGHT), n_trees, rng)
    return first_forest, weights, last_forest


@kernel
def _grow_tree_batch(
    codes: ByteArray,
    is_high: BoolArray,
    sample_indices: IntArray,
    bootstrap_draws: IntArray,
    feature_sampler: tuple[UInt64Array, FloatArray, int],
    seeds: UInt64Array,
    leaf_offset: int,
    importance: FloatArray,
) -> tuple[SplitArray, IntArray, BoolArray, IntArray]:
    """Grow one tree per seed, numbering the leaves from `leaf_offset`.

    Returns the splits, each tree's first leaf, the votes and the out-of-bag counts.
    """
    n_trees, max_leaves = len(bootstrap_draws), bootstrap_draws.size
    splits = np.empty((max_leaves, N_SPLIT_COLUMNS), np.int32)
    first_leaves = np.empty(n_trees, np.int64)
    votes = np.empty(max_leaves, np.bool_)
    out_of_bag_counts = np.empty((max_leaves, 2), np.int64)
    n_leaves = 0
    for tree, seed in enumerate(seeds):
        bag_counts = np.zeros(len(sample_indices), np.int64)
        for draw in bootstrap_draws[tree]:
            bag_counts[draw] += 1
        tree_splits, tree_votes = grow_tree(
            codes, is_high, sample_indices, bag_counts, feature_sampler, seed, importance
        )

        first_leaves[tree] = leaf_offset + n_leaves
        for split in range(len(tree_splits)):
            for column in range(N_SPLIT_COLUMNS):
                offset = first_leaves[tree] if column >= FIRST_LEAF else 0
                splits[n_leaves - tree + split, column] = tree_splits[split, column] + offset
        for leaf, vote in enumerate(tree_votes, n_leaves):
            votes[leaf] = vote
            out_of_bag_counts[leaf, 0] = out_of_bag_counts[leaf, 1] = 0

        out_of_bag = sample_indices[bag_counts == 0]
        leaves = find_tree_leaves(tree_splits, codes, len(is_high), out_of_bag)
        for index, leaf in enumerate(leaves):
            out_of_bag_counts[n_leaves + leaf, int(is_high[out_of_bag[index]])] += 1
        n_leaves += len(tree_votes)
    return (
        splits[: n_leaves - n_trees].copy(),
        first_leaves,
        votes[:n_leaves].copy(),
        out_of_bag_counts[:n_leaves].copy(),
    )
