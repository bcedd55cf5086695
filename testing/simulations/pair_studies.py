"""Simulated studies whose traits imitate a pairwise interaction, or have a classical one.

Each simulator takes a generator and a number of traits. The genome is that of `confounding`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from testing.simulations import confounding
from testing.simulations.confounding import CHROMS, N_CHROMS, VARIANTS_PER_CHROM, standardize

SAMPLE_COUNT = 1000
F2_SAMPLE_COUNT = 600
_F2_RECOMBINATION_FRACTION = 0.03  # between adjacent markers


@dataclass(frozen=True)
class PairStudy:
    """Genotypes with traits, each of which centres on one pair of variants.

    Attributes:
        dosages: Shape (n_variants, n_samples).
        traits: Shape (n_traits, n_samples).
        pairs: For each trait, the pair that interacts or is most likely to appear to, if any.
        covariates: One row per sample.
        variants: Each variant's `chrom` and `pos`, if the genome is not that of `confounding`.
        is_male: Each sample's sex, if the genotype files record it.
    """

    dosages: np.ndarray
    traits: np.ndarray
    pairs: list[tuple[int, int]] | None = None
    covariates: pd.DataFrame | None = None
    variants: pd.DataFrame | None = None
    is_male: np.ndarray | None = None


def simulate_dosages(rng, sample_count=SAMPLE_COUNT):
    """Return the dosages of `sample_count` unrelated samples."""
    return confounding.simulate_unrelated_samples(rng, sample_count).dosages.astype(float)


def simulate_f2_dosages(rng, sample_count=F2_SAMPLE_COUNT):
    """Return the dosages of an F2 intercross of `sample_count`, without interference."""
    shape = N_CHROMS, VARIANTS_PER_CHROM, 2, sample_count
    is_crossover = rng.random(shape) < _F2_RECOMBINATION_FRACTION
    is_crossover[:, 0] = rng.random(is_crossover[:, 0].shape) < 0.5
    return (is_crossover.cumsum(axis=1) % 2).sum(axis=2).reshape(-1, sample_count).astype(float)


def draw_pairs(rng, dosages, count):
    """Draw `count` pairs of common variants, one from each half of the genome."""
    common = np.flatnonzero(np.abs(dosages.mean(axis=1) - 1) < 0.6)
    halves = np.split(common, [np.searchsorted(common, len(CHROMS) // 2)])
    first, second = (rng.choice(half, count, replace=count > len(half)) for half in halves)
    return list(zip(first.tolist(), second.tolist(), strict=True))


def _simulate_traits(rng, dosages, trait_count, simulate_trait):
    """Return a study whose traits are `simulate_trait(a, b)` of two standardized dosages."""
    pairs = draw_pairs(rng, dosages, trait_count)
    traits = [simulate_trait(*standardize(dosages[list(pair)])) for pair in pairs]
    return PairStudy(dosages, np.array(traits, float), pairs)


def _simulate_index(rng, dosages, a, b, other_count):
    """Return an additive index: 20% each from `a` and `b`, and 60% from `other_count` loci."""
    others = standardize(dosages[rng.choice(len(dosages), other_count, replace=False)])
    return np.sqrt(0.2) * (a + b) + np.sqrt(0.6) * standardize(
        rng.normal(size=other_count) @ others
    )


def simulate_environment_interaction(rng, trait_count):
    """y = (0.3 + 0.4 E) a + noise, where the covariate E has a correlation of 0.5 with b."""
    dosages = simulate_dosages(rng)
    pairs = draw_pairs(rng, dosages, trait_count)
    pairs = [(first, pairs[0][1]) for first, _ in pairs]
    exposure = 0.5 * standardize(dosages[pairs[0][1]]) + rng.normal(0, 0.75**0.5, SAMPLE_COUNT)
    genotypes = standardize(dosages[[first for first, _ in pairs]])
    traits = (0.3 + 0.4 * exposure) * genotypes + rng.normal(size=genotypes.shape)
    return PairStudy(dosages, traits, pairs, pd.DataFrame({"exposure": exposure}))


def simulate_heritable_covariate(rng, trait_count, *, is_epistatic=False):
    """A covariate depends on a, b and on a cause of the trait, so adjusting for it is biased.

    It is log-normal or, if `is_epistatic`, a function of the product of a and b.
    """
    dosages = simulate_dosages(rng)
    (pair,) = draw_pairs(rng, dosages, 1)
    (a, b), shared_cause = standardize(dosages[list(pair)]), rng.normal(size=SAMPLE_COUNT)
    if is_epistatic:
        covariate = 0.5 * a * b + shared_cause
    else:
        covariate = np.exp(0.45 * (a + b) + 0.5 * shared_cause)
    traits = shared_cause + rng.normal(0, 0.8, (trait_count, SAMPLE_COUNT))
    return PairStudy(dosages, traits, [pair] * trait_count, pd.DataFrame({"weight": covariate}))


def simulate_nonlinear_link(rng, trait_count, *, link, other_count=10):
    """y = link(L) + noise, where L is additive in two large and `other_count` smaller loci."""
    dosages = simulate_dosages(rng)

    def simulate_trait(a, b):
        mean = standardize(link(_simulate_index(rng, dosages, a, b, other_count)))
        return mean + rng.normal(0, 0.8, SAMPLE_COUNT)

    return _simulate_traits(rng, dosages, trait_count, simulate_trait)


def simulate_discrete_trait(rng, trait_count, *, draw_values):
    """y = draw_values(rng, L), where L is additive, as for counts or ordinal scores."""
    dosages = simulate_dosages(rng)
    return _simulate_traits(
        rng,
        dosages,
        trait_count,
        lambda a, b: draw_values(rng, _simulate_index(rng, dosages, a, b, 10)),
    )


def simulate_ascertainment(rng, trait_count):
    """An additive trait is recorded only in the samples from its upper half."""
    dosages = simulate_dosages(rng, 2 * SAMPLE_COUNT)

    def simulate_trait(a, b):
        values = _simulate_index(rng, dosages, a, b, 10) + rng.normal(size=len(a))
        return np.where(values > np.median(values), values, np.nan)

    return _simulate_traits(rng, dosages, trait_count, simulate_trait)


def simulate_unrecorded_batch(rng, trait_count):
    """A tenth of the samples are 1.5 SD higher, and most of them are miscalled at two markers."""
    dosages = simulate_dosages(rng)
    pairs, traits = draw_pairs(rng, dosages, trait_count), []
    for pair in pairs:
        is_in_batch = rng.random(SAMPLE_COUNT) < 0.1
        is_miscalled = is_in_batch & (rng.random((2, SAMPLE_COUNT)) < 0.9)
        dosages[list(pair)] = np.where(is_miscalled, 2, dosages[list(pair)])
        traits.append(1.5 * is_in_batch + rng.normal(size=SAMPLE_COUNT))
    return PairStudy(dosages, np.array(traits), pairs)


def simulate_sex_specific_effect(rng, trait_count):
    """The sexes differ by 1.5 SD, an autosomal locus acts in males only, and they have one X."""
    dosages, is_male = simulate_dosages(rng), rng.random(SAMPLE_COUNT) < 0.5
    is_on_x = CHROMS == N_CHROMS - 1
    frequencies = rng.uniform(0.5, 0.9, (is_on_x.sum(), 1))
    dosages[is_on_x] = rng.binomial(2 - is_male, frequencies)
    pairs = [(first, len(CHROMS) - 1) for first, _ in draw_pairs(rng, dosages, trait_count)]
    loci = standardize(dosages[[first for first, _ in pairs]])
    traits = is_male * (1.5 + 0.8 * loci) + rng.normal(size=loci.shape)
    chroms = np.where(is_on_x, "X", (CHROMS + 1).astype(str))
    variants = pd.DataFrame({"chrom": chroms, "pos": 20_000 * (1 + np.arange(len(CHROMS)))})
    return PairStudy(dosages, traits, pairs, variants=variants, is_male=is_male)


def simulate_null_traits(rng, trait_count):
    """Normal noise."""
    return PairStudy(simulate_dosages(rng), rng.normal(size=(trait_count, SAMPLE_COUNT)))


def simulate_confounded_traits(rng, trait_count, *, scenario):
    """The additive traits of `scenario`, a key of `confounding.CONFOUNDING_SCENARIOS`."""
    simulate_cohort, simulate_trait = confounding.CONFOUNDING_SCENARIOS[scenario]
    cohort = simulate_cohort(rng, SAMPLE_COUNT)
    traits = [simulate_trait(rng, cohort) for _ in range(trait_count)]
    return PairStudy(cohort.dosages, np.array(traits, float))


def simulate_planted_pairs(rng, trait_count, *, variance, simulate_cohort):
    """Each trait has one product with `variance`, in a cohort from `simulate_cohort`.

    There are two covariates without an effect, so that every check applies.
    """
    cohort = simulate_cohort(rng, SAMPLE_COUNT)
    traits, pairs = zip(
        *(confounding.simulate_epistatic_trait(rng, cohort, variance) for _ in range(trait_count)),
        strict=True,
    )
    covariates = pd.DataFrame(rng.normal(size=(SAMPLE_COUNT, 2)), columns=["age", "weight"])
    return PairStudy(cohort.dosages, np.array(traits), list(pairs), covariates)


_A, _B = np.indices((3, 3))
# The genetic value of each two-locus genotype. A dosage of 0 is the recessive homozygote.
EPISTATIC_TABLES = {
    "masking": (_A > 0) * (_B + 1.0),
    "complementary": 1.0 * (_A > 0) * (_B > 0),
    "duplicate": 1.0 * (_A + _B > 0),
    "synergistic": (_A + 1.0) * (_B + 1.0),
    "sign": (_A - 1.0) * (_B - 1.0),
    "dominance x dominance": (2.0 * (_A == 1) - 1) * (2.0 * (_B == 1) - 1),
}
NONEPISTATIC_TABLES = {"additive": 1.0 * (_A + _B), "dominant": 1.0 * (_A > 0) + (_B > 0)}


def scale_interaction(table, variance):
    """Scale a 3 x 3 `table` so that its interaction has `variance` in an F2."""
    frequencies = np.array([0.25, 0.5, 0.25])
    centering = np.eye(3) - frequencies
    interaction = centering @ table @ centering.T
    return table * np.sqrt(variance / (frequencies @ interaction**2 @ frequencies))


def simulate_f2_table(rng, trait_count, *, table, is_binary=False):
    """Two loci of an F2 give the mean in `table` under standard normal noise, or the risk."""
    dosages = simulate_f2_dosages(rng)
    pairs = draw_pairs(rng, dosages, trait_count)
    means = np.array([table[tuple(dosages[list(pair)].astype(int))] for pair in pairs])
    if is_binary:
        return PairStudy(dosages, 1.0 * (rng.random(means.shape) < means), pairs)
    return PairStudy(dosages, means + rng.normal(size=means.shape), pairs)


LINKS = {
    "floor": lambda index: np.maximum(index, 0),
    "saturation": lambda x: special.expit(2 * x + 2),
}
DISCRETE_TRAITS = {
    "counts": lambda rng, index: rng.poisson(np.exp(0.5 + 0.6 * index)),
    "ordinal scores": lambda rng, index: np.digitize(rng.normal(index), [0, 1, 2]),
    "proportions at a ceiling": lambda rng, index: (
        rng.binomial(20, special.expit(2.5 + index)) / 20
    ),
}
