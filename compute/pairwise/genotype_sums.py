"""Sums of sample weights within each genotype of each variant."""

import numpy as np

from compute.calls import Calls
from compute.genotypes.products import DosageMatrix
from compute.pairwise.dosage_sums import Float32Array, round_dosages


def sum_by_genotype(calls: Calls, weights: Float32Array) -> Float32Array:
    """Sum the weights of the samples with 0, 1 and 2 copies, and of those without a call.

    Args:
        calls: The genotypes. Dosages are rounded.
        weights: Shape (n_samples, k).

    Returns:
        Shape (4, n_variants, k).
    """
    matrix = DosageMatrix(round_dosages(calls))
    products = matrix.multiply(np.tile(weights, 2), squared_columns=weights.shape[1])
    linear, squared = np.hsplit(products, 2)
    one_copy, two_copies = 2 * linear - squared, (squared - linear) / 2
    missing = matrix.sum_over_missing(weights)
    no_copy = weights.sum(axis=0) - missing - one_copy - two_copies
    return np.array([no_copy, one_copy, two_copies, missing])
