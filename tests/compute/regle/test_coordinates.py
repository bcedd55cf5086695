"""What REGLE's coordinates capture, their stability, and the conditional test of their loci."""

import numpy as np
import pytest
import statsmodels.api as sm

from compute.regle.conditional import condition_z_scores
from compute.regle.embedding import CurveEmbedding
from compute.regle.stability import match_coordinates
from compute.simulation.genotypes import simulate_chromosome
from testing.simulations.curves import find_significant_variants, simulate_moving_waves


def test_free_coordinates_find_loci_that_as_many_pcs_miss():
    rng = np.random.default_rng(0)
    curves, dosages, _ = simulate_moving_waves(rng, 2000, n_causal=4, n_variants=300)
    no_features, rows = np.empty((2000, 0)), np.arange(2000)
    model = CurveEmbedding.fit(
        curves, no_features, rows[200:], rows[:200], latent=5, steps=1200, architecture="vae"
    )
    coordinates, nats = model.encode(curves[200:], no_features[200:])
    pcs = model.compute_pc_scores(curves[200:], no_features[200:])
    assert list(np.flatnonzero(find_significant_variants(dosages[:, 200:], coordinates))) == [
        *range(4)
    ]
    assert not find_significant_variants(dosages[:, 200:], pcs).any()
    assert list(np.count_nonzero(model.latent_transform, axis=0)) == [1] * 5
    assert list(nats) == sorted(nats, reverse=True)


def test_matching_ignores_sign_and_order_but_not_rotation():
    values = np.random.default_rng(0).normal(size=(20_000, 3))
    other = values @ np.array([[0, 0, -2], [1, 1, 0], [1, -1, 0]])
    matched, multiple = match_coordinates(values, other)
    assert matched == pytest.approx([1, 0.5**0.5, 0.5**0.5], abs=0.02)
    assert multiple == pytest.approx([1, 1, 1])


def test_conditional_z_scores_match_a_joint_regression():
    rng = np.random.default_rng(0)
    dosages = simulate_chromosome(rng, 3, 20_000, correlation=0.9, maf=(0.3, 0.4)).astype(float)
    # The last variant only tags the first trait's effect, and has its own on the second trait.
    traits = rng.normal(size=(2, 20_000)) + 0.15 * dosages[1] + [[0], [0.1]] * dosages[2]

    def compute_t(trait, predictors):
        return sm.OLS(trait, sm.add_constant(predictors.T)).fit().tvalues[-1]

    with_duplicate = dosages[[0, 1, 1, 2]]
    marginal = np.array([[compute_t(trait, row) for trait in traits] for row in with_duplicate])
    actual, conditioned_count = condition_z_scores(marginal, np.corrcoef(with_duplicate))
    assert actual == pytest.approx([compute_t(trait, dosages) for trait in traits], abs=0.15)
    assert (conditioned_count, marginal[-1, 0] > 7, abs(actual[0]) < 3) == (2, True, True)
    assert not condition_z_scores(marginal[1:3], np.ones((2, 2)))[0].any()
