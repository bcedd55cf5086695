"""The variants of the GRM, and the groups of them that a mixed-model scan leaves out in turn."""

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.kinship.matrix import MAX_EXCLUDED_PROPORTION

MAX_SEPARATE_CHROMOSOMES = 50
SCAFFOLD_GROUP_COUNT = 20
SEGMENT_COUNT = 5
MIN_CALL_RATE = 0.9
_SUFFICIENT_VARIANT_COUNT = 1000


def select_well_called(is_eligible: BoolArray, call_rates: FloatArray) -> BoolArray:
    """Restrict a mask of variants to those with `MIN_CALL_RATE`, unless too few would remain.

    Variants that whole batches lack make the GRM describe the batches and not only ancestry.

    Args:
        is_eligible: Whether each variant could be in the GRM.
        call_rates: Each variant's proportion of samples with a call.
    """
    is_well_called = is_eligible & (call_rates >= MIN_CALL_RATE)
    is_sufficient = is_well_called.sum() >= min(_SUFFICIENT_VARIANT_COUNT, is_eligible.sum() / 2)
    return is_well_called if is_sufficient else is_eligible


def assign_loco_groups(
    chroms: IntArray, is_grm_variant: BoolArray, is_autosomal: BoolArray
) -> IntArray:
    """Return the group that is left out of the GRM when each variant is tested.

    A group is normally a chromosome (leave one chromosome out, LOCO). A chromosome with nearly all
    the GRM's variants is split into `SEGMENT_COUNT` segments, because nothing would remain without
    it. More than `MAX_SEPARATE_CHROMOSOMES` scaffolds are merged into about `SCAFFOLD_GROUP_COUNT`
    groups, because each group costs one fit of the null model.

    Args:
        chroms: Each variant's chromosome index. A chromosome's variants are consecutive.
        is_grm_variant: Whether each variant can be in the GRM.
        is_autosomal: Whether each variant is autosomal. No group mixes the two kinds.

    Returns:
        Group indices, ascending from 0.
    """
    if not is_grm_variant.any():
        is_grm_variant = np.ones(len(chroms), bool)
    proportion_before = (np.cumsum(is_grm_variant) - is_grm_variant) / is_grm_variant.sum()
    chromosome_proportions = np.bincount(chroms, is_grm_variant) / is_grm_variant.sum()
    starts_group = _find_changes(chroms)
    if starts_group.sum() >= MAX_SEPARATE_CHROMOSOMES:
        chromosome_starts = np.maximum.accumulate(np.arange(len(chroms)) * starts_group)
        bins = np.floor(proportion_before[chromosome_starts] * SCAFFOLD_GROUP_COUNT)
        starts_group = _find_changes(bins) | _find_changes(is_autosomal)
    is_dominant = chromosome_proportions[chroms] > MAX_EXCLUDED_PROPORTION
    segments = np.minimum(np.floor(proportion_before * SEGMENT_COUNT), SEGMENT_COUNT - 1)
    return np.cumsum(starts_group | (is_dominant & _find_changes(segments)))


def _find_changes(values: np.ndarray) -> BoolArray:
    """Return whether each element differs from its predecessor; False for the first."""
    return np.append(False, values[1:] != values[:-1])
