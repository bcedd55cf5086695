"""Logistic regression, by maximum likelihood or with Firth's penalty."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray

# Under complete separation a sample's log odds are clipped here, where its weight is negligible.
MAX_LOG_ODDS = 25.0
_MAX_ITERATIONS = 100
_MAX_STEP_HALVINGS = 30


@dataclass(frozen=True)
class LogisticFit:
    """A logistic model at one value of its coefficients.

    Attributes:
        coefficients: Shape (n_predictors,).
        covariance: The inverse of the Fisher information, shape (n_predictors, n_predictors).
        log_odds: The linear predictor including the offset, shape (n_samples,).
        log_likelihood: It includes Firth's penalty, if that was requested.
    """

    coefficients: FloatArray
    covariance: FloatArray
    log_odds: FloatArray
    log_likelihood: float


def compute_case_probability(log_odds: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each sample's probability of being a case, and its Bernoulli variance.

    Args:
        log_odds: The linear predictor. It is clipped to ±`MAX_LOG_ODDS`.
    """
    probability = special.expit(np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS))
    return probability, probability * (1 - probability)


def fit_logistic(
    design: FloatArray, cases: FloatArray, offset: FloatArray | float = 0.0, *, firth: bool = False
) -> LogisticFit:
    """Fit a logistic regression by Newton's method with step halving.

    Args:
        design: Shape (n_samples, n_predictors), including any intercept. The columns must be
            linearly independent and on similar scales.
        cases: 1 for a case and 0 for a control, shape (n_samples,).
        offset: A fixed term of the log odds.
        firth: Whether to apply Firth's penalty, under which the estimates are always finite.
    """
    evaluate_model = partial(_evaluate_model, design, cases, offset, firth)
    fit = evaluate_model(np.zeros(design.shape[1]))
    for _ in range(_MAX_ITERATIONS):
        probability, variance = compute_case_probability(fit.log_odds)
        residuals = cases - probability
        if firth:
            leverage = variance * np.einsum("sk,sk->s", design @ fit.covariance, design)
            residuals += leverage * (0.5 - probability)
        score = residuals @ design
        step = fit.covariance @ score
        if score @ step < 1e-10:
            break
        for n_halvings in range(_MAX_STEP_HALVINGS):
            candidate = evaluate_model(fit.coefficients + step / 2**n_halvings)
            if candidate.log_likelihood > fit.log_likelihood:
                fit = candidate
                break
        else:  # no step improves the likelihood
            break
    return fit


def _evaluate_model(
    design: FloatArray,
    cases: FloatArray,
    offset: FloatArray | float,
    firth: bool,
    coefficients: FloatArray,
) -> LogisticFit:
    log_odds = design @ coefficients + offset
    _, variance = compute_case_probability(log_odds)
    information = (design.T * variance) @ design
    log_likelihood = cases @ log_odds - np.logaddexp(0, log_odds).sum()
    penalty = np.linalg.slogdet(information)[1] / 2 if firth else 0
    covariance = np.linalg.pinv(information, 1e-15, hermitian=True).astype(float)
    return LogisticFit(coefficients, covariance, log_odds, log_likelihood + penalty)


def fit_firth_effect(
    basis: FloatArray, predictor: FloatArray, cases: FloatArray, offset: FloatArray | float = 0.0
) -> tuple[float, float]:
    """Return one predictor's log odds ratio and its SE, from Firth's logistic regression.

    Args:
        basis: An orthonormal basis of the intercept and other predictors, shape (n_samples, rank).
        predictor: Shape (n_samples,). It must not be constant.
        cases: 1 for a case and 0 for a control, shape (n_samples,).
        offset: A fixed term of the log odds.
    """
    sd = predictor.std()
    design = np.column_stack([basis * np.sqrt(len(cases)), (predictor - predictor.mean()) / sd])
    fit = fit_logistic(design, cases, offset, firth=True)
    return fit.coefficients[-1] / sd, np.sqrt(fit.covariance[-1, -1]) / sd
