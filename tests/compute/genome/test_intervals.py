"""Tests of interval searches."""

import numpy as np
import pandas as pd
import pytest

from compute.genome.intervals import GenomeAxis, find_nearest_intervals


def simulate_intervals(rng, chromosome_names, count=30):
    chroms = rng.choice(chromosome_names, count)
    first = rng.integers(1, 400, count)
    last = first + rng.integers(40, size=count)
    return pd.DataFrame({"chrom": chroms, "first": first, "last": last})


@pytest.mark.parametrize("seed", range(5))
def test_nearest_interval_equals_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    queries = simulate_intervals(rng, ["1", "2", "X"])
    targets = simulate_intervals(rng, ["1", "2", "10"])
    axis = GenomeAxis.from_chromosomes(queries["chrom"], targets["chrom"])
    indices, distances = find_nearest_intervals(
        axis(queries, "first"), axis(queries, "last"), axis(targets, "first"), axis(targets, "last")
    )
    for query, index, distance in zip(queries.itertuples(), indices, distances, strict=True):
        candidates = targets[targets["chrom"] == query.chrom]
        gaps = np.maximum(candidates["first"] - query.last, query.first - candidates["last"])
        expected = gaps.clip(0)
        if len(candidates):
            assert distance == expected.min() == expected[index]
        else:
            assert index == -1
            assert np.isnan(distance)
