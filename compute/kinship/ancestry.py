"""Find the axes of ancestry: the directions that two halves of the genome share.

A principal component (PC) of one half reflects ancestry only if the other half varies along it too.
A PC that reflects linkage, as in a single cross, or sampling noise does not replicate in that way.
"""

import numpy as np

from compute.core.arrays import FloatArray

_NULL_CORRELATION_MARGIN = 3.0  # in units of 1 / sqrt(df), above the expected largest correlation


def find_shared_axes(first_pcs: FloatArray, second_pcs: FloatArray, df: int) -> FloatArray:
    """Return the canonical variates of two sets of PCs whose correlation exceeds chance.

    Chance correlations grow with the number of PCs, which hides a weak axis. The leading half,
    quarter and so on of the PCs are therefore tested too, and the largest set of axes is returned.

    Args:
        first_pcs: Orthonormal PCs of one half of the genome, by descending variance, shape
            (n_samples, n_pcs).
        second_pcs: The same for variants that are not linked to that half.
        df: The number of samples, less the rank of what the genotypes were adjusted for.

    Returns:
        Orthonormal axes, shape (n_samples, n_axes).
    """
    pc_count = max(first_pcs.shape[1], second_pcs.shape[1])
    subset_sizes = (pc_count >> halvings for halvings in range(pc_count.bit_length()))
    candidates = (
        _select_canonical_variates(first_pcs[:, :size], second_pcs[:, :size], df)
        for size in subset_sizes
    )
    return max(candidates, key=lambda axes: axes.shape[1], default=first_pcs)


def _select_canonical_variates(first: FloatArray, second: FloatArray, df: int) -> FloatArray:
    left, correlations, right = np.linalg.svd(first.T @ second, full_matrices=False)
    # The largest canonical correlation of independent subspaces (Wachter, 1980).
    ratios = np.array([first.shape[1], second.shape[1]]) / df
    null_limit = np.sqrt(ratios * (1 - ratios[::-1])).sum()
    is_shared = correlations > null_limit + _NULL_CORRELATION_MARGIN / np.sqrt(df)
    return ((first @ left + second @ right.T) / np.sqrt(2 + 2 * correlations))[:, is_shared]
