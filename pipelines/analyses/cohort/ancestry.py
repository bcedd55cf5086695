"""The ancestry covariates of a method that has no mixed model."""

from typing import Any

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.blocks import thin_evenly
from compute.kinship.ancestry import find_shared_axes
from compute.kinship.groups import select_well_called
from compute.kinship.matrix import Kinship
from compute.kinship.pca import compute_principal_components
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.cohort.structure import MIN_VARIANTS
from pipelines.framework.context import AnalysisContext

MAX_ANCESTRY_PCS = 20
_MIN_SAMPLES_PER_PC = 10
_MAX_VARIANTS = 20_000
_MIN_MAF = 0.05
_MAX_R2 = 0.2


def compute_ancestry_pcs(
    context: AnalysisContext[Any],
    genotypes: FilteredGenotypes,
    sample_indices: IntArray,
    count: int | None,
) -> FloatArray:
    """Return principal components (PCs) of the genotypes, shape (len(sample_indices), n_pcs).

    Args:
        context: A running analysis that has a `seed`.
        genotypes: The study's genotypes.
        sample_indices: The samples to decompose, ascending.
        count: The number of PCs. None gives the axes that the PCs of two halves of the genome
            share, of which a single population or cross has none.
    """
    no_pcs = np.empty((len(sample_indices), 0))
    if count == 0:
        return no_pcs
    seed, runner = context.settings.seed, context.runner.without_checkpoints()
    call_rates = genotypes.variant_frame["call_rate"].to_numpy()
    is_usable = select_well_called(genotypes.select_common_variants(_MIN_MAF), call_rates)
    variants = genotypes.prune_by_ld(thin_evenly(is_usable, _MAX_VARIANTS), _MAX_R2, runner)

    def compute_pcs(subset: IntArray, pc_count: int) -> FloatArray:
        groups = genotypes.loco_groups[subset]
        kinship = Kinship.of(genotypes.source, subset, groups, sample_indices)
        return compute_principal_components(
            kinship, n_components=pc_count, seed=seed, runner=runner
        ).vectors

    if count is not None:
        return compute_pcs(variants, count)
    is_even = np.unique(genotypes.loco_groups[variants], return_inverse=True)[1] % 2 == 0
    if min(is_even.sum(), (~is_even).sum()) < MIN_VARIANTS:
        context.add_note("Ancestry is not adjusted for: too few common variants describe it.")
        return no_pcs
    max_count = min(MAX_ANCESTRY_PCS, len(sample_indices) // _MIN_SAMPLES_PER_PC)
    if not max_count:
        return no_pcs
    first, second = (compute_pcs(variants[is_half], max_count) for is_half in (is_even, ~is_even))
    axes = find_shared_axes(first, second, len(sample_indices) - 1)
    if axes.shape[1]:
        context.add_note(
            f"The samples have population structure, so {axes.shape[1]} principal component(s) of "
            "the genotypes adjust for ancestry."
        )
    return axes
