"""A Cholesky factorization of a mixed model's covariance, for tens of thousands of samples.

It has single precision, as the iterative solver's products do, and holds only the lower triangle.
LAPACK's routines would take twice the memory, and SciPy calls them without releasing the GIL.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray
from compute.kinship.matrix import Kinship
from compute.mixed.null import NullModel

MAX_SAMPLES = 32_000  # at which the GRM and each factor take 2 GB
_BLOCK_SAMPLES = 1024
_BATCH_VARIANTS = 512
# CPU seconds per multiplication and addition: in a dense product, and in one with packed genotypes.
_DENSE_SECONDS, _PACKED_SECONDS = 3e-11, 1.8e-11

# Consecutive blocks of rows of a matrix. Each has the columns up to its own last row.
RowBlocks = list[NDArray[np.float32]]


def is_factorization_faster(kinship: Kinship, ratio: float, column_count: int) -> bool:
    """Return whether a factorization solves `column_count` columns sooner than iterating does.

    Args:
        kinship: The GRM.
        ratio: The ratio of genetic to residual variance.
        column_count: The number of columns that will be solved.
    """
    n, m = len(kinship.samples), kinship.count_variants()
    # The largest eigenvalue of the GRM of unrelated samples is about (1 + sqrt(n / m))².
    iteration_count = 1 + 4.5 * np.sqrt(ratio) * (1 + np.sqrt(n / m))
    iterative_seconds = _PACKED_SECONDS * column_count * iteration_count * 2 * n * m
    dense_seconds = _DENSE_SECONDS * n**2 * (m / 2 + n / 6 + column_count)
    return n <= MAX_SAMPLES and dense_seconds < iterative_seconds


def compute_grm_blocks(kinship: Kinship) -> RowBlocks:
    """Return the whole-genome GRM of `kinship.samples`."""
    n = len(kinship.samples)
    blocks = [
        np.zeros((min(_BLOCK_SAMPLES, n - start), min(start + _BLOCK_SAMPLES, n)), np.float32)
        for start in range(0, n, _BLOCK_SAMPLES)
    ]
    scale = kinship.sample_scale[kinship.samples] / np.sqrt(kinship.count_variants())
    for variant_block in kinship.blocks:
        for start in range(0, len(variant_block.matrix), _BATCH_VARIANTS):
            variants = slice(start, start + _BATCH_VARIANTS)
            standardized = variant_block.standardize_genotypes(kinship.samples, variants)
            genotypes = np.multiply(standardized, scale, dtype=np.float32)
            for block in blocks:
                rows = _get_rows(block)
                block += genotypes[:, rows].T @ genotypes[:, : rows.stop]
    return blocks


def _get_rows(block: NDArray[np.float32]) -> slice:
    return slice(block.shape[1] - len(block), block.shape[1])


@dataclass(frozen=True)
class BlockedFactor:
    """The lower Cholesky factor of I + ratio * the weighted GRM.

    Attributes:
        blocks: Its rows, except that each block on the diagonal is replaced by its inverse.
        basis: The weighted covariates, which are orthonormal.
        solved_basis: Those times the inverse of the factorized matrix.
    """

    blocks: RowBlocks
    basis: FloatArray
    solved_basis: FloatArray

    @classmethod
    def from_grm(
        cls, grm: RowBlocks, indices: IntArray, null_model: NullModel, ratio: float
    ) -> "BlockedFactor":
        """Factorize a trait's covariance.

        Args:
            grm: From `compute_grm_blocks`.
            indices: The rows of `grm` that the trait's samples have, in ascending order.
            null_model: The independent fit, which gives the weights and the covariates.
            ratio: The ratio of genetic to residual variance.
        """
        weights = (np.sqrt(ratio) * null_model.root_weights).astype(np.float32)
        blocks: RowBlocks = []
        for grm_block in grm:
            grm_rows = _get_rows(grm_block)
            start, stop = np.searchsorted(indices, [grm_rows.start, grm_rows.stop])
            block = grm_block[indices[start:stop] - grm_rows.start].take(indices[:stop], axis=1)
            block *= weights[:stop]
            block *= weights[start:stop, None]
            for earlier in blocks:
                rows = _get_rows(earlier)
                solved_terms = block[:, : rows.start] @ earlier[:, : rows.start].T
                block[:, rows] = (block[:, rows] - solved_terms) @ earlier[:, rows].T
            remainder = block[:, start:] - block[:, :start] @ block[:, :start].T
            block[:, start:] = np.linalg.inv(np.linalg.cholesky(np.eye(stop - start) + remainder))
            blocks.append(block)
        return cls(blocks, null_model.basis, _substitute(blocks, null_model.basis))

    def solve_columns(self, columns: FloatArray) -> FloatArray:
        """Return what `IterativeSolver.solve_columns` does for `columns`, given the covariates."""
        solved = _substitute(self.blocks, columns)
        coefficients = np.linalg.solve(self.basis.T @ self.solved_basis, self.basis.T @ solved)
        return solved - self.solved_basis @ coefficients


def _substitute(blocks: RowBlocks, columns: FloatArray) -> FloatArray:
    """Multiply `columns` by the inverse of the matrix that `blocks` factorizes."""
    values = np.array(columns, np.float32, order="C")
    for block in blocks:
        rows = _get_rows(block)
        solved_terms = block[:, : rows.start] @ values[: rows.start]
        values[rows] = block[:, rows] @ (values[rows] - solved_terms)
    for block in reversed(blocks):
        rows = _get_rows(block)
        values[rows] = block[:, rows].T @ values[rows]
        values[: rows.start] -= block[:, : rows.start].T @ values[rows]
    return values.astype(float)
