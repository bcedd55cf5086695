"""The sum of single effects (SuSiE), fitted by iterative Bayesian stepwise selection.

Each effect belongs to exactly one variant, and has its own prior variance, which maximizes its
marginal likelihood (Wang et al., J R Stat Soc B 82:1273, 2020).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray

DEFAULT_EFFECT_COUNT = 10
_MAX_ITERATIONS = 200
_PROBABILITY_TOLERANCE = 1e-3  # the largest change of an inclusion probability in one iteration
_MAX_VARIANCE_STEPS = 30
_VARIANCE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class SingleEffects:
    """The posterior of the effects whose prior variance is positive.

    Attributes:
        probabilities: That each variant carries each effect, shape (n_effects, n_variants).
        log_bfs: Each variant's log Bayes factor given the other effects, in the same shape.
        z: Each variant's z-score given the other effects, in the same shape.
        converged: Whether the probabilities stopped changing.
    """

    probabilities: FloatArray
    log_bfs: FloatArray
    z: FloatArray
    converged: bool

    @property
    def pips(self) -> FloatArray:
        """Each variant's posterior inclusion probability (PIP)."""
        return 1 - np.prod(1 - self.probabilities, axis=0)


def fit_single_effects(
    scores: FloatArray,
    multiply_correlations: Callable[[FloatArray], FloatArray],
    *,
    effect_count: int = DEFAULT_EFFECT_COUNT,
    rss: float | None = None,
    df: float = np.inf,
    reference_size: float = np.inf,
) -> SingleEffects:
    """Fit the model to the sufficient statistics of predictors that have unit length.

    Args:
        scores: The predictors' products with the trait, shape (n_variants,).
        multiply_correlations: Multiplies a vector by the predictors' correlation matrix.
        effect_count: The maximum number of causal variants.
        rss: The trait's sum of squares, from which the residual variance is estimated. If it is
            None, that variance is 1, and `scores` are z-scores.
        df: The degrees of freedom of `rss`.
        reference_size: The number of samples behind the correlations, if they are not the trait's.
            Their errors add noise to the scores once other effects have been subtracted.
    """
    shape = min(effect_count, len(scores)), len(scores)
    probabilities, log_bfs, z, fitted = (np.zeros(shape) for _ in range(4))
    effects, second_moments = np.zeros(shape), np.zeros(shape[0])
    residual_variance = 1.0 if rss is None else rss / df
    total_effects, total_fitted = np.zeros(len(scores)), np.zeros(len(scores))
    is_active = np.zeros(shape[0], bool)
    for _ in range(_MAX_ITERATIONS):
        previous_probabilities, is_exhausted = probabilities.copy(), False
        for index in range(shape[0]):
            if is_exhausted and not is_active[index]:
                continue  # it would see the same residuals as the last effect, which found nothing
            total_effects -= effects[index]
            total_fitted -= fitted[index]
            variance = (
                residual_variance + max(float(total_effects @ total_fitted), 0) / reference_size
            )
            z[index] = (scores - total_fitted) / np.sqrt(variance)
            squares = z[index] ** 2
            shrinkage = _estimate_shrinkage(squares)
            is_active[index], is_exhausted = shrinkage > 0, shrinkage == 0
            if is_exhausted:
                probabilities[index] = effects[index] = fitted[index] = second_moments[index] = 0
                continue
            log_bfs[index] = (shrinkage * squares + np.log1p(-shrinkage)) / 2
            weights = np.exp(log_bfs[index] - log_bfs[index].max())
            probabilities[index] = weights / weights.sum()
            effects[index] = probabilities[index] * shrinkage * z[index] * np.sqrt(variance)
            mean_square = probabilities[index] @ squares
            second_moments[index] = variance * shrinkage * (1 + shrinkage * mean_square)
            fitted[index] = multiply_correlations(effects[index])
            total_effects += effects[index]
            total_fitted += fitted[index]
        converged = np.abs(probabilities - previous_probabilities).max() < _PROBABILITY_TOLERANCE
        if converged:
            break
        if rss is not None:
            explained = total_effects @ (2 * scores - total_fitted)
            uncertainty = second_moments.sum() - np.vdot(effects, fitted)
            residual_variance = max(rss - explained + uncertainty, 1e-6 * rss) / df
    return SingleEffects(
        probabilities[is_active], log_bfs[is_active], z[is_active], bool(converged)
    )


def _estimate_shrinkage(squares: FloatArray) -> float:
    """Return V / (1 + V) for the prior variance V of greatest likelihood, given squared z-scores.

    At a maximum, 1 + V equals the posterior mean of `squares`. That equation is solved downward
    from the largest square, by Newton's method where it is safe.
    """
    peak = squares.max()
    deficits, total_variance = squares - peak, peak
    for _ in range(_MAX_VARIANCE_STEPS):
        if total_variance <= 1:
            return 0.0
        shrinkage = 1 - 1 / total_variance
        weights = np.exp(shrinkage / 2 * deficits)
        weight_sum, weighted = weights.sum(), weights * deficits
        mean_deficit = weighted.sum() / weight_sum
        slope = (weighted @ deficits / weight_sum - mean_deficit**2) / (2 * total_variance**2)
        step = (total_variance - peak - mean_deficit) / max(1 - slope, 0.1)
        if abs(step) < _VARIANCE_TOLERANCE * total_variance:
            break
        total_variance -= min(step, total_variance / 2)
    log_bf = np.log(weight_sum / len(squares)) + (shrinkage * peak + np.log1p(-shrinkage)) / 2
    return float(shrinkage) if log_bf > 0 else 0.0
