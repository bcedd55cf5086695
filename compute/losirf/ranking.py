"""Combine the tests at all thresholds into one ranking, and choose the variants of each entry."""

from functools import reduce
from itertools import chain, combinations, product

import numpy as np
import pandas as pd
from scipy import sparse

from compute.core.arrays import FloatArray, IntArray
from compute.losirf.importance import DecisionPathCounts
from compute.losirf.paths import remove_signs

SELECTION_LEVEL = 0.1  # a selected set has at most this p at every threshold
_MAX_FEATURE_COMBINATIONS = 400  # evaluated per set of loci


def summarize_signed_sets(tests: pd.DataFrame, n_thresholds: int) -> pd.DataFrame:
    """Return one row per signed set, with its n_thresholds, mean_p, mean z and `selected`.

    Args:
        tests: One row per threshold and signed set, with signed, p and z.
        n_thresholds: The number of thresholds. A selected set is significant at all of them.
    """
    sets = tests.groupby("signed", as_index=False).agg(
        n_thresholds=("p", "size"), mean_p=("p", "mean"), max_p=("p", "max"), z=("z", "mean")
    )
    is_significant = sets.pop("max_p") <= SELECTION_LEVEL
    return sets.assign(selected=is_significant & (sets["n_thresholds"] == n_thresholds))


def rank_sets(tests: pd.DataFrame, n_thresholds: int) -> pd.DataFrame:
    """Rank each unsigned set of loci by its best combination of signs.

    Selected sets come first, then those tested at more thresholds, and then those with a smaller
    mean p. Single loci and interactions are ranked separately.

    Args:
        tests: One row per threshold and signed set, with signed, p and z.
        n_thresholds: The number of thresholds. A selected set is significant at all of them.

    Returns:
        One row per unsigned set, with signed, n_thresholds, mean_p, enriched_in, selected, loci,
        degree and rank.
    """
    sets = summarize_signed_sets(tests, n_thresholds)
    sets["enriched_in"] = np.where(sets["z"] > 0, "high", "low")
    sets["z"] = sets["z"].abs()
    sets["loci"] = sets["signed"].map(remove_signs)
    sets["degree"] = sets["loci"].map(len)
    ranking = sets.sort_values(
        ["selected", "n_thresholds", "mean_p", "z"], ascending=[False, False, True, False]
    ).drop_duplicates("loci", ignore_index=True)
    ranks = ranking.groupby(ranking["degree"] > 1).cumcount() + 1
    return ranking.assign(rank=ranks).drop(columns="z")


def find_representative_features(
    locus_sets: list[tuple[int, ...]],
    loci: IntArray,
    feature_frequencies: FloatArray,
    path_counts: list[DecisionPathCounts],
) -> list[tuple[int, ...]]:
    """For each set, choose one feature per locus so that they most often share a decision path.

    Args:
        locus_sets: Unsigned sets of loci.
        loci: Each feature's locus.
        feature_frequencies: The proportion of paths that contain each feature. Only the most
            frequent features of a locus are considered.
        path_counts: The decision paths at each threshold.
    """
    features_by_frequency = np.argsort(-feature_frequencies, kind="stable")
    sorted_loci = loci[features_by_frequency]
    representatives = []
    for locus_set in locus_sets:
        n_per_locus = max(int(_MAX_FEATURE_COMBINATIONS ** (1 / len(locus_set))), 1)
        candidates = [
            features_by_frequency[sorted_loci == locus][:n_per_locus].tolist()
            for locus in locus_set
        ]
        choices = list(product(*candidates))
        frequencies = [counts.compute_feature_frequencies(choices) for counts in path_counts]
        representatives.append(choices[np.sum(frequencies, axis=0).argmax()])
    return representatives


def find_feature_pairs(
    locus_sets: list[tuple[int, ...]], loci: IntArray, path_counts: list[DecisionPathCounts]
) -> pd.DataFrame:
    """Find the features of two loci of one set that share a decision path at every threshold.

    Args:
        locus_sets: Unsigned sets of loci, each in ascending order.
        loci: Each feature's locus.
        path_counts: The decision paths at each threshold.

    Returns:
        One row per pair: the features `a` and `b`, with the lower locus first, and `path_share`,
        the mean over thresholds of the proportion of paths that split on both.
    """
    locus_pairs = {pair for locus_set in locus_sets for pair in combinations(locus_set, 2)}
    features = np.flatnonzero(np.isin(loci, list(chain.from_iterable(locus_pairs))))
    frequencies = [counts.compute_pair_frequencies(features) for counts in path_counts]
    rows, columns = reduce(sparse.csr_array.minimum, frequencies).nonzero()
    a, b = features[rows], features[columns]
    is_in_set = np.isin(loci[a] * len(loci) + loci[b], [i * len(loci) + j for i, j in locus_pairs])
    total = sum(frequencies[1:], frequencies[0])
    mean_frequencies = total[rows, columns] / len(frequencies) if len(rows) else []
    return pd.DataFrame({"a": a, "b": b, "path_share": mean_frequencies})[is_in_set]
