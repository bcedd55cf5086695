"""Logistic regression of one binary trait on many small designs at once."""

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray
from compute.stats.logistic import MAX_LOG_ODDS, fit_logistic

_MAX_ITERATIONS = 50
_MAX_STEP_HALVINGS = 20
_TOLERANCE = 1e-7  # of the log likelihood
_RIDGE = 1e-10  # keeps the information invertible with a zero predictor, or under separation


def compute_logistic_lod(
    predictors: FloatArray, basis: FloatArray, cases: FloatArray
) -> FloatArray:
    """Return the likelihood-ratio LOD score of each set of predictors, given the covariates.

    Args:
        predictors: Orthonormal or zero rows, shape (n_designs, df, n_samples).
        basis: An orthonormal basis of the covariates, shape (n_samples, rank).
        cases: 1 for a case and 0 for a control.
    """
    null = fit_logistic(basis, cases)
    covariates = np.broadcast_to(basis.T, (len(predictors), *basis.T.shape))
    designs = np.concatenate([covariates, predictors], axis=1)
    log_odds = np.tile(null.log_odds, (len(designs), 1))
    log_likelihoods = np.full(len(designs), null.log_likelihood)
    active = np.arange(len(designs))
    for _ in range(_MAX_ITERATIONS):
        design, risks = designs[active], special.expit(log_odds[active])
        information = (design * (risks * (1 - risks))[:, None]) @ design.transpose(0, 2, 1)
        information += _RIDGE * np.eye(design.shape[1])
        scores = design @ (cases - risks)[:, :, None]
        changes = (np.linalg.solve(information, scores).transpose(0, 2, 1) @ design)[:, 0]
        changes *= np.minimum(1, MAX_LOG_ODDS / (np.abs(changes).max(axis=1) + 1e-300))[:, None]
        gains = _apply_steps(log_odds, log_likelihoods, active, changes, cases)
        active = active[gains > _TOLERANCE]
        if not len(active):
            break
    return (log_likelihoods - null.log_likelihood) / np.log(10)


def _apply_steps(
    log_odds: FloatArray,
    log_likelihoods: FloatArray,
    active: np.ndarray,
    changes: FloatArray,
    cases: FloatArray,
) -> FloatArray:
    """Update the `active` fits in place, halving each step that overshoots. Return their gains."""
    gains = np.zeros(len(active))
    pending = np.arange(len(active))
    for halving_count in range(_MAX_STEP_HALVINGS):
        fits = active[pending]
        candidates = log_odds[fits] + changes[pending] / 2**halving_count
        log_likelihood = special.log_expit((2 * cases - 1) * candidates).sum(axis=1)
        differences = log_likelihood - log_likelihoods[fits]
        is_better = differences > 0
        log_odds[fits[is_better]] = candidates[is_better]
        log_likelihoods[fits[is_better]] = log_likelihood[is_better]
        gains[pending[is_better]] = differences[is_better]
        pending = pending[differences < -_TOLERANCE]
        if not len(pending):
            break
    return gains
