"""Cross-validated GBLUP equals the dense formula, and never reads the held-out trait values."""

import numpy as np

from compute.calls import Calls
from compute.core.chunks import Runner
from compute.genotypes import InMemoryGenotypes
from compute.kinship.matrix import Kinship
from compute.prediction.gblup import (
    assign_folds_across_families,
    assign_folds_within_families,
    predict_held_out,
)
from compute.robust.scores import fit_independent_null
from testing.simulations.context import draw_polygenic_values, simulate_sibships


def test_predictions_equal_the_mixed_model_equations():
    rng = np.random.default_rng(1)
    dosages, families = simulate_sibships(rng, 300, 6, 20)
    trait = draw_polygenic_values(rng, dosages) + rng.normal(size=120)
    source = InMemoryGenotypes(Calls.from_dosages(dosages))
    kinship = Kinship.of(source, np.arange(300), np.zeros(300, int))
    frequencies = dosages.mean(axis=1, keepdims=True, dtype=float) / 2
    standardized = (dosages - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies))
    grm, indicators = standardized.T @ standardized / 300, np.eye(6)[families]
    outcome = fit_independent_null(trait, indicators).outcome

    within = assign_folds_within_families(families, 4, rng)
    across = assign_folds_across_families(families, 3, rng)
    assert (indicators.T @ np.eye(4)[within] == 5).all()
    assert np.isin(indicators.T @ np.eye(3)[across], [0, 20]).all()
    for folds in (within, across):
        is_training = folds != 0
        inverse = np.linalg.inv(np.eye(is_training.sum()) + grm[is_training][:, is_training])
        fixed = indicators[is_training]
        projection = (
            inverse
            - inverse @ fixed @ np.linalg.pinv(fixed.T @ inverse @ fixed) @ fixed.T @ inverse
        )
        expected = grm[~is_training][:, is_training] @ projection @ trait[is_training]
        predictions = predict_held_out(outcome, kinship, 1.0, folds, Runner())
        np.testing.assert_allclose(predictions[~is_training], expected, atol=5e-3)
