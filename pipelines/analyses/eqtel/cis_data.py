"""The expression and genotypes that the `eqtl` analysis prepares for all later ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.eqtel.cis import CisWindows
from compute.eqtel.mapping import GeneRegression
from compute.genome.intervals import GenomeAxis
from compute.genotypes.blocks import VariantSubset
from compute.stats.covariates import MIN_DF, build_covariate_projection
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.framework.outputs import StudyOutputs, read_intermediate_result
from warehouse.schema.eqtel import EqtlGenes, Expression

_GENES_PER_READ = 10


class GeneWindow(NamedTuple):
    """The variants of one gene's cis window, in the order of the rows of its regression."""

    variants: pd.DataFrame
    regression: GeneRegression


@dataclass(frozen=True)
class CisDesign:
    """The intermediate result of `eqtl`: the variants, samples and covariates that it tests with.

    Attributes:
        variants: The indices of the common variants in the study's `FilteredGenotypes`.
        eaf: Each one's effect allele frequency among `samples`.
        samples: The indices of the samples with genotypes, expression and every covariate.
        covariates: Shape (n_samples, n_covariates), including ancestry and hidden factors.
        windows: Shape (n_genes, 2): the start and stop of each gene's window in `variants`.
        related_pairs: Shape (n_pairs, 2): indices into `samples`.
        relationships: Each pair's coefficient of relationship.
    """

    variants: list[int]
    eaf: list[float]
    samples: list[int]
    covariates: list[list[float]]
    windows: list[list[int]]
    related_pairs: list[list[int]] = field(default_factory=list)
    relationships: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class CisData:
    """The tested genes and variants, with the data for regressing one on the other.

    Attributes:
        cis: Expression, genotypes and each gene's window.
        variants: One row per variant of `cis`, with its frequency among the samples of `cis`.
        genes: One row per gene of `cis`, with at least `gene`, `chrom` and `tss`.
        axis: Maps a chromosome and position to one genome-wide position.
    """

    cis: CisWindows
    variants: pd.DataFrame
    genes: pd.DataFrame
    axis: GenomeAxis

    @classmethod
    def from_design(
        cls,
        design: CisDesign,
        genotypes: FilteredGenotypes,
        genes: pd.DataFrame,
        expression: FloatArray,
    ) -> "CisData":
        """Select the genotypes of a design, and combine them with expression.

        Args:
            design: The variants, samples, covariates and windows.
            genotypes: The study's genotypes.
            genes: One row per window.
            expression: Rank-normalised values, shape (n_genes, n_samples).
        """
        variant_indices = np.array(design.variants)
        variants = genotypes.variant_frame.iloc[variant_indices].reset_index(drop=True)
        variants = variants.assign(eaf=design.eaf)
        basis = build_covariate_projection(np.array(design.covariates), min_df=MIN_DF).basis
        source = VariantSubset.from_source(genotypes.source, variant_indices)
        cis = CisWindows.from_covariate_basis(
            source, np.array(design.samples), basis, expression, np.array(design.windows)
        )
        if design.related_pairs:
            cis = cis.with_relatives(np.array(design.related_pairs), np.array(design.relationships))
        return cls(cis, variants, genes, GenomeAxis.from_chromosomes(variants["chrom"]))

    def iter_regressions(self, gene_ids: Iterable[str]) -> Iterator[GeneWindow]:
        """Yield the variants and the regression data of each of `gene_ids`, in their order."""
        gene_indices = pd.Index(self.genes["gene"]).get_indexer(list(gene_ids)).tolist()
        for start in range(0, len(gene_indices), _GENES_PER_READ):
            batch = gene_indices[start : start + _GENES_PER_READ]
            for gene_index, regression in zip(
                batch, self.cis.iterate_regressions(batch), strict=True
            ):
                variants = self.variants.iloc[self.cis.get_variant_indices(gene_index)]
                yield GeneWindow(variants.reset_index(drop=True), regression)


def load_cis_data(outputs: StudyOutputs) -> CisData:
    """Rebuild the data that `eqtl` tested from `outputs`. Its genes are rows of `eqtl_genes`."""
    reader = outputs["eqtl"]
    genes = reader.read_dataframe(EqtlGenes)
    expression = reader.read_table(Expression, ["value"])["value"].to_numpy()
    return CisData.from_design(
        read_intermediate_result(reader, CisDesign),
        outputs.load(FILTERED_GENOTYPES),
        genes,
        expression.reshape(len(genes), -1),
    )
