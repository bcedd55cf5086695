"""Tests of random partitions that keep families together."""

import numpy as np
import pytest

from compute.core.errors import UntestableError
from compute.stats.splits import split_samples


def test_partitions_keep_families_together_and_have_the_requested_sizes():
    rng = np.random.default_rng(5)
    consecutive_pairs = np.column_stack([np.arange(300), np.arange(1, 301)])
    related_pairs = consecutive_pairs[np.arange(300) % 6 != 5]  # 50 families of 6
    partitions = split_samples(600, related_pairs, [3, 1, 2], rng)
    assert (partitions[related_pairs[:, 0]] == partitions[related_pairs[:, 1]]).all()
    assert np.bincount(partitions).tolist() == [300, 100, 200]


def test_cohort_dominated_by_one_family_is_untestable():
    related_pairs = np.array([(0, sample) for sample in range(9)])
    with pytest.raises(UntestableError, match="One family holds 9"):
        split_samples(10, related_pairs, [1, 1], np.random.default_rng(5))
