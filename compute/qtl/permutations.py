"""Stratified permutations, and the thresholds and p-values that their maxima give."""

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import create_chunk_rng

_MIN_STRATUM_SIZE = 10
_MIN_CALL_RATE_DIFFERENCE = 0.1  # between the means of two strata
_TIE_TOLERANCE = 1e-4  # in LOD units; permuted statistics are computed in single precision


def stratify_samples(call_rates: FloatArray, x_groups: IntArray) -> IntArray:
    """Number the strata within which traits are exchangeable under the null hypothesis.

    Under selective genotyping, the densely typed samples have more variable traits, so that free
    permutations give too low a threshold (Manichaikul et al., Genetics 177:1963, 2007).

    Args:
        call_rates: Each sample's proportion of markers with a call.
        x_groups: Each sample's group by sex and cross direction, or a constant.
    """
    call_rate_classes = np.searchsorted(_find_cutpoints(np.sort(call_rates)), call_rates)
    return np.unique(np.c_[call_rate_classes, x_groups], axis=0, return_inverse=True)[1].ravel()


def _find_cutpoints(rates: FloatArray) -> list[float]:
    """Split ascending `rates` recursively where the variance between the two parts is largest."""
    sizes = np.arange(_MIN_STRATUM_SIZE, len(rates) - _MIN_STRATUM_SIZE + 1)
    sizes = sizes[rates[sizes] > rates[sizes - 1]]
    if not len(sizes):
        return []
    lower_sums = np.cumsum(rates)[sizes - 1]
    differences = (rates.sum() - lower_sums) / (len(rates) - sizes) - lower_sums / sizes
    best = np.argmax(differences**2 * sizes * (len(rates) - sizes))
    if differences[best] < _MIN_CALL_RATE_DIFFERENCE:
        return []
    lower, upper = np.split(rates, [sizes[best]])
    return [*_find_cutpoints(lower), (lower[-1] + upper[0]) / 2, *_find_cutpoints(upper)]


def draw_permutations(strata: IntArray, count: int, seed: int) -> IntArray:
    """Return `count` permutations within `strata`, as the columns of an array of sample indices."""
    rng = create_chunk_rng(seed, "qtl permutations")
    permutations = np.empty((len(strata), count), np.int64)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        permutations[members] = rng.permuted(np.tile(members, (count, 1)), axis=1).T
    return permutations


def compute_permutation_p(statistics: FloatArray, maxima: FloatArray) -> FloatArray:
    """Return the genome-wide p-value of each of `statistics`, given each permutation's maximum.

    The data count as one permutation, so p is never 0. It is NaN if `maxima` is empty.
    """
    if not len(maxima):
        return np.full(np.shape(statistics), np.nan)
    exceeding_counts = len(maxima) - np.searchsorted(np.sort(maxima), statistics - _TIE_TOLERANCE)
    return (1 + exceeding_counts) / (1 + len(maxima))


def compute_permutation_threshold(maxima: FloatArray, alpha: float) -> float:
    """Return the statistic above which p is at most `alpha`, or NaN if `maxima` are too few."""
    rank = int(alpha * (len(maxima) + 1) + 1e-9)
    return float(np.sort(maxima)[-rank]) + _TIE_TOLERANCE if rank else np.nan
