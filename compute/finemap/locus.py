"""Fine-map one locus, from individual genotypes or from z-scores and a reference."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.blocks import impute_mean_dosage, thin_evenly
from compute.genotypes.products import DosageMatrix
from compute.mixed.null import NullModel, Outcome
from compute.sparse.single_effects import DEFAULT_EFFECT_COUNT, SingleEffects, fit_single_effects

COVERAGE = 0.95
MIN_PURITY = 0.5  # the smallest |r| between two variants of a credible set
# Where a whole region is in strong LD, as in a cross, a set can be pure without any evidence.
MIN_BAYES_FACTOR = 10
_PURITY_SAMPLE_SIZES = (8, 200)  # of a set's variants: a quick rejection, then the estimate


@dataclass(frozen=True)
class CredibleSet:
    """Variants of which one is probably causal.

    Attributes:
        effect: The index of its effect in `SingleEffects`.
        variants: Indices within the locus, by descending probability.
        coverage: The posterior probability that it holds the effect's variant.
        purity: The smallest |r| between two of its variants.
        log_bf: The log Bayes factor of the effect, given the others.
    """

    effect: int
    variants: IntArray
    coverage: float
    purity: float
    log_bf: float


class LocusGenotypes:
    """A locus's standardized scores under a null model, and their correlations as an operator.

    A missing call counts as its variant's mean. A constant variant has a score of 0.
    """

    def __init__(self, calls: Calls, null_model: NullModel) -> None:
        """Compute the variance of each variant's score.

        Args:
            calls: The genotypes of the samples of `null_model`.
            null_model: Gives the covariance of scores, which accounts for any relatives.
        """
        self.null_model = null_model
        self._matrix = DosageMatrix(calls)
        root_weights = null_model.root_weights[:, None]
        axes = root_weights * np.hstack([null_model.basis, null_model.directions])
        columns = np.hstack([axes, np.ones_like(root_weights), root_weights**2])
        sums = self._matrix.multiply(columns, squared_columns=1)
        missing_sums = self._matrix.sum_over_missing(columns)
        mean = sums[:, -2] / np.maximum(calls.n_samples - missing_sums[:, -2], 1)
        squares = sums[:, -1] + mean**2 * missing_sums[:, -1]
        projections = (sums + mean[:, None] * missing_sums)[:, :-2] ** 2
        rank = null_model.basis.shape[1]
        variance = null_model.variance_scale * (squares - projections[:, :rank].sum(axis=1))
        variance += projections[:, rank:] @ null_model.loadings
        self._scale = np.where(variance > 1e-9 * squares, variance, np.inf) ** -0.5
        self._imputed = self._matrix.build_missing_matrix(mean)

    @classmethod
    def from_reference(cls, calls: Calls) -> "LocusGenotypes":
        """Return an operator with the plain correlations of the genotypes `calls`."""
        count = calls.n_samples
        intercept = np.full((count, 1), count**-0.5)
        outcome = Outcome(np.arange(count), np.zeros(count), intercept, is_binary=False)
        return cls(calls, NullModel.fit_independent(outcome))

    def compute_scores(self, residuals: FloatArray) -> FloatArray:
        """Return the standardized variants' products with `residuals`, shape (n_samples,)."""
        scores = self._matrix.multiply(residuals[:, None])[:, 0]
        return self._scale * (scores + self._imputed @ residuals if self._imputed.nnz else scores)

    def multiply_correlations(self, effects: FloatArray) -> FloatArray:
        """Multiply `effects`, shape (n_variants,), by the correlation matrix of the scores."""
        weights = (self._scale * effects)[:, None]
        values = self._matrix.multiply_transposed(weights)
        if self._imputed.nnz:
            values = values + self._imputed.T @ weights
        return self.compute_scores(self.null_model.multiply_covariance(values)[:, 0])

    def compute_correlations(self, variants: IntArray) -> FloatArray:
        """Return the correlation matrix of the scores of `variants`, indices within the locus."""
        dosages = impute_mean_dosage(self._matrix.calls[variants].to_dosages())
        return self.null_model.compute_score_covariance(dosages.T * self._scale[variants])


def finemap_locus(
    genotypes: LocusGenotypes,
    z: FloatArray | None = None,
    *,
    is_in_sample: bool = True,
    effect_count: int = DEFAULT_EFFECT_COUNT,
) -> tuple[SingleEffects, list[CredibleSet]]:
    """Fit a sum of single effects, and return it with its credible sets, the strongest first.

    Args:
        genotypes: The locus.
        z: The variants' z-scores, for the genotypes' effect alleles. By default, the scores come
            from the null model of `genotypes`, which must then be of a quantitative trait.
        is_in_sample: Whether `z` comes from the samples of `genotypes`.
        effect_count: The maximum number of causal variants.
    """
    null_model = genotypes.null_model
    effects = fit_single_effects(
        genotypes.compute_scores(null_model.residuals) if z is None else z,
        genotypes.multiply_correlations,
        effect_count=effect_count,
        rss=null_model.rss if z is None else None,
        df=null_model.outcome.df,
        reference_size=np.inf if is_in_sample else len(null_model.residuals),
    )
    return effects, find_credible_sets(effects, genotypes)


def find_credible_sets(effects: SingleEffects, genotypes: LocusGenotypes) -> list[CredibleSet]:
    """Return the distinct sets of `effects` that are pure in `genotypes`, the strongest first."""
    log_bfs = special.logsumexp(effects.log_bfs, axis=1) - np.log(effects.log_bfs.shape[1])
    sets: list[CredibleSet] = []
    for effect in np.argsort(-log_bfs)[: np.sum(log_bfs >= np.log(MIN_BAYES_FACTOR))]:
        probabilities = effects.probabilities[effect]
        order = np.argsort(-probabilities, kind="stable")
        last = order[np.searchsorted(probabilities[order].cumsum(), COVERAGE)]
        # Variants in perfect LD are tied, and leaving some of them out would be arbitrary.
        variants = order[: np.sum(probabilities >= probabilities[last] * (1 - 1e-6))]
        if any(variants[0] == other.variants[0] for other in sets):
            continue
        purity = _estimate_purity(variants, genotypes)
        if purity >= MIN_PURITY:
            coverage = float(probabilities[variants].sum())
            sets.append(CredibleSet(int(effect), variants, coverage, purity, log_bfs[effect]))
    return sets


def _estimate_purity(variants: IntArray, genotypes: LocusGenotypes) -> float:
    for sample_size in _PURITY_SAMPLE_SIZES:
        sampled = variants[thin_evenly(np.ones(len(variants), bool), sample_size)]
        purity = min(float(np.abs(genotypes.compute_correlations(sampled)).min()), 1)
        if purity < MIN_PURITY or len(variants) <= sample_size:
            break
    return purity
