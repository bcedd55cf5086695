"""Inference of which samples have one copy of the X (or Z) chromosome.

Files code a hemizygous genotype as 0 or 2, or as 0 or 1. Either way one of the three genotype
classes is absent from the sample, however many of them the allele frequencies predict.
"""

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.blocks import iter_dosage_tiles, iter_variant_calls
from compute.genotypes.source import GenotypeSource

_MIN_EXPECTED_COUNT = 10
# Observed over expected genotypes of a class. Pseudoautosomal variants keep it above 0 in males.
_MAX_ABSENT_RATIO = 0.15
_MIN_PRESENT_RATIO = 0.4
_MAX_AUTOSOMAL_ERROR_RATE = 0.01
_MIN_AUTOSOMAL_CALL_RATE = 0.25  # of the samples, which an autosome must show to have two copies
_MIN_HOMOZYGOUS_PROPORTION = 0.8  # of recorded males, to conclude that males are coded 0 or 2
_MIN_HETEROZYGOUS_CALLS = 2
# Proportions of a cross's samples that together show both sexes.
_MIN_RECOMBINANT_PROPORTION = 0.03
_MIN_HETEROZYGOUS_PROPORTION = 0.1
_MAX_MISCALLED_PROPORTION = 0.05  # of a sample's calls, in a genotype class that it lacks
_MAX_BOTH_HOMOZYGOUS_PROPORTION = 0.15  # of the samples, which miscalls alone can give
_MIN_ADJACENT_PROPORTION = 0.5  # of a sample's heterozygous calls, if they are not miscalls


