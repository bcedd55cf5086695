"""Test the axes that replicate between halves of the genome."""

import numpy as np
import pytest

from compute.kinship.ancestry import find_shared_axes
from testing.simulations.association import simulate_gametes


def find_axes(dosages):
    centred = dosages - dosages.mean(axis=1, keepdims=True)
    pcs = (np.linalg.svd(half.T, full_matrices=False).U[:, :20] for half in np.split(centred, 2))
    return find_shared_axes(*pcs, dosages.shape[1] - 1)


@pytest.mark.parametrize("population_count", [1, 2, 5])
def test_populations_need_one_axis_fewer_than_their_number(population_count):
    rng = np.random.default_rng(population_count)
    frequencies = rng.beta(10, 10, (1000, population_count))
    axes = find_axes(rng.binomial(2, frequencies[:, np.arange(300) % population_count]))
    np.testing.assert_allclose(axes.T @ axes, np.eye(population_count - 1), atol=1e-10)


def test_weak_axis_is_found_among_many_components():
    rng = np.random.default_rng(0)
    is_second = np.arange(400) % 2
    frequencies = 0.5 + rng.normal(0, 0.023, (2000, 2))
    (axis,) = find_axes(rng.binomial(2, frequencies[:, is_second])).T
    assert abs(np.corrcoef(axis, is_second)[0, 1]) > 0.6


def test_linkage_in_a_cross_is_not_ancestry():
    rng = np.random.default_rng(0)
    assert not find_axes(np.vstack([simulate_gametes(rng, 30, 300) for _ in range(10)])).size
