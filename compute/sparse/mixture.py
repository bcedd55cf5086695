"""Coordinate ascent for a regression whose effects have a mixture of normal priors.

The posterior is approximated by independent effects (Carbonetto and Stephens, Bayesian Anal 7:73,
2012). Several models are fitted at once: each candidate prior on training data, which ranks the
priors, and each on all the data.
"""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel
from compute.genotypes.products import FloatMatrix

TRAINING_PROPORTION = 0.85
INFINITESIMAL_PRIOR = 0  # the index of the candidate under which all effects have one variance
# Each candidate's proportion of causal variants, and the heritability left to the other variants.
_CANDIDATES = np.array(
    [
        (1, 1),
        (0.2, 0.02),
        (0.06, 0.02),
        (0.02, 0.02),
        (0.006, 0.02),
        (0.002, 0.02),
        (0.0004, 0.1),
        (0.003, 0.5),
    ]
)
PRIOR_COUNT = len(_CANDIDATES)
# This proportion of the causal variants has this multiple of the others' variance.
_LARGE_PROPORTION, _LARGE_VARIANCE_RATIO = 0.01, 12
_NEGLIGIBLE_CHANGE = 1e-6
_INTERCEPT, _SLOPE, _SHRINKAGE, _SPARSE, _SD = range(5)  # the rows of a model's coefficients


@dataclass(frozen=True)
class MixturePriors:
    """The priors of several models. Each is a mixture of normal distributions with mean 0.

    Attributes:
        proportions: The components' probabilities, shape (n_models, n_components).
        variances: Their variances, in the same shape. The first component is the narrowest.
    """

    proportions: FloatArray
    variances: FloatArray

    @classmethod
    def from_mean_variance(cls, mean_variance: float) -> "MixturePriors":
        """Return the `PRIOR_COUNT` candidate priors twice: for the training data, then for all.

        Args:
            mean_variance: The expected squared effect, which is n_samples * h2 / n_variants.
        """
        causal, background = np.tile(_CANDIDATES, (2, 1)).T
        large = _LARGE_PROPORTION * causal
        excess = (1 - background) / (causal + (_LARGE_VARIANCE_RATIO - 1) * large)
        variances = background[:, None] + np.outer(excess, [0, 1, _LARGE_VARIANCE_RATIO])
        proportions = np.column_stack([1 - causal, causal - large, large])
        return cls(proportions, mean_variance * variances)


@dataclass(frozen=True)
class CoordinateUpdate:
    """The constants of each model's update of one effect.

    Attributes:
        information: Each model's proportion of the samples, shape (n_models,).
        coefficients: Shape (n_models, 5, n_components). For each component, they are the intercept
            and slope of its log posterior weight in the squared least-squares estimate; the
            factors that turn that estimate into the mean effect and into its sparse part; and the
            effect's posterior SD.
    """

    information: FloatArray
    coefficients: FloatArray

    @classmethod
    def from_priors(
        cls, priors: MixturePriors, information: FloatArray, residual_variance: float
    ) -> "CoordinateUpdate":
        """Precompute the updates.

        Args:
            priors: One prior per model.
            information: Each model's proportion of the samples.
            residual_variance: The variance of the noise in one sample.
        """
        sampling_variance = (residual_variance / information)[:, None]
        shrinkage = priors.variances / (priors.variances + sampling_variance)
        intercepts = np.log(priors.proportions.clip(1e-300)) + np.log1p(-shrinkage) / 2
        slopes = shrinkage / (2 * sampling_variance)
        sparse_shrinkage = shrinkage * (1 - priors.variances[:, :1] / priors.variances)
        rows = [
            intercepts,
            slopes,
            shrinkage,
            sparse_shrinkage,
            np.sqrt(shrinkage * sampling_variance),
        ]
        return cls(information, np.stack(rows, axis=1))

    def sweep_block(
        self, correlations: FloatMatrix, scores: FloatMatrix, effects: FloatMatrix, order: IntArray
    ) -> FloatMatrix:
        """Update effects of a block in turn, changing `scores` and `effects` in place.

        Args:
            correlations: The block's predictors' correlations, shape (n_variants, n_variants).
            scores: Their products with each model's residuals, shape (n_models, n_variants).
            effects: The posterior mean effects, in the same shape.
            order: The indices of the variants to update. An effect tends to stay with the first
                variant that takes it, so the strongest should come first.

        Returns:
            The sparse part of each effect. A ridge regression with the variance of the first
            component, fitted to the trait less that part, gives the rest.
        """
        no_draws = np.empty((0, 0, 0), np.float32)
        return _sweep_block(
            correlations, scores, effects, order, self.information, self.coefficients, no_draws
        )

    def sample_block(
        self,
        correlations: FloatMatrix,
        scores: FloatMatrix,
        effects: FloatMatrix,
        rng: np.random.Generator,
    ) -> FloatMatrix:
        """Make one Gibbs sweep, which draws each effect where `sweep_block` takes its mean.

        Args:
            correlations: As in `sweep_block`.
            scores: As in `sweep_block`.
            effects: The current draw, which is replaced in place.
            rng: Draws the effects.

        Returns:
            The mean of each effect given the others, whose average estimates its posterior mean.
        """
        shape, order = effects.shape, np.arange(len(correlations))
        draws = np.stack([rng.random(shape, np.float32), rng.standard_normal(shape, np.float32)])
        return _sweep_block(
            correlations, scores, effects, order, self.information, self.coefficients, draws
        )


@kernel
def _sweep_block(
    correlations: FloatMatrix,
    scores: FloatMatrix,
    effects: FloatMatrix,
    order: IntArray,
    information: FloatArray,
    coefficients: FloatArray,
    draws: FloatMatrix,
) -> FloatMatrix:
    """Return the sparse parts or, given uniform and normal `draws`, the conditional means."""
    results = np.zeros_like(effects)
    n_models, n_variants = effects.shape
    n_components = coefficients.shape[2]
    weights = np.empty(n_components)
    for variant in order:
        for model in range(n_models):
            estimate = effects[model, variant] + scores[model, variant] / information[model]
            peak = -np.inf
            for component in range(n_components):
                slope = coefficients[model, _SLOPE, component]
                weights[component] = (
                    coefficients[model, _INTERCEPT, component] + slope * estimate**2
                )
                peak = max(peak, weights[component])
            total = shrinkage = sparse_shrinkage = 0.0
            for component in range(n_components):
                weights[component] = np.exp(weights[component] - peak)
                total += weights[component]
                shrinkage += weights[component] * coefficients[model, _SHRINKAGE, component]
                sparse_shrinkage += weights[component] * coefficients[model, _SPARSE, component]
            effect = estimate * shrinkage / total
            if len(draws):
                results[model, variant] = effect
                drawn, remaining = 0, draws[0, model, variant] * total - weights[0]
                while remaining > 0 and drawn < n_components - 1:
                    drawn += 1
                    remaining -= weights[drawn]
                effect = estimate * coefficients[model, _SHRINKAGE, drawn]
                effect += draws[1, model, variant] * coefficients[model, _SD, drawn]
            else:
                results[model, variant] = estimate * sparse_shrinkage / total
            change = effect - effects[model, variant]
            if abs(change) > _NEGLIGIBLE_CHANGE:
                effects[model, variant] += change
                step = np.float32(change * information[model])
                for other in range(n_variants):
                    scores[model, other] -= step * correlations[variant, other]
    return results
