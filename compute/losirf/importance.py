"""Local stability importance, and a permutation test of its difference between the classes.

The local stability importance of a signed set for a sample is the proportion of trees in which the
sample's decision path contains the set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.losirf.forest import EncodedSamples, Forest
from compute.losirf.paths import DecisionPathIndex, SignedSet, remove_signs, trace_leaf_paths

_LABELS_PER_BATCH = 1 << 22  # samples times permutations


@dataclass(frozen=True)
class DecisionPathCounts:
    """The frequency of loci and features on the decision paths of some samples.

    Attributes:
        forest: The forest.
        samples: The samples whose paths are counted.
    """

    forest: Forest
    samples: EncodedSamples

    @cached_property
    def _leaf_counts(self) -> IntArray:
        """The number of samples that reach each leaf, shape (n_leaves, 1)."""
        counts = np.zeros((len(self.forest.votes), 1), np.int64)
        for leaves in self.forest.iterate_leaves(self.samples):
            np.add.at(counts[:, 0], leaves, 1)
        return counts

    def _compute_frequencies(
        self, index: DecisionPathIndex, sets: Sequence[SignedSet]
    ) -> FloatArray:
        n_paths = self.forest.n_trees * len(self.samples)
        return index.sum_leaf_counts(sets, self._leaf_counts)[:, 0] / n_paths

    def compute_locus_frequencies(self, loci: IntArray) -> FloatArray:
        """Return the mean local stability importance of each signed locus, shape (2 * n_loci,).

        Args:
            loci: Each feature's locus.
        """
        n_loci = loci.max() + 1
        index = DecisionPathIndex.from_forest(
            self.forest, loci, range(n_loci), first_split_only=False
        )
        return self._compute_frequencies(index, [(signed,) for signed in range(2 * n_loci)])

    def compute_feature_frequencies(self, feature_sets: Sequence[tuple[int, ...]]) -> FloatArray:
        """Return the proportion of paths that split on every feature of each set, on either side.

        Args:
            feature_sets: Tuples of feature indices.
        """
        single_feature_loci = np.arange(self.samples.n_features)
        index = DecisionPathIndex.from_forest(
            self.forest, single_feature_loci, chain(*feature_sets), first_split_only=False
        )
        signed_sets = [tuple(2 * feature for feature in features) for features in feature_sets]
        return self._compute_frequencies(index.merge_signs(), signed_sets)

    def compute_pair_frequencies(self, features: IntArray) -> sparse.csr_array:
        """Return the proportion of paths that split on both of each two `features`."""
        n_features, leaves = self.samples.n_features, np.flatnonzero(self._leaf_counts)
        members, offsets = trace_leaf_paths(self.forest, np.arange(n_features), leaves)
        incidence = sparse.csr_array(
            (np.ones(len(members)), members >> 1, offsets), shape=(len(leaves), n_features)
        )[:, features]
        weights = self._leaf_counts[leaves] / (self.forest.n_trees * len(self.samples))
        return sparse.csr_array(incidence.T @ incidence.multiply(weights))


def count_trees_with_sets(
    forest: Forest, loci: IntArray, sets: Sequence[SignedSet], samples: EncodedSamples
) -> FloatArray:
    """Count the trees in which each sample's decision path contains each signed set.

    Args:
        forest: The forest.
        loci: Each feature's locus.
        sets: The signed sets.
        samples: The samples to evaluate.

    Returns:
        The local stability importance times the number of trees, shape (n_samples, n_sets).
    """
    indexed_loci = chain.from_iterable(map(remove_signs, sets))
    index = DecisionPathIndex.from_forest(forest, loci, indexed_loci, first_split_only=False)
    leaf_has_set = np.column_stack([index.find_leaves_with_set(signed_set) for signed_set in sets])
    return forest.sum_leaf_values(samples, leaf_has_set)


def run_permutation_test(
    counts: FloatArray,
    is_high: BoolArray,
    strata: IntArray,
    n_permutations: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Test each column for a difference between the classes, permuting labels within strata.

    The counts are integers, so every sum is exact and ties are detected exactly. Tied permutations
    and the observed labels both count as at least as extreme.

    Args:
        counts: Integer values, shape (n_samples, n_sets).
        is_high: Whether each sample is in the high class.
        strata: Each sample's stratum.
        n_permutations: The number of permutations.
        rng: The source of the permutations.

    Returns:
        One row per column, with the two-sided p, and a z that is positive if the high class has
        the larger counts.
    """
    stratum_data = [
        (counts[strata == stratum], is_high[strata == stratum]) for stratum in np.unique(strata)
    ]
    null_mean = sum(labels.mean() * values.sum(axis=0) for values, labels in stratum_data)
    null_variance = sum(
        values.var(axis=0) * labels.var() * len(values) ** 2 / max(len(values) - 1, 1)
        for values, labels in stratum_data
    )
    observed = is_high @ counts - null_mean

    n_as_extreme = np.ones(counts.shape[1])
    max_batch_size = _LABELS_PER_BATCH // len(is_high) + 1
    for n_done in range(0, n_permutations, max_batch_size):
        batch_size = min(max_batch_size, n_permutations - n_done)
        null_sums = sum(
            rng.permuted(np.tile(labels, (batch_size, 1)), axis=1) @ values
            for values, labels in stratum_data
        )
        n_as_extreme += (np.abs(null_sums - null_mean) >= np.abs(observed) - 1e-6).sum(axis=0)
    z = observed / np.sqrt(np.where(null_variance, null_variance, np.inf))
    return pd.DataFrame({"p": n_as_extreme / (n_permutations + 1), "z": z})
