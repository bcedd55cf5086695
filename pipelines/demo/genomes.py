"""Simulated genotypes and sample IDs for the demo's studies."""

from zlib import crc32

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, FloatArray
from compute.core.chunks import create_chunk_rng
from compute.simulation.genotypes import simulate_chromosome

SEED = 1
_ALLELE_PAIRS = ("AG", "GA", "CT", "TC", "AC", "CA", "GT", "TG")


def simulate_genome(
    stage: str,
    variant_counts: list[int],
    n_samples: int,
    *,
    spacing: int,
    correlation: float,
    ploidy: int = 2,
    maf: tuple[float, float] = (0.05, 0.5),
    marker_prefix: str = "m",
) -> tuple[pd.DataFrame, DosageArray]:
    """Simulate evenly spaced variants in unrelated samples.

    Args:
        stage: Selects the random stream, so each cohort needs a different one.
        variant_counts: The number of variants on each chromosome.
        n_samples: The number of samples.
        spacing: The distance between adjacent variants, in base pairs.
        correlation: The strength of LD between adjacent variants, as in `simulate_chromosome`.
        ploidy: The number of haplotypes per sample.
        maf: The range of the minor allele frequencies.
        marker_prefix: Variants are named `<marker_prefix><chromosome>_<number>`.

    Returns:
        The variants' `marker`, `chrom` and `pos`, and dosages of shape (n_variants, n_samples).
    """
    rows, chromosomes = [], []
    for chromosome_index, variant_count in enumerate(variant_counts):
        chrom = chromosome_index + 1
        for number in range(1, variant_count + 1):
            rows.append((f"{marker_prefix}{chrom}_{number}", chrom, number * spacing))
        rng = create_chunk_rng(SEED, stage, chromosome_index)
        chromosomes.append(
            simulate_chromosome(
                rng, variant_count, n_samples, correlation=correlation, ploidy=ploidy, maf=maf
            )
        )
    return pd.DataFrame(rows, columns=["marker", "chrom", "pos"]), np.concatenate(chromosomes)


def add_alleles(variants: pd.DataFrame) -> pd.DataFrame:
    """Give each variant two alleles, which depend only on its position and are not palindromic.

    Args:
        variants: One row per variant, with `chrom` and `pos`.
    """
    pairs = [
        _ALLELE_PAIRS[crc32(f"{chrom}:{pos}".encode()) % len(_ALLELE_PAIRS)]
        for chrom, pos in zip(variants["chrom"], variants["pos"], strict=True)
    ]
    return variants.assign(
        effect_allele=[pair[0] for pair in pairs], other_allele=[pair[1] for pair in pairs]
    )


def swap_alleles(variants: pd.DataFrame, dosages: DosageArray) -> tuple[pd.DataFrame, DosageArray]:
    """Return the same diploid genotypes, with every second variant coded by its other allele.

    Args:
        variants: A result of `add_alleles`.
        dosages: Shape (n_variants, n_samples).
    """
    is_swapped = np.arange(len(variants)) % 2 == 1
    swapped_variants = variants.assign(
        effect_allele=variants["effect_allele"].mask(is_swapped, variants["other_allele"]),
        other_allele=variants["other_allele"].mask(is_swapped, variants["effect_allele"]),
    )
    return swapped_variants, np.where(is_swapped[:, None], 2 - dosages, dosages)


def standardize_dosages(variants: pd.DataFrame, dosages: DosageArray, *markers: str) -> FloatArray:
    """Return some variants' dosages with mean 0 and SD 1, shape (n_markers, n_samples).

    Args:
        variants: Has a `marker` for each row of `dosages`.
        dosages: Shape (n_variants, n_samples), without missing values.
        *markers: The names of the variants to select.
    """
    selected = dosages[pd.Index(variants["marker"]).get_indexer(markers)].astype(float)
    return (selected - selected.mean(axis=1, keepdims=True)) / selected.std(axis=1, keepdims=True)


def make_sample_ids(prefix: str, n_samples: int, *, digit_count: int = 5) -> pd.Index:
    """Return consecutive sample IDs, as an index named `sample`.

    Args:
        prefix: The text before each number.
        n_samples: The number of IDs. Numbering starts at 0.
        digit_count: Numbers are padded with zeros to this width.
    """
    sample_ids = [f"{prefix}{number:0{digit_count}}" for number in range(n_samples)]
    return pd.Index(sample_ids, name="sample")
