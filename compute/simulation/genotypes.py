"""Simulated genotypes with LD, and additive traits, for the demo, the tests and the benchmarks."""

import numpy as np

from compute.core.arrays import DosageArray, FloatArray


def simulate_chromosome(
    rng: np.random.Generator,
    n_variants: int,
    n_samples: int,
    *,
    correlation: float,
    ploidy: int = 2,
    maf: tuple[float, float] = (0.05, 0.5),
) -> DosageArray:
    """Simulate unrelated samples whose haplotypes are Markov chains along one chromosome.

    Each haplotype has a latent uniform value, and carries the effect allele wherever that value is
    below the variant's allele frequency.

    Args:
        rng: The random generator.
        n_variants: The number of variants.
        n_samples: The number of samples.
        correlation: The probability that a haplotype keeps its latent value at the next variant.
        ploidy: The number of haplotypes per sample.
        maf: The range from which allele frequencies are drawn uniformly.

    Returns:
        Hard calls, shape (n_variants, n_samples).
    """
    frequencies = rng.uniform(*maf, n_variants)
    dosages = np.empty((n_variants, n_samples), np.float32)
    latent = rng.random((ploidy, n_samples))
    for variant, frequency in enumerate(frequencies):
        is_redrawn = rng.random(latent.shape) >= correlation
        latent[is_redrawn] = rng.random(int(is_redrawn.sum()))
        dosages[variant] = (latent < frequency).sum(axis=0)
    return dosages


def simulate_sibships(
    rng: np.random.Generator,
    n_chroms: int,
    variants_per_chrom: int,
    n_families: int,
    family_size: int,
) -> DosageArray:
    """Simulate families of full siblings, with one crossover per chromosome in each meiosis.

    Args:
        rng: The random generator.
        n_chroms: The number of chromosomes.
        variants_per_chrom: The number of variants on each chromosome.
        n_families: The number of families.
        family_size: The number of siblings in each family.

    Returns:
        Hard calls, shape (n_chroms * variants_per_chrom, n_families * family_size). The members of
        a family are consecutive.
    """
    family = np.repeat(np.arange(n_families), family_size)
    n_samples = len(family)
    chromosomes = []
    for _ in range(n_chroms):
        parental_haplotypes = simulate_chromosome(
            rng, variants_per_chrom, 4 * n_families, correlation=0.3, ploidy=1
        )
        dosages = np.zeros((variants_per_chrom, n_samples), np.float32)
        for parent_offset in (0, 2):  # each parent has two of the family's four haplotypes
            crossovers = rng.integers(variants_per_chrom, size=n_samples)
            is_after_crossover = np.arange(variants_per_chrom)[:, None] > crossovers
            uses_second_haplotype = is_after_crossover ^ (rng.random(n_samples) < 0.5)
            inherited = 4 * family + parent_offset + uses_second_haplotype.astype(int)
            dosages += np.take_along_axis(parental_haplotypes, inherited, axis=1)
        chromosomes.append(dosages)
    return np.concatenate(chromosomes)


def simulate_trait(
    rng: np.random.Generator, causal_dosages: DosageArray, h2: float
) -> tuple[FloatArray, FloatArray]:
    """Simulate an additive trait with an expected variance of 1.

    Args:
        rng: The random generator.
        causal_dosages: The causal variants, shape (n_variants, n_samples), without missing values.
        h2: The heritability.

    Returns:
        The trait and its genetic component, each of shape (n_samples,).
    """
    effects = rng.normal(size=len(causal_dosages)) / np.maximum(causal_dosages.std(axis=1), 1e-9)
    genetic = effects @ (causal_dosages - causal_dosages.mean(axis=1, keepdims=True))
    genetic *= np.sqrt(h2) / genetic.std()
    return genetic + np.sqrt(1 - h2) * rng.normal(size=len(genetic)), genetic
