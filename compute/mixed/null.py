"""A trait's fitted null model, in the form that every score test uses."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.digests import digest_values
from compute.core.errors import UntestableError
from compute.stats.covariates import residualize
from compute.stats.logistic import compute_case_probability, fit_logistic

# The minimum sum of logistic weights: about the number of cases that the covariates do not explain.
MIN_INFORMATION = 0.1
_ROUNDING_TOLERANCE = 1e-9  # of a difference between two sums of squares, relative to them


@dataclass(frozen=True)
class Outcome:
    """A trait among the samples that have it and every covariate.

    Attributes:
        samples: The indices of those samples, shape (n_samples,).
        values: The trait, shape (n_samples,).
        basis: An orthonormal basis of the intercept and the covariates, shape (n_samples, rank).
        is_binary: Whether the values are 0 for controls and 1 for cases.
    """

    samples: IntArray
    values: FloatArray
    basis: FloatArray
    is_binary: bool

    @cached_property
    def digest(self) -> str:
        """A digest of the trait, its samples and its covariates."""
        return digest_values(self.samples, self.values, self.basis, self.is_binary)

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return len(self.samples) - self.basis.shape[1]


@dataclass(frozen=True)
class NullModel:
    """A fitted null model, from which a predictor's score and its variance follow.

    The score of a predictor g is `g @ residuals`. With x = root_weights * g, its variance is

        variance_scale * |x residualized on the basis|² + loadings @ (x @ directions)²

    times the residual variance, which is 1 for a binary trait and follows from `rss` otherwise.

    Attributes:
        outcome: The trait and its covariates.
        root_weights: The square root of each sample's weight, shape (n_samples,).
        basis: An orthonormal basis of the weighted covariates, with the intercept first.
        residuals: Shape (n_samples,).
        rss: The residual sum of squares. It is NaN for a binary trait.
        directions: Shape (n_samples, n_directions), orthogonal to `basis`.
        loadings: Each direction's coefficient in the variance, shape (n_directions,).
        variance_scale: The coefficient of the variance that independent samples would give.
        log_odds: The fitted log odds of a binary trait.
        offset: The part of `log_odds` that does not come from the covariates.
        dispersion: A factor in the weights. Fitted risks understate the variance by the
            covariates' leverage (by half, in matched pairs). This factor corrects that, and makes
            a stratified test equal to the Mantel-Haenszel test.
        inflation: A binary trait's factor from `SharedEnvironment`, which divides the chi-square
            of a scan. That of a quantitative trait is a factor of `rss` instead.
    """

    outcome: Outcome
    root_weights: FloatArray
    basis: FloatArray
    residuals: FloatArray
    rss: float
    directions: FloatArray
    loadings: FloatArray = field(default_factory=lambda: np.empty(0))
    variance_scale: float = 1.0
    log_odds: FloatArray | None = None
    offset: FloatArray | float = 0.0
    dispersion: float = 1.0
    inflation: float = 1.0

    @classmethod
    def fit_independent(cls, outcome: Outcome, offset: FloatArray | float = 0.0) -> "NullModel":
        """Fit least squares or logistic regression on the covariates, without a random effect.

        Args:
            outcome: The trait and its covariates.
            offset: A known part of a binary trait's log odds. A quantitative trait ignores it.

        Raises:
            UntestableError: If the covariates separate the cases from the controls.
        """
        values, no_directions = outcome.values, np.empty((len(outcome.samples), 0))
        if not outcome.is_binary:
            residuals = residualize(values - values[0], outcome.basis)
            rss = float(residuals @ residuals)
            return cls(outcome, np.ones(len(values)), outcome.basis, residuals, rss, no_directions)
        log_odds = fit_logistic(outcome.basis, values, offset).log_odds
        probabilities, weights = compute_case_probability(log_odds)
        if weights.sum() < MIN_INFORMATION:
            raise UntestableError("the covariates separate its cases from its controls")
        basis = np.linalg.qr(np.sqrt(weights)[:, None] * outcome.basis)[0]
        dispersion = 1 / (1 - np.average(np.vecdot(basis, basis), weights=weights))
        root_weights = np.sqrt(dispersion * weights)
        residuals = root_weights * residualize((values - probabilities) / root_weights, basis)
        return cls(
            outcome,
            root_weights,
            basis,
            residuals,
            np.nan,
            no_directions,
            log_odds=log_odds,
            offset=offset,
            dispersion=dispersion,
        )

    @property
    def working_response(self) -> FloatArray:
        """An independent fit's trait: linearized, weighted and residualized on the covariates."""
        offset = self.weight_and_residualize(np.atleast_1d(self.offset)[:, None])[:, 0]
        return self.residuals / self.root_weights + offset / self.dispersion

    @property
    def residual_variances(self) -> FloatArray:
        """The variance of each of `residuals` at a residual variance of 1, ignoring leverage."""
        along_directions = np.einsum("sd,sd,d->s", self.directions, self.directions, self.loadings)
        return self.root_weights**2 * (self.variance_scale + along_directions)

    def weight_and_residualize(self, columns: FloatArray) -> FloatArray:
        """Weight predictors, and residualize them on the weighted covariates.

        Args:
            columns: Shape (n_samples, n_predictors).
        """
        return residualize(self.root_weights[:, None] * columns, self.basis)

    def multiply_covariance(self, columns: FloatArray) -> FloatArray:
        """Multiply columns by the covariance matrix of `residuals`, at a residual variance of 1.

        Args:
            columns: Shape (n_samples, n_columns).
        """
        weighted = self.weight_and_residualize(columns)
        along_directions = self.directions @ (
            self.loadings[:, None] * (self.directions.T @ weighted)
        )
        return self.root_weights[:, None] * (self.variance_scale * weighted + along_directions)

    def compute_score_variances(self, rows: FloatArray) -> FloatArray:
        """Compute the diagonal of `compute_score_covariance`, with 0 for an aliased predictor.

        Args:
            rows: The predictors, shape (n_predictors, n_samples).
        """
        root_weights = self.root_weights[:, None]
        squares = np.einsum("ps,ps,s->p", rows, rows, self.root_weights**2)
        unexplained = squares - np.sum((rows @ (root_weights * self.basis)) ** 2, axis=1)
        along_directions = (rows @ (root_weights * self.directions)) ** 2 @ self.loadings
        variances = self.variance_scale * unexplained + along_directions
        return np.where(unexplained > _ROUNDING_TOLERANCE * squares, variances, 0)

    def compute_score_covariance(self, columns: FloatArray) -> FloatArray:
        """Compute the covariance matrix of predictors' scores, at a residual variance of 1.

        Args:
            columns: Shape (n_samples, n_predictors).
        """
        weighted = self.weight_and_residualize(columns)
        projections = weighted.T @ self.directions
        return (
            self.variance_scale * (weighted.T @ weighted)
            + (projections * self.loadings) @ projections.T
        )
