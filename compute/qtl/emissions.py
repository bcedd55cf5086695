"""The probability of each marker call given the true genotype, with genotyping error."""

import numpy as np

from compute.core.arrays import FloatArray
from compute.qtl.cross import AA, AB, BB, CALL_CODE_COUNT, MISSING, NOT_AA, NOT_BB

# By call code, whether it is compatible with AA, AB and BB.
_IS_COMPATIBLE = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 1, 1]], bool)


def build_intercross_emissions(error_rate: float) -> FloatArray:
    """Return P(call | AA, AB or BB), shape (n_codes, 3), where errors split `error_rate` evenly."""
    emissions = np.where(_IS_COMPATIBLE, 1 - error_rate, error_rate / 2)
    is_partial = [NOT_BB, NOT_AA]
    emissions[is_partial] = np.where(_IS_COMPATIBLE[is_partial], 1 - error_rate / 2, error_rate)
    emissions[MISSING] = 1
    return emissions


def build_two_class_emissions(genotypes: tuple[int, int], error_rate: float) -> FloatArray:
    """Return P(call | genotype), shape (n_codes, 2). A call that fits both or neither is ignored.

    Args:
        genotypes: The two possible genotypes, such as `(AA, AB)` in a backcross.
        error_rate: The probability of calling one as the other.
    """
    is_compatible = _IS_COMPATIBLE[:, genotypes]
    is_informative = is_compatible.sum(axis=1, keepdims=True) == 1
    return np.where(is_informative, np.where(is_compatible, 1 - error_rate, error_rate), 1)


def build_inbred_founder_emissions(founders: FloatArray, error_rate: float) -> FloatArray:
    """Return P(call | founder) for inbred lines, shape (n_markers, n_codes, n_founders).

    Args:
        founders: Founder alleles, shape (n_markers, n_founders). An unknown one fits any call.
        error_rate: The probability of any call other than the founder's genotype.
    """
    by_allele = np.full((3, CALL_CODE_COUNT), error_rate)
    by_allele[0, AA] = by_allele[1, BB] = 1 - error_rate
    by_allele[2] = by_allele[:, MISSING] = 1
    return by_allele[_index_alleles(founders)].transpose(0, 2, 1)


def build_hemizygous_founder_emissions(founders: FloatArray, error_rate: float) -> FloatArray:
    """Return P(call | founder) for a male's X. Shapes are as for inbred lines."""
    by_allele = np.vstack([build_two_class_emissions((AA, BB), error_rate).T, np.ones(MISSING + 1)])
    return by_allele[_index_alleles(founders)].transpose(0, 2, 1)


def build_founder_pair_emissions(
    first: FloatArray, second: FloatArray, error_rate: float
) -> FloatArray:
    """Return P(call | pair of founders), shape (n_markers, n_codes, n_states).

    Args:
        first: The allele of each state's first founder, shape (n_markers, n_states), or NaN.
        second: The same for its second founder.
        error_rate: The probability of a wrong call.
    """
    by_genotype = build_intercross_emissions(error_rate).T
    by_single_allele = build_two_class_emissions((AA, BB), error_rate).T
    by_alleles = np.array(
        [
            [by_genotype[AA], by_genotype[AB], by_single_allele[0]],
            [by_genotype[AB], by_genotype[BB], by_single_allele[1]],
            [*by_single_allele, np.ones(CALL_CODE_COUNT)],
        ]
    )
    return by_alleles[_index_alleles(first), _index_alleles(second)].transpose(0, 2, 1)


def _index_alleles(alleles: FloatArray) -> np.ndarray:
    """Return 0 for allele A, 1 for B and 2 for an unknown allele."""
    return np.nan_to_num(alleles, nan=2).astype(np.intp)
