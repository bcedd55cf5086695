"""Quality-control statistics: genotype counts, call rates, frequencies and imputation quality."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.counting import GenotypeCounts, count_genotypes
from compute.genotypes.source import GenotypeSource

_MIN_INBREEDING_MAF = 0.1


@dataclass(frozen=True)
class GenotypeSummary:
    """Per-variant statistics among the included samples, and per-sample call rates.

    Attributes:
        counts: The number of samples whose dosage rounds to 0, 1 and 2, shape (n_variants, 3).
        eaf: The effect allele frequency, or NaN if every genotype is missing.
        info: The imputation quality: the variance of the dosages divided by its binomial
            expectation. It is NaN for hard calls.
        variant_call_rate: The proportion of included samples that have a genotype.
        sample_call_rate: The proportion of variants that have a genotype, for every sample of the
            source, included or not.
    """

    counts: IntArray
    eaf: FloatArray
    info: FloatArray
    variant_call_rate: FloatArray
    sample_call_rate: FloatArray


def summarize_genotypes(
    source: GenotypeSource, included: BoolArray | None = None, runner: Runner | None = None
) -> GenotypeSummary:
    """Compute quality-control statistics in one pass over the genotypes.

    Args:
        source: The genotypes.
        included: Whether each sample counts towards the per-variant statistics. All do by default.
        runner: Runs one chunk per block.
    """
    runner = (runner or Runner()).without_checkpoints()
    blocks = runner.map("qc", partial(_count_block, source, included), range(len(source.blocks)))
    included_count = source.n_samples if included is None else int(included.sum())
    return summarize_counts(GenotypeCounts.concatenate(blocks), included_count, source.ploidy)


def summarize_counts(sums: GenotypeCounts, included_count: int, ploidy: int) -> GenotypeSummary:
    """Compute quality-control statistics from the counts of all variants.

    Args:
        sums: The counts.
        included_count: The number of samples behind the per-variant sums.
        ploidy: 1 or 2.
    """
    n_missing, n_one_copy, n_two_copies, dosage_sum, square_sum = sums.variant_sums.T
    n_called = included_count - n_missing
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = dosage_sum / n_called
        eaf = mean / ploidy
        variance = square_sum / n_called - mean**2
        info = np.clip(variance / (ploidy * eaf * (1 - eaf)), 0, 1)
    counts = np.column_stack([n_called - n_one_copy - n_two_copies, n_one_copy, n_two_copies])
    return GenotypeSummary(
        counts=counts.astype(np.int64),
        eaf=eaf,
        info=info,
        variant_call_rate=n_called / included_count,
        sample_call_rate=1 - sums.missing_by_sample / len(n_called),
    )


def _count_block(source: GenotypeSource, included: BoolArray | None, block: int) -> GenotypeCounts:
    return count_genotypes(source.read_block(block), included)


def compute_maf(eaf: FloatArray) -> FloatArray:
    """Return the minor allele frequency (MAF).

    It is rounded to 12 decimals, so that a filter's result does not depend on the effect allele.

    Args:
        eaf: Effect allele frequencies.
    """
    return np.minimum(eaf, 1 - eaf).round(12)


def estimate_inbreeding(counts: IntArray) -> float:
    """Estimate the inbreeding coefficient F = 1 - observed / expected heterozygotes.

    Args:
        counts: Diploid genotype counts, shape (n_variants, 3).

    Returns:
        The median over the variants with a MAF of at least 0.1, or 0 if there are none.
    """
    n_called = np.maximum(counts.sum(axis=1), 1)
    eaf = (counts[:, 1] + 2 * counts[:, 2]) / (2 * n_called)
    is_common = compute_maf(eaf) >= _MIN_INBREEDING_MAF
    if not is_common.any():
        return 0.0
    expected_heterozygotes = 2 * eaf * (1 - eaf) * n_called
    return float(1 - np.median(counts[is_common, 1] / expected_heterozygotes[is_common]))
