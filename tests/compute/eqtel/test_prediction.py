"""Test the effects that predict expression in a second study."""

import numpy as np
import pytest
import statsmodels.api as sm

from compute.eqtel.mapping import GeneRegression
from compute.eqtel.prediction import correlate_prediction, fit_joint_effects, fit_lasso_effects

EFFECTS = np.array([0, 1.0, 0, -0.4, 0, 0])
VARIANTS = np.array([4, 3, 1, 0])  # those that both studies have


def simulate_gene(seed):
    """Return dosages in LD with unequal variances, and their expression."""
    rng = np.random.default_rng(seed)
    dosages = (0.5 * rng.normal(size=300) + rng.normal(size=(6, 300))) * rng.uniform(1, 2, (6, 1))
    return dosages, EFFECTS @ dosages + rng.normal(size=300)


def test_refitted_effects_and_their_prediction_equal_least_squares():
    dosages, expression = simulate_gene(0)
    regression = GeneRegression.from_residuals(dosages, expression)
    expected = np.r_[0, sm.OLS(expression, dosages[[3, 1]].T).fit().params, 0]
    effects = fit_joint_effects(regression, VARIANTS, EFFECTS[VARIANTS] != 0)
    np.testing.assert_allclose(effects, expected, atol=1e-5)
    np.testing.assert_allclose(fit_lasso_effects(regression, VARIANTS, 2), expected, atol=1e-5)

    dosages, expression = simulate_gene(1)
    actual = correlate_prediction(
        GeneRegression.from_residuals(dosages, expression), VARIANTS, effects
    )
    expected_r2 = sm.OLS(expression, effects @ dosages[VARIANTS]).fit().rsquared
    assert actual == pytest.approx(expected_r2**0.5, abs=1e-5)


def test_lasso_counts_variants_in_perfect_ld_once():
    dosages, expression = simulate_gene(0)
    regression = GeneRegression.from_residuals(np.repeat(dosages, 3, axis=0), expression)
    effects = fit_lasso_effects(regression, np.arange(18), 2)
    assert list(np.flatnonzero(effects) // 3) == [1, 3]
