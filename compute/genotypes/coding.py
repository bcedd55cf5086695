"""Genotype codings for regression (additive, dominance and products), and genotype classes."""

from itertools import combinations
from typing import Literal

import numpy as np

from compute.core.arrays import BoolArray, DosageArray, FloatArray
from compute.genotypes.blocks import impute_mean_dosage

# "genotypic" makes a variant a factor. It has no single column: see `compute.terms.genotypic`.
Coding = Literal["additive", "dominance", "genotypic"]


def encode_additive(dosages: DosageArray) -> FloatArray:
    """Centre each variant's dosages, with 0 for a missing genotype.

    Args:
        dosages: Shape (n_variants, n_samples).
    """
    centred = impute_mean_dosage(dosages)
    centred -= centred.mean(axis=1, keepdims=True)
    centred[np.isnan(dosages)] = 0
    return centred


def encode_heterozygous(dosages: DosageArray) -> DosageArray:
    """Return 1 for a heterozygote and 0 for a homozygote, interpolating for uncertain dosages.

    Args:
        dosages: Diploid dosages of any shape. NaN is preserved.
    """
    return 1 - np.abs(dosages - 1)


def encode_dominance(dosages: DosageArray) -> FloatArray:
    """Return the dominance deviation: heterozygosity, residualized on the additive coding.

    It is 0 for a variant that has only two genotype classes.

    Args:
        dosages: Shape (n_variants, n_samples).
    """
    additive = encode_additive(dosages)
    dominance = encode_additive(encode_heterozygous(dosages))
    slopes = np.vecdot(additive, dominance) / np.maximum(np.vecdot(additive, additive), 1e-300)
    dominance -= slopes[:, None] * additive
    exceeds_rounding_error = np.abs(dominance).max(axis=1, keepdims=True) > 1e-6
    return dominance * exceeds_rounding_error


def _encode_variants(dosages: DosageArray, coding: tuple[Coding, ...]) -> FloatArray:
    is_dominance = np.equal(coding, "dominance")[:, None]
    return np.where(is_dominance, encode_dominance(dosages), encode_additive(dosages))


def build_product_terms(
    dosages: DosageArray, coding: tuple[Coding, ...]
) -> tuple[list[tuple[int, ...]], FloatArray]:
    """Build the design columns of an interaction and of all its lower-order terms.

    Args:
        dosages: The interacting variants, shape (n_variants, n_samples).
        coding: The coding of each variant.

    Returns:
        Every non-empty subset of the variant indices, by increasing size so that the full
        interaction is last; and the product for each, shape (n_samples, n_terms).
    """
    factors = _encode_variants(dosages, coding)
    terms: list[tuple[int, ...]] = []
    for order in range(1, len(dosages) + 1):
        terms += combinations(range(len(dosages)), order)
    return terms, np.column_stack([factors[list(term)].prod(axis=0) for term in terms])


def count_genotype_classes(dosages: DosageArray) -> np.ndarray:
    """Count the samples whose dosage rounds to 0, 1 and 2, as shape (n_variants, 3).

    Args:
        dosages: Shape (n_variants, n_samples).
    """
    rounded = np.rint(dosages)
    return np.column_stack([np.count_nonzero(rounded == copies, axis=1) for copies in range(3)])


def dichotomize_genotypes(dosages: DosageArray) -> BoolArray:
    """Split each variant into two classes, by merging the rarer homozygote with the heterozygotes.

    Args:
        dosages: Shape (n_variants, n_samples).

    Returns:
        True for the class with more effect alleles. A missing genotype is False.
    """
    class_counts = count_genotype_classes(dosages)
    cutoffs = np.where(class_counts[:, 2] > class_counts[:, 0], 1, 0).astype(np.int8)
    return np.rint(dosages) > cutoffs[:, None]


def count_smallest_cell(dosages: DosageArray, coding: tuple[Coding, ...] | None = None) -> int:
    """Return the smallest count in the contingency table of some dichotomized variants.

    Args:
        dosages: Shape (n_variants, n_samples). Samples with a missing genotype are excluded.
        coding: The coding of each variant, additive by default. A dominance-coded variant is split
            into heterozygotes and homozygotes, and any other by `dichotomize_genotypes`.
    """
    dosages = dosages[:, ~np.isnan(dosages).any(axis=0)]
    is_dominance = np.equal(coding or ("additive",), "dominance")[:, None]
    is_heterozygous = encode_heterozygous(dosages) > 0.5
    classes = np.where(is_dominance, is_heterozygous, dichotomize_genotypes(dosages))
    cell_indices = 2 ** np.arange(len(classes)) @ classes
    return int(np.bincount(cell_indices, minlength=2 ** len(classes)).min())
