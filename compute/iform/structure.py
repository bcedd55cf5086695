"""Protect a forward search from population structure and relatedness.

Both make markers on different chromosomes correlate, which linkage does not. The strongest axes of
that correlation become covariates. What remains inflates each main effect's statistic in proportion
to the column's correlation with other chromosomes, as in LD score regression. Unrelated samples of
one population, and a single cross, have neither, so their search is unchanged.
"""

from dataclasses import replace

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.blocks import thin_evenly
from compute.iform.markers import MarkerColumns, StructureInflation
from compute.kinship.ancestry import find_shared_axes
from compute.kinship.groups import SEGMENT_COUNT
from compute.stats.covariates import COLLINEARITY_TOLERANCE, residualize

_REFERENCE_MARKERS = 1000
_MAX_AXES = 40
_SAMPLES_PER_AXIS = 12
_MIN_MEAN_EXCESS = 0.1  # of df × r² between chromosomes, whose expectation is 1 without structure
_MIN_EXCESS_Z = 4.0
_MIN_INDEPENDENT_MARKERS = 30  # a chromosome of a cross has about two per morgan


def split_single_chromosome(
    columns: MarkerColumns, chroms: IntArray, basis: FloatArray
) -> IntArray:
    """Return `chroms`, or segments of a study's only chromosome if its linkage is short in range.

    Args:
        columns: The candidate main effects.
        chroms: The chromosome index of each row of the dosage matrix.
        basis: An orthonormal basis of the intercept and covariates, shape (n_samples, rank).
    """
    if np.ptp(chroms[columns.variants]):
        return chroms
    _, markers = _select_reference_markers(columns, basis)
    mean_r2 = np.mean((markers @ markers.T) ** 2) - 1 / (basis.shape[0] - basis.shape[1])
    if mean_r2 > 1 / _MIN_INDEPENDENT_MARKERS:
        return chroms
    return np.arange(len(chroms)) * SEGMENT_COUNT // len(chroms)


def find_ancestry_axes(columns: MarkerColumns, chroms: IntArray, basis: FloatArray) -> FloatArray:
    """Return the axes that the principal components (PCs) of both halves of the genome share.

    Args:
        columns: The candidate main effects.
        chroms: The chromosome index of each row of the dosage matrix, ascending.
        basis: An orthonormal basis of the intercept and covariates, shape (n_samples, rank).

    Returns:
        Shape (n_samples, n_axes). There is no axis if all markers are on one chromosome.
    """
    indices, markers = _select_reference_markers(columns, basis)
    df = basis.shape[0] - basis.shape[1]
    marker_chroms = chroms[columns.variants[indices]]
    boundaries = np.flatnonzero(np.diff(marker_chroms)) + 1
    pc_count = min(_MAX_AXES, df // _SAMPLES_PER_AXIS)
    if not len(boundaries) or not pc_count:
        return basis[:, :0]
    split = boundaries[np.abs(boundaries - len(indices) / 2).argmin()]
    first, second = (_compute_pcs(half, pc_count) for half in np.split(markers, [split]))
    return find_shared_axes(first, second, df)


def attach_inflation(columns: MarkerColumns, chroms: IntArray, basis: FloatArray) -> MarkerColumns:
    """Return `columns` with their `inflation`, if different chromosomes correlate given `basis`.

    Args:
        columns: The candidate main effects.
        chroms: The chromosome index of each row of the dosage matrix.
        basis: An orthonormal basis of the intercept and covariates, shape (n_samples, rank).
    """
    indices, markers = _select_reference_markers(columns, basis)
    df = basis.shape[0] - basis.shape[1]
    column_chroms = chroms[columns.variants]
    marker_chroms = column_chroms[indices]
    is_unlinked = marker_chroms[:, None] != marker_chroms
    if not is_unlinked.any():
        return columns
    excess = df * (markers @ markers.T) ** 2 - 1
    # Linkage leaves few independent markers in a cross, which makes the mean excess noisy.
    independent_count = len(markers) ** 2 / max(excess[~is_unlinked].sum() / df, 1)
    min_excess = max(_MIN_MEAN_EXCESS, _MIN_EXCESS_Z * 2 / independent_count)
    if excess[is_unlinked].mean() < min_excess:
        return columns
    mean_excess = excess[~np.eye(len(markers), dtype=bool)].mean()

    weights = np.empty(len(columns.values))
    for start in range(0, len(weights), _REFERENCE_MARKERS):
        tile = slice(start, start + _REFERENCE_MARKERS)
        scores = df * (_normalize_rows(columns.values[tile], basis) @ markers.T) ** 2
        is_other = column_chroms[tile, None] != marker_chroms
        weights[tile] = np.mean(scores, axis=1, where=is_other) - 1
    inflation = StructureInflation(indices, np.maximum(weights, 0) / mean_excess)
    return replace(columns, inflation=inflation)


def _select_reference_markers(
    columns: MarkerColumns, basis: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return evenly spaced additive columns, and their values given `basis` with unit norm."""
    indices = thin_evenly(~columns.is_dominance, _REFERENCE_MARKERS)
    return indices, _normalize_rows(columns.values[indices], basis)


def _normalize_rows(values: FloatArray, basis: FloatArray) -> FloatArray:
    residuals = residualize(values.T, basis).T
    norms = np.linalg.norm(residuals, axis=1, keepdims=True)
    return residuals / np.maximum(norms, np.sqrt(COLLINEARITY_TOLERANCE))


def _compute_pcs(markers: FloatArray, count: int) -> FloatArray:
    """Return up to `count` orthonormal PCs by descending variance, shape (n_samples, n_pcs)."""
    eigenvalues, loadings = np.linalg.eigh(markers @ markers.T)
    leading = np.flatnonzero(eigenvalues > COLLINEARITY_TOLERANCE)[::-1][:count]
    return markers.T @ (loadings[:, leading] / np.sqrt(eigenvalues[leading]))
