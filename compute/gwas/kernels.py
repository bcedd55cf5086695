"""The sums over samples that the association tests need, and their CPU implementation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from compute.calls import Calls
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.products import DosageMatrix
from compute.gwas.downdating import compute_partial_sums

LoadedDesign = Any  # a design matrix in the array type of the kernels that loaded it


@dataclass(frozen=True)
class RegressionSums:
    """Least-squares sums among the samples that have each variant's call.

    Fields have shape (n_variants,) unless stated. Traits are scaled to unit length.
    """

    n: FloatArray
    rank: IntArray  # of the covariates
    dosage_sum: FloatArray
    dosage_squares: FloatArray
    variance: FloatArray  # the dosages' sum of squares, adjusted for the covariates
    scores: FloatArray  # (n_variants, n_traits): adjusted dosages times adjusted traits
    trait_squares: FloatArray  # of the adjusted traits; broadcasts to the shape of `scores`


class GenotypeBlock(Protocol):
    """Consecutive variants, ready for products with a design matrix. A missing call is 0."""

    calls: Calls
    has_missing_calls: bool

    def compute_score_sums(self, design: LoadedDesign) -> tuple[FloatArray, FloatArray]:
        """Return the products with a design, and its sums over each variant's missing calls.

        Args:
            design: Shape (n_samples, n_columns). Its last column multiplies squared dosages.

        Returns:
            Two new arrays of shape (n_variants, n_columns).
        """

    def compute_regression_sums(
        self, design: LoadedDesign, is_included: BoolArray, rank: int
    ) -> RegressionSums:
        """Return each variant's least-squares sums among the samples that have its call.

        Args:
            design: An orthonormal covariate basis, residual traits of unit length, and two
                columns of ones. All are zero outside `is_included`.
            is_included: Shape (n_samples,): the samples that have the traits.
            rank: The number of covariate columns.
        """


class ScanKernels(Protocol):
    """Loads designs and genotypes on one device."""

    design_order: Literal["C", "F"]  # the memory layout in which to build a design

    def load_design(self, design: FloatArray) -> LoadedDesign:
        """Prepare a design matrix for products with many blocks.

        Args:
            design: Shape (n_samples, n_columns).
        """

    def load_blocks(self, blocks: Iterable[Calls]) -> Iterable[GenotypeBlock]:
        """Prepare a chunk's genotypes, in order. Blocks may be joined.

        Args:
            blocks: Consecutive variants.
        """


class NumbaKernels:
    """Implements `ScanKernels` on the CPU, without unpacking hard calls."""

    design_order: Literal["C", "F"] = "C"

    def load_design(self, design: FloatArray) -> FloatArray:
        """Return the design unchanged.

        Args:
            design: Shape (n_samples, n_columns).
        """
        return design

    def load_blocks(self, blocks: Iterable[Calls]) -> Iterable[GenotypeBlock]:
        """Prepare one block at a time.

        Args:
            blocks: Consecutive variants.
        """
        return map(NumbaBlock, blocks)


class NumbaBlock:
    """Implements `GenotypeBlock` on the CPU."""

    def __init__(self, calls: Calls) -> None:
        """Index the missing calls.

        Args:
            calls: Hard calls or dosages.
        """
        self._matrix = DosageMatrix(calls)
        self.calls = self._matrix.calls
        self.has_missing_calls = len(self._matrix.missing_samples) > 0

    def compute_score_sums(self, design: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the products with a design, and its sums over each variant's missing calls.

        Args:
            design: Its last column multiplies squared dosages.
        """
        products = self._matrix.multiply(design, squared_columns=1)
        return products, self._matrix.sum_over_missing(design)

    def compute_regression_sums(
        self, design: FloatArray, is_included: BoolArray, rank: int
    ) -> RegressionSums:
        """Return each variant's least-squares sums among the samples that have its call.

        Args:
            design: See `GenotypeBlock.compute_regression_sums`.
            is_included: Shape (n_samples,): the samples that have the traits.
            rank: The number of covariate columns.
        """
        products = self._matrix.multiply(design, squared_columns=1)
        dosage_sum, dosage_squares = products[:, -2], products[:, -1].copy()
        n, ranks, variance, scores, trait_squares = compute_partial_sums(
            design,
            is_included,
            rank,
            products[:, :-2].copy(),
            dosage_squares,
            self._matrix.missing_samples,
            self._matrix.missing_offsets,
        )
        return RegressionSums(n, ranks, dosage_sum, dosage_squares, variance, scores, trait_squares)
