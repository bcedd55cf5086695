"""Cox regression with Efron's ties and a test of proportional hazards, and Kaplan-Meier curves.

statsmodels has no such test, and its fit loops over the events in Python.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from compute.core.errors import UntestableError
from compute.stats.disclosure import MIN_GROUP_SIZE, round_bin_width
from compute.stats.pvalues import chi2_to_neglog10p, z_to_neglog10p

MIN_EVENTS = 20
_MAX_NEWTON_ITERATIONS = 50
_TARGET_TIME_COUNT = 25  # in a Kaplan-Meier curve


@dataclass(frozen=True)
class CoxEstimate:
    """One predictor's effect in a Cox model.

    Attributes:
        beta: The log hazard ratio per unit of the predictor.
        se: Its standard error.
        neglog10p: Of the Wald test.
        proportional_neglog10p: Of the score test for an effect that changes with the rank of time.
    """

    beta: float
    se: float
    neglog10p: float
    proportional_neglog10p: float


class _RiskSets:
    """Each event's risk set: the samples still at risk, less Efron's fraction of its ties."""

    def __init__(self, time: FloatArray, has_event: BoolArray, design: FloatArray) -> None:
        order = np.argsort(time, kind="stable")
        time, self._design = time[order], design[order]
        self._event_rows = np.flatnonzero(has_event[order])
        self._first_at_risk = time.searchsorted(time[self._event_rows])
        _, self._tie_starts, self._tie_groups, tie_sizes = np.unique(
            self._first_at_risk, return_index=True, return_inverse=True, return_counts=True
        )
        index_in_tie = np.arange(len(self._event_rows)) - self._tie_starts[self._tie_groups]
        self._efron_fractions = index_in_tie / tie_sizes[self._tie_groups]
        self.event_ranks = pd.Series(time).rank().to_numpy()[self._event_rows] / len(time)

    def compute_derivatives(
        self, beta: FloatArray, event_weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the score and the information at `beta`, with each event's term weighted."""
        design = self._design
        log_hazards = design @ beta
        hazards = np.exp(log_hazards - log_hazards.max())
        total_hazards = self._sum_over_risk_sets(hazards[:, None])
        means = self._sum_over_risk_sets(hazards[:, None] * design) / total_hazards
        increments = event_weights / total_hazards[:, 0]
        exposure = np.bincount(self._first_at_risk, increments, len(design)).cumsum()
        tie_corrections = np.bincount(self._tie_groups, self._efron_fractions * increments)
        exposure[self._event_rows] -= tie_corrections[self._tie_groups]
        information = (design.T * (hazards * exposure)) @ design - (means.T * event_weights) @ means
        return event_weights @ (design[self._event_rows] - means), information

    def _sum_over_risk_sets(self, values: FloatArray) -> FloatArray:
        at_risk = values[::-1].cumsum(axis=0)[::-1][self._first_at_risk]
        tied = np.add.reduceat(values[self._event_rows], self._tie_starts)[self._tie_groups]
        return at_risk - self._efron_fractions[:, None] * tied


def fit_cox_model(
    time: FloatArray, has_event: BoolArray, predictor: FloatArray, covariates: FloatArray
) -> CoxEstimate:
    """Fit a Cox proportional hazards model, and test that assumption for the predictor.

    Args:
        time: The time of the event or of censoring, shape (n_samples,).
        has_event: False for censored samples.
        predictor: Shape (n_samples,).
        covariates: Shape (n_samples, n_covariates), of full rank and without an intercept.

    Raises:
        UntestableError: If there are under `MIN_EVENTS` events, or the fit does not converge.
    """
    if has_event.sum() < MIN_EVENTS:
        raise UntestableError(f"there are under {MIN_EVENTS} events")
    design = np.column_stack([predictor, covariates])
    column_sd = design.std(axis=0)
    risk_sets = _RiskSets(time, has_event, (design - design.mean(axis=0)) / column_sd)
    beta = np.zeros(design.shape[1])
    for _ in range(_MAX_NEWTON_ITERATIONS):
        score, information = risk_sets.compute_derivatives(beta, np.ones(has_event.sum()))
        covariance = np.linalg.pinv(information, 1e-12, hermitian=True)
        step = covariance @ score
        beta = beta + step / max(np.abs(step).max(), 1)
        if score @ step < 1e-9:
            break
    else:
        raise UntestableError("the model does not converge")
    se = np.sqrt(covariance[0, 0])
    return CoxEstimate(
        beta=beta[0] / column_sd[0],
        se=se / column_sd[0],
        neglog10p=float(z_to_neglog10p(beta[0] / se)),
        proportional_neglog10p=_test_proportional_hazards(risk_sets, beta, covariance),
    )


def estimate_kaplan_meier(time: FloatArray, has_event: BoolArray) -> pd.DataFrame:
    """Estimate the survival function and its 95% confidence interval.

    It is reported at round times with at least `MIN_GROUP_SIZE` events between them, so that no
    step discloses one sample's event.

    Args:
        time: The time of the event or of censoring, shape (n_samples,).
        has_event: False for censored samples.

    Returns:
        The columns `time`, `survival`, `ci_low` and `ci_high`.
    """
    from scipy import stats  # slow to import

    times = _select_reported_times(time, has_event)
    survival = stats.ecdf(stats.CensoredData.right_censored(time, ~has_event)).sf
    with warnings.catch_warnings(action="ignore"):  # the interval is undefined at 0 and at 1
        interval = survival.confidence_interval(method="log-log")
    curves = {"survival": survival, "ci_low": interval.low, "ci_high": interval.high}
    values = {name: np.where(times > 0, curve.evaluate(times), 1) for name, curve in curves.items()}
    return pd.DataFrame({"time": times, **values})


def _test_proportional_hazards(
    risk_sets: _RiskSets, beta: FloatArray, covariance: np.ndarray
) -> float:
    """Return -log10 p for a trend of the first coefficient with the rank of time."""
    trend = risk_sets.event_ranks - risk_sets.event_ranks.mean()
    score, cross_information = risk_sets.compute_derivatives(beta, trend)
    information = risk_sets.compute_derivatives(beta, trend**2)[1]
    variance = information[0, 0] - cross_information[0] @ covariance @ cross_information[0]
    return float(chi2_to_neglog10p(score[0] ** 2 / variance, 1)) if variance > 1e-9 else np.nan


def _select_reported_times(time: FloatArray, has_event: BoolArray) -> FloatArray:
    interval = round_bin_width(time.max() / _TARGET_TIME_COUNT or 1.0)
    reported_times, reported_events = [0.0], 0
    for candidate in interval * np.arange(1, time.max() // interval + 1):
        past_events = np.sum(has_event & (time <= candidate))
        later_events = has_event.sum() - past_events
        if (
            past_events - reported_events >= MIN_GROUP_SIZE
            and (later_events == 0 or later_events >= MIN_GROUP_SIZE)
            and np.sum(time > candidate) >= MIN_GROUP_SIZE
        ):
            reported_times.append(candidate)
            reported_events = past_events
    return np.array(reported_times)
