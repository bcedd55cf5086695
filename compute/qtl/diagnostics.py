"""Checks of a cross and its map: duplicated samples, distorted and misplaced markers."""

import numpy as np
from scipy import special

from compute.core.arrays import FloatArray, IntArray
from compute.qtl.coding import correlate_markers
from compute.qtl.cross import (
    AA,
    AB,
    BB,
    FULL_SIB,
    NOT_AA,
    NOT_BB,
    ChromosomeCalls,
    Cross,
    is_inbred,
)

MIN_DUPLICATE_CONCORDANCE = 0.95
# On a small part of the genome, different offspring often have the same genotypes.
_MIN_DUPLICATE_CHROMOSOMES = 5
_MIN_SHARED_CALLS = 50
_MAX_REFERENCE_MARKERS = 1000
_MARKERS_PER_BLOCK = 200
_NEIGHBOUR_COUNT = 3  # on each side
_MIN_DISTANCE_CM = 30  # between a marker and a position that it can be said to belong to instead
_MIN_LINKAGE_CHI2 = 30
_MAX_LOCAL_R2_RATIO = 0.5


def find_duplicated_samples(cross: Cross) -> IntArray:
    """Return the pairs of samples of `cross` with nearly the same calls, shape (n_pairs, 2)."""
    if len(cross.chromosomes) < _MIN_DUPLICATE_CHROMOSOMES:
        return np.empty((0, 2), np.int64)
    calls = np.concatenate([chromosome.calls for chromosome in cross.chromosomes])
    calls = calls[:: 1 + len(calls) // _MAX_REFERENCE_MARKERS]

    def count_shared(is_counted: np.ndarray) -> np.ndarray:
        indicators = is_counted.astype(np.float32)
        return indicators.T @ indicators

    shared_counts = count_shared(calls <= BB)
    equal_counts = sum(count_shared(calls == code) for code in (AA, AB, BB))
    is_duplicate = equal_counts >= MIN_DUPLICATE_CONCORDANCE * shared_counts
    is_comparable = shared_counts >= max(_MIN_SHARED_CALLS, len(calls) / 2)
    return np.argwhere(np.triu(is_duplicate & is_comparable, 1))


def find_distorted_markers(cross: Cross) -> IntArray:
    """Return the variant indices of autosomal markers that depart from Mendelian proportions.

    Each marker of `cross` gets a chi-squared test, at a Bonferroni-corrected level of 0.05.
    """
    variants, p_values = [], []
    for chromosome in cross.chromosomes:
        if chromosome.is_x:
            continue
        expected = _compute_mendelian_proportions(cross.cross_type, chromosome)
        counts = np.stack([(chromosome.calls == code).sum(axis=1) for code in range(NOT_AA + 1)], 1)
        observed = counts[:, : BB + 1].astype(float)
        # At a dominant marker, only one homozygote can be told from the rest.
        for code, merged in ((NOT_AA, BB), (NOT_BB, AA)):
            is_dominant = counts[:, code] > 0
            for table in (observed, expected):
                table[is_dominant, AB] += table[is_dominant, merged]
                table[is_dominant, merged] = 0
            observed[:, AB] += counts[:, code]
        observed[~(expected > 0)] = 0
        expected = np.nan_to_num(expected) * observed.sum(axis=1, keepdims=True)
        chi2 = np.sum((observed - expected) ** 2 / np.where(expected > 0, expected, 1), axis=1)
        p_values += list(special.chdtrc(np.maximum((expected > 0).sum(axis=1) - 1, 1), chi2))
        variants += list(chromosome.variants)
    return np.array(variants, np.int64)[np.array(p_values) * len(p_values) < 0.05]


def _compute_mendelian_proportions(cross_type: str, chromosome: ChromosomeCalls) -> FloatArray:
    """Return the expected proportions of AA, AB and BB, shape (n_markers, 3), or NaN."""
    first = second = np.full(len(chromosome.calls), 0.5)
    if cross_type == FULL_SIB and chromosome.founders is not None:
        first, second = chromosome.founders.reshape(-1, 2, 2).mean(axis=2).T
    elif chromosome.founders is not None:
        first = second = chromosome.founders.mean(axis=1)
    elif cross_type == "bc":
        first = np.zeros(len(second))
    if is_inbred(cross_type):
        return np.c_[1 - first, 0 * first, first]
    return np.c_[(1 - first) * (1 - second), first + second - 2 * first * second, first * second]


def find_misplaced_markers(cross: Cross) -> IntArray:
    """Return the markers that are linked much more tightly to a distant region than to their own.

    Args:
        cross: The cross. X is not checked, since its markers are all correlated through sex.

    Returns:
        The variant index of each such marker and of its closest partner, shape (n_markers, 2).
    """
    autosomes = [chromosome for chromosome in cross.chromosomes if not chromosome.is_x]
    if not autosomes:
        return np.empty((0, 2), np.int64)
    dosages = np.concatenate([part.dosages - 1 for part in autosomes], dtype=np.float32)
    variants = np.concatenate([chromosome.variants for chromosome in autosomes])
    # On this axis, chromosomes are far apart.
    positions = np.concatenate([c.positions + 1e6 * index for index, c in enumerate(autosomes)])
    references = np.arange(0, len(dosages), 1 + len(dosages) // _MAX_REFERENCE_MARKERS)
    misplaced = []
    for start in range(0, len(dosages), _MARKERS_PER_BLOCK):
        markers = np.arange(start, min(start + _MARKERS_PER_BLOCK, len(dosages)))
        flanks = np.arange(max(start - _NEIGHBOUR_COUNT, 0), markers[-1] + _NEIGHBOUR_COUNT + 1)
        others = np.union1d(references, flanks[flanks < len(dosages)])
        correlations, counts = correlate_markers(dosages[markers], dosages[others])
        r2 = correlations**2
        is_linked = counts * r2 >= _MIN_LINKAGE_CHI2
        distances = np.abs(positions[markers, None] - positions[others])
        is_neighbour = (np.abs(markers[:, None] - others) <= _NEIGHBOUR_COUNT) & (distances < 1e5)
        is_local = (is_neighbour | (distances < _MIN_DISTANCE_CM)) & (markers[:, None] != others)
        distant_r2 = r2 * (is_linked & ~is_local & (markers[:, None] != others))
        # One distant partner is not enough, since that partner may be the misplaced marker.
        is_misplaced = (distant_r2 > 0).sum(axis=1) >= 2
        is_misplaced &= (r2 * is_local).max(axis=1) < _MAX_LOCAL_R2_RATIO * distant_r2.max(axis=1)
        partners = others[distant_r2.argmax(axis=1)]
        misplaced.append(np.c_[variants[markers], variants[partners]][is_misplaced])
    return np.concatenate(misplaced)
