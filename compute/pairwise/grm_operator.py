"""The matrix of the marginal epistasis test as an operator, for cohorts too large to form it.

It is the doubly centred genetic relationship matrix (GRM) without one chromosome, with zeros on
its diagonal. Its memory and the time of a product are linear in the number of samples.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.core.arrays import ByteArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.compiled import kernel
from compute.kinship.matrix import NO_CHROMOSOME, GrmBlock, Kinship

VECTOR_COUNT = 16  # a product with this many vectors takes as long as with one
_SUBSPACE_ITERATIONS = 4


@dataclass(frozen=True)
class Spectrum:
    """A summary of a symmetric matrix's eigenvalues.

    Attributes:
        vectors: Approximate leading eigenvectors, shape (n_samples, `VECTOR_COUNT`).
        values: Their eigenvalues, and two values that stand for all the others.
        multiplicities: The number of eigenvalues that each of `values` stands for.
    """

    vectors: FloatArray
    values: FloatArray
    multiplicities: FloatArray


@dataclass(frozen=True)
class OffDiagonalGrm:
    """The operator among some samples.

    Attributes:
        kinship: The GRM.
        samples: The sample index of each row and column.
        runner: Runs the products, on local threads.
    """

    kinship: Kinship
    samples: IntArray
    runner: Runner

    def multiply_vectors(self, vectors: FloatArray, chrom: int = NO_CHROMOSOME) -> FloatArray:
        """Multiply `vectors`, shape (n_samples, k), by the matrix without chromosome `chrom`."""
        chrom = self.kinship.get_excluded_chromosome(chrom)
        product = self.kinship.multiply_vectors(
            self.samples,
            vectors - vectors.mean(axis=0),
            self.runner,
            np.full(vectors.shape[1], chrom),
        )
        return product - product.mean(axis=0) - self._diagonals[chrom][:, None] * vectors

    def estimate_spectrum(self, rng: np.random.Generator) -> Spectrum:
        """Summarize the eigenvalues of the matrix with every chromosome, using probes from `rng`.

        Subspace iteration finds the leading ones. The rest are replaced by two opposite values
        with the same sums of squares, cubes and fourth powers, by Hutchinson's estimator.
        """
        shape = len(self.samples), VECTOR_COUNT
        product = rng.normal(size=shape)
        for _ in range(_SUBSPACE_ITERATIONS):
            vectors = np.linalg.qr(product)[0]
            product = self.multiply_vectors(vectors)
        leading = np.linalg.eigvalsh(vectors.T @ product)

        def remove_leading(columns: FloatArray) -> FloatArray:
            return columns - vectors @ (vectors.T @ columns)

        first = remove_leading(
            self.multiply_vectors(remove_leading(rng.choice([-1.0, 1.0], shape)))
        )
        second = remove_leading(self.multiply_vectors(first))
        squares, cubes, fourth_powers = (
            np.vdot(a, b) / VECTOR_COUNT + 1e-300
            for a, b in ((first, first), (first, second), (second, second))
        )
        value = np.sqrt(fourth_powers / squares)
        multiplicities = (squares / value**2 + np.array([1, -1]) * cubes / value**3) / 2
        return Spectrum(
            vectors,
            np.append(leading, [value, -value]),
            np.append(np.ones(len(leading)), multiplicities),
        )

    @cached_property
    def _diagonals(self) -> dict[int, FloatArray]:
        """The diagonal of the doubly centred GRM, by excluded chromosome."""
        kinship, n_samples = self.kinship, len(self.samples)
        squares: dict[int, FloatArray] = defaultdict(lambda: np.zeros(n_samples))
        block_squares = self.runner.map_stream(_sum_block_squares, kinship.blocks)
        for block, sums in zip(kinship.blocks, block_squares, strict=True):
            squares[block.chrom] += sums[self.samples] * kinship.sample_scale[self.samples] ** 2
        total = sum(squares.values())
        row_means = kinship.multiply_vectors_loco(
            self.samples, np.full((n_samples, 1), 1 / n_samples), self.runner
        )
        return {
            chrom: (total - squares[chrom]) / kinship.count_variants(chrom)
            - 2 * means[:, 0]
            + means.mean()
            for chrom, means in row_means.items()
        }


def _sum_block_squares(block: GrmBlock) -> FloatArray:
    """Return each sample's sum of squared standardized genotypes."""
    squares = np.zeros((len(block.mean), 4))  # by 2-bit code, of which the last is missing
    squares[:, :3] = (np.arange(3) - block.mean[:, None]) ** 2 * block.inverse_variance[:, None]
    return _sum_values_by_code(np.ascontiguousarray(block.matrix.calls.packed), squares)


@kernel
def _sum_values_by_code(packed: ByteArray, values: FloatArray) -> FloatArray:
    sums = np.zeros(4 * packed.shape[1])
    for variant in range(len(packed)):
        for byte in range(packed.shape[1]):
            for slot in range(4):
                sums[4 * byte + slot] += values[variant, (packed[variant, byte] >> 2 * slot) & 3]
    return sums
