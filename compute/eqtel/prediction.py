"""Predict held-out expression from the fine-mapped variants, and by the lasso."""

import warnings

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.eqtel.mapping import GeneRegression

N_FOLDS = 5
LASSO_PENALTIES = np.geomspace(4.5, 1.5, 7)  # each is the z at which a variant enters the lasso
_N_SWEEPS = 50
_N_CHAINS = 2
_PERFECT_LD_TOLERANCE = 1e-6  # the rounding error of a correlation in single precision
_MAX_STEPS_PER_VARIANT = 4  # of the lasso's path, on which a step can also drop a variant


def compute_held_out_r2(
    regression: GeneRegression, prior: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return the cross-validated R² of eQTeL, followed by the lasso's at each `LASSO_PENALTIES`.

    Args:
        regression: One gene's data.
        prior: Each variant's prior probability of being causal.
        rng: The source of the folds and of the sampler's random numbers.
    """
    from sklearn.linear_model import lasso_path  # slow to import

    folds = rng.permutation(len(regression.y)) % N_FOLDS
    squared_errors = np.zeros(1 + len(LASSO_PENALTIES))
    for fold in range(N_FOLDS):
        is_held_out = folds == fold
        dosages, expression = regression.x[:, ~is_held_out], regression.y[~is_held_out]
        training = GeneRegression.from_residuals(dosages, expression)
        posterior = training.sample_posterior(prior, _N_SWEEPS, rng, _N_CHAINS)
        eqtel_effects = training.compute_effects(posterior).mean
        alphas = LASSO_PENALTIES / len(expression) ** 1.5
        lasso_effects = lasso_path(
            training.x.T, training.y, alphas=alphas, tol=1e-2, precompute=False
        )[1]

        effects = np.column_stack([eqtel_effects, lasso_effects]).T * training.effect_scale
        predictions = effects @ regression.x[:, is_held_out]
        squared_errors += np.sum((regression.y[is_held_out] - predictions) ** 2, axis=1)
    return 1 - squared_errors  # the total sum of squares is 1


def fit_lasso_effects(regression: GeneRegression, variants: IntArray, count: int) -> FloatArray:
    """Return least-squares effects per allele of the first variants on the lasso's path.

    Args:
        regression: One gene's data.
        variants: The rows of `regression.x` to choose from. The result has one value for each.
        count: The number of variants with an effect, unless the path ends earlier.
    """
    from sklearn.exceptions import ConvergenceWarning  # slow to import
    from sklearn.linear_model import lars_path

    design, expression = regression.x[variants].T.astype(float), regression.y.astype(float)
    # Variants in perfect LD have one correlation. The path would spend a step on each of them.
    correlations = np.abs(expression @ design)
    order = np.argsort(-correlations, kind="stable")
    distinct = order[np.diff(correlations[order], prepend=np.inf) < -_PERFECT_LD_TOLERANCE]
    scale = np.sqrt(len(expression))  # the path's tolerance assumes values of unit variance
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # about collinear variants
        path = lars_path(
            design[:, distinct] * scale,
            expression * scale,
            max_iter=_MAX_STEPS_PER_VARIANT * count,
            method="lasso",
        )[2]
    is_active = path != 0
    step = np.minimum(is_active.sum(axis=0), count).argmax()
    is_included = np.isin(np.arange(len(variants)), distinct[is_active[:, step]])
    return fit_joint_effects(regression, variants, is_included)


def fit_joint_effects(
    regression: GeneRegression, variants: IntArray, is_included: BoolArray
) -> FloatArray:
    """Return the least-squares effects per allele of some variants, and 0 for the others.

    Args:
        regression: One gene's data.
        variants: Rows of `regression.x`. The result has one value for each.
        is_included: Whether each of `variants` is in the model.
    """
    design, effects = regression.x[variants[is_included]].T.astype(float), np.zeros(len(variants))
    effects[is_included] = np.linalg.lstsq(design, regression.y, rcond=1e-4)[0]
    return effects * regression.effect_scale[variants]


def correlate_prediction(
    regression: GeneRegression, variants: IntArray, effects: FloatArray
) -> float:
    """Return the correlation of predicted with observed expression, or 0 for a constant prediction.

    Args:
        regression: One gene's data, in samples that did not give the effects.
        variants: Rows of `regression.x`.
        effects: Their effects per allele.
    """
    scale = regression.effect_scale[variants]
    prediction = (effects / np.where(scale > 0, scale, np.inf)) @ regression.x[variants]
    return float(prediction @ regression.y / (np.linalg.norm(prediction) or 1))
