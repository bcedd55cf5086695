"""Simulated traits and designs under which a naive association test gives false positives."""

import numpy as np

from compute.simulation.genotypes import simulate_chromosome

# Monotonic maps of a standard normal liability, or counts whose mean follows it.
TRAIT_SHAPES = {
    "log-normal": lambda rng, liability: np.exp(liability),
    "counts": lambda rng, liability: rng.poisson(np.exp(liability - 0.5)).astype(float),
    "rare counts": lambda rng, liability: rng.poisson(np.exp(liability - 3)).astype(float),
    "mistyped value": lambda rng, liability: mistype_one_value(rng, liability + 10),
    "mild skew": lambda rng, liability: np.exp(0.27 * liability),
}


def mistype_one_value(rng, traits):
    """Return `traits`, shape (n_traits, n_samples), with one value of each multiplied by 10."""
    mistyped = traits.copy()
    mistyped[np.arange(len(traits)), rng.integers(traits.shape[1], size=len(traits))] *= 10
    return mistyped


def simulate_rare_and_common(rng, variant_count, sample_count):
    """Return unlinked dosages, of which the even variants have a MAF of 1% to 5%."""
    frequencies = rng.uniform([0.01, 0.05], [0.05, 0.5], (variant_count // 2, 2)).reshape(-1, 1)
    return rng.binomial(2, frequencies, (variant_count, sample_count)).astype(np.float32)


def simulate_two_populations(rng, variant_count, sample_count, fst=0.1):
    """Return unlinked dosages from the Balding-Nichols model, and each sample's population."""
    ancestral = rng.uniform(0.1, 0.9, (variant_count, 1)) * (1 - fst) / fst
    frequencies = rng.beta(ancestral, (1 - fst) / fst - ancestral, (variant_count, 2))
    populations = np.arange(sample_count) % 2
    return rng.binomial(2, frequencies[:, populations]).astype(np.float32), populations


def permute_within_strata(rng, values, strata, count):
    """Return `count` permutations of `values` within `strata`, shape (count, n_samples)."""
    permuted = np.tile(values, (count, 1))
    for stratum in np.unique(strata):
        permuted[:, strata == stratum] = rng.permuted(permuted[:, strata == stratum], axis=1)
    return permuted


def simulate_human_x(rng, variant_count, is_male, *, male_dosage):
    """Return outbred X genotypes, in which a male carrier has the dosage `male_dosage`."""
    haplotypes = simulate_chromosome(
        rng, variant_count, 2 * len(is_male), correlation=0.3, ploidy=1, maf=(0.1, 0.5)
    )
    maternal, paternal = np.split(haplotypes, 2, axis=1)
    return np.where(is_male, male_dosage * maternal, maternal + paternal)


def simulate_gametes(rng, marker_count, sample_count, recombination=0.1):
    """Return the founder allele, 0 or 1, of F1 gametes, shape (marker_count, sample_count)."""
    crossovers = rng.random((marker_count, sample_count)) < recombination
    return (np.cumsum(crossovers, axis=0) + rng.integers(2, size=sample_count)) % 2


def simulate_f2(rng, chromosome_count, marker_count, is_male, directions):
    """Return an F2's dosages: `chromosome_count` autosomes and then X, of `marker_count` each.

    A male's X is coded 0 or 2. A female's paternal X has the allele in `directions`.
    """
    gametes = [
        simulate_gametes(rng, marker_count, len(is_male)) for _ in range(2 * chromosome_count + 1)
    ]
    maternal_x = gametes.pop()
    autosomes = np.vstack(gametes[::2]) + np.vstack(gametes[1::2])
    x = np.where(is_male, 2 * maternal_x, maternal_x + directions)
    return np.vstack([autosomes, x]).astype(np.float32)
