"""Removal of samples with a missing call from a regression's normal equations (downdating)."""

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.compiled import kernel
from compute.genotypes.dosage_kernels import COLUMNS_PER_PASS, ROWS_PER_PASS, add_row_products
from compute.stats.covariates import COLLINEARITY_TOLERANCE


@kernel
def compute_partial_sums(
    design: FloatArray,
    is_included: BoolArray,
    rank: int,
    products: FloatArray,
    dosage_squares: FloatArray,
    missing_samples: NDArray[np.int32],
    missing_offsets: NDArray[np.int32],
) -> tuple[FloatArray, IntArray, FloatArray, FloatArray, FloatArray]:
    """Compute each variant's regression sums given the covariates, among samples with its call.

    A sample without a call is subtracted from the normal equations, which are then swept on the
    covariates.

    Args:
        design: One row per sample: an orthonormal covariate basis, then residual traits of unit
            length. All are zero outside `is_included`. Further columns are ignored.
        is_included: Shape (n_samples,): the samples that have the traits.
        rank: The number of covariate columns.
        products: Dosages times those columns, shape (n_variants, rank + n_traits).
        dosage_squares: Each variant's sum of squared dosages among the included samples.
        missing_samples: Sample indices of the missing calls, grouped by variant.
        missing_offsets: Where each variant's group starts, shape (n_variants + 1,).

    Returns:
        Per variant, the sample count, the covariates' rank and g'g; and per variant and trait, g'y
        and y'y. The dosages g and the traits y are adjusted for the covariates.
    """
    n_variants, n_columns = products.shape
    sample_counts = np.full(n_variants, float(is_included.sum()))
    ranks = np.full(n_variants, rank)
    variances = dosage_squares.copy()
    scores = products[:, rank:].copy()
    trait_squares = np.ones((n_variants, n_columns - rank))
    gram = np.empty((rank, n_columns))
    padded_gram = np.empty((rank + ROWS_PER_PASS, n_columns + COLUMNS_PER_PASS))
    variant_products = np.empty(n_columns)
    for variant in range(n_variants):
        start, stop = missing_offsets[variant], missing_offsets[variant + 1]
        if start == stop:
            for covariate in range(rank):
                variances[variant] -= products[variant, covariate] ** 2
            continue

        removed = _gather_samples(design, n_columns, missing_samples[start:stop], is_included)
        sample_counts[variant] -= removed.shape[1]
        padded_gram[:] = 0.0
        for first in range(0, rank, ROWS_PER_PASS):  # only the upper triangle is read
            add_row_products(removed[first:], removed, first, n_columns, padded_gram[first:])
        for covariate in range(rank):
            for column in range(n_columns):
                gram[covariate, column] = (covariate == column) - padded_gram[covariate, column]
        for column in range(rank, n_columns):
            removed_squares = 0.0
            for index in range(removed.shape[1]):
                removed_squares += removed[column, index] ** 2
            trait_squares[variant, column - rank] -= removed_squares

        for column in range(n_columns):
            variant_products[column] = products[variant, column]
        for covariate in range(rank):
            pivot = gram[covariate, covariate]
            if pivot <= COLLINEARITY_TOLERANCE:  # it varied only among the removed samples
                ranks[variant] -= 1
                continue
            variances[variant] -= variant_products[covariate] ** 2 / pivot
            _sweep_covariate(covariate, gram, variant_products, trait_squares[variant])
        for column in range(rank, n_columns):
            scores[variant, column - rank] = variant_products[column]
    return sample_counts, ranks, variances, scores, trait_squares


@kernel
def _gather_samples(
    design: FloatArray, n_columns: int, samples: NDArray[np.int32], is_included: BoolArray
) -> FloatArray:
    """Return the leading columns of `design` at the included `samples`, as padded rows."""
    included_count = 0
    for index in range(len(samples)):
        included_count += is_included[samples[index]]
    gathered, output_index = np.zeros((n_columns + ROWS_PER_PASS, included_count)), np.uint64(0)
    for index in range(len(samples)):
        sample = np.uint64(samples[index])
        if is_included[sample]:
            for column in range(n_columns):
                gathered[column, output_index] = design[sample, column]
            output_index += np.uint64(1)
    return gathered


@kernel
def _sweep_covariate(
    covariate: int, gram: FloatArray, variant_products: FloatArray, trait_squares: FloatArray
) -> None:
    """Eliminate one covariate from all later columns, in place."""
    rank, n_columns = gram.shape
    pivot = gram[covariate, covariate]
    for column in range(covariate + 1, n_columns):
        factor = gram[covariate, column] / pivot
        variant_products[column] -= factor * variant_products[covariate]
        if column < rank:
            for later_column in range(column, n_columns):
                gram[column, later_column] -= factor * gram[covariate, later_column]
        else:
            trait_squares[column - rank] -= factor * gram[covariate, column]
