"""A saddlepoint correction of least-squares tests for residuals that are not normal.

Ranks cannot make a trait with many ties normal. Under the null hypothesis a score is a sum of
independent residuals, each multiplied by a centred dosage. Its cumulant generating function (CGF)
follows from the residuals' empirical CGF and the three genotype counts, so no genotype is reread.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray

_BIN_COUNT = 256
_GRID = 0.05 * np.sinh(np.linspace(-7.6, 7.6, 600))  # up to 50, dense near 0 but without it
_BISECTION_STEPS = 30
_LOG_SADDLEPOINT_RANGE = (np.log(1e-2), np.log(1e3))


@dataclass(frozen=True)
class ResidualCgf:
    """The empirical CGF, K, of standardized residuals.

    Attributes:
        tables: K(u) / u², K'(u) / u and K''(u) at `_GRID`, shape (3, n_grid). All three are
            smooth at 0, so they interpolate accurately.
    """

    tables: FloatArray

    @classmethod
    def from_residuals(cls, residuals: FloatArray) -> "ResidualCgf":
        """Tabulate the CGF of `residuals`, shape (n_samples,), from their histogram."""
        counts, edges = np.histogram(residuals, _BIN_COUNT)
        sums, _ = np.histogram(residuals, edges, weights=residuals)
        values, weights = sums[counts > 0] / counts[counts > 0], counts[counts > 0] / counts.sum()
        values -= weights @ values
        values /= np.sqrt(weights @ values**2)
        exponents = np.outer(_GRID, values) + np.log(weights)
        cgf = special.logsumexp(exponents, axis=1)
        tilted = np.exp(exponents - cgf[:, None])
        mean = tilted @ values
        variance = np.sum(tilted * (values - mean[:, None]) ** 2, axis=1)
        return cls(np.array([cgf / _GRID**2, mean / _GRID, variance]))

    def compute_deflation(self, scores: FloatArray, genotype_counts: FloatArray) -> FloatArray:
        """Return the factor, at most 1, by which to multiply each z-score to calibrate it.

        Args:
            scores: Standardized scores, shape (n_variants,). None may be near 0.
            genotype_counts: The samples with dosage 0, 1 and 2, shape (3, n_variants).
        """
        dosages = np.arange(3.0)[:, None]
        centred = dosages - (genotype_counts * dosages).sum(axis=0) / genotype_counts.sum(axis=0)
        centred /= np.sqrt(np.sum(genotype_counts * centred**2, axis=0))
        upper, lower = (
            self._compute_log_tail(np.abs(scores), sign * centred, genotype_counts)
            for sign in (1, -1)
        )
        z = -special.ndtri_exp(np.minimum(np.logaddexp(upper, lower) - np.log(2), np.log(0.4)))
        return np.minimum(z / np.abs(scores), 1)

    def _compute_log_tail(
        self, scores: FloatArray, centred: FloatArray, genotype_counts: FloatArray
    ) -> FloatArray:
        """Return the log probability of exceeding each positive score (Barndorff-Nielsen)."""
        variance_shares = genotype_counts * centred**2

        def evaluate_cgf(derivative: int, t: FloatArray) -> FloatArray:
            scaled = np.interp(t * centred, _GRID, self.tables[derivative])
            return t ** (2 - derivative) * np.sum(variance_shares * scaled, axis=0)

        low, high = (np.full(len(scores), bound) for bound in _LOG_SADDLEPOINT_RANGE)
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            is_above = evaluate_cgf(1, np.exp(middle)) > scores
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        t = np.exp(low)
        w = np.sqrt(np.maximum(2 * (t * scores - evaluate_cgf(0, t)), 1e-12))
        # At the boundary of the score's support the formula fails, and Chernoff's bound takes over.
        v = np.maximum(t * np.sqrt(evaluate_cgf(2, t)), 0.4)
        return special.log_ndtr(-(w + np.log(v / w) / w))


def infer_genotype_counts(
    n: FloatArray, dosage_sum: FloatArray, dosage_squares: FloatArray
) -> FloatArray:
    """Return the counts of dosages 0, 1 and 2 that have the given moments, shape (3, n_variants).

    They are exact for hard calls. For fractional dosages, negative solutions are replaced by 0.

    Args:
        n: The number of samples with a call.
        dosage_sum: The sum of their dosages.
        dosage_squares: The sum of their squared dosages.
    """
    one_copy, two_copies = 2 * dosage_sum - dosage_squares, (dosage_squares - dosage_sum) / 2
    return np.maximum([n - one_copy - two_copies, one_copy, two_copies], 0)
