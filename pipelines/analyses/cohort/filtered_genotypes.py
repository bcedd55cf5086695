"""A study's genotypes after quality control (QC), as every method reads them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genome.chromosomes import UNPLACED_CHROMOSOME, is_autosome, rank_chromosomes
from compute.genome.intervals import compute_genomic_positions
from compute.genotypes.blocks import VariantSubset, split_by_chromosome, thin_evenly
from compute.genotypes.qc import compute_maf
from compute.kinship.groups import assign_loco_groups, select_well_called
from compute.kinship.matrix import Kinship
from compute.kinship.pca import PcaResult, compute_principal_components
from compute.ld.correlation import LdReference, prune_variants
from pipelines.framework.outputs import StudyOutputs, TypedOutput
from warehouse.schema.cohort import DroppedSamples, Genotypes, Samples, Variants
from warehouse.storage.genotype_store import StoredGenotypes

KINSHIP_VARIANTS = 50_000  # the default maximum for the genetic relationship matrix (GRM) and PCA
KINSHIP_MIN_MAF = 0.01
_PCA_MAX_R2 = 0.2
_PRUNING_WINDOW_BP = 1e6
_VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf", "call_rate"]


@dataclass(frozen=True)
class FilteredGenotypes:
    """The variants and samples that pass QC.

    A variant index counts only the passing variants. A sample index counts every genotyped sample.

    Attributes:
        source: The genotypes of the passing variants, for every sample.
        variant_table: One row per passing variant: ID, position, alleles, frequency and call rate.
        sample_ids: The ID of every sample.
        sample_indices: The indices of the passing samples, ascending.
    """

    source: VariantSubset
    variant_table: pa.Table
    sample_ids: pd.Series
    sample_indices: IntArray

    @cached_property
    def variant_frame(self) -> pd.DataFrame:
        """`variant_table` as a data frame, indexed by variant index."""
        return self.variant_table.to_pandas()

    @cached_property
    def chromosome_indices(self) -> IntArray:
        """Each variant's chromosome, numbered from 0 in genome order."""
        return rank_chromosomes(self.variant_frame["chrom"])

    @cached_property
    def is_autosomal(self) -> BoolArray:
        """Whether each variant is neither on a sex chromosome nor mitochondrial."""
        return is_autosome(self.variant_frame["chrom"])

    @cached_property
    def loco_groups(self) -> IntArray:
        """The group that a mixed-model scan leaves out of the GRM for each variant.

        It is the chromosome, unless there are very many, or one has nearly all the variants.
        """
        return assign_loco_groups(self.chromosome_indices, self._is_grm_variant, self.is_autosomal)

    @cached_property
    def _is_grm_variant(self) -> BoolArray:
        call_rates = self.variant_frame["call_rate"].to_numpy()
        is_eligible = select_well_called(self.select_common_variants(KINSHIP_MIN_MAF), call_rates)
        # An unplaced variant would stay in the GRM when its true chromosome is left out.
        is_placed = is_eligible & (self.variant_frame["chrom"] != UNPLACED_CHROMOSOME).to_numpy()
        return is_placed if is_placed.sum() > is_eligible.sum() / 2 else is_eligible

    @property
    def mean_dosages(self) -> FloatArray:
        """Each variant's mean effect-allele dosage."""
        return self.source.ploidy * self.variant_frame["eaf"].fillna(0).to_numpy()

    @property
    def ld_reference(self) -> LdReference:
        """The passing samples as a reference for linkage disequilibrium (LD)."""
        return LdReference(self.source, self.sample_indices)

    def find_variant_indices(self, variant_ids: Iterable[str]) -> IntArray:
        """Return the index of each of `variant_ids`, or -1 where it is absent."""
        indices = pc.index_in(pa.array(variant_ids, pa.string()), self.variant_table["variant"])
        return indices.fill_null(-1).to_numpy().astype(np.int64)

    def select_common_variants(self, min_maf: float) -> BoolArray:
        """Return a mask of the variants that can describe ancestry.

        They are polymorphic, reach `min_maf`, and are autosomal if any variant is.
        """
        maf = compute_maf(self.variant_frame["eaf"].to_numpy())
        return (maf >= min_maf) & (maf > 0) & (self.is_autosomal | ~self.is_autosomal.any())

    def build_kinship(
        self, *, max_variants: int = KINSHIP_VARIANTS, groups: IntArray | None = None
    ) -> Kinship:
        """Return the GRM of evenly spaced common, well-called variants.

        Args:
            max_variants: The maximum number of variants.
            groups: What the GRM takes as each variant's chromosome, such as `loco_groups`. The
                default is `chromosome_indices`.
        """
        variants = thin_evenly(self._is_grm_variant, max_variants)
        groups = self.chromosome_indices if groups is None else groups
        return Kinship.of(self.source, variants, groups[variants], self.sample_indices)

    def prune_by_ld(self, variants: IntArray, r2: float, runner: Runner) -> IntArray:
        """Return a subset of some variants that tags the rest.

        Args:
            variants: Variant indices, ascending.
            r2: The squared correlation at which one variant tags another within 1 Mb.
            runner: Runs one chunk per chromosome.
        """
        if not len(variants):
            return variants
        maf = compute_maf(self.variant_frame["eaf"].to_numpy())
        positions = compute_genomic_positions(self.variant_frame)
        spans = split_by_chromosome(self.chromosome_indices[variants], len(variants))
        work = partial(_prune_chromosome, self.ld_reference, positions, maf, r2)
        return np.concatenate(list(runner.map("prune", work, [variants[span] for span in spans])))

    def compute_pcs(
        self, count: int, seed: int, runner: Runner, variants: IntArray | None = None
    ) -> tuple[PcaResult, int]:
        """Return the principal components (PCs), and the number of variants used.

        Variants are LD-pruned first. A block of LD would otherwise form a component of its own,
        and adjusting for that component would hide the block's effect.

        Args:
            count: The number of components.
            seed: Seeds the randomised decomposition.
            runner: Runs the pruning and the matrix products.
            variants: Variant indices before pruning. The default is those of `build_kinship`.
        """
        if variants is None:
            variants = thin_evenly(self._is_grm_variant, KINSHIP_VARIANTS)
        pruned = self.prune_by_ld(variants, _PCA_MAX_R2, runner.without_checkpoints())
        kinship = Kinship.of(self.source, pruned, self.loco_groups[pruned], self.sample_indices)
        pca = compute_principal_components(kinship, n_components=count, seed=seed, runner=runner)
        return pca, len(pruned)