def count_genotype_classes(
    source: GenotypeSource, variants: IntArray, samples: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Count each sample's genotypes with 0, 1 and 2 copies of the effect allele.

    Args:
        source: Diploid genotypes.
        variants: Variant indices, ascending.
        samples: Sample indices.

    Returns:
        The observed counts, and those expected under Hardy-Weinberg equilibrium at the variants
        that the sample has. Both have shape (3, len(samples)).
    """
    observed, expected = np.zeros((2, 3, len(samples)))
    for calls in iter_variant_calls(source, variants):
        for tile in iter_dosage_tiles(calls):
            genotypes = np.rint(tile[:, samples])
            is_called = ~np.isnan(genotypes)
            eaf = np.nansum(genotypes, axis=1) / np.maximum(2 * is_called.sum(axis=1), 1)
            expected += np.array([(1 - eaf) ** 2, 2 * eaf * (1 - eaf), eaf**2]) @ is_called
            observed += [(genotypes == copies).sum(axis=0) for copies in range(3)]
    return observed, expected


def infer_hemizygosity(
    source: GenotypeSource, variants: IntArray, control_variants: IntArray, samples: IntArray
) -> FloatArray:
    """Return 1 for each sample with one copy of a chromosome, 0 for two, and NaN if unclear.

    In a cross or among inbred lines, a sample can lack a genotype class on any chromosome. Every
    sample is then unclear, which an autosome shows.

    Args:
        source: Diploid genotypes.
        variants: Common variants of the chromosome, ascending.
        control_variants: Common variants of one autosome, ascending.
        samples: Sample indices.
    """
    control = _classify_samples(*count_genotype_classes(source, control_variants, samples))
    is_control_informative = np.mean(control == 0) >= _MIN_AUTOSOMAL_CALL_RATE
    if not is_control_informative or np.mean(control == 1) > _MAX_AUTOSOMAL_ERROR_RATE:
        return np.full(len(samples), np.nan)
    return _classify_samples(*count_genotype_classes(source, variants, samples))


def _classify_samples(observed: FloatArray, expected: FloatArray) -> FloatArray:
    is_informative = expected >= _MIN_EXPECTED_COUNT
    lacks_class = (is_informative & (observed < _MAX_ABSENT_RATIO * expected)).any(axis=0)
    has_every_class = is_informative[1] & (observed > _MIN_PRESENT_RATIO * expected).all(axis=0)
    return np.select([lacks_class, has_every_class], [1.0, 0.0], np.nan)


def group_by_genotype_classes(
    source: GenotypeSource, variants: IntArray, samples: IntArray
) -> IntArray:
    """Return strata within which no genotype on a sex chromosome depends on sex.

    This serves populations of several founders, to which `cross_sex` does not apply. A stratum is
    the set of genotype classes that a sample has. Either it implies the sex, as a heterozygous call
    or both homozygous classes do, or every dosage in it is the same. All samples are in stratum 0
    unless the chromosome shows both sexes, with hemizygotes coded 0 or 2, or with some samples
    that lack one homozygous class and some that lack the other.

    A few calls of a class count as errors, and a low heterozygosity has strata of its own. So do
    samples whose heterozygous calls are isolated: miscalls are, whereas true ones form runs.

    Args:
        source: Diploid genotypes.
        variants: Common variants of the chromosome, ascending.
        samples: Sample indices.
    """
    strata = _assign_strata(count_genotype_classes(source, variants, samples)[0])
    if not strata.any():
        return strata
    return strata + 16 * _has_isolated_heterozygotes(source, variants, samples)


def _has_isolated_heterozygotes(
    source: GenotypeSource, variants: IntArray, samples: IntArray
) -> BoolArray:
    """Return whether few of each sample's heterozygous calls are followed by another."""
    call_counts, adjacent_counts = np.zeros((2, len(samples)))
    for calls in iter_variant_calls(source, variants):
        for tile in iter_dosage_tiles(calls):
            is_heterozygous = np.rint(tile[:, samples]) == 1
            call_counts += is_heterozygous[:-1].sum(axis=0)
            adjacent_counts += (is_heterozygous[:-1] & is_heterozygous[1:]).sum(axis=0)
    return adjacent_counts < _MIN_ADJACENT_PROPORTION * call_counts


def _assign_strata(class_counts: FloatArray) -> IntArray:
    """Return each sample's classes as a bit mask, or 0 unless `class_counts` show both sexes."""
    has_class = class_counts > _MAX_MISCALLED_PROPORTION * class_counts.sum(axis=0)
    is_recombinant_hemizygous = has_class[0] & has_class[2] & ~has_class[1]
    has_both_sexes = (
        is_recombinant_hemizygous.mean() >= _MIN_RECOMBINANT_PROPORTION
        and has_class[1].mean() >= _MIN_HETEROZYGOUS_PROPORTION
    )
    strata = np.array([1, 2, 4]) @ has_class
    proportions = np.bincount(strata, minlength=8) / len(strata)
    has_both_directions = (
        min(proportions[0b011], proportions[0b110]) >= _MIN_RECOMBINANT_PROPORTION
        and proportions[0b101] + proportions[0b111] <= _MAX_BOTH_HOMOZYGOUS_PROPORTION
    )
    is_clearly_heterozygous = class_counts[1] > _MAX_ABSENT_RATIO * class_counts.sum(axis=0)
    return (strata + 8 * is_clearly_heterozygous) * (has_both_sexes or has_both_directions)


def find_heterozygous_samples(
    source: GenotypeSource, variants: IntArray, samples: IntArray
) -> BoolArray:
    """Return which supposedly hemizygous samples are heterozygous, if most of them are not.

    Unlike `infer_hemizygosity`, this needs few variants and holds under linkage.

    Args:
        source: Diploid genotypes.
        variants: Common variants of the chromosome, ascending.
        samples: The indices of at least one sample that is recorded as having one copy.
    """
    observed, _ = count_genotype_classes(source, variants, samples)
    min_count = np.maximum(_MAX_ABSENT_RATIO * observed.sum(axis=0), _MIN_HETEROZYGOUS_CALLS)
    is_heterozygous = observed[1] >= min_count
    return is_heterozygous & (np.mean(~is_heterozygous) >= _MIN_HOMOZYGOUS_PROPORTION)
