"""The regulatory prior: from a variant's features to its prior probability of being causal.

A variant's regulatory potential, its probability of being a regulator, is a logistic function of
its features. A regulator is more likely to be causal than any other variant.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.eqtel.sampler import Float32Array
from compute.stats.mcmc import MAX_RHAT, compute_effective_sample_size, compute_split_rhat

MIN_EFFECTIVE_SAMPLE_SIZE = 100
_MAX_RESAMPLED_DRAWS = 64


class VariantPotentials(NamedTuple):
    """The feature weights applied to one gene's variants. Each array has shape (n_variants,).

    Attributes:
        regulator_probability: The probability that the variant is a regulator.
        variant_log_odds: The log odds contributed by its variant features.
        pair_log_odds: The log odds contributed by its variant-gene pair features.
    """

    regulator_probability: FloatArray
    variant_log_odds: FloatArray
    pair_log_odds: FloatArray


@dataclass(frozen=True)
class PriorRates:
    """The fixed hyperparameters of the prior.

    Attributes:
        regulator_causal_probability: The probability that a regulator is causal (the paper's pi).
        causal_probability_ratio: That probability divided by a non-regulator's (the paper's rho).
        regulator_proportion: The expected proportion of variants that are regulators.
    """

    regulator_causal_probability: float = 0.1
    causal_probability_ratio: float = 100
    regulator_proportion: float = 0.01

    def compute_causal_prior(self, potential: FloatArray) -> FloatArray:
        """Return each variant's prior probability of being causal.

        Args:
            potential: Each variant's probability of being a regulator.
        """
        pi, rho = self.regulator_causal_probability, self.causal_probability_ratio
        return pi / rho + pi * (1 - 1 / rho) * potential


@dataclass(frozen=True)
class GeneFeatures:
    """The features of the variants in one gene's window.

    Attributes:
        variants: Variant indices, in a numbering that all genes share.
        variant_features: Features of the variant alone, shape (n_variants, k).
        pair_features: Features of the variant-gene pair, shape (n_variants, m).
    """

    variants: IntArray
    variant_features: Float32Array
    pair_features: Float32Array

    @property
    def values(self) -> Float32Array:
        """All features, shape (n_variants, k + m)."""
        return np.hstack([self.variant_features, self.pair_features])


@dataclass(frozen=True)
class FeatureWeights:
    """Posterior draws of the logistic weights of the standardised features.

    Attributes:
        rates: The fixed hyperparameters.
        center: Each feature's mean in the training genes.
        scale: The divisor that standardises each feature.
        draws: Shape (n_chains, n_draws, 1 + n_features), with the intercept first.
        gene_log_likelihoods: Each training gene's log likelihood at each draw, shape
            (n_genes, n_chains * n_draws). None for a point estimate.
    """

    rates: PriorRates
    center: FloatArray
    scale: FloatArray
    draws: FloatArray
    gene_log_likelihoods: FloatArray | None = None

    @property
    def converged(self) -> bool:
        """Whether every weight has an acceptable effective sample size and split R-hat."""
        if not compute_effective_sample_size(self.draws).min() >= MIN_EFFECTIVE_SAMPLE_SIZE:
            return False
        return bool(compute_split_rhat(self.draws).max() <= MAX_RHAT)

    def compute_potentials(
        self, features: GeneFeatures, excluded_gene: int | None = None
    ) -> VariantPotentials:
        """Apply the weights to one gene's variants.

        Args:
            features: The gene's features.
            excluded_gene: The gene's index among the training genes, if it is one. Its
                contribution to the weights is then removed by importance sampling.
        """
        draws = self._resample_draws(excluded_gene)
        intercepts, slopes = draws[:, 0], draws[:, 1:]
        standardized = (features.values - self.center) / self.scale
        potential = special.expit(intercepts + standardized @ slopes.T).mean(axis=1)
        log_odds = standardized * slopes.mean(axis=0)
        split = features.variant_features.shape[1]
        return VariantPotentials(
            potential, log_odds[:, :split].sum(axis=1), log_odds[:, split:].sum(axis=1)
        )

    def _resample_draws(self, excluded_gene: int | None) -> FloatArray:
        """Thin the draws by systematic resampling, with leave-one-gene-out importance weights."""
        draws = self.draws.reshape(-1, self.draws.shape[2])
        importance = np.ones(len(draws))
        if excluded_gene is not None and self.gene_log_likelihoods is not None:
            importance = special.softmax(-self.gene_log_likelihoods[excluded_gene])
            importance = importance.clip(max=len(draws) ** -0.5)  # Ionides' truncation
        n_resampled = min(_MAX_RESAMPLED_DRAWS, len(draws))
        quantiles = (np.arange(n_resampled) + 0.5) / n_resampled
        return draws[np.searchsorted(importance.cumsum() / importance.sum(), quantiles)]
