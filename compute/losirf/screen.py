"""Screen variants for the forests by GWAS, and group them into loci by gene or by LD."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genome.intervals import (
    GenomeAxis,
    find_nearest_intervals,
    find_window_bounds,
    get_chromosome_index,
)
from compute.genotypes.source import GenotypeSource
from compute.gwas import scan
from compute.kinship.matrix import Kinship
from compute.ld.correlation import ADJACENT_MARKERS, GENOME_WIDE_LD_SAMPLES, LdReference
from compute.mixed.models import TraitModels, fit_nulls
from compute.stats.transforms import apply_inverse_normal_transform

GENE_FLANK_BP = 1000
LD_BLOCK_R2 = 0.1
LD_BLOCK_WINDOW_BP = 1e6
NO_GENE = "NONE"


def screen_variants(
    source: GenotypeSource,
    chromosomes: IntArray,
    traits: FloatArray,
    covariates: FloatArray,
    *,
    binary: Sequence[int],
    kinship: Kinship,
    size: int,
    allowed: BoolArray,
    min_maf: float = 0.01,
    seed: int = 1,
    runner: Runner | None = None,
) -> list[pd.DataFrame | str]:
    """Find each trait's top variants in two scans, with and without the mixed model.

    Quantitative traits are rank-normalised. All scans share one pass over the genotypes.

    Args:
        source: The genotypes.
        chromosomes: Each variant's chromosome index.
        traits: Shape (n_samples, n_traits), with NaN outside the training set.
        covariates: Shape (n_samples, n_covariates).
        binary: The indices of the binary traits.
        kinship: The genetic relationship matrix (GRM) of the mixed model.
        size: The number of variants to keep from each scan.
        allowed: Whether each variant may be kept.
        min_maf: The minimum minor allele frequency (MAF).
        seed: The seed of the mixed model.
        runner: Runs the blocks of variants in parallel. The default uses every core.

    Returns:
        For each trait, a frame indexed by variant with its better `rank` (from 1) and `neglog10p`
        of the two scans; or a string that explains why the trait has no variants.
    """
    transformed = np.column_stack(
        [
            values if index in binary else apply_inverse_normal_transform(values)
            for index, values in enumerate(traits.T)
        ]
    )
    linear = fit_nulls(transformed, covariates, binary=binary)
    mixed = fit_nulls(
        transformed, covariates, binary=binary, kinship=kinship, seed=seed, runner=runner
    )
    # Trait t is scanned as two models, numbered 2t and 2t + 1.
    null_models = {}
    for index in mixed.fitted:
        null_models[2 * index] = linear.fitted[index]
        null_models[2 * index + 1] = mixed.fitted[index]
    models = TraitModels(null_models, ancestry=mixed.ancestry)
    blocks = scan(source, models, chromosomes, min_maf=min_maf, runner=runner)
    top_variants = _select_top_variants(blocks, allowed, size)

    no_variant_reason = f"no variant has a MAF of at least `min_maf` ({min_maf:g})"
    results: list[pd.DataFrame | str] = []
    for index in range(traits.shape[1]):
        trait_rows = top_variants[top_variants["trait"] // 2 == index]
        variants = trait_rows.groupby("variant").agg({"rank": "min", "neglog10p": "max"})
        if len(variants):
            results.append(variants)
        else:
            results.append(mixed.untestable_reasons.get(index, no_variant_reason))
    return results


def _select_top_variants(
    blocks: Iterable[pd.DataFrame], allowed: BoolArray, size: int
) -> pd.DataFrame:
    """Return the `size` most significant allowed variants of each model, with their rank."""
    top = pd.DataFrame({"trait": [], "variant": [], "neglog10p": []}).astype({"variant": int})
    for block in blocks:
        # Rounding makes variants with identical genotypes tie, whatever the order of summation.
        candidates = block.loc[allowed[block["variant"]], top.columns].dropna().round(4)
        top = (
            pd.concat([top, candidates], ignore_index=True)
            .sort_values("neglog10p", ascending=False, kind="stable")
            .groupby("trait")
            .head(size)
        )
    return top.assign(rank=top.groupby("trait").cumcount() + 1)


def assign_gene_loci(variants: pd.DataFrame, genes: pd.DataFrame) -> pd.Series:
    """Name each variant's locus as ANNOVAR does.

    The name is that of the gene within `GENE_FLANK_BP`, or else `A;B` for the two flanking genes.

    Args:
        variants: With chrom and pos.
        genes: With chrom, first_pos, last_pos and name. If several genes contain a variant, the
            first row is used.

    Returns:
        The names, indexed like `variants`. A name is missing if the variant has no position, or if
        its chromosome has no gene.
    """
    axis = GenomeAxis.from_chromosomes(variants["chrom"], genes["chrom"])
    positions = axis(variants)
    starts, ends = axis(genes, "first_pos"), axis(genes, "last_pos")
    nearest, distances = find_nearest_intervals(positions, positions, starts, ends)
    for variant in np.flatnonzero(distances == 0):
        contains_variant = (starts <= positions[variant]) & (positions[variant] <= ends)
        nearest[variant] = np.argmax(contains_variant)

    gene_names = np.append(genes["name"], NO_GENE)  # the index -1 selects `NO_GENE`
    previous_names = gene_names[_find_flanking_genes(ends, positions, offset=-1)]
    next_names = gene_names[_find_flanking_genes(starts, positions, offset=0)]
    names = np.where(
        distances <= GENE_FLANK_BP, gene_names[nearest], previous_names + ";" + next_names
    )
    return pd.Series(names, variants.index).where(~np.isnan(distances) & (variants["pos"] > 0))


def _find_flanking_genes(boundaries: IntArray, positions: IntArray, *, offset: int) -> IntArray:
    """Return the gene whose boundary precedes (`offset` -1) or follows (0) each position.

    The result is -1 where the chromosome has no such gene.
    """
    order = np.argsort(boundaries, kind="stable")
    flanking = np.append(order, -1)[np.searchsorted(boundaries[order], positions) + offset]
    same_chromosome = get_chromosome_index(boundaries[flanking]) == get_chromosome_index(positions)
    return np.where(same_chromosome, flanking, -1)


def find_ld_block_leads(
    reference: LdReference, variants: IntArray, positions: IntArray, neglog10p: FloatArray
) -> IntArray:
    """Clump variants at `LD_BLOCK_R2`, and return the lead variant of each one's clump.

    Args:
        reference: The genotypes from which LD is estimated.
        variants: Variant indices, ascending.
        positions: Their genomic positions.
        neglog10p: Their significance.
    """
    panel = reference.thin_samples(GENOME_WIDE_LD_SAMPLES).load_panel(variants)
    rows = np.arange(len(variants))
    marker_ranks = get_chromosome_index(positions) * 10**9 + rows
    windows = find_window_bounds(
        [(positions, LD_BLOCK_WINDOW_BP), (marker_ranks, ADJACENT_MARKERS)]
    )
    leads = panel.clump_variants(rows, neglog10p, windows, r2=LD_BLOCK_R2, extend_window=True)
    return variants[leads]
