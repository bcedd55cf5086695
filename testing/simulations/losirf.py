"""Simulate cohorts like the lo-siRF paper's, and run the method on them in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute import losirf
from compute.calls import Calls
from compute.core.chunks import Runner, ThreadExecutor
from compute.genotypes.blocks import InMemoryGenotypes
from compute.kinship.matrix import Kinship
from compute.losirf.inputs import SPLIT_PROPORTIONS, TEST, TRAIN
from compute.losirf.model import ITERATED_FOREST_NAME
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.simulation.genotypes import simulate_chromosome
from compute.verdicts import Finding, InteractionValidator
from compute.verdicts.context import GenomeContext

N_LARGE_LOCI = 5
LARGE_LOCUS_SIZE = 40
SMALL_LOCUS_SIZE = 3
SERIAL_RUNNER = Runner(ThreadExecutor(1))


@dataclass(frozen=True)
class ScreenedCohort:
    """Genotypes as after a screen: five loci of 40 variants in strong LD, and many small loci.

    Attributes:
        dosages: Shape (n_variants, n_samples).
        loci: Each variant's locus index.
    """

    dosages: np.ndarray
    loci: np.ndarray

    @classmethod
    def simulate(cls, rng, n_samples=29_661, n_small_loci=400):
        """Simulate independent loci.

        Args:
            rng: The random generator.
            n_samples: The number of samples. The default is the paper's.
            n_small_loci: The number of loci with `SMALL_LOCUS_SIZE` variants.
        """
        blocks = [
            simulate_chromosome(
                rng, LARGE_LOCUS_SIZE, n_samples, correlation=0.99, maf=(0.27, 0.33)
            )
            for _ in range(N_LARGE_LOCI)
        ]
        blocks += [
            simulate_chromosome(rng, SMALL_LOCUS_SIZE, n_samples, correlation=0.7)
            for _ in range(n_small_loci)
        ]
        locus_sizes = [len(block) for block in blocks]
        return cls(np.concatenate(blocks), np.repeat(np.arange(len(blocks)), locus_sizes))

    def simulate_trait(
        self,
        rng,
        *,
        n_interacting=0,
        interaction_variance=0.0,
        n_additive=0,
        additive_variance=0.003,
    ):
        """Simulate a trait with a variance of 1, from the central variants of the large loci.

        Args:
            rng: The random generator.
            n_interacting: Carrying the allele at all of this many first loci raises the trait.
            interaction_variance: The variance that this explains, including its main effects.
            n_additive: The number of following loci that have additive effects.
            additive_variance: The variance that each of those explains.
        """
        centers = slice(LARGE_LOCUS_SIZE // 2, N_LARGE_LOCI * LARGE_LOCUS_SIZE, LARGE_LOCUS_SIZE)
        causal = self.dosages[centers].astype(float)
        additive_dosages = causal[n_interacting : n_interacting + n_additive]
        components = [(dosage, additive_variance) for dosage in additive_dosages]
        if n_interacting > 0:
            components.append(((causal[:n_interacting] > 0).all(axis=0), interaction_variance))
        genetic = sum(np.sqrt(variance) * values / values.std() for values, variance in components)
        noise_sd = np.sqrt(1 - sum(variance for _, variance in components))
        return genetic + noise_sd * rng.normal(size=causal.shape[1])

    def analyse_trait(self, trait, parameters, runner=SERIAL_RUNNER, tested_loci=None):
        """Run every stage after the screen.

        Args:
            trait: Shape (n_samples,).
            parameters: The `LosirfParameters`.
            runner: Runs the forests.
            tested_loci: If given, no other set gets a verdict, which saves time.

        Returns:
            The last forest's mean accuracy, and the verdict on each selected set of loci, or
            None if it is not tested. The whole mapping is None if the prediction check fails.
        """
        split = self._split
        is_used = split != TEST
        strata = np.zeros(is_used.sum(), int)
        samples = losirf.LosirfSamples(trait[is_used], False, split[is_used] == TRAIN, strata)
        features = self.dosages[:, is_used].astype(np.uint8)
        fit = losirf.LosirfFit.from_features(features, self.loci, samples, parameters, runner)
        metrics = fit.evaluate_predictions(baselines=False)
        accuracy = metrics["accuracy"][metrics["model"] == ITERATED_FOREST_NAME].mean()
        if not losirf.passes_prediction_check(metrics):
            return accuracy, None

        selected = fit.interpret_forests(runner).ranking.query("selected and degree > 1")
        outcome = fit_nulls(trait[~is_used, None]).fitted[0].outcome
        validator = InteractionValidator(self._test_set_genome, outcome)
        verdicts, findings = dict.fromkeys(selected["loci"]), selected[selected["is_finding"]]
        for loci, variants in zip(findings["loci"], findings["features"], strict=True):
            if tested_loci in (None, loci):
                candidate = Finding(variants, ("additive",) * len(variants), len(findings))
                verdicts[loci] = validator(candidate).verdict
        return accuracy, verdicts

    @cached_property
    def _split(self):
        boundaries = np.cumsum(SPLIT_PROPORTIONS) / sum(SPLIT_PROPORTIONS)
        sample_count = self.dosages.shape[1]
        return np.searchsorted(boundaries, np.arange(sample_count) / sample_count)

    @cached_property
    def _test_set_genome(self):
        source = InMemoryGenotypes(Calls.from_dosages(self.dosages[:, self._split == TEST]))
        variants = np.arange(len(self.loci))
        chromosomes = np.minimum(self.loci, N_LARGE_LOCI)  # the small loci share one chromosome
        positions = (chromosomes << 42) + 2_000_000 * self.loci + variants
        kinship = Kinship.of(source, variants, chromosomes)
        return GenomeContext(source, positions, WholeGenomeNullFitter(kinship, 1, SERIAL_RUNNER))