def _prune_chromosome(
    reference: LdReference, positions: IntArray, maf: FloatArray, r2: float, variants: IntArray
) -> IntArray:
    return prune_variants(
        reference, variants, positions[variants], maf[variants], r2=r2, window=_PRUNING_WINDOW_BP
    )


def _load_genotyped_samples(outputs: StudyOutputs) -> pd.DataFrame:
    reasons = outputs["qc"].read_dataframe(DroppedSamples, ["sample", "reason"])
    return outputs["genotypes"].read_dataframe(Samples).merge(reasons, "left", "sample")


def _load_filtered_genotypes(outputs: StudyOutputs) -> FilteredGenotypes:
    variants = outputs["qc"].read_table(Variants, [*_VARIANT_COLUMNS, "dropped"])
    is_kept = variants["dropped"].is_null().to_numpy()
    samples = outputs.load(GENOTYPED_SAMPLES)
    store = StoredGenotypes.open(outputs["genotypes"].get_table_path(Genotypes))
    return FilteredGenotypes(
        source=VariantSubset.from_source(store, np.flatnonzero(is_kept)),
        variant_table=variants.drop_columns("dropped").filter(is_kept).combine_chunks(),
        sample_ids=samples["sample"],
        sample_indices=np.flatnonzero(samples["reason"].isna()),
    )


# Every genotyped sample's IDs, with the `reason` why QC drops it, if it does.
GENOTYPED_SAMPLES = TypedOutput("qc", _load_genotyped_samples)
FILTERED_GENOTYPES = TypedOutput("qc", _load_filtered_genotypes)
