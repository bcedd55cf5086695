"""`DosageMatrix`: matrix products with a block of genotypes, without unpacking hard calls."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from compute.calls import Calls
from compute.core.compiled import ROW_BYTES
from compute.genotypes.blocks import iter_dosage_tiles
from compute.genotypes.dosage_kernels import find_missing_dosages, multiply_dosages
from compute.genotypes.product_kernels import (
    add_rows_at_missing_calls,
    allocate_aligned_rows,
    find_missing_calls,
    sum_over_samples,
    sum_over_variants,
)

FloatMatrix = NDArray[Any]  # float32 or float64

_MIN_TILE_VARIANTS = 64
# Above this rate, the lookup kernels sum over the missing calls faster than a list of them does.
_MAX_SPARSE_MISSING_RATE = 0.125


class DosageMatrix:
    """A block of genotypes as a matrix G of shape (n_variants, n_samples), with 0 where missing.

    Every product has the precision of its weights, float32 or float64.

    Attributes:
        calls: The packed genotypes.
        missing_samples: The sample index of every missing genotype, ordered by variant.
        missing_offsets: Shape (n_variants + 1,). The missing genotypes of variant v are
            `missing_samples[missing_offsets[v] : missing_offsets[v + 1]]`.
    """

    def __init__(self, calls: Calls) -> None:
        """Index the missing genotypes of a block.

        Args:
            calls: Hard calls or dosages.
        """
        self.calls = calls
        if calls.is_hard_called:
            self._words = calls.to_words(copy=False)
            # Keep a view of the padded copy, so that the original can be freed.
            packed = self._words.view(np.uint8)[:, : calls.packed.shape[1]]
            self.calls = Calls(packed, calls.n_samples)
            self.missing_samples, self.missing_offsets = find_missing_calls(self._words)
        else:
            self._codes = calls.to_dosage_codes()
            self.missing_samples, self.missing_offsets = find_missing_dosages(self._codes)

    def __len__(self) -> int:
        return len(self.calls)

    def multiply(self, weights: FloatMatrix, *, squared_columns: int = 0) -> FloatMatrix:
        """Return `G @ weights`, shape (n_variants, k).

        Args:
            weights: Shape (n_samples, k).
            squared_columns: The number of final columns that multiply the squared dosages instead.
        """
        n_columns = weights.shape[1]
        n_linear = n_columns - squared_columns
        if not self.calls.is_hard_called:
            products = multiply_dosages(self._codes, np.ascontiguousarray(weights), n_linear)
            return products.astype(weights.dtype)
        n_lanes = ROW_BYTES // weights.itemsize
        n_panels = (n_columns + n_lanes - 1) // n_lanes
        sums = allocate_aligned_rows(n_panels * len(self), np.empty((0, 0, 0), weights.dtype))
        sums = sums.reshape(n_panels, len(self), n_lanes)
        sum_over_samples(self._words, np.ascontiguousarray(weights), n_linear, sums)
        return sums.transpose(1, 0, 2).reshape(len(self), -1)[:, :n_columns]

    def multiply_centred(self, weights: FloatMatrix, mean: FloatMatrix) -> FloatMatrix:
        """Return `(G - mean) @ weights`, in which a missing genotype contributes 0.

        Args:
            weights: Shape (n_samples, k).
            mean: The value to subtract from each variant, shape (n_variants,).
        """
        column_sums = np.ones(len(weights), weights.dtype) @ weights
        return self.multiply(weights) + mean[:, None] * (
            self.sum_over_missing(weights) - column_sums
        )

    def multiply_centred_transposed(self, weights: FloatMatrix, mean: FloatMatrix) -> FloatMatrix:
        """Return `(G - mean).T @ weights`, in which a missing genotype contributes 0.

        Args:
            weights: Shape (n_variants, k).
            mean: The value to subtract from each variant, shape (n_variants,).
        """
        product = self.multiply_transposed(weights) - mean @ weights
        if self._missing_indicators is not None:
            return product + self._missing_indicators.multiply_transposed(mean[:, None] * weights)
        if len(self.missing_samples):
            product = _pad_to_panels(product)
            terms = _pad_to_panels((mean[:, None] * weights).astype(product.dtype))
            add_rows_at_missing_calls(self._missing_calls, terms, product, True)
        return product[:, : weights.shape[1]]

    def multiply_transposed(self, weights: FloatMatrix) -> FloatMatrix:
        """Return `G.T @ weights`, shape (n_samples, k).

        Args:
            weights: Shape (n_variants, k).
        """
        if not self.calls.is_hard_called:
            return self._multiply_transposed_dosages(weights)
        n_samples, n_columns = self.calls.n_samples, weights.shape[1]
        n_lanes = ROW_BYTES // weights.itemsize
        if n_columns > n_lanes:
            # The later columns are often sparse, as a PRS's strict p-value thresholds are.
            has_later_weight = weights[:, n_lanes:].any(axis=1)
            if has_later_weight.mean() < 0.5:
                later_sums = np.zeros((n_samples, n_columns - n_lanes), weights.dtype)
                if has_later_weight.any():
                    submatrix = DosageMatrix(self.calls[np.flatnonzero(has_later_weight)])
                    later_sums = submatrix.multiply_transposed(weights[has_later_weight, n_lanes:])
                return np.hstack([self.multiply_transposed(weights[:, :n_lanes]), later_sums])
        panels = _pad_to_panels(weights).reshape(len(self), -1, n_lanes)
        sums = np.zeros((32 * self._words.shape[1], *panels.shape[1:]), weights.dtype)
        sum_over_variants(self._words, np.ascontiguousarray(panels.transpose(1, 0, 2)), sums)
        return sums.reshape(len(sums), -1)[:n_samples, :n_columns]

    def _multiply_transposed_dosages(self, weights: FloatMatrix) -> FloatMatrix:
        product = np.zeros((self.calls.n_samples, weights.shape[1]), weights.dtype)
        offset = 0
        for tile in iter_dosage_tiles(self.calls, min_variants=_MIN_TILE_VARIANTS):
            product += np.fmax(tile, 0).T @ weights[offset : offset + len(tile)]
            offset += len(tile)
        return product

    def build_missing_matrix(self, fill_values: FloatMatrix) -> sparse.csr_array:
        """Return a sparse matrix, shaped like G, that is nonzero only at the missing genotypes.

        Args:
            fill_values: The value at each variant's missing genotypes, shape (n_variants,).
        """
        values = np.repeat(fill_values, np.diff(self.missing_offsets))
        shape = (len(self), self.calls.n_samples)
        return sparse.csr_array((values, self.missing_samples, self.missing_offsets), shape)

    def sum_over_missing(self, weights: FloatMatrix) -> FloatMatrix:
        """Sum weights over the samples in which each variant is missing, to shape (n_variants, k).

        Args:
            weights: Shape (n_samples, k).
        """
        if self._missing_indicators is not None:
            return self._missing_indicators.multiply(weights)
        if not len(self.missing_samples):
            return np.zeros((len(self), weights.shape[1]), weights.dtype)
        padded = _pad_to_panels(weights)
        sums = np.zeros((len(self), padded.shape[1]), weights.dtype)
        add_rows_at_missing_calls(self._missing_calls, sums, padded, False)
        return sums[:, : weights.shape[1]]

    @property
    def _missing_calls(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return self.missing_samples, self.missing_offsets

    @cached_property
    def _missing_indicators(self) -> "DosageMatrix | None":
        """Hard calls that are 1 where G is missing, or None if their list is faster."""
        max_count = _MAX_SPARSE_MISSING_RATE * len(self) * self.calls.n_samples
        if not self.calls.is_hard_called or len(self.missing_samples) <= max_count:
            return None
        packed = self.calls.packed
        indicators = (packed & (packed >> 1) & 0x55).astype(np.uint8, copy=False)
        return DosageMatrix(Calls(indicators, self.calls.n_samples))


def _pad_to_panels(matrix: FloatMatrix) -> FloatMatrix:
    """Return `matrix` as a contiguous array, with columns of zeros up to a whole panel."""
    if padding := -matrix.shape[1] % (ROW_BYTES // matrix.itemsize):
        matrix = np.pad(matrix, [(0, 0), (0, padding)])
    return np.ascontiguousarray(matrix)
