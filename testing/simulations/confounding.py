"""Simulated additive traits that imitate epistasis, and one that has it.

The tests of the verdicts and their benchmark share these. A cohort simulator takes a generator and
a sample size. A trait simulator takes a generator and a cohort.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.core.chunks import Runner, ThreadExecutor
from compute.iform import Rules, fit_iform
from compute.kinship.matrix import Kinship
from compute.kinship.relatedness import find_relatives
from compute.ld.correlation import LdReference
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter, WholeGenomeNullModel
from compute.pairwise import find_lead_pairs, scan_pairs
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships, simulate_trait
from compute.verdicts import Finding, InteractionValidator
from compute.verdicts.context import GenomeContext
from compute.verdicts.families import FamilyClusters
from testing.gwas import make_genotype_source

VARIANTS_PER_CHROM, N_CHROMS = 40, 10
CHROMS = np.arange(VARIANTS_PER_CHROM * N_CHROMS) // VARIANTS_PER_CHROM


def standardize(values):
    """Give `values` mean 0 and variance 1 along the last axis."""
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


@dataclass
class ValidationCohort:
    """Simulated genotypes, on which interactions can be searched for and validated.

    Attributes:
        dosages: Shape (n_variants, n_samples).
        untyped_dosages: One variant per chromosome that the searches do not see.
    """

    dosages: np.ndarray
    untyped_dosages: np.ndarray | None = None

    @cached_property
    def source(self):
        """The genotypes, as the methods read them."""
        return make_genotype_source(self.dosages)

    @cached_property
    def genome(self):
        """The validator's context."""
        kinship = Kinship.of(self.source, np.arange(len(CHROMS)), CHROMS)
        positions = (CHROMS << 42) + 20_000 * (1 + np.arange(len(CHROMS)))
        related_pairs = find_relatives(self.source, kinship.samples, CHROMS, inbred=False).pairs
        clusters = FamilyClusters.from_related_pairs(
            len(kinship.samples), kinship.samples, related_pairs
        )
        null_fitter = WholeGenomeNullFitter(kinship, 1, Runner(ThreadExecutor(1)))
        return GenomeContext(self.source, positions, null_fitter, clusters)

    def build_outcome(self, trait, covariates=None):
        """Return the outcome of `trait`, which is binary if its dtype is bool."""
        covariates = None if covariates is None else np.asarray(covariates)
        binary = [0] if trait.dtype == bool else []
        return fit_nulls(trait[:, None].astype(float), covariates, binary=binary).fitted[0].outcome

    def validate(self, trait, variants, n_tests=80_000, coding=None, covariates=None, **options):
        """Validate the interaction of `variants`, as if a search of `n_tests` had found it."""
        candidate = Finding(variants, coding or ("additive",) * len(variants), n_tests, **options)
        return InteractionValidator(self.genome, self.build_outcome(trait, covariates))(candidate)

    def search(self, trait, method):
        """Search for interactions, and return each candidate's validation by its variants.

        Args:
            trait: Shape (n_samples,).
            method: "pairs" for a pair scan by least squares, "mixed" for one under the mixed
                model, or "iform".
        """
        outcome = self.build_outcome(trait)
        validator = InteractionValidator(self.genome, outcome)
        if method == "iform":
            candidates = self._search_with_iform(trait)
        elif method == "mixed":
            candidates = self._search_pairs(validator.mixed_model)
        else:
            candidates = self._search_pairs(WholeGenomeNullModel.fit_independent(outcome))
        return {candidate.variants: validator(candidate) for candidate in candidates}

    def _search_with_iform(self, trait):
        rules = Rules(heredity="weak", min_maf=0.05, transform="none")
        model = fit_iform(self.dosages, trait.astype(float), rules=rules)
        products = model.terms.query("degree > 1").itertuples()
        return [Finding(term.variants, term.coding, model.n_products) for term in products]

    def _search_pairs(self, model: WholeGenomeNullModel):
        scan = scan_pairs(
            self.source,
            model,
            np.arange(len(CHROMS)),
            min_reported_pairs=1,
            runner=Runner(ThreadExecutor(1)),
        )
        reference = LdReference(self.source, model.null_model.outcome.samples)
        leads = np.unique(find_lead_pairs(scan, reference, CHROMS))[:10]
        pairs = scan.pairs.loc[leads, ["a", "b"]].values.tolist()
        return [Finding(tuple(pair), ("additive",) * 2, scan.tested_pair_count) for pair in pairs]


def simulate_unrelated_samples(rng, n_samples):
    """Simulate unrelated samples. Each untyped variant arose on one haplotype of two markers."""
    haplotypes = np.vstack(
        [
            simulate_chromosome(
                rng, VARIANTS_PER_CHROM, 2 * n_samples, correlation=0.6, ploidy=1, maf=(0.1, 0.5)
            )
            for _ in range(N_CHROMS)
        ]
    )
    untyped = haplotypes[15::VARIANTS_PER_CHROM] * haplotypes[21::VARIANTS_PER_CHROM]
    return ValidationCohort(
        haplotypes[:, :n_samples] + haplotypes[:, n_samples:],
        untyped[:, :n_samples] + untyped[:, n_samples:],
    )


