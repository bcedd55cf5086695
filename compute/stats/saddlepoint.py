"""The saddlepoint approximation (SPA) for score tests of a binary trait.

It stays calibrated with few cases and rare predictors. Under the null hypothesis, a score is a sum
of independent weighted Bernoulli variables. Its cumulant generating function (CGF), K(t), gives
its tail probabilities (Barndorff-Nielsen's formula; Dey et al., AJHG 101:37, 2017), and also the
likelihood of the predictor's effect with the covariates held fixed.

In the kernels, `g` is the covariate-adjusted predictor, `mu` is the null probability of being a
case, and `k0` to `k3` are K and its first three derivatives.
"""

import numpy as np
from scipy import special

from compute.core.arrays import DosageArray, FloatArray
from compute.core.compiled import kernel
from compute.stats.logistic import compute_case_probability
from compute.stats.pvalues import LN10

SPA_Z_THRESHOLD = 2.0  # up to this |z|, the normal approximation is used instead
# The largest |t|, a log odds ratio, that is searched. A score that K' has not reached by then is at
# the boundary of its support.
_MAX_RADIUS = 200.0
_NEGLIGIBLE_LOG_RATIO = 12.0  # a tail this far below the other, in natural log units, is negligible

# The coefficients of t² to t⁶ in K's Taylor series, summed over the samples with |t * g| <= 1; and
# the `g` and `mu` of the other samples, whose terms are evaluated exactly.
CgfExpansion = tuple[FloatArray, FloatArray, FloatArray]


