"""`pairwise.variants: vqtl`, which pairs each trait's significant variance effects."""

from collections.abc import Sized

import numpy as np

from compute.core.arrays import IntArray
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.analyses.pairwise.settings import PairwiseSettings
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import VARIANCE_HITS
from warehouse.common.errors import InterlociError


def require_vqtl(provided: Sized) -> None:
    """Raise `InterlociError` if `provided`, the results of `VARIANCE_HITS`, is empty."""
    if not provided:
        raise InterlociError("`pairwise.variants: vqtl` needs a `vqtl` section. Add `vqtl: {}`.")


def select_variance_hits(
    context: AnalysisContext[PairwiseSettings],
    genotypes: FilteredGenotypes,
    eligible: IntArray,
    traits: list[str],
) -> dict[str, IntArray]:
    """Return the pruned hits of each of `traits` that has any, with a note on each other trait.

    Args:
        context: The running `pairwise` analysis.
        genotypes: The study's genotypes.
        eligible: The indices of the variants that reach `pairwise.min_maf`.
        traits: The traits of the pair scan.
    """
    provided = context.upstream.load_all(VARIANCE_HITS)
    require_vqtl(provided)
    (variant_ids,) = provided.values()
    r2, runner, hits = context.settings.pairwise.r2, context.runner.without_checkpoints(), {}
    for trait in traits:
        significant = genotypes.find_variant_indices(variant_ids.get(trait, []))
        variants = np.intersect1d(significant, eligible)
        if len(variants):
            hits[trait] = genotypes.prune_by_ld(variants, r2, runner)
        else:
            note = "Skipped: it has no significant variance effect that reaches `pairwise.min_maf`."
            context.add_note(note, trait=trait)
    return hits
