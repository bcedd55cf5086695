"""Test the forest and its decision paths against ranger and against slow references."""

from collections import Counter
from itertools import chain, permutations
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from compute.losirf.forest import EncodedSamples, Forest, grow_forest, grow_iterated_forests
from compute.losirf.importance import DecisionPathCounts, count_trees_with_sets
from compute.losirf.intersections import CandidateSets, RandomIntersectionTrees, find_contained_sets
from compute.losirf.paths import find_leaf_sets
from compute.losirf.tree_kernels import FEATURE, FIRST_LEAF, STOP_LEAF, build_alias_table, grow_tree
from compute.simulation.genotypes import simulate_chromosome
from testing.oracles.ranger import run_ranger


class DecisionPath(NamedTuple):
    leaf: int
    steps: list[tuple[int, int]]  # each split's feature, and 1 if the path went right


class TracedForest(NamedTuple):
    rng: np.random.Generator
    samples: EncodedSamples
    loci: np.ndarray
    forest: Forest
    paths: list[list[DecisionPath]]  # by tree and sample


def simulate_classes(rng, n_samples, n_features):
    """Return features and labels that depend on the interaction of two features."""
    features = simulate_chromosome(rng, n_features, n_samples, correlation=0.6).astype(np.uint8)
    features[-1] = 2 * (features[-1] > 0)  # has no heterozygotes
    carries_both = (features[3] > 0) & (features[n_features // 2] > 0)
    return features, rng.random(n_samples) < 0.3 + 0.45 * carries_both


def trace_paths(splits, features):
    """Return each sample's decision path in one tree."""
    splits_by_range = {
        (first, stop): (feature, cut, middle)
        for feature, cut, first, middle, stop in splits.tolist()
    }
    paths = []
    for genotypes in features.T:
        first, stop, steps = int(splits[0, FIRST_LEAF]), int(splits[0, STOP_LEAF]), []
        while stop - first > 1:
            feature, cut, middle = splits_by_range[first, stop]
            goes_right = genotypes[feature] >= cut
            steps.append((feature, int(goes_right)))
            first, stop = (middle, stop) if goes_right else (first, middle)
        paths.append(DecisionPath(first, steps))
    return paths


def compute_gini_gain(goes_right, is_high, bag_counts):
    def compute_purity(mask):
        class_counts = np.bincount(is_high[mask], bag_counts[mask], 2)
        return class_counts @ class_counts / class_counts.sum()

    if not bag_counts[goes_right].sum() or not bag_counts[~goes_right].sum():
        return -1
    parent_purity = compute_purity(np.ones_like(goes_right))
    return compute_purity(goes_right) + compute_purity(~goes_right) - parent_purity


def compute_reference_leaf_sets(traced):
    """Return each leaf's signed loci, using the first split on each locus."""
    leaf_sets = {}
    for path in chain.from_iterable(traced.paths):
        signs = {}
        for feature, side in path.steps:
            signs.setdefault(traced.loci[feature], side)
        leaf_sets[path.leaf] = frozenset(2 * locus + side for locus, side in signs.items())
    return leaf_sets


@pytest.fixture(scope="module")
def traced():
    rng = np.random.default_rng(2)
    features, is_high = simulate_classes(rng, 300, 24)
    samples = EncodedSamples.from_features(features, is_high)
    forest = grow_forest(
        samples, np.ones(24), 25, np.random.default_rng(5), sample_indices=np.arange(20, 300)
    )
    trees = np.split(forest.splits, forest.leaf_offsets[1:-1] - np.arange(1, forest.n_trees))
    paths = [trace_paths(splits, features) for splits in trees]
    return TracedForest(rng, samples, np.arange(24) // 4, forest, paths)


@pytest.mark.parametrize("n_samples", [40, 2600])  # the larger exceeds `_SAMPLES_PER_SUM`
def test_splits_are_optimal_and_leaves_are_pure_or_constant(n_samples):
    rng = np.random.default_rng(n_samples)
    features, is_high = simulate_classes(rng, n_samples, 7)
    bag_counts, weights, importance = rng.poisson(1.5, n_samples), np.ones(7), np.zeros(7)
    splits, votes = grow_tree(
        EncodedSamples.from_features(features, is_high).codes,
        is_high,
        np.arange(n_samples),
        bag_counts,
        (build_alias_table(weights), weights, 7),
        np.uint64(1),
        importance,
    )
    leaves = np.array([path.leaf for path in trace_paths(splits, features)])
    possible_splits = [*(features >= 1), *(features >= 2)]
    expected_importance = np.zeros(7)
    for feature, cut, first, _, stop in splits:
        node_counts = np.where((first <= leaves) & (leaves < stop), bag_counts, 0)
        best_gain = max(compute_gini_gain(split, is_high, node_counts) for split in possible_splits)
        actual_gain = compute_gini_gain(features[feature] >= cut, is_high, node_counts)
        assert actual_gain == pytest.approx(best_gain, abs=1e-9)
        # Without heterozygotes, the cut is at the midpoint and sends them left.
        assert cut == 2 or (features[feature, node_counts > 0] == 1).any()
        expected_importance[feature] += best_gain
    np.testing.assert_allclose(importance, expected_importance, atol=1e-8)
    for leaf, vote in enumerate(votes):
        in_leaf = (leaves == leaf) & (bag_counts > 0)
        class_counts = np.bincount(is_high[in_leaf], bag_counts[in_leaf], 2)
        assert class_counts.min() == 0 or np.ptp(features[:, in_leaf], axis=1).max() == 0
        assert class_counts[int(vote)] == class_counts.max() > 0


@pytest.mark.parametrize("weights", [[4, 3, 2, 1, 0], [1, 3e-9, 2e-9, 1e-9, 0]])
def test_features_are_drawn_by_weight_without_replacement(weights):
    """Each feature splits better than the last, so the root is the higher of the two drawn."""
    is_high = np.arange(400) % 2 == 0
    features = np.array(
        [is_high ^ (np.arange(400) < n_errors) for n_errors in (150, 110, 70, 30, 0)], np.uint8
    )
    samples = EncodedSamples.from_features(features, is_high)
    forest = grow_forest(samples, np.array(weights, float), 3000, np.random.default_rng(1), mtry=2)
    root_features = forest.splits[forest.leaf_offsets[:-1] - np.arange(3000), FEATURE]

    probabilities, expected = np.divide(weights, sum(weights)), np.zeros(5)
    for first, second in permutations(range(5), 2):
        remaining = np.delete(probabilities, first).sum()
        expected[max(first, second)] += probabilities[first] * probabilities[second] / remaining
    np.testing.assert_allclose(np.bincount(root_features, minlength=5) / 3000, expected, atol=0.03)
    assert forest.importance[4] == 0


@pytest.mark.parametrize("is_weighted", [False, True])
def test_forest_matches_ranger_in_distribution(require_r_package, is_weighted):
    rscript = require_r_package("ranger")
    rng, n_samples, n_trees = np.random.default_rng(1), 1500, 600
    features, is_high = simulate_classes(rng, n_samples, 100)
    samples = EncodedSamples.from_features(features, is_high)
    weights = grow_iterated_forests(samples, 2, 200, rng)[1] ** 2 if is_weighted else np.ones(100)
    _, expected_leaf_count, expected_error, expected_importance = run_ranger(
        features, is_high, weights, n_trees, rscript
    )

    trees = [grow_forest(samples, weights, 1, rng) for _ in range(n_trees)]
    leaf_counts = [len(tree.votes) for tree in trees]
    assert np.mean(leaf_counts) == pytest.approx(expected_leaf_count, rel=0.01)
    importances = np.array([tree.importance for tree in trees])
    difference_se = importances.std(axis=0) * np.sqrt(2 / n_trees)
    assert np.mean(((importances.mean(axis=0) - expected_importance) / difference_se) ** 2) < 1.6

    feature_sampler = (build_alias_table(weights), weights, 10)
    out_of_bag_margins = np.zeros(n_samples)  # high votes minus low votes
    for _ in range(n_trees):
        bag_counts = np.bincount(rng.integers(n_samples, size=n_samples), minlength=n_samples)
        seed = rng.integers(1 << 64, dtype=np.uint64)
        splits, votes = grow_tree(
            samples.codes,
            is_high,
            np.arange(n_samples),
            bag_counts,
            feature_sampler,
            seed,
            np.zeros(100),
        )
        tree = Forest(splits, np.array([0, len(votes)]), votes, None, None)
        is_out_of_bag = bag_counts == 0
        out_of_bag_margins[is_out_of_bag] += (
            2 * tree.predict_probability(samples)[is_out_of_bag] - 1
        )
    assert np.mean((out_of_bag_margins > 0) != is_high) == pytest.approx(expected_error, abs=0.02)


def test_leaves_and_out_of_bag_counts_match_traced_paths(traced):
    forest = traced.forest
    leaves = np.array(list(forest.iterate_leaves(traced.samples)))
    for tree_leaves, tree_paths in zip(leaves, traced.paths, strict=True):
        np.testing.assert_array_equal(tree_leaves, [path.leaf for path in tree_paths])

    expected = np.zeros_like(forest.out_of_bag_counts)
    for tree, draws in enumerate(np.random.default_rng(5).integers(280, size=(20, 280))):
        for sample in np.setdiff1d(np.arange(280), draws) + 20:
            expected[leaves[tree, sample], int(traced.samples.is_high[sample])] += 1
    first_batch = slice(forest.leaf_offsets[20])
    np.testing.assert_array_equal(forest.out_of_bag_counts[first_batch], expected[first_batch])


def test_leaf_sets_and_scores_match_a_slow_reference(traced):
    forest, loci = traced.forest, traced.loci
    leaf_sets = compute_reference_leaf_sets(traced)
    assert find_leaf_sets(forest, loci, np.array(list(leaf_sets))) == list(leaf_sets.values())

    def count_by_class(members):
        leaves = [leaf for leaf, leaf_set in leaf_sets.items() if members <= leaf_set]
        return forest.out_of_bag_counts[leaves].sum(axis=0).astype(float)

    def compute_prevalence(members):
        return count_by_class(members) / count_by_class(set())

    def compute_precision(members):
        return count_by_class(members) / count_by_class(members).sum()

    candidates = RandomIntersectionTrees(n_trees=20).find_candidates(forest, loci, traced.rng)
    assert {2, 3} <= set(map(len, candidates))
    indexed = CandidateSets.from_sets(candidates, forest, loci)
    assert set(indexed.classes) == {0, 1}
    scores = indexed.compute_scores(forest, loci)
    for candidate, actual in zip(candidates, scores, strict=True):
        members = set(candidate)
        other_class, own_class = np.argsort(compute_prevalence(members))
        prevalence, precision = compute_prevalence(members), compute_precision(members)[own_class]
        independent = np.prod([compute_prevalence({member})[own_class] for member in members])
        best_subset = max(compute_precision(members - {member})[own_class] for member in members)
        with np.errstate(divide="ignore"):
            cpe = np.log(prevalence[own_class] / prevalence[other_class])
        fsd, mip = np.log(prevalence[own_class] / independent), np.log(precision / best_subset)
        expected = prevalence[own_class], precision, cpe, fsd, mip
        np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_set_is_recovered_by_any_superset():
    sets = [(0, 2), (0, 2, 5), (0, 4), (2, 7), (8, 10)]
    is_contained = find_contained_sets(sets, [(0, 2, 5), (4, 7)])
    assert is_contained.tolist() == [True, True, False, False, False]


@pytest.mark.parametrize(("depth", "n_children", "leaf_class"), [(3, 5, 1), (5, 2, 0)])
def test_intersection_frequencies_match_a_slow_reference(traced, depth, n_children, leaf_class):
    forest, rng, leaf_pool = traced.forest, traced.rng, []
    for leaf, leaf_set in compute_reference_leaf_sets(traced).items():
        if forest.votes[leaf] == leaf_class:
            leaf_pool += [leaf_set] * forest.out_of_bag_counts[leaf, leaf_class]

    def draw_leaf():
        return leaf_pool[rng.integers(len(leaf_pool))]

    def grow_reference_tree():
        nodes, terminal_nodes = [draw_leaf() & draw_leaf()], set()
        for _ in range(depth - 2):
            children = []
            for node in nodes:
                if len(node) > 2:
                    children += [node & draw_leaf() for _ in range(n_children)]
                else:
                    terminal_nodes.add(node)
            nodes = children
        return {tuple(sorted(node)) for node in terminal_nodes | set(nodes) if len(node) >= 2}

    search, actual, expected = RandomIntersectionTrees(20, depth, n_children), Counter(), Counter()
    for _ in range(300):
        actual.update(search.find_sets(forest, traced.loci, leaf_class, rng))
    for _ in range(300):
        expected.update(set().union(*(grow_reference_tree() for _ in range(20))))
    frequent_sets = [signed_set for signed_set, count in (actual + expected).items() if count >= 20]
    assert len(frequent_sets) > 10
    table = [(actual[signed_set], expected[signed_set]) for signed_set in frequent_sets]
    assert stats.chi2_contingency(table).pvalue > 0.01
    assert actual.total() == pytest.approx(expected.total(), rel=0.06)


def test_local_importance_counts_every_split_on_a_locus(traced):
    forest, loci, samples = traced.forest, traced.loci, traced.samples
    sets = [(0,), (0, 1), (1, 7), (2, 5, 7)]
    expected, has_both_features = np.zeros((len(samples), len(sets)), int), []
    for tree_paths in traced.paths:
        for sample, path in enumerate(tree_paths):
            signed_loci = {2 * loci[feature] + side for feature, side in path.steps}
            expected[sample] += [set(signed_set) <= signed_loci for signed_set in sets]
            has_both_features.append({3, 12} <= {feature for feature, _ in path.steps})
    assert expected.any(axis=0).all()
    np.testing.assert_array_equal(count_trees_with_sets(forest, loci, sets, samples), expected)

    counts = DecisionPathCounts(forest, samples)
    assert counts.compute_locus_frequencies(loci)[0] == pytest.approx(expected[:, 0].mean() / 25)
    pair_frequency = counts.compute_feature_frequencies([(3, 12)])[0]
    assert pair_frequency == pytest.approx(np.mean(has_both_features))
    pair_frequencies = counts.compute_pair_frequencies(np.array([3, 5, 12]))
    assert pair_frequencies[0, 2] == pytest.approx(np.mean(has_both_features))
