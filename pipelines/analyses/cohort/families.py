"""Relatives within a study, and sample splits that keep them together."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from compute.core.arrays import IntArray
from compute.core.chunks import create_chunk_rng
from compute.genotypes.blocks import thin_evenly
from compute.kinship.relatedness import RELATEDNESS_VARIANTS
from compute.stats.splits import split_samples
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.cohort.structure import (
    MIN_VARIANTS,
    RELATEDNESS_MIN_MAF,
    STRUCTURE_METADATA,
    estimate_relatedness,
)
from pipelines.framework.context import AnalysisContext
from warehouse.schema.structure import Relatives


def _reject_single_fold(fold_count: int) -> int:
    if fold_count == 1:
        raise ValueError("Give at least 2, or 0 for no cross-validation")
    return fold_count


FoldCount = Annotated[int, Field(ge=0, le=50), AfterValidator(_reject_single_fold)]


def load_related_pairs(context: AnalysisContext[Any], genotypes: FilteredGenotypes) -> pd.DataFrame:
    """Return the related pairs that `structure` stored, or find them if it is not a dependency.

    Args:
        context: A running analysis that has a `seed`.
        genotypes: The study's genotypes.

    Returns:
        Columns `a` and `b`, which index `genotypes.sample_indices`, and `degree`. If relatedness
        cannot be estimated, there are no rows and a note says so.
    """
    structure = context.upstream.load_optional(STRUCTURE_METADATA)
    if structure is None:
        is_common = genotypes.select_common_variants(RELATEDNESS_MIN_MAF)
        variants = thin_evenly(is_common, RELATEDNESS_VARIANTS)
        if len(variants) >= MIN_VARIANTS:
            return estimate_relatedness(context, genotypes, variants).pairs
    elif structure.related_pairs is not None:
        pairs = context.upstream["structure"].read_dataframe(Relatives)
        kept_ids = pd.Index(genotypes.sample_ids.iloc[genotypes.sample_indices])
        return pairs.assign(
            a=kept_ids.get_indexer(pairs["sample_a"]), b=kept_ids.get_indexer(pairs["sample_b"])
        )
    context.add_note("Relatedness is not known, so no samples are treated as relatives.")
    return pd.DataFrame(columns=["a", "b", "degree"])


def split_by_family(
    context: AnalysisContext[Any], genotypes: FilteredGenotypes, proportions: Sequence[float]
) -> IntArray:
    """Assign the samples at random to parts, with relatives in the same part.

    Args:
        context: A running analysis that has a `seed`.
        genotypes: The study's genotypes.
        proportions: The relative size of each part.

    Returns:
        Each genotyped sample's part, numbered from 0; or -1 if QC drops it.
    """
    pairs = load_related_pairs(context, genotypes)[["a", "b"]].to_numpy(np.int64)
    included_samples = genotypes.sample_indices
    rng = create_chunk_rng(context.settings.seed, "split")
    parts = np.full(len(genotypes.sample_ids), -1)
    parts[included_samples] = split_samples(len(included_samples), pairs, proportions, rng)
    return parts
