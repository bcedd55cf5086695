"""Find candidate signed sets with random intersection trees, and score their stability.

Reference for the search: Shah and Meinshausen, 2014. The scores are those of the lo-siRF paper,
which uses only the high class. Here they refer to the class in which each set is enriched:

- prevalence: the proportion of that class's decision paths that contain the set.
- precision: the proportion of the paths that contain the set which belong to that class.
- cpe (class prevalence enrichment): the log prevalence in that class minus that in the other.
- fsd (feature selection dependence): the log prevalence minus the sum of its members'.
- mip: the minimum increase in log precision over the subsets that omit one member.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, islice
from operator import and_

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.losirf.forest import EncodedSamples, Forest, grow_forest
from compute.losirf.paths import DecisionPathIndex, SignedSet, find_leaf_sets, remove_signs

SCORE_NAMES = ("prevalence", "precision", "cpe", "fsd", "mip")
MIN_STABILITY = 0.5  # the proportion of bootstrap replicates that must find a set again
MAX_TESTED_SETS = 25  # of each degree
CLASS_NAMES = ("low", "high")
_SUBSET_DEGREES = (2, 3)
_LOG_RATIO_SCORES = slice(2, 5)  # cpe, fsd and mip
_FILTERED_SCORES = slice(3, 5)  # fsd and mip


@dataclass(frozen=True)
class RandomIntersectionTrees:
    """A search for signed sets that many leaves share.

    Attributes:
        n_trees: The number of intersection trees.
        depth: The maximum number of leaves in one intersection.
        n_children: The number of children of each internal node.
    """

    n_trees: int = 500
    depth: int = 3
    n_children: int = 5

    @property
    def leaves_per_tree(self) -> int:
        """The number of forest leaves drawn for each intersection tree."""
        return 2 + sum(self.n_children**level for level in range(1, self.depth - 1))

    def find_sets(
        self, forest: Forest, loci: IntArray, leaf_class: int, rng: np.random.Generator
    ) -> set[SignedSet]:
        """Intersect leaves that vote for a class, drawn in proportion to its out-of-bag samples.

        Args:
            forest: The forest.
            loci: Each feature's locus.
            leaf_class: 0 for the low class, or 1 for the high class.
            rng: The source of the leaf draws.

        Returns:
            The distinct intersections that have at least two signed loci.
        """
        weights = forest.out_of_bag_counts[:, leaf_class] * (forest.votes == leaf_class)
        cumulative_weights = np.cumsum(weights)
        if cumulative_weights[-1] == 0:
            return set()
        leaves_per_tree = self.leaves_per_tree
        draws = rng.integers(cumulative_weights[-1], size=self.n_trees * leaves_per_tree)
        leaves = np.searchsorted(cumulative_weights, draws, side="right")
        leaf_sets = find_leaf_sets(forest, loci, leaves)

        intersections: set[frozenset[int]] = set()
        for start in range(0, len(leaf_sets), leaves_per_tree):
            first, second, *remaining = leaf_sets[start : start + leaves_per_tree]
            intersections.update(self._expand_node(first & second, 2, iter(remaining)))
        return {tuple(sorted(intersection)) for intersection in intersections}

    def find_candidates(
        self, forest: Forest, loci: IntArray, rng: np.random.Generator
    ) -> list[SignedSet]:
        """Return the intersections of both classes, and the pairs and triples that they contain.

        Args:
            forest: The forest.
            loci: Each feature's locus.
            rng: The source of the leaf draws.
        """
        candidates = set()
        for leaf_class in range(len(CLASS_NAMES)):
            for signed_set in self.find_sets(forest, loci, leaf_class, rng):
                candidates.add(signed_set)
                for degree in _SUBSET_DEGREES:
                    candidates.update(combinations(signed_set, degree))
        return sorted(candidates)

    def _expand_node(
        self, intersection: frozenset[int], depth: int, leaf_sets: Iterator[frozenset[int]]
    ) -> Iterator[frozenset[int]]:
        """Yield the terminal intersections below a node, consuming `leaf_sets` as needed."""
        if len(intersection) > 2 and depth < self.depth:
            for leaf_set in list(islice(leaf_sets, self.n_children)):
                yield from self._expand_node(intersection & leaf_set, depth + 1, leaf_sets)
        elif len(intersection) >= 2:
            yield intersection


@dataclass(frozen=True)
class CandidateSets:
    """Signed sets to score, indexed together with the subsets that their scores depend on.

    Attributes:
        sets: The candidates.
        classes: The class to which each candidate's scores refer: 0 for low, or 1 for high.
        sets_and_subsets: The candidates, followed by those subsets.
        member_offsets: The start of each candidate's members in the next two arrays.
        singleton_indices: For each member, the index in `sets_and_subsets` of that member alone.
        complement_indices: For each member, the index of its candidate without it.
    """

    sets: list[SignedSet]
    classes: IntArray
    sets_and_subsets: list[SignedSet]
    member_offsets: IntArray
    singleton_indices: IntArray
    complement_indices: IntArray

    @classmethod
    def from_sets(
        cls, sets: Sequence[SignedSet], forest: Forest, loci: IntArray
    ) -> "CandidateSets":
        """Index the subsets of each candidate, and find the class in which it is enriched.

        Args:
            sets: Distinct signed sets, each with at least two members.
            forest: Its out-of-bag samples decide each candidate's class.
            loci: Each feature's locus.
        """
        indices = {signed_set: index for index, signed_set in enumerate(sets)}
        singletons, complements = [], []
        for signed_set in sets:
            for position, member in enumerate(signed_set):
                singletons.append((member,))
                complements.append(signed_set[:position] + signed_set[position + 1 :])
        for subset in singletons + complements:
            indices.setdefault(subset, len(indices))
        candidates = cls(
            sets=list(sets),
            classes=np.ones(len(sets), np.int64),
            sets_and_subsets=list(indices),
            member_offsets=np.cumsum([0, *map(len, sets)])[:-1],
            singleton_indices=np.array([indices[subset] for subset in singletons]),
            complement_indices=np.array([indices[subset] for subset in complements]),
        )
        cpe = candidates.compute_scores(forest, loci)[:, SCORE_NAMES.index("cpe")]
        return replace(candidates, classes=(cpe > 0).astype(np.int64))

    def compute_scores(self, forest: Forest, loci: IntArray) -> FloatArray:
        """Score each candidate on the out-of-bag samples of a forest.

        Args:
            forest: The forest.
            loci: Each feature's locus.

        Returns:
            Shape (n_sets, len(SCORE_NAMES)). A score is infinite or NaN where a count is zero.
        """
        member_loci = (subset[0] >> 1 for subset in self.sets_and_subsets if len(subset) == 1)
        index = DecisionPathIndex.from_forest(forest, loci, member_loci, first_split_only=True)
        counts = index.sum_leaf_counts(self.sets_and_subsets, forest.out_of_bag_counts)
        rows, offsets, classes = np.arange(len(self.sets)), self.member_offsets, self.classes
        member_classes = np.repeat(classes, np.diff(offsets, append=len(self.singleton_indices)))
        with np.errstate(divide="ignore", invalid="ignore"):
            prevalence = counts / forest.out_of_bag_counts.sum(axis=0)
            precision = counts / counts.sum(axis=1, keepdims=True)
            log_prevalence, log_precision = np.log(prevalence), np.log(precision)
            member_prevalence = log_prevalence[self.singleton_indices, member_classes]
            subset_precision = log_precision[self.complement_indices, member_classes]
            cpe = log_prevalence[rows, classes] - log_prevalence[rows, 1 - classes]
            fsd = log_prevalence[rows, classes] - np.add.reduceat(member_prevalence, offsets)
            mip = log_precision[rows, classes] - np.maximum.reduceat(subset_precision, offsets)
        return np.column_stack([prevalence[rows, classes], precision[rows, classes], cpe, fsd, mip])


def run_bootstrap_replicate(
    samples: EncodedSamples,
    loci: IntArray,
    weights: FloatArray,
    candidates: CandidateSets,
    n_trees: int,
    search: RandomIntersectionTrees,
    rng: np.random.Generator,
) -> FloatArray:
    """Grow a forest on the distinct samples of a class-stratified bootstrap, and score candidates.

    Args:
        samples: The training samples.
        loci: Each feature's locus.
        weights: The feature weights of the forest.
        candidates: The sets to score.
        n_trees: The number of trees.
        search: The search to repeat on the new forest.
        rng: The source of all random numbers.

    Returns:
        One row per candidate: its `SCORE_NAMES`, and then 1 if a set that the search of its class
        finds contains it, else 0.
    """
    class_members = np.flatnonzero(samples.is_high), np.flatnonzero(~samples.is_high)
    draws = np.concatenate([rng.choice(members, len(members)) for members in class_members])
    forest = grow_forest(samples, weights, n_trees, rng, sample_indices=np.unique(draws))
    is_contained = [
        find_contained_sets(candidates.sets, search.find_sets(forest, loci, leaf_class, rng))
        for leaf_class in range(len(CLASS_NAMES))
    ]
    is_recovered = np.choose(candidates.classes, is_contained)
    return np.column_stack([candidates.compute_scores(forest, loci), is_recovered])


def find_contained_sets(sets: Sequence[SignedSet], supersets: Iterable[SignedSet]) -> BoolArray:
    """Return whether each of `sets` is a subset of, or equal to, one of `supersets`."""
    bitmasks: defaultdict[int, int] = defaultdict(int)  # of the supersets that have each member
    for index, superset in enumerate(supersets):
        for member in superset:
            bitmasks[member] |= 1 << index
    return np.array([reduce(and_, map(bitmasks.__getitem__, members)) != 0 for members in sets])


def summarize_replicates(sets: list[SignedSet], replicates: FloatArray) -> pd.DataFrame:
    """Average the bootstrap replicates, and mark the sets that pass the paper's stability filter.

    A replicate in which a set has a non-finite score is excluded for that set. Unlike the paper's,
    the filter accepts an fsd or mip of exactly 0. Those arise when one locus masks another, so
    that the trees split on the second only below the first.

    Args:
        sets: The candidates.
        replicates: Results of `run_bootstrap_replicate`, shape (n_replicates, n_sets, 6).

    Returns:
        One row per set: the mean scores; stability; cpe_stability, fsd_stability and
        mip_stability, the proportions of replicates with a positive score; n_replicates; signed,
        the set; and is_stable, which is true for at most `MAX_TESTED_SETS` sets of each degree.
    """
    is_finite = np.isfinite(replicates).all(axis=2, keepdims=True)
    is_positive = replicates[..., _LOG_RATIO_SCORES] > 0
    values = np.where(is_finite, np.dstack([replicates, is_positive]), 0)
    n_finite = is_finite.sum(axis=0)
    with np.errstate(invalid="ignore"):
        means = values.sum(axis=0) / n_finite
    sign_stabilities = [f"{name}_stability" for name in SCORE_NAMES[_LOG_RATIO_SCORES]]
    summary = pd.DataFrame(means, columns=[*SCORE_NAMES, "stability", *sign_stabilities])
    is_nonnegative = is_finite & (replicates[..., _FILTERED_SCORES] >= 0)
    has_support = np.all(is_nonnegative.any(axis=0), axis=1)
    is_eligible = (summary["stability"] >= MIN_STABILITY) & has_support
    eligible = summary.assign(degree=list(map(len, sets)))[is_eligible]
    eligible = eligible.sort_values("prevalence", ascending=False, kind="stable")
    most_prevalent = eligible.groupby("degree").head(MAX_TESTED_SETS)
    return summary.assign(
        n_replicates=n_finite[:, 0],
        signed=pd.Series(sets, dtype=object),
        is_stable=summary.index.isin(most_prevalent.index),
    )


def extend_pairs(
    pairs: Sequence[SignedSet], members: Sequence[int], forests: Sequence[Forest], loci: IntArray
) -> list[SignedSet]:
    """Return the `MAX_TESTED_SETS` most prevalent triples that add one signed locus to a pair.

    Three leaves seldom all contain a triple, so the intersection trees can miss one whose pairs
    they find. A triple is eligible if its fsd and its mip are at least 0 in every forest.

    Args:
        pairs: Signed pairs.
        members: The signed loci to add.
        forests: The last forest at each threshold.
        loci: Each feature's locus.
    """
    triples = sorted(
        {
            tuple(sorted((*pair, member)))
            for pair in pairs
            for member in members
            if member >> 1 not in remove_signs(pair)
        }
    )
    if not triples:
        return []
    candidates = CandidateSets.from_sets(triples, forests[0], loci)
    scores = np.array([candidates.compute_scores(forest, loci) for forest in forests])
    prevalence, _, _, fsd, mip = scores.transpose(2, 0, 1)
    is_eligible = ((fsd >= 0) & (mip >= 0)).all(axis=0)
    most_prevalent = pd.Series(prevalence.mean(axis=0))[is_eligible].nlargest(MAX_TESTED_SETS)
    return [triples[index] for index in most_prevalent.index]