class SaddlepointTest:
    """Score tests with SPA p-values, against one fitted null model."""

    def __init__(self, log_odds: FloatArray) -> None:
        """Precompute each sample's Bernoulli cumulants of orders 2 to 6.

        Args:
            log_odds: The null model's linear predictor, shape (n_samples,).
        """
        self._case_probability, variance = compute_case_probability(log_odds)
        third_cumulant = variance * (1 - 2 * self._case_probability)
        cumulants = [
            variance,
            third_cumulant,
            variance * (1 - 6 * variance),
            third_cumulant * (1 - 12 * variance),
            variance * (1 - 30 * variance + 120 * variance**2),
        ]
        self._taylor_terms = np.array(cumulants) / special.factorial(np.arange(2, 7))[:, None]

    def test_scores(
        self, adjusted: DosageArray, scores: FloatArray, score_scale: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Test several predictors, each on its own.

        Args:
            adjusted: The residuals of each predictor's weighted regression on the covariates,
                shape (n_predictors, n_samples).
            scores: The score of each predictor, shape (n_predictors,).
            score_scale: Multiplies each score for the p-value only, to correct its variance for
                relatedness.

        Returns:
            -log10 of the two-sided p-values, and Firth's log odds ratios.
        """
        observed_tail_z, opposite_tail_z, log_odds_ratio = _test_predictors(
            adjusted, self._case_probability, self._taylor_terms, scores, score_scale
        )
        log_p = np.logaddexp(special.log_ndtr(-observed_tail_z), special.log_ndtr(-opposite_tail_z))
        return np.maximum(-log_p / LN10, 0), log_odds_ratio


@kernel
def _expand_cgf(
    g: DosageArray, mu: FloatArray, taylor_terms: FloatArray, radius: float
) -> CgfExpansion:
    """Return an expansion of K that is accurate for |t| up to `radius`."""
    max_series_g, n_exact = 1 / radius, 0
    c2 = c3 = c4 = c5 = c6 = 0.0
    for sample in range(len(g)):
        is_exact = abs(g[sample]) > max_series_g
        x = 0.0 if is_exact else np.float64(g[sample])
        n_exact += is_exact  # branch-free, so that the loop vectorizes
        square = x * x
        c2 += taylor_terms[0, sample] * square
        c3 += taylor_terms[1, sample] * square * x
        c4 += taylor_terms[2, sample] * square * square
        c5 += taylor_terms[3, sample] * square * square * x
        c6 += taylor_terms[4, sample] * square * square * square
    exact_g, exact_mu, output_index = np.empty(n_exact), np.empty(n_exact), 0
    if n_exact:
        for sample in range(len(g)):
            if abs(g[sample]) > max_series_g and output_index < n_exact:
                exact_g[output_index], exact_mu[output_index] = g[sample], mu[sample]
                output_index += 1
    return np.array([c2, c3, c4, c5, c6]), exact_g, exact_mu


@kernel
def _evaluate_cgf(expansion: CgfExpansion, t: float) -> tuple[float, float, float, float]:
    """Return K(t) and its first three derivatives."""
    series, exact_g, exact_mu = expansion
    k0 = k1 = k2 = k3 = 0.0
    for power in range(6, 1, -1):  # Horner's method
        term = series[power - 2]
        k0, k1, k2 = k0 * t + term, k1 * t + power * term, k2 * t + power * (power - 1) * term
        if power > 2:
            k3 = k3 * t + power * (power - 1) * (power - 2) * term
    k0, k1 = k0 * t * t, k1 * t
    for sample in range(len(exact_g)):
        g, mu, x = exact_g[sample], exact_mu[sample], t * exact_g[sample]
        # The exponentially tilted weights of the two outcomes, scaled to avoid overflow.
        decay = np.exp(-abs(x))
        case, control = (mu, (1 - mu) * decay) if x > 0 else (mu * decay, 1 - mu)
        total = case + control
        variance = case * control / total**2
        k0 += max(x, 0.0) + np.log(total) - mu * x
        k1 += g * (case / total - mu)
        k2 += g * g * variance
        k3 += g * g * g * variance * (control - case) / total
    return k0, k1, max(k2, 1e-300), k3


@kernel
def _solve_saddlepoint(
    g: DosageArray,
    mu: FloatArray,
    taylor_terms: FloatArray,
    expansion: CgfExpansion,
    radius: float,
    score: float,
    penalty: float,
    max_neglog_tail: float,
) -> tuple[float, float]:
    """Solve K'(t) - penalty * K'''(t) / K''(t) = score.

    A `penalty` of 0 gives the saddlepoint, and 0.5 gives Firth's estimate. The search starts within
    `radius`, for which `expansion` is valid, and stops widening once the tail probability is known
    to be below exp(-max_neglog_tail).

    Returns:
        The root t, and the z-score whose normal tail equals the score's tail.
    """
    # Double the radius until it brackets the root.
    sign = 1.0 if score > 0 else -1.0
    while True:
        k0, k1, k2, k3 = _evaluate_cgf(expansion, sign * radius)
        if sign * (k1 - penalty * k3 / k2 - score) > 0:
            break
        if radius > _MAX_RADIUS or radius * abs(score) - k0 > max_neglog_tail:
            break
        radius *= 2
        expansion = _expand_cgf(g, mu, taylor_terms, radius)

    # Newton's method, with bisection whenever a step leaves the bracket.
    low, high, t = -radius, radius, sign * radius / 2
    for _ in range(60):
        k0, k1, k2, k3 = _evaluate_cgf(expansion, t)
        residual = k1 - penalty * k3 / k2 - score
        low, high = (low, t) if residual > 0 else (t, high)
        next_t = t - residual / k2
        if abs(next_t - t) < 1e-7 * radius or high - low < 1e-7 * radius:
            break
        t = next_t if low < next_t < high else (low + high) / 2

    w = np.sqrt(max(2 * (t * score - k0), 1e-12))
    # At the boundary of the score's support the formula fails, and Chernoff's bound takes over.
    return t, w + np.log(max(abs(t) * np.sqrt(k2), 0.4) / w) / w


@kernel
def _test_predictors(
    adjusted: DosageArray,
    mu: FloatArray,
    taylor_terms: FloatArray,
    scores: FloatArray,
    score_scale: FloatArray,
) -> FloatArray:
    """Return the z-scores of both tails and Firth's estimate, shape (3, n_predictors)."""
    results = np.empty((3, len(scores)))
    for predictor in range(len(scores)):
        g = adjusted[predictor]
        scaled_score = scores[predictor] * score_scale[predictor]
        variance = 0.0
        for sample in range(len(g)):
            variance += 2 * taylor_terms[0, sample] * g[sample] * g[sample]
        radius = min(1.25 * abs(scaled_score) / variance, 2.0)
        expansion = _expand_cgf(g, mu, taylor_terms, radius)
        _, observed_tail_z = _solve_saddlepoint(
            g, mu, taylor_terms, expansion, radius, scaled_score, 0.0, np.inf
        )
        max_neglog_tail = observed_tail_z**2 / 2 + _NEGLIGIBLE_LOG_RATIO
        _, opposite_tail_z = _solve_saddlepoint(
            g, mu, taylor_terms, expansion, radius, -scaled_score, 0.0, max_neglog_tail
        )
        firth_estimate, _ = _solve_saddlepoint(
            g, mu, taylor_terms, expansion, radius, scores[predictor], 0.5, np.inf
        )
        results[0, predictor] = observed_tail_z
        results[1, predictor] = opposite_tail_z
        results[2, predictor] = firth_estimate
    return results
