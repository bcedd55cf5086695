"""The posterior of the feature weights over many genes, and Hamiltonian Monte Carlo (HMC) on it.

A gene's likelihood for the weights is a sum over its possible sets of causal variants. That sum is
estimated by importance sampling from sets drawn under a similar prior (Geyer and Thompson, 1992).
The weights are therefore sampled with the sets integrated out, and without genotypes in memory.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.compiled import kernel
from compute.eqtel.mapping import N_CHAINS, CausalSetPosterior
from compute.eqtel.prior import FeatureWeights, GeneFeatures, PriorRates
from compute.eqtel.sampler import NO_VARIANT, Float32Array, approximate_negative_exp
from compute.stats.mcmc import HmcChain

_N_WARM_UP = 25
_N_INITIAL_DRAWS = 60
_MAX_DOUBLINGS = 5
_HESSIAN_STEP = 0.05
_START_OVERDISPERSION = 1.5  # in posterior SDs
# Dividing a rare binary feature by its SD would let its prior allow almost any odds ratio.
_MIN_BINARY_FEATURE_SCALE = 0.3
_FACTORS_PER_LOGARITHM = 256


@dataclass(frozen=True)
class SampledCausalSets:
    """The distinct causal sets drawn for one gene.

    Attributes:
        sets: Variant indices padded with `NO_VARIANT`, shape (n_sets, max_set_size).
        weights: Each set's number of draws, divided by its odds under the sampling prior.
    """

    sets: IntArray
    weights: FloatArray

    @classmethod
    def from_posterior(
        cls, posterior: CausalSetPosterior, prior: FloatArray
    ) -> "SampledCausalSets":
        """Deduplicate a gene's draws, and compute their importance weights.

        Args:
            posterior: The draws.
            prior: The probabilities of being causal under which they were drawn.
        """
        sets = np.sort(posterior.sets, axis=1)
        hashes = (sets + 1) @ np.random.default_rng(0).integers(1 << 62, size=sets.shape[1])
        _, first_draws, counts = np.unique(hashes, return_index=True, return_counts=True)
        distinct_sets = sets[first_draws]
        prior_odds = np.append(prior / (1 - prior), 1)  # `NO_VARIANT` indexes the final 1
        return cls(distinct_sets, counts / prior_odds[distinct_sets].prod(axis=1))


@dataclass(frozen=True)
class FeatureDesign:
    """The standardised features of every variant-gene pair of the training genes.

    Attributes:
        variant_features: Shape (k, n_distinct_variants).
        pair_variants: Each pair's column in `variant_features`.
        pair_features: Shape (m, n_pairs).
        gene_offsets: The index of each gene's first pair, followed by n_pairs.
        center: The mean over pairs of each of the k + m features.
        scale: The divisor that standardised each feature.
    """

    variant_features: Float32Array
    pair_variants: IntArray
    pair_features: Float32Array
    gene_offsets: IntArray
    center: FloatArray
    scale: FloatArray

    @classmethod
    def from_genes(cls, genes: list[GeneFeatures]) -> "FeatureDesign":
        """Stack and standardise the features, storing those of a shared variant once.

        Args:
            genes: The features of each training gene.
        """
        variants = np.concatenate([gene.variants for gene in genes])
        _, first_pairs, pair_variants, pair_counts = np.unique(
            variants, return_index=True, return_inverse=True, return_counts=True
        )
        variant_features = np.concatenate([gene.variant_features for gene in genes])[first_pairs]
        variant_features = variant_features.T.copy()
        pair_features = np.concatenate([gene.pair_features for gene in genes]).T.copy()
        moments = [_standardize_in_place(feature, pair_counts) for feature in variant_features]
        moments += [_standardize_in_place(feature, None) for feature in pair_features]
        return cls(
            variant_features,
            pair_variants,
            pair_features,
            gene_offsets=np.cumsum([0, *(len(gene.variants) for gene in genes)]),
            center=np.array([mean for mean, _ in moments]),
            scale=np.array([scale for _, scale in moments]),
        )


def _standardize_in_place(values: Float32Array, weights: IntArray | None) -> tuple[float, float]:
    """Standardise one feature, and return its mean and its divisor."""
    mean = np.average(values.astype(float), weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    if ((values == 0) | (values == 1)).all():
        scale = max(sd, _MIN_BINARY_FEATURE_SCALE)
    else:
        scale = sd if sd > 1e-6 else 1
    values[:] = (values - mean) / scale
    return mean, scale


@dataclass(frozen=True)
class FeatureWeightPosterior:
    """The unnormalised posterior density of the feature weights.

    Each weight has a normal prior with variance 1. Its mean is 0, except for the intercept, where
    it is the log odds of `rates.regulator_proportion`.

    Attributes:
        design: The features of the training genes.
        rates: The fixed hyperparameters.
        set_members: The pair indices of every sampled set of every gene, concatenated.
        set_offsets: The start of each set in `set_members`, followed by the total length.
        set_weights: Each set's importance weight.
        gene_set_offsets: The index of each gene's first set, followed by the number of sets.
    """

    design: FeatureDesign
    rates: PriorRates
    set_members: IntArray
    set_offsets: IntArray
    set_weights: FloatArray
    gene_set_offsets: IntArray

    @classmethod
    def from_sampled_sets(
        cls, design: FeatureDesign, rates: PriorRates, genes: Iterable[SampledCausalSets]
    ) -> "FeatureWeightPosterior":
        """Concatenate the sampled sets of all training genes.

        Args:
            design: The features of the training genes.
            rates: The fixed hyperparameters.
            genes: Each gene's sampled sets, in the order of `design`.
        """
        members, set_sizes, weights = [], [], []
        for first_pair, gene in zip(design.gene_offsets, genes, strict=False):
            is_member = gene.sets != NO_VARIANT
            members.append(first_pair + gene.sets[is_member])
            set_sizes.append(np.sum(is_member, axis=1))
            weights.append(gene.weights)
        return cls(
            design,
            rates,
            set_members=np.concatenate(members),
            set_offsets=np.append(0, np.concatenate(set_sizes).cumsum()),
            set_weights=np.concatenate(weights),
            gene_set_offsets=np.cumsum([0, *map(len, set_sizes)]),
        )

    @property
    def _prior_mean(self) -> FloatArray:
        intercept = special.logit(self.rates.regulator_proportion)
        return np.append(intercept, np.zeros(len(self.design.center)))

    def _evaluate_genes(self, weights: FloatArray) -> tuple[FloatArray, Float32Array]:
        """Return each gene's log likelihood, and its gradient in each pair's log odds."""
        design, weights32 = self.design, weights.astype(np.float32)
        split = 1 + len(design.variant_features)
        variant_log_odds = weights32[1:split] @ design.variant_features + weights32[0]
        log_odds = variant_log_odds.take(design.pair_variants)
        if len(design.pair_features):
            log_odds += weights32[split:] @ design.pair_features
        min_prior, max_prior = self.rates.compute_causal_prior(np.array([0.0, 1.0]))
        log_likelihoods = _compute_gene_log_likelihoods(
            log_odds,
            design.gene_offsets,
            min_prior,
            max_prior - min_prior,
            self.set_members,
            self.set_offsets,
            self.set_weights,
            self.gene_set_offsets,
        )
        return log_likelihoods, log_odds  # the kernel replaced the log odds with the gradient

    def compute_log_density(self, weights: FloatArray) -> tuple[float, FloatArray]:
        """Return the log posterior, up to a constant, and its gradient.

        Args:
            weights: The intercept, followed by one weight per feature.
        """
        design = self.design
        log_likelihoods, pair_gradient = self._evaluate_genes(weights)
        n_variants = design.variant_features.shape[1]
        variant_gradient = _sum_by_index(pair_gradient, design.pair_variants, n_variants)
        gradient = np.concatenate(
            [
                [pair_gradient.sum()],
                design.variant_features @ variant_gradient,
                design.pair_features @ pair_gradient,
            ]
        )
        deviation = weights - self._prior_mean
        return float(log_likelihoods.sum() - deviation @ deviation / 2), gradient - deviation

    def find_mode(self, start: FeatureWeights | None = None) -> FeatureWeights:
        """Return the posterior mode, as a single draw.

        Args:
            start: Its first draw starts the optimisation. The default is the prior mean.
        """
        from scipy.optimize import minimize  # slow to import

        def compute_loss(weights: FloatArray) -> tuple[float, FloatArray]:
            log_density, gradient = self.compute_log_density(weights)
            return -log_density, -gradient

        initial = self._prior_mean if start is None else start.draws[0, 0]
        mode = minimize(
            compute_loss, initial, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}
        ).x
        return FeatureWeights(self.rates, self.design.center, self.design.scale, mode[None, None])

    def sample_weights(self, start: FeatureWeights, seed: int, runner: Runner) -> FeatureWeights:
        """Run HMC chains from overdispersed starts, doubling their length until they converge.

        Args:
            start: An approximate mode.
            seed: The seed of the chains.
            runner: Runs the chains in parallel.
        """
        mode = self.find_mode(start).draws[0, 0]
        covariance_root = self._estimate_covariance_root(mode)
        rng = create_chunk_rng(seed, "starts")
        chains = [
            HmcChain(mode + _START_OVERDISPERSION * covariance_root @ rng.normal(size=len(mode)))
            for _ in range(N_CHAINS)
        ]
        draws = np.empty((N_CHAINS, 0, len(mode)))
        for doubling in range(_MAX_DOUBLINGS + 1):
            n_warm_up = _N_WARM_UP if doubling == 0 else 0
            n_draws = _N_INITIAL_DRAWS if doubling == 0 else draws.shape[1]
            advance_chain = partial(self._advance_chain, covariance_root, n_warm_up, n_draws)
            seeded_chains = [
                (chain, create_chunk_rng(seed, f"weights {doubling}", index))
                for index, chain in enumerate(chains)
            ]
            results = list(runner.map(f"weights-{doubling}", advance_chain, seeded_chains))
            chains = [chain for chain, _ in results]
            draws = np.hstack([draws, np.array([new_draws for _, new_draws in results])])
            weights = FeatureWeights(self.rates, start.center, start.scale, draws)
            if weights.converged:
                break
        log_likelihoods = [self._evaluate_genes(draw)[0] for draw in draws.reshape(-1, len(mode))]
        return replace(weights, gene_log_likelihoods=np.array(log_likelihoods).T)

    def _estimate_covariance_root(self, mode: FloatArray) -> FloatArray:
        """Return a square root of the inverse of the negative Hessian, by central differences."""
        gradient_differences = [
            self.compute_log_density(mode - step)[1] - self.compute_log_density(mode + step)[1]
            for step in _HESSIAN_STEP * np.eye(len(mode))
        ]
        precision = np.array(gradient_differences) / (2 * _HESSIAN_STEP)
        eigenvalues, eigenvectors = np.linalg.eigh((precision + precision.T) / 2)
        return eigenvectors / np.sqrt(eigenvalues.clip(1))  # no wider than the prior

    def _advance_chain(
        self,
        covariance_root: FloatArray,
        n_warm_up: int,
        n_draws: int,
        seeded_chain: tuple[HmcChain, np.random.Generator],
    ) -> tuple[HmcChain, FloatArray]:
        chain, rng = seeded_chain
        return chain.draw_samples(
            self.compute_log_density, covariance_root, n_warm_up, n_draws, rng
        )


@kernel
def _sum_by_index(values: Float32Array, indices: IntArray, size: int) -> Float32Array:
    sums = np.zeros(size, np.float32)
    for item in range(len(indices)):
        sums[np.uint64(indices[item])] += values[item]
    return sums


@kernel
def _compute_gene_log_likelihoods(
    log_odds: Float32Array,
    gene_offsets: IntArray,
    min_prior: float,
    prior_range: float,
    set_members: IntArray,
    set_offsets: IntArray,
    set_weights: FloatArray,
    gene_set_offsets: IntArray,
) -> FloatArray:
    """Return each gene's log likelihood up to a constant; overwrite `log_odds` with the gradient.

    A pair's prior probability of being causal is `min_prior + prior_range * expit(log_odds)`.
    """
    log_likelihoods = np.empty(len(gene_offsets) - 1)
    max_window = np.diff(gene_offsets).max()
    prior_odds, log_prior_gradient = np.empty(max_window), np.empty(max_window)
    inclusion_weights = np.empty(max_window)
    for gene in range(len(log_likelihoods)):
        first_pair = gene_offsets[gene]
        window = log_odds[first_pair : gene_offsets[gene + 1]]
        _fill_prior_odds(window, min_prior, prior_range, prior_odds, log_prior_gradient)

        # The log probability that no variant is causal, with one logarithm per block of factors.
        empty_set_log_prior = 0.0
        for start in range(0, len(window), _FACTORS_PER_LOGARITHM):
            product = 1.0
            for odds in prior_odds[start : min(start + _FACTORS_PER_LOGARITHM, len(window))]:
                product *= 1 + odds
            empty_set_log_prior -= np.log(product)

        # Reweight each sampled set by its prior odds, and total the weights by variant.
        inclusion_weights[: len(window)] = 0
        total_weight = 0.0
        for set_index in range(gene_set_offsets[gene], gene_set_offsets[gene + 1]):
            weight = set_weights[set_index]
            for member in range(set_offsets[set_index], set_offsets[set_index + 1]):
                weight *= prior_odds[np.uint64(set_members[np.uint64(member)] - first_pair)]
            for member in range(set_offsets[set_index], set_offsets[set_index + 1]):
                inclusion_weights[np.uint64(set_members[np.uint64(member)] - first_pair)] += weight
            total_weight += weight
        log_likelihoods[gene] = empty_set_log_prior + np.log(total_weight)

        normalizer = 1 / total_weight
        for variant in range(len(window)):
            pip, odds = inclusion_weights[variant] * normalizer, prior_odds[variant]
            window[variant] = log_prior_gradient[variant] * (pip * (1 + odds) - odds)
    return log_likelihoods


@kernel
def _fill_prior_odds(
    log_odds: Float32Array,
    min_prior: float,
    prior_range: float,
    prior_odds: FloatArray,
    log_prior_gradient: FloatArray,
) -> None:
    """Write each variant's prior odds, and the derivative of its log prior in `log_odds`."""
    for variant in range(len(log_odds)):
        exp_negative = approximate_negative_exp(abs(log_odds[variant]))
        denominator = 1 + exp_negative
        numerator = 1 if log_odds[variant] > 0 else exp_negative  # of the logistic function
        scaled_prior = min_prior * denominator + prior_range * numerator  # prior * denominator
        prior_odds[variant] = scaled_prior / (denominator - scaled_prior)
        log_prior_gradient[variant] = prior_range * exp_negative / (denominator * scaled_prior)
