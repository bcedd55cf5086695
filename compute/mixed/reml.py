"""The restricted (REML) likelihood as a function of the ratio of genetic to residual variance.

It is smooth in the ratio's logarithm, so it is computed at a few nodes and interpolated on a grid.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from compute.core.arrays import FloatArray
from compute.stats.pvalues import Z95

_LOG_NODES = np.arange(-12.0, 9.0)
RATIO_NODES = np.exp(_LOG_NODES)
RATIO_GRID = np.exp(np.linspace(_LOG_NODES[0], _LOG_NODES[-1], 2001))
LOGISTIC_VARIANCE = np.pi**2 / 3


@cache
def get_interpolation_weights() -> FloatArray:
    """Return the spline weights from `RATIO_NODES` to `RATIO_GRID`, shape (n_ratios, n_nodes)."""
    from scipy.interpolate import make_interp_spline  # slow to import, and seldom needed

    return make_interp_spline(_LOG_NODES, np.eye(len(RATIO_NODES)), k=5)(np.log(RATIO_GRID))


def compute_reml_log_likelihood(
    log_determinant: FloatArray, rss: FloatArray, df: int | None
) -> FloatArray:
    """Compute the restricted log likelihood, up to a constant.

    Args:
        log_determinant: Of the covariance matrix of the residualized trait.
        rss: The generalized residual sum of squares.
        df: The residual degrees of freedom, or None if the residual variance is known to be 1.
    """
    return -(log_determinant + (rss if df is None else df * np.log(rss))) / 2


def find_best_ratio(profile: FloatArray, max_ratio: float = np.inf) -> float:
    """Find the variance ratio in `RATIO_GRID` that maximizes the likelihood.

    Args:
        profile: The log likelihood at `RATIO_NODES`.
        max_ratio: The largest ratio to consider.
    """
    return float(
        RATIO_GRID[np.argmax((get_interpolation_weights() @ profile)[max_ratio >= RATIO_GRID])]
    )


@dataclass(frozen=True)
class KinshipSpectrum:
    """The eigenvalues of the GRM residualized on the covariates, or a quadrature rule for them.

    Attributes:
        eigenvalues: The eigenvalues, or the quadrature nodes.
        multiplicities: How many eigenvalues each one represents.
        trait_eigenvalues: The eigenvalues or nodes along which the trait is decomposed.
        trait_squares: The trait's sum of squares along each of those.
    """

    eigenvalues: FloatArray
    multiplicities: FloatArray
    trait_eigenvalues: FloatArray
    trait_squares: FloatArray

    def compute_profile_likelihood(self, df: int | None) -> FloatArray:
        """Compute the log likelihood at `RATIO_NODES`.

        Args:
            df: The residual degrees of freedom, or None if the residual variance is 1.
        """
        log_determinant = np.log1p(np.outer(RATIO_NODES, self.eigenvalues)) @ self.multiplicities
        rss = 1 / (1 + np.outer(RATIO_NODES, self.trait_eigenvalues)) @ self.trait_squares
        return compute_reml_log_likelihood(log_determinant, rss, df)


@dataclass(frozen=True)
class HeritabilityEstimate:
    """The proportion of the covariate-adjusted variance that the GRM's variants explain.

    Attributes:
        h2: The REML estimate.
        se: The longer arm of the confidence interval, divided by 1.96.
        ci_low: The lower bound of a 95% likelihood-ratio interval.
        ci_high: Its upper bound.
    """

    h2: float
    se: float
    ci_low: float
    ci_high: float

    @classmethod
    def from_profile(
        cls, profile: FloatArray, scale: float, max_ratio: float = np.inf
    ) -> "HeritabilityEstimate":
        """Estimate the heritability from a profile likelihood.

        Args:
            profile: The log likelihood at `RATIO_NODES`.
            scale: The genetic variance at a ratio of 1, divided by the residual variance.
            max_ratio: The largest variance ratio to consider.
        """
        is_allowed = max_ratio >= RATIO_GRID
        log_likelihoods = (get_interpolation_weights() @ profile)[is_allowed]
        h2_grid = (scale * RATIO_GRID / (1 + scale * RATIO_GRID))[is_allowed]
        h2 = h2_grid[log_likelihoods.argmax()]
        interval = h2_grid[log_likelihoods >= log_likelihoods.max() - Z95**2 / 2]
        ci_low, ci_high = interval[0], interval[-1]
        return cls(h2, max(ci_high - h2, h2 - ci_low) / Z95, ci_low, ci_high)
