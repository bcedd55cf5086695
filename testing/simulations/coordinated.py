"""Simulate polygenic traits for coordinated epistasis: the paper's models, and null scenarios."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import special

from compute.calls import Calls
from compute.coordinated import CoordinatedTrait, ScoreVariants, analyse_coordinated_epistasis
from compute.core.chunks import Runner, ThreadExecutor
from compute.genotypes.blocks import InMemoryGenotypes
from compute.kinship.matrix import Kinship
from compute.kinship.pca import compute_principal_components
from compute.ld.correlation import LdReference
from compute.mixed.models import fit_nulls
from compute.polygenic.cross_validation import FoldScans
from compute.polygenic.scores import DEFAULT_P_THRESHOLDS, ClumpAndThreshold
from compute.stats.transforms import apply_inverse_normal_transform

SERIAL_RUNNER = Runner(ThreadExecutor(1))
_N_PATHWAYS = {"coordinated": 2, "three": 3}  # by model


def standardize_rows(values):
    """Scale to mean 0 and SD 1 along the last axis. A constant row becomes zero.

    Args:
        values: Shape (..., n_samples).
    """
    centered = values - values.mean(axis=-1, keepdims=True)
    return centered / values.std(axis=-1, keepdims=True).clip(1e-9)


@dataclass(frozen=True)
class SimulatedPopulation:
    """Genotypes without LD, from one or more subpopulations.

    Attributes:
        dosages: Shape (n_variants, n_samples).
        group: Each sample's standardised subpopulation label, or zeros if there is only one.
        frequencies: Each variant's ancestral allele frequency, if it is known.
    """

    dosages: np.ndarray
    group: np.ndarray
    frequencies: np.ndarray | None = None

    @classmethod
    def simulate(cls, rng, n_samples=10_000, n_variants=1000, groups=1):
        """Simulate genotypes in Hardy-Weinberg equilibrium within each subpopulation.

        Args:
            rng: The random generator.
            n_samples: The number of samples.
            n_variants: The number of variants.
            groups: The number of subpopulations, which are equal in size and have an Fst of 0.1.
        """
        ancestral = rng.random(n_variants)
        frequencies = ancestral[:, None].clip(0.01, 0.99)
        labels = np.arange(n_samples) % groups
        if groups > 1:
            frequencies = rng.beta(9 * frequencies, 9 * (1 - frequencies), (n_variants, groups))
            frequencies = frequencies.clip(0.01, 0.99)
        probabilities = frequencies.astype(np.float32)[:, labels]
        dosages = sum(rng.random(probabilities.shape, np.float32) < probabilities for _ in range(2))
        return cls(dosages.astype(np.float32), standardize_rows(labels.astype(float)), ancestral)

    @cached_property
    def standardised(self):
        """The dosages with mean 0 and SD 1."""
        return standardize_rows(self.dosages)

    def simulate_effects(self, rng, h2=0.5):
        """Draw a normal effect for each standardised variant.

        Args:
            rng: The random generator.
            h2: The expected additive variance.
        """
        n_variants = len(self.dosages)
        return rng.normal(0, np.sqrt(h2 / n_variants), n_variants).astype(np.float32)

    def derive_effects_from_frequencies(self, h2=0.5):
        """Return normal effects that are a function of the ancestral allele frequencies.

        The authors' simulation has these effects. It resets its seed between drawing the
        frequencies and drawing the effects, so both come from the same uniform numbers.

        Args:
            h2: The expected additive variance.
        """
        effects = -special.ndtri(self.frequencies) * np.sqrt(h2 / len(self.frequencies))
        return effects.astype(np.float32)

    def compute_pathways(self, beta, n_pathways=2):
        """Return the genetic value of each pathway, a consecutive 30% of the variants.

        Args:
            beta: The effects of the standardised variants.
            n_pathways: The number of pathways, at most 3.
        """
        size = 3 * len(beta) // 10
        return [
            beta[start : start + size] @ self.standardised[start : start + size]
            for start in range(0, n_pathways * size, size)
        ]

    def simulate_trait(self, rng, beta, model="additive", h2=0.5, gamma=0.2):
        """Simulate one of the paper's traits. The nominal variances of its components sum to 1.

        Args:
            rng: The random generator.
            beta: The effects of the standardised variants.
            model: `additive`; `isotropic`, with random pairwise interactions; `coordinated`, with
                the product of two pathways; or `three`, with the product of three.
            h2: The variance for which `beta` was drawn.
            gamma: The coefficient of the standardised product of the pathways.
        """
        genotypes = self.standardised
        if model == "additive":
            epistasis, epistatic_variance = 0.0, 0.0
        elif model == "isotropic":
            epistatic_variance = 0.1
            pair_batches = rng.integers(
                len(genotypes), size=(100, 2, len(genotypes) ** 2 // 10_000)
            )
            effect_sd = np.sqrt(epistatic_variance / pair_batches[:, 0].size)
            epistasis = 0
            for first, second in pair_batches:
                effects = rng.normal(0, effect_sd, len(first)).astype(np.float32)
                epistasis = epistasis + effects @ (genotypes[first] * genotypes[second])
        else:
            product = np.prod(self.compute_pathways(beta, _N_PATHWAYS[model]), axis=0)
            epistasis, epistatic_variance = gamma * standardize_rows(product), gamma**2
        noise_sd = np.sqrt(1 - h2 - epistatic_variance - 0.04 * self.group.var())
        noise = noise_sd * rng.normal(size=genotypes.shape[1])
        return beta @ genotypes + epistasis + 0.2 * self.group + noise

    def simulate_children(self, rng, trait):
        """Mate samples assortatively, with one child per pair of adjacent trait ranks.

        Args:
            rng: The random generator.
            trait: The parents' trait.
        """
        transmission_probabilities = self.dosages[:, np.argsort(trait)] / 2
        alleles = rng.random(self.dosages.shape, np.float32) < transmission_probabilities
        dosages = alleles[:, ::2] + alleles[:, 1::2].astype(np.float32)
        return SimulatedPopulation(dosages, self.group[::2])

    def analyse_traits(
        self, traits, *, pcs=10, thresholds=DEFAULT_P_THRESHOLDS, n_chromosomes=22, **options
    ):
        """Build cross-validated PRS, and return each trait's `CoordinatedResult`.

        Variants are assigned to chromosomes in rotation, so that each pathway spans them all.

        Args:
            traits: Arrays of shape (n_samples,). One with two distinct values is binary.
            pcs: The number of principal components to adjust for.
            thresholds: The p-value thresholds of the PRS.
            n_chromosomes: The number of chromosomes.
            **options: Passed to `analyse_coordinated_epistasis`.
        """
        n_variants, n_samples = self.dosages.shape
        assignments = np.arange(n_variants) % n_chromosomes
        dosages = self.dosages[np.argsort(assignments, kind="stable")]
        chromosomes = np.sort(assignments)
        source = InMemoryGenotypes(Calls.from_dosages(dosages))
        components = _compute_components(source, chromosomes, n_samples, pcs)

        positions = (chromosomes << 42) + 10**6 * np.arange(n_variants)
        reference = LdReference(source, np.arange(n_samples))
        clumping = ClumpAndThreshold(reference, positions, thresholds=thresholds)
        folds = np.arange(n_samples) * 10 // n_samples
        normalized = np.column_stack([apply_inverse_normal_transform(trait) for trait in traits])
        scans = FoldScans.from_folds(source, normalized, components, folds, runner=SERIAL_RUNNER)

        means = dosages.mean(axis=1, dtype=float)
        is_even, results = np.arange(n_chromosomes) % 2 == 1, []
        for index, values in enumerate(traits):
            (scores,) = scans.compute_scores(
                clumping,
                trait=index,
                parts=chromosomes,
                mean=means,
                runner=SERIAL_RUNNER,
            )
            trait = CoordinatedTrait(build_outcome(values, components), components)
            result = analyse_coordinated_epistasis(
                trait,
                scores.values,
                is_even,
                thresholds,
                variants=ScoreVariants(
                    source, means, scores.weights.variants, scores.weights.values
                ),
                folds=folds,
                runner=SERIAL_RUNNER,
                **options,
            )
            results.append(result)
        return results


def build_outcome(values, covariates):
    """Return a trait's `Outcome`. A trait with two distinct values is treated as binary.

    Args:
        values: Shape (n_samples,).
        covariates: Shape (n_samples, n_covariates).
    """
    binary = [0] if len(np.unique(values)) == 2 else []
    return fit_nulls(values[:, None], covariates, binary=binary).fitted[0].outcome


def _compute_components(source, chromosomes, n_samples, n_components):
    if n_components == 0:
        return np.empty((n_samples, 0))
    kinship = Kinship.of(source, np.arange(len(chromosomes)), chromosomes)
    return compute_principal_components(
        kinship, n_components=n_components, runner=SERIAL_RUNNER
    ).vectors


def _draw_normal_noise(rng, genetic_values):
    return rng.normal(size=len(genetic_values))


def _draw_right_skewed_noise(rng, genetic_values):
    return rng.gamma(4, size=len(genetic_values))


def _draw_left_skewed_noise(rng, genetic_values):
    return -_draw_right_skewed_noise(rng, genetic_values)


def _draw_heteroscedastic_noise(rng, genetic_values):
    return np.exp(0.35 * genetic_values) * _draw_normal_noise(rng, genetic_values)


def _exponentiate_trait(values):
    return np.exp(0.25 * values)


def _censor_at_zero(values):
    return values.clip(0)


def _threshold_liability(values):
    return (values > 1).astype(float)


def _make_additive_simulator(draw_noise=_draw_normal_noise, transform=np.positive):
    def simulate_trait(rng, population):
        genetic_values = population.simulate_effects(rng) @ population.standardised
        noise = standardize_rows(draw_noise(rng, standardize_rows(genetic_values)))
        return transform(genetic_values + 0.2 * population.group + np.sqrt(0.5) * noise)

    return simulate_trait


def _simulate_quadratic_structure(rng, population):
    return _make_additive_simulator()(rng, population) + 0.3 * population.group**2


def _simulate_index(rng, population, large_count=0):
    """Return an additive value of variance 1, half of it from `large_count` variants if any."""
    beta = population.simulate_effects(rng, 0.25 if large_count else 0.5)
    beta[rng.choice(len(beta), large_count, replace=False)] = np.sqrt(0.25 / max(large_count, 1))
    return standardize_rows(beta @ population.standardised + 0.2 * population.group)


def simulate_assay_error(rng, population, large_count=0):
    """Simulate a log-normal biomarker of an additive index, measured with additive error.

    Args:
        rng: The random generator.
        population: A `SimulatedPopulation`.
        large_count: The number of variants that share half of the genetic variance.
    """
    index = _simulate_index(rng, population, large_count)
    return np.exp(0.7 * index) + _draw_normal_noise(rng, index)


def _simulate_misdiagnosis(rng, population):
    index = _simulate_index(rng, population)
    liability = np.sqrt(0.5) * (index + _draw_normal_noise(rng, index))
    return ((liability > 1.28) | (rng.random(len(liability)) < 0.05)).astype(float)


def _simulate_counts(rng, population):
    return rng.poisson(np.exp(0.7 * _simulate_index(rng, population))).astype(float)


def _simulate_correlated_environment(rng, population):
    """Multiply the genetic value by an unrecorded exposure that correlates 0.5 with it."""
    genetic_values = _simulate_index(rng, population)
    exposure = 0.5 * genetic_values + np.sqrt(0.75) * _draw_normal_noise(rng, genetic_values)
    return (0.7 + 0.2 * exposure) * genetic_values + 0.7 * _draw_normal_noise(rng, exposure)


# Traits without epistasis. Each value is a function of (rng, population) that simulates the trait,
# the number of subpopulations, and the number of principal components to adjust for.
NULL_SCENARIOS = {
    "None": (_make_additive_simulator(), 1, 10),
    "Exponential scale": (_make_additive_simulator(transform=_exponentiate_trait), 1, 10),
    "Skewed noise": (_make_additive_simulator(_draw_right_skewed_noise), 1, 10),
    "Exponential scale and left-skewed noise": (
        _make_additive_simulator(_draw_left_skewed_noise, _exponentiate_trait),
        1,
        10,
    ),
    "Unequal variance": (_make_additive_simulator(_draw_heteroscedastic_noise), 1, 10),
    "Half at a floor": (_make_additive_simulator(transform=_censor_at_zero), 1, 10),
    "Binary, by a threshold": (_make_additive_simulator(transform=_threshold_liability), 1, 10),
    "Two populations": (_make_additive_simulator(), 2, 10),
    "Two populations, `pcs: 0`": (_make_additive_simulator(), 2, 0),
    "Five populations, `pcs: 0`": (_simulate_quadratic_structure, 5, 0),
    "Biomarker with assay error": (simulate_assay_error, 1, 10),
    "Disease with 5% of controls miscalled": (_simulate_misdiagnosis, 1, 10),
    "Poisson counts": (_simulate_counts, 1, 10),
    "Assay error and five large QTL": (partial(simulate_assay_error, large_count=5), 1, 10),
    "Assay error in three populations": (simulate_assay_error, 3, 10),
    "Unrecorded exposure, correlated with the score": (_simulate_correlated_environment, 1, 10),
}


def make_coordinated_simulator(gamma):
    """Return a function of (rng, population) that simulates a trait with coordinated epistasis.

    Args:
        gamma: The coefficient of the standardised product of the two pathways.
    """

    def simulate_trait(rng, population):
        beta = population.simulate_effects(rng)
        return population.simulate_trait(rng, beta, "coordinated", gamma=gamma)

    return simulate_trait
