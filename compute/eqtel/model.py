"""The eQTeL model: estimate the regulatory prior across genes, and fine-map each gene under it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.core.protocols import ResultT
from compute.eqtel.likelihood import FeatureDesign, FeatureWeightPosterior, SampledCausalSets
from compute.eqtel.mapping import CausalSetPosterior, GeneRegression
from compute.eqtel.prior import FeatureWeights, GeneFeatures, PriorRates, VariantPotentials

MAX_TRAINING_PAIRS = 2_000_000  # variant-gene pairs; this bounds the memory
_GENES_PER_CHUNK = 10
_PILOT_SWEEPS = 40  # per chain
_TRAINING_SWEEPS = 120
# The weight of a flat prior in the importance-sampling proposal, so that no set is neglected.
_FLAT_PRIOR_WEIGHT = 0.3
_GENE_ORDER_STAGE = "teachers"  # seeds the choice of training genes, so renaming it changes results


class GeneSource(Protocol):
    """Provides the data of genes by index. It is asked for a few adjacent genes at a time."""

    def compute_features(self, gene: int) -> GeneFeatures:
        """Return the features of the variants in a gene's window.

        Args:
            gene: The gene's index.
        """

    def iterate_regressions(self, genes: Sequence[int]) -> Iterator[GeneRegression]:
        """Yield each gene's regression data.

        Args:
            genes: Gene indices.
        """


@dataclass(frozen=True)
class FineMappedGene:
    """The fine-mapping of one gene. Every per-variant array follows the order of `variants`.

    Attributes:
        gene: The gene's index.
        variants: The indices of the variants in its window.
        regression: Its regression data.
        potentials: The result of `FeatureWeights.compute_potentials`.
        prior: Each variant's prior probability of being causal.
        posterior: The draws and the PIPs.
    """

    gene: int
    variants: IntArray
    regression: GeneRegression
    potentials: VariantPotentials
    prior: FloatArray
    posterior: CausalSetPosterior


@dataclass(frozen=True)
class EqtelModel:
    """A regulatory prior fitted to some genes (Das et al., 2015).

    Attributes:
        genes: The source of each gene's data.
        weights: Posterior draws of the feature weights.
        training_genes: The sorted indices of the genes that the weights were fitted to.
        seed: The seed of all sampling.
    """

    genes: GeneSource
    weights: FeatureWeights
    training_genes: list[int]
    seed: int

    @classmethod
    def fit_prior(
        cls,
        genes: GeneSource,
        gene_indices: Sequence[int],
        rates: PriorRates | None = None,
        seed: int = 1,
        runner: Runner | None = None,
    ) -> "EqtelModel":
        """Sample the feature weights from their posterior.

        A pilot run under a flat prior finds their mode. Causal sets drawn near that mode then
        estimate the likelihood.

        Args:
            genes: The source of each gene's data.
            gene_indices: The genes to fit to. If they exceed `MAX_TRAINING_PAIRS` variant-gene
                pairs, a random subset of about that size is used.
            rates: The fixed hyperparameters. The default is `PriorRates()`.
            seed: The seed of all sampling.
            runner: Runs the genes and chains in parallel. The default uses every core.
        """
        rates, runner = rates or PriorRates(), runner or Runner()
        training_genes, design = _build_training_design(genes, gene_indices, seed)

        def estimate_posterior(stage: str, pilot: FeatureWeights | None) -> FeatureWeightPosterior:
            sample_sets = partial(_sample_causal_sets, genes, rates, pilot, seed, stage)
            sampled_sets = _map_gene_chunks(runner, stage, sample_sets, training_genes)
            return FeatureWeightPosterior.from_sampled_sets(design, rates, sampled_sets)

        pilot_mode = estimate_posterior("pilot", None).find_mode()
        weights = estimate_posterior("draws", pilot_mode).sample_weights(pilot_mode, seed, runner)
        return cls(genes, weights, training_genes, seed)

    def fine_map_genes(
        self,
        gene_indices: Sequence[int],
        summarize: Callable[[FineMappedGene], ResultT],
        runner: Runner | None = None,
    ) -> Iterator[ResultT]:
        """Fine-map genes, and yield a summary of each in order.

        Args:
            gene_indices: The genes to fine-map.
            summarize: Reduces a result, which holds genotypes, to what the caller keeps. It runs
                on the workers.
            runner: Runs the genes in parallel. The default uses every core.
        """
        fine_map_chunk = partial(self._fine_map_chunk, summarize)
        return _map_gene_chunks(runner or Runner(), "mapping", fine_map_chunk, gene_indices)

    def _fine_map_chunk(
        self, summarize: Callable[[FineMappedGene], ResultT], gene_indices: Sequence[int]
    ) -> list[ResultT]:
        regressions = self.genes.iterate_regressions(gene_indices)
        return [
            summarize(self._fine_map_gene(gene, regression))
            for gene, regression in zip(gene_indices, regressions, strict=True)
        ]

    def _fine_map_gene(self, gene: int, regression: GeneRegression) -> FineMappedGene:
        features = self.genes.compute_features(gene)
        training_index = self.training_genes.index(gene) if gene in self.training_genes else None
        potentials = self.weights.compute_potentials(features, training_index)
        prior = self.weights.rates.compute_causal_prior(potentials.regulator_probability)
        rng = create_chunk_rng(self.seed, "mapping", gene)
        posterior = regression.sample_until_converged(prior, rng)
        return FineMappedGene(gene, features.variants, regression, potentials, prior, posterior)


def _build_training_design(
    genes: GeneSource, gene_indices: Sequence[int], seed: int
) -> tuple[list[int], FeatureDesign]:
    """Take genes in random order up to `MAX_TRAINING_PAIRS`, and return them with their design."""
    features, n_pairs = {}, 0
    for gene in create_chunk_rng(seed, _GENE_ORDER_STAGE).permutation(gene_indices).tolist():
        features[gene] = genes.compute_features(gene)
        n_pairs += len(features[gene].variants)
        if n_pairs >= MAX_TRAINING_PAIRS:
            break
    training_genes = sorted(features)
    return training_genes, FeatureDesign.from_genes([features[gene] for gene in training_genes])


def _map_gene_chunks(
    runner: Runner,
    stage: str,
    process_chunk: Callable[[Sequence[int]], list[ResultT]],
    gene_indices: Sequence[int],
) -> Iterator[ResultT]:
    chunks = [
        gene_indices[start : start + _GENES_PER_CHUNK]
        for start in range(0, len(gene_indices), _GENES_PER_CHUNK)
    ]
    return chain.from_iterable(runner.map(stage, process_chunk, chunks))


def _sample_causal_sets(
    genes: GeneSource,
    rates: PriorRates,
    pilot: FeatureWeights | None,
    seed: int,
    stage: str,
    gene_indices: Sequence[int],
) -> list[SampledCausalSets]:
    """Draw each gene's causal sets under a flat prior, mixed with the `pilot` prior if given."""
    n_sweeps = _PILOT_SWEEPS if pilot is None else _TRAINING_SWEEPS
    sampled_sets = []
    for gene, regression in zip(gene_indices, genes.iterate_regressions(gene_indices), strict=True):
        potential = np.full(len(regression.x), rates.regulator_proportion)
        if pilot is not None:
            features = genes.compute_features(gene)
            pilot_potential = pilot.compute_potentials(features).regulator_probability
            potential = _FLAT_PRIOR_WEIGHT * potential + (1 - _FLAT_PRIOR_WEIGHT) * pilot_potential
        prior = rates.compute_causal_prior(potential)
        rng = create_chunk_rng(seed, stage, gene)
        posterior = regression.sample_posterior(prior, n_sweeps, rng)
        sampled_sets.append(SampledCausalSets.from_posterior(posterior, prior))
    return sampled_sets
