"""Orthonormal bases of QTL predictors, on which any number of responses share one product."""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel
from compute.stats.covariates import COVARIATE_TOLERANCE, build_covariate_projection

Float32Array = NDArray[np.float32]
_MIN_UNEXPLAINED = 1e-12  # bounds the LOD score of a perfect fit


def convert_to_lod(explained: FloatArray | Float32Array, sample_count: int) -> FloatArray:
    """Convert the `explained` proportions of the null model's residual sum of squares to LOD."""
    unexplained = np.maximum(1 - explained.astype(float), _MIN_UNEXPLAINED)
    return -sample_count / 2 * np.log10(unexplained)


def extend_basis(basis: FloatArray, covariates: FloatArray) -> FloatArray:
    """Add the columns `covariates` to an orthonormal `basis` that starts with the intercept."""
    if not covariates.size:
        return basis
    return build_covariate_projection(np.c_[basis[:, 1:], covariates], min_df=1).basis


def build_unit_responses(residuals: Float32Array, basis: FloatArray) -> Float32Array:
    """Residualize each column of `residuals` on the orthonormal `basis`, and give it length 1."""
    single_basis = basis.astype(np.float32)
    responses = residuals - single_basis @ (single_basis.T @ residuals)
    responses /= np.maximum(np.sqrt(np.einsum("sp,sp->p", responses, responses)), 1e-30)
    return responses


def permute_residuals(residuals: FloatArray, permutations: IntArray) -> Float32Array:
    """Return `residuals` at length 1, in the order of each column of `permutations`."""
    return (residuals / np.linalg.norm(residuals)).astype(np.float32)[permutations]


@kernel
def orthonormalize_rows(rows: FloatArray, fixed_rows: FloatArray) -> None:
    """Apply the Gram-Schmidt process in place. A row that the others span becomes zero.

    Args:
        rows: Shape (n_rows, n_samples).
        fixed_rows: Orthonormal or zero rows that the result is also orthogonal to.
    """
    sample_count = rows.shape[1]
    for row in range(len(rows)):
        original_ss = _multiply_rows(rows, row, rows, row)
        for fixed in range(len(fixed_rows)):
            _subtract_projection(rows, row, fixed_rows, fixed)
        for earlier in range(row):
            _subtract_projection(rows, row, rows, earlier)
        residual_ss = _multiply_rows(rows, row, rows, row)
        scale = residual_ss**-0.5 if residual_ss > COVARIATE_TOLERANCE * original_ss else 0.0
        for sample in range(sample_count):
            rows[row, sample] *= scale


@kernel
def orthonormalize_positions(predictors: FloatArray, fixed_rows: FloatArray) -> None:
    """Call `orthonormalize_rows` with `fixed_rows` on each position's `predictors`."""
    for position in range(len(predictors)):
        orthonormalize_rows(predictors[position], fixed_rows)


@kernel
def _multiply_rows(first: FloatArray, first_row: int, second: FloatArray, second_row: int) -> float:
    total = 0.0
    for sample in range(first.shape[1]):
        total += first[first_row, sample] * second[second_row, sample]
    return total


@kernel
def _subtract_projection(rows: FloatArray, row: int, basis: FloatArray, basis_row: int) -> None:
    coefficient = _multiply_rows(rows, row, basis, basis_row)
    for sample in range(rows.shape[1]):
        rows[row, sample] -= coefficient * basis[basis_row, sample]
