"""Genomic positions, and searches for overlapping or nearby intervals.

A genomic position is one integer that holds the chromosome's rank in its high bits and the
base-pair position in its low bits. Sorting genomic positions gives genome order, and positions on
different chromosomes are always far apart. Intervals include both of their ends.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genome.chromosomes import rank_chromosomes

_POSITION_BITS = 42
_MAX_CHROMOSOME_LENGTH = 1 << (_POSITION_BITS - 2)  # any greater distance spans two chromosomes
_SENTINEL_POSITION = 1 << 62  # beyond every chromosome


@dataclass(frozen=True)
class GenomeAxis:
    """Converts chromosomes and base-pair positions to genomic positions.

    Attributes:
        chroms: The chromosome names in genome order. Any other chromosome precedes them all.
    """

    chroms: pd.Index

    @classmethod
    def from_chromosomes(cls, *columns: pd.Series) -> "GenomeAxis":
        """Build an axis on which the positions of several tables are comparable.

        Args:
            *columns: The chromosome column of each table.
        """
        distinct_names = {name for column in columns for name in column.unique()}
        names = pd.Index(list(distinct_names), dtype=str)
        return cls(names[np.argsort(rank_chromosomes(names))])

    def __call__(self, rows: pd.DataFrame, column: str = "pos") -> IntArray:
        """Return the genomic position of each row.

        Args:
            rows: A table with a `chrom` column.
            column: The name of the column that holds base-pair positions.
        """
        ranks = self.chroms.get_indexer(rows["chrom"]).astype(np.int64)
        return (ranks << _POSITION_BITS) + rows[column].to_numpy(np.int64)


def compute_genomic_positions(variants: pd.DataFrame) -> IntArray:
    """Return genomic positions on an axis that has only this table's chromosomes.

    Args:
        variants: A table with `chrom` and `pos`.
    """
    return GenomeAxis.from_chromosomes(variants["chrom"])(variants)


def get_chromosome_index(positions: IntArray) -> IntArray:
    """Return the index of each position's chromosome in `GenomeAxis.chroms`.

    Args:
        positions: Genomic positions.
    """
    return positions >> _POSITION_BITS


def get_base_pair_position(positions: IntArray) -> IntArray:
    """Return each position's base-pair coordinate within its chromosome.

    Args:
        positions: Genomic positions.
    """
    return positions & ((1 << _POSITION_BITS) - 1)


def find_nearest_intervals(
    query_first: IntArray, query_last: IntArray, target_first: IntArray, target_last: IntArray
) -> tuple[IntArray, FloatArray]:
    """Find the nearest target interval to each query interval.

    Args:
        query_first: The first genomic position of each query, shape (n_queries,).
        query_last: The last genomic position of each query.
        target_first: The first genomic position of each target, shape (n_targets,), in any order.
        target_last: The last genomic position of each target.

    Returns:
        For each query, the index of the nearest target and the distance to it in base pairs, which
        is 0 for an overlap. They are -1 and NaN if the query's chromosome has no target.
    """
    order = np.argsort(target_first, kind="stable")
    starts = np.append(target_first[order], _SENTINEL_POSITION)
    ends = np.append(-_SENTINEL_POSITION, target_last[order])
    # Entry k describes the target that extends furthest among the first k in sorted order.
    max_end = np.maximum.accumulate(ends)
    max_end_target = np.maximum.accumulate(np.where(ends == max_end, np.arange(len(ends)), 0)) - 1

    next_target = np.searchsorted(starts, query_last, side="right")
    left_distance = np.maximum(query_first - max_end[next_target], 0)
    right_distance = starts[next_target] - query_last
    sorted_nearest = np.where(
        left_distance <= right_distance, max_end_target[next_target], next_target
    )
    nearest = np.append(order, -1)[sorted_nearest]
    distance = np.minimum(left_distance, right_distance)
    is_same_chromosome = distance < _MAX_CHROMOSOME_LENGTH
    return np.where(is_same_chromosome, nearest, -1), np.where(is_same_chromosome, distance, np.nan)


def find_nearest_features(queries: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """Find the nearest named feature, such as a gene, to each query interval.

    Args:
        queries: A table with `chrom`, `first_pos` and `last_pos`.
        features: A table with the same columns and `name`.

    Returns:
        The feature's `name` and the `gap` to it in base pairs, indexed like `queries`. Both are
        missing if the query's chromosome has no feature.
    """
    axis = GenomeAxis.from_chromosomes(queries["chrom"], features["chrom"])
    nearest, distance = find_nearest_intervals(
        axis(queries, "first_pos"),
        axis(queries, "last_pos"),
        axis(features, "first_pos"),
        axis(features, "last_pos"),
    )
    names = np.array([*features["name"], None], object)  # index -1 selects None
    return pd.DataFrame({"name": names[nearest], "gap": distance}, queries.index)


def is_in_intervals(variants: pd.DataFrame, intervals: pd.DataFrame) -> BoolArray:
    """Return whether each variant lies in at least one interval.

    Args:
        variants: A table with `chrom` and `pos`.
        intervals: A table with `chrom`, `first_pos` and `last_pos`.
    """
    axis = GenomeAxis.from_chromosomes(variants["chrom"], intervals["chrom"])
    positions = axis(variants)
    _, distance = find_nearest_intervals(
        positions, positions, axis(intervals, "first_pos"), axis(intervals, "last_pos")
    )
    return distance == 0


def find_interval_overlaps(
    first: IntArray, last: IntArray, positions: IntArray
) -> tuple[IntArray, IntArray]:
    """Find every pair of an interval and a position that it contains.

    Args:
        first: The first genomic position of each interval, shape (n_intervals,).
        last: The last genomic position of each interval.
        positions: Genomic positions, in any order.

    Returns:
        The interval index and the position index of each pair, sorted by interval.
    """
    order = np.argsort(positions, kind="stable")
    starts = positions.searchsorted(first, sorter=order)
    counts = (positions.searchsorted(last, "right", order) - starts).clip(0)
    output_offsets = counts.cumsum() - counts
    sorted_indices = np.arange(counts.sum()) + (starts - output_offsets).repeat(counts)
    return np.arange(len(first)).repeat(counts), order[sorted_indices]


def find_window_bounds(windows: Iterable[tuple[IntArray, float]]) -> tuple[IntArray, IntArray]:
    """Find the index range of each item's neighbours.

    Args:
        windows: Pairs of ascending coordinates, shape (n_items,), and a maximum distance. Two
            items are neighbours if they are within the distance on any of the coordinates, for
            example in base pairs or in markers.

    Returns:
        For each item, the index of its first neighbour and the index after its last.
    """
    starts, stops = [], []
    for coordinates, distance in windows:
        starts.append(np.searchsorted(coordinates, coordinates - int(distance)))
        stops.append(np.searchsorted(coordinates, coordinates + int(distance), side="right"))
    return np.min(starts, axis=0), np.max(stops, axis=0)
