"""Test the convergence diagnostics of Markov chains."""

import numpy as np
import pytest

from compute.stats.mcmc import compute_effective_sample_size, compute_split_rhat


def test_diagnostics_detect_autocorrelated_and_shifted_chains():
    draws = np.random.default_rng(5).normal(size=(4, 2000, 2))
    for draw in range(1, 2000):  # makes the second parameter AR(1)
        draws[:, draw, 1] += 0.8 * draws[:, draw - 1, 1]
    assert list(compute_effective_sample_size(draws)) == pytest.approx([8000, 8000 / 9], rel=0.2)
    assert compute_split_rhat(draws).max() < 1.02
    draws[0] += 1
    assert compute_split_rhat(draws)[0] > 1.05
