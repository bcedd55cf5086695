"""Test the posterior probabilities of the five colocalisation hypotheses."""

import numpy as np
import pytest

from compute.loci.colocalisation import compute_colocalisation_posteriors


def test_posteriors_match_a_sum_over_all_pairs_of_variants():
    first_log_bfs, second_log_bfs = np.random.default_rng(10).uniform(0, 12, (2, 9))
    pair_bfs = np.exp(first_log_bfs[:, None] + second_log_bfs)
    weights = [
        1,
        1e-4 * np.exp(first_log_bfs).sum(),
        1e-4 * np.exp(second_log_bfs).sum(),
        1e-8 * (pair_bfs.sum() - pair_bfs.trace()),
        5e-6 * pair_bfs.trace(),
    ]
    posteriors = compute_colocalisation_posteriors(first_log_bfs, second_log_bfs)
    assert list(posteriors.values()) == pytest.approx(weights / np.sum(weights))