def simulate_families(rng, n_samples):
    """Simulate sibships of 25. The middle variant of each chromosome is untyped."""
    dosages = simulate_sibships(rng, N_CHROMS, VARIANTS_PER_CHROM + 1, n_samples // 25, 25)
    is_untyped = np.arange(len(dosages)) % (VARIANTS_PER_CHROM + 1) == VARIANTS_PER_CHROM // 2
    return ValidationCohort(dosages[~is_untyped], dosages[is_untyped])


def simulate_twins(rng, n_samples):
    """Simulate pairs of monozygotic twins."""
    return ValidationCohort(
        simulate_unrelated_samples(rng, n_samples // 2).dosages.repeat(2, axis=1)
    )


def simulate_populations(rng, n_samples):
    """Simulate four populations of equal size, with independent allele frequencies."""
    frequencies = np.repeat(rng.uniform(0.15, 0.85, (len(CHROMS), 4)), n_samples // 4, axis=1)
    return ValidationCohort(rng.binomial(2, frequencies).astype(float))


def _draw_loci(rng, cohort, count):
    return standardize(cohort.dosages[rng.choice(len(CHROMS), count, replace=False)])


def _simulate_additive_trait(rng, cohort, noise=None):
    """Five loci explain 30% of the variance, and a polygenic background 20%."""
    loci = _draw_loci(rng, cohort, 5)
    genetic = np.sqrt(0.06) * loci.sum(axis=0) + simulate_trait(rng, cohort.dosages, 0.2)[1]
    noise = rng.normal(size=len(genetic)) if noise is None else standardize(noise)
    return genetic + np.sqrt(0.5) * noise


def _simulate_untyped_cause(rng, cohort):
    trait = _simulate_additive_trait(rng, cohort)
    return trait + standardize(cohort.untyped_dosages[rng.integers(N_CHROMS)])


def _simulate_exponential_scale(rng, cohort):
    return np.exp(0.7 * _simulate_additive_trait(rng, cohort))


def _simulate_skewed_noise(rng, cohort):
    return _simulate_additive_trait(rng, cohort, rng.lognormal(0, 1, cohort.dosages.shape[1]))


def _simulate_outliers(rng, cohort):
    trait = _simulate_additive_trait(rng, cohort)
    trait[rng.choice(len(trait), 5)] += rng.uniform(6, 12, 5)
    return trait


def _simulate_variance_loci(rng, cohort):
    loci = _draw_loci(rng, cohort, 2)
    noise = rng.normal(size=loci.shape[1]) * np.exp(0.45 * loci.sum(axis=0))
    return _simulate_additive_trait(rng, cohort, noise)


def _simulate_polygenic_trait(rng, cohort):
    return simulate_trait(rng, cohort.dosages, 0.7)[0]


def _simulate_stratification(rng, cohort):
    trait = _simulate_additive_trait(rng, cohort)
    return trait + np.repeat(rng.normal(size=4), len(trait) // 4)


def _simulate_floor_effect(rng, cohort):
    loci = _draw_loci(rng, cohort, 2)
    return np.maximum(0.55 * loci.sum(axis=0) + 0.63 * rng.normal(size=loci.shape[1]), 0.7)


def _simulate_shared_environment(rng, cohort):
    trait = _simulate_additive_trait(rng, cohort)
    return trait + rng.normal(size=len(trait) // 2).repeat(2)


def _simulate_liability_threshold(rng, cohort):
    return _simulate_additive_trait(rng, cohort) > 0.8


CONFOUNDING_SCENARIOS = {  # each scenario's cohort simulator and trait simulator
    "none": (simulate_unrelated_samples, _simulate_additive_trait),
    "untyped cause": (simulate_unrelated_samples, _simulate_untyped_cause),
    "exponential scale": (simulate_unrelated_samples, _simulate_exponential_scale),
    "skewed noise": (simulate_unrelated_samples, _simulate_skewed_noise),
    "outliers": (simulate_unrelated_samples, _simulate_outliers),
    "unequal variance": (simulate_unrelated_samples, _simulate_variance_loci),
    "families": (simulate_families, _simulate_polygenic_trait),
    "families and an untyped cause": (simulate_families, _simulate_untyped_cause),
    "twins": (simulate_twins, _simulate_shared_environment),
    "three quarters at a floor": (simulate_unrelated_samples, _simulate_floor_effect),
    "populations": (simulate_populations, _simulate_stratification),
    "binary, by a threshold": (simulate_unrelated_samples, _simulate_liability_threshold),
}


def simulate_epistatic_trait(rng, cohort, interaction_variance):
    """Simulate an additive trait plus one interacting pair with main effects.

    Args:
        rng: The random generator.
        cohort: The genotypes.
        interaction_variance: The product's variance, relative to that of the additive trait.

    Returns:
        The trait, and the indices of the pair's variants.
    """
    common = np.flatnonzero(np.abs(cohort.dosages.mean(axis=1) - 1) < 0.5)
    pair = (rng.choice(common[common < 200]), rng.choice(common[common >= 200]))
    first, second = standardize(cohort.dosages[list(pair)])
    trait = _simulate_additive_trait(rng, cohort) + 0.2 * (first + second)
    return trait + np.sqrt(interaction_variance) * rng.choice([-1, 1]) * first * second, pair
