"""The `structure` analysis: principal components (PCs) and relatedness."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from compute.core.arrays import IntArray
from compute.genotypes.blocks import VariantSubset, thin_evenly
from compute.kinship.relatedness import (
    DEGREE_THRESHOLDS,
    MAX_OUTBRED_INBREEDING,
    RELATEDNESS_VARIANTS,
    RelatednessResult,
    estimate_relatedness_seconds,
    find_relatives,
)
from compute.stats.disclosure import MIN_GROUP_SIZE, compute_safe_density
from pipelines.analyses.cohort.filtered_genotypes import (
    FILTERED_GENOTYPES,
    KINSHIP_MIN_MAF,
    KINSHIP_VARIANTS,
    FilteredGenotypes,
)
from pipelines.analyses.cohort.qc import QC_METADATA
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from pipelines.framework.estimates import StudySize
from pipelines.framework.outputs import declare_metadata
from pipelines.framework.settings import SeededSettings
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.structure import (
    PcDensities,
    Pcs,
    PrincipalComponents,
    Relatedness,
    Relatives,
    Unrelated,
)

RELATEDNESS_MIN_MAF = 0.05
MIN_VARIANTS = 10


class StructureSection(ConfigModel):
    """The `structure:` section. `min_maf` and `max_variants` select the variants of the PCA."""

    pcs: int = Field(default=10, ge=0, le=100)
    min_maf: float = Field(default=KINSHIP_MIN_MAF, ge=0, le=0.5)
    max_variants: int = Field(default=KINSHIP_VARIANTS, ge=MIN_VARIANTS)
    relatedness: bool = True


class StructureSettings(SeededSettings):
    """The study keys that `structure` reads."""

    structure: StructureSection = StructureSection()


@dataclass(frozen=True)
class StructureMetadata:
    """The numbers of PCs, related pairs and unrelated samples; None where not computed."""

    pcs: int | None = None
    related_pairs: int | None = None
    unrelated: int | None = None


STRUCTURE_METADATA = declare_metadata("structure", StructureMetadata)


def run_structure(context: AnalysisContext[StructureSettings]) -> StructureMetadata:
    """Store the PCs and the related pairs, unless the study has too few samples or variants."""
    genotypes, settings = context.upstream.load(FILTERED_GENOTYPES), context.settings.structure
    pc_count = pair_count = unrelated_count = None
    if settings.pcs:
        variants = _select_variants(context, genotypes, settings.min_maf, settings.max_variants)
        if variants is not None:
            pc_count = _write_pcs(context, genotypes, variants)
    if settings.relatedness:
        variants = _select_variants(context, genotypes, RELATEDNESS_MIN_MAF, RELATEDNESS_VARIANTS)
        if variants is not None:
            pair_count, unrelated_count = _write_relatives(context, genotypes, variants)
    return StructureMetadata(pc_count, pair_count, unrelated_count)


def _select_variants(
    context: AnalysisContext[Any], genotypes: FilteredGenotypes, min_maf: float, max_count: int
) -> IntArray | None:
    """Return evenly spaced common variants; or add a note and return None if data are too few."""
    variants = thin_evenly(genotypes.select_common_variants(min_maf), max_count)
    sample_count = len(genotypes.sample_indices)
    if len(variants) >= MIN_VARIANTS and sample_count >= MIN_GROUP_SIZE:
        return variants
    context.add_note(
        f"Too little to describe: {sample_count:,} samples, and {len(variants):,} "
        f"autosomal variants with a MAF of {min_maf} or more."
    )
    return None


def _write_pcs(
    context: AnalysisContext[StructureSettings], genotypes: FilteredGenotypes, variants: IntArray
) -> int:
    """Store the PCs, and return their number."""
    sample_ids = genotypes.sample_ids.iloc[genotypes.sample_indices]
    pca, variant_count = genotypes.compute_pcs(
        context.settings.structure.pcs, context.settings.seed, context.runner, variants
    )
    pc_numbers = np.arange(len(pca.eigenvalues)) + 1
    summary = pd.DataFrame(
        {"pc": pc_numbers, "eigenvalue": pca.eigenvalues, "explained": pca.explained_variance_ratio}
    )
    context.writer.write_table(PrincipalComponents, summary.assign(n_variants=variant_count))
    sample_values = (
        pd.DataFrame({"sample": sample_ids, "pc": pc, "value": pca.vectors[:, pc - 1]})
        for pc in pc_numbers
    )
    context.writer.write_table(Pcs, sample_values)
    densities = (  # PC 1 against PC 2, and PC 3 against PC 4
        compute_safe_density(pca.vectors[:, pc - 1], pca.vectors[:, pc]).assign(pc=pc)
        for pc in (1, 3)
        if pc < len(pc_numbers)
    )
    context.writer.write_table(PcDensities, densities)
    return len(pc_numbers)


def estimate_relatedness(
    context: AnalysisContext[Any], genotypes: FilteredGenotypes, variants: IntArray
) -> RelatednessResult:
    """Find the related pairs among the samples that pass QC.

    Args:
        context: A running analysis that depends on `qc` and has a `seed`.
        genotypes: The study's genotypes.
        variants: The indices of the variants to use.
    """
    search = partial(
        find_relatives,
        VariantSubset.from_source(genotypes.source, variants),
        genotypes.sample_indices,
        genotypes.chromosome_indices[variants],
        inbred=context.upstream.load(QC_METADATA).inbreeding > MAX_OUTBRED_INBREEDING,
        seed=context.settings.seed,
        runner=context.runner,
    )
    inputs = variants, genotypes.sample_indices, context.settings.seed
    return context.runner.run_shared(search, "related pairs", *inputs)


def _write_relatives(
    context: AnalysisContext[StructureSettings], genotypes: FilteredGenotypes, variants: IntArray
) -> tuple[int, int]:
    """Store the relatives, and return the numbers of related pairs and of unrelated samples."""
    sample_ids = genotypes.sample_ids.iloc[genotypes.sample_indices]
    relatedness = estimate_relatedness(context, genotypes, variants)
    id_array, pairs = sample_ids.to_numpy(), relatedness.pairs
    named_pairs = pairs.assign(sample_a=id_array[pairs["a"]], sample_b=id_array[pairs["b"]])
    context.writer.write_table(Relatives, named_pairs)
    context.writer.write_table(Unrelated, sample_ids[relatedness.is_unrelated].to_frame())
    duplicate_count, first_degree_count, second_degree_count = (
        int((pairs["degree"] == degree).sum()) for degree in DEGREE_THRESHOLDS
    )
    unrelated_count = int(relatedness.is_unrelated.sum())
    summary = {
        "n_samples": len(sample_ids),
        "n_variants": len(variants),
        "baseline": relatedness.baseline,
        "threshold": relatedness.threshold,
        "n_duplicates": duplicate_count,
        "n_first_degree": first_degree_count,
        "n_second_degree": second_degree_count,
        "n_unrelated": unrelated_count,
    }
    context.writer.write_table(Relatedness, pd.DataFrame([summary]))
    context.record_check("unrelated", pairs.empty, f"{len(pairs):,} pairs of samples are related.")
    return len(pairs), unrelated_count


def imply_structure_for(section: str) -> Callable[[dict[str, Any], Path], dict[str, Any]]:
    """Return a `get_implied_keys` function that adds `structure` to a study with `section`.

    A method that needs PCs and relatives uses it, so that they are computed only once.
    """
    return lambda sections, _: {"structure": {}} if section in sections else {}


def estimate_structure_seconds(settings: StructureSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    section = settings.structure
    pca_seconds = 1.5e-8 * size.count_genotypes(section.max_variants) * (section.pcs > 0)
    return pca_seconds + estimate_relatedness_seconds(size.sample_count) * section.relatedness


ANALYSIS = Analysis(
    name="structure",
    description="Principal components, related pairs, and a maximal set of unrelated samples.",
    group="inputs",
    order=100,
    settings=StructureSettings,
    trigger_keys=("structure", "qc"),
    requires=("genotypes", "qc"),
    checks={"unrelated": "No two samples are second-degree relatives or closer."},
    run=run_structure,
    estimate_cpu_seconds=estimate_structure_seconds,
)
