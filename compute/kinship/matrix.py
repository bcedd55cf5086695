"""The genetic relationship matrix (GRM), stored as packed genotypes and applied as an operator.

Products can leave one chromosome out (LOCO). The n_samples x n_samples matrix is formed only on
request, for a small set of samples.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.digests import digest_values
from compute.core.errors import UntestableError
from compute.genotypes.blocks import iter_variant_calls, split_by_chromosome
from compute.genotypes.products import DosageMatrix, FloatMatrix
from compute.genotypes.source import GenotypeSource
from compute.genotypes.subsetting import subset_samples

NO_CHROMOSOME = -1  # as the chromosome to exclude, selects the whole-genome GRM
# A chromosome with a larger proportion of the variants is never excluded, because the remaining
# variants would not estimate relatedness.
MAX_EXCLUDED_PROPORTION = 0.9
_MAX_BLOCK_VARIANTS = 4096
# A product's lookup tables cost as much as some hundreds of variants, so smaller blocks are merged.
_MIN_PRODUCT_VARIANTS = 1024
_MAX_COMPACTED_PROPORTION = 0.8  # of the genotyped samples, up to which theirs are copied
_CALL_RATE_RANGE = (0.05, 0.95)  # within which a sample's genotypes are rescaled


@dataclass(frozen=True)
class GrmBlock:
    """Consecutive GRM variants of one chromosome. Z denotes their standardized genotypes.

    Attributes:
        chrom: The chromosome index, or `NO_CHROMOSOME` after `concatenate`.
        matrix: The hard calls of all samples.
        mean: Each variant's mean dosage.
        inverse_variance: The reciprocal of the variance that each variant's allele frequency
            implies, or 0 for a monomorphic variant.
    """

    chrom: int
    matrix: DosageMatrix
    mean: FloatArray
    inverse_variance: FloatArray

    @classmethod
    def concatenate(cls, blocks: list["GrmBlock"]) -> "GrmBlock":
        """Return the variants of `blocks` as one block. A single block is not copied."""
        if len(blocks) == 1:
            return blocks[0]
        return cls(
            NO_CHROMOSOME,
            DosageMatrix(Calls.concatenate([block.matrix.calls for block in blocks])),
            np.concatenate([block.mean for block in blocks]),
            np.concatenate([block.inverse_variance for block in blocks]),
        )

    def multiply_vectors(self, vectors: FloatMatrix, column_scale: FloatMatrix) -> FloatMatrix:
        """Return `Z.T @ Z @ vectors * column_scale`, in the precision of `vectors`.

        Args:
            vectors: Shape (n_samples, k).
            column_scale: Shape (k,), or (n_variants, k) to scale each variant's term.
        """
        mean = self.mean.astype(vectors.dtype)
        scale = self.inverse_variance.astype(vectors.dtype)[:, None] * column_scale
        loadings = self.matrix.multiply_centred(vectors, mean) * scale
        return self.matrix.multiply_centred_transposed(loadings, mean)

    def standardize_genotypes(self, samples: IntArray, variants: slice = slice(None)) -> FloatArray:
        """Return Z, shape (n_variants, len(samples)), with 0 for a missing genotype.

        Args:
            samples: Sample indices, in ascending order.
            variants: The rows to return.
        """
        dosages = subset_samples(self.matrix.calls[variants], samples).to_dosages()
        standardized = dosages - self.mean[variants, None]
        standardized[np.isnan(dosages)] = 0
        standardized *= np.sqrt(self.inverse_variance[variants, None])
        return standardized


@dataclass(frozen=True)
class Kinship:
    """The GRM Z'Z / n_variants of genotypes Z standardized by frequency, as in plink2 and GCTA.

    Dosages are rounded, and a missing genotype counts as its variant's mean. That shrinks the
    genetic variance of a sample with a low call rate, so that a trait whose variance follows the
    call rate would look heritable. Such a sample's genotypes are scaled up by `sample_scale`.

    Attributes:
        blocks: The GRM's variants, in genome order.
        n_samples: The number of samples in the genotype source.
        samples: The indices of the samples from which the allele frequencies were estimated.
    """

    blocks: list[GrmBlock]
    n_samples: int
    samples: IntArray

    @classmethod
    def of(
        cls,
        source: GenotypeSource,
        variants: IntArray,
        chroms: IntArray,
        samples: IntArray | None = None,
    ) -> "Kinship":
        """Read the variants that define the GRM into memory.

        Args:
            source: The genotypes.
            variants: Variant indices in `source`, in ascending order.
            chroms: The chromosome index of each of `variants`.
            samples: The samples from which to estimate allele frequencies. The default is all.

        Raises:
            UntestableError: If `variants` is empty.
        """
        if not len(variants):
            raise UntestableError(
                "No variant is common enough to estimate the genetic relationship matrix. "
                "Use `model: linear`."
            )
        samples = np.arange(source.n_samples) if samples is None else samples
        indicator = np.zeros((source.n_samples, 1))
        indicator[samples] = 1
        blocks = []
        for block_range in split_by_chromosome(chroms, _MAX_BLOCK_VARIANTS):
            source_calls = iter_variant_calls(source, variants[block_range])
            hard_calls = Calls.concatenate([calls.to_hard_calls() for calls in source_calls])
            matrix = DosageMatrix(hard_calls)
            n_called = np.maximum(indicator.sum() - matrix.sum_over_missing(indicator), 1)
            mean = (matrix.multiply(indicator) / n_called)[:, 0]
            variance = mean * (1 - mean / source.ploidy)
            inverse_variance = np.divide(1, variance, out=np.zeros(len(mean)), where=variance > 0)
            blocks.append(GrmBlock(int(chroms[block_range.start]), matrix, mean, inverse_variance))
        return cls(blocks, source.n_samples, samples)

    @cached_property
    def digest(self) -> str:
        """A digest of everything that defines the GRM."""
        block_digests = (
            digest_values(block.chrom, block.matrix.calls.packed, block.inverse_variance)
            for block in self.blocks
        )
        return digest_values(self.samples, *block_digests)

    @cached_property
    def sample_scale(self) -> FloatArray:
        """The factor of each sample's row and column, which is 1 at a call rate of 95% or more."""
        missing_counts = sum(
            np.bincount(block.matrix.missing_samples, minlength=self.n_samples)
            for block in self.blocks
        )
        call_rates = np.clip(1 - missing_counts / self.count_variants(), *_CALL_RATE_RANGE)
        return np.sqrt(_CALL_RATE_RANGE[1] / call_rates)

    def count_variants(self, excluded_chromosome: int = NO_CHROMOSOME) -> int:
        """Return the number of variants in the GRM.

        Args:
            excluded_chromosome: A chromosome whose variants are not counted.
        """
        return self._variant_counts.total() - self._variant_counts[excluded_chromosome]

    @cached_property
    def _variant_counts(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        for block in self.blocks:
            counts[block.chrom] += len(block.matrix)
        return counts

    @cached_property
    def loco_chromosomes(self) -> list[int]:
        """The chromosomes that can be left out: they have some variants, but not nearly all."""
        max_count = MAX_EXCLUDED_PROPORTION * self.count_variants()
        return sorted(chrom for chrom, count in self._variant_counts.items() if count <= max_count)

    def get_excluded_chromosome(self, chrom: int) -> int:
        """Return `chrom` if it can be left out, and otherwise `NO_CHROMOSOME`.

        Args:
            chrom: The chromosome of the variants to be tested.
        """
        return chrom if chrom in self.loco_chromosomes else NO_CHROMOSOME

    def multiply_vectors(
        self,
        samples: IntArray,
        vectors: FloatMatrix,
        runner: Runner,
        excluded_chromosomes: IntArray | None = None,
    ) -> FloatArray:
        """Multiply the GRM of some samples by vectors.

        The sums are in single precision, which is sufficient for an iterative solver.

        Args:
            samples: The sample indices that select the GRM's rows and columns.
            vectors: Shape (len(samples), k), which is also the shape of the result.
            runner: Multiplies the blocks on local threads.
            excluded_chromosomes: The chromosome to leave out for each vector, shape (k,). By
                default none is left out.
        """
        is_subset = len(self.samples) <= _MAX_COMPACTED_PROPORTION * self.n_samples
        if is_subset and np.isin(samples, self.samples).all():
            rows = np.searchsorted(np.sort(self.samples), samples)
            return self._compacted.multiply_vectors(rows, vectors, runner, excluded_chromosomes)
        if excluded_chromosomes is None:
            excluded_chromosomes = np.full(vectors.shape[1], NO_CHROMOSOME)
        variant_counts = [self.count_variants(chrom) for chrom in excluded_chromosomes]
        column_scale = 1 / np.array(variant_counts, np.float32)
        padded = self._pad_to_all_samples(samples, vectors)
        multiply_block = partial(_multiply_block, padded, excluded_chromosomes, column_scale)
        product = reduce(np.add, runner.map_stream(multiply_block, self._merged_blocks))
        return product[samples] * self.sample_scale[samples, None]

    @cached_property
    def _compacted(self) -> "Kinship":
        """The same GRM from the genotypes of `samples` alone, whose products take less time."""
        samples = np.sort(self.samples)
        blocks = [
            replace(block, matrix=DosageMatrix(subset_samples(block.matrix.calls, samples)))
            for block in self.blocks
        ]
        return Kinship(blocks, len(samples), np.arange(len(samples)))

    @cached_property
    def _merged_blocks(self) -> list[tuple[GrmBlock, IntArray]]:
        """The blocks, with the small ones concatenated, and each variant's chromosome index."""
        groups: list[list[GrmBlock]] = []
        small_blocks: list[GrmBlock] = []
        for block in self.blocks:
            if len(block.matrix) >= _MIN_PRODUCT_VARIANTS:
                groups.append([block])
                continue
            small_blocks.append(block)
            if sum(len(member.matrix) for member in small_blocks) >= _MIN_PRODUCT_VARIANTS:
                groups.append(small_blocks)
                small_blocks = []
        return [
            (
                GrmBlock.concatenate(group),
                np.concatenate([np.full(len(block.matrix), block.chrom) for block in group]),
            )
            for group in (*groups, small_blocks)
            if group
        ]

    def multiply_vectors_loco(
        self, samples: IntArray, vectors: FloatMatrix, runner: Runner
    ) -> dict[int, FloatMatrix]:
        """Multiply vectors by every LOCO GRM and by the whole-genome GRM, in one pass.

        Args:
            samples: The sample indices that select the GRM's rows and columns.
            vectors: Shape (len(samples), k).
            runner: Multiplies the blocks on local threads.

        Returns:
            The product for `NO_CHROMOSOME` and for each of `loco_chromosomes`.
        """
        multiply_block = partial(
            GrmBlock.multiply_vectors,
            vectors=self._pad_to_all_samples(samples, vectors),
            column_scale=np.ones(vectors.shape[1], np.float32),
        )
        block_products = runner.map_stream(multiply_block, self.blocks)
        by_chromosome: dict[int, FloatMatrix] = {}
        for block, product in zip(self.blocks, block_products, strict=True):
            by_chromosome[block.chrom] = by_chromosome.get(block.chrom, 0) + product[samples]
        total = reduce(np.add, by_chromosome.values())
        scale = self.sample_scale[samples, None].astype(np.float32)
        return {
            chrom: scale * (total - by_chromosome.get(chrom, 0)) / self.count_variants(chrom)
            for chrom in (NO_CHROMOSOME, *self.loco_chromosomes)
        }

    def _pad_to_all_samples(self, samples: IntArray, vectors: FloatMatrix) -> FloatMatrix:
        padded = np.zeros((self.n_samples, vectors.shape[1]), np.float32)
        padded[samples] = vectors * self.sample_scale[samples, None]
        return padded

    def compute_mean_diagonal(self, samples: IntArray) -> float:
        """Return the mean diagonal of the GRM of some samples, after centring among them.

        Args:
            samples: Sample indices.
        """
        weights = np.zeros((self.n_samples, 3))
        weights[samples] = self.sample_scale[samples, None] ** [1, 2, 2]
        trace = 0.0
        for block in self.blocks:
            sums, square_weighted_sums, squares = block.matrix.multiply(
                weights, squared_columns=1
            ).T
            called = (weights.sum(axis=0) - block.matrix.sum_over_missing(weights)).T
            centred_sums = sums - block.mean * called[0]
            squares = squares - 2 * block.mean * square_weighted_sums + block.mean**2 * called[1]
            trace += block.inverse_variance @ (squares - centred_sums**2 / len(samples))
        return trace / len(samples) / self.count_variants()

    def to_dense(self, samples: IntArray) -> "DenseKinship":
        """Form the matrix explicitly, which takes memory quadratic in the number of samples.

        Args:
            samples: Sample indices, in ascending order.
        """
        return DenseKinship(self, samples, _sum_cross_products(self.blocks, samples))

    def draw_variants(self, count: int, rng: np.random.Generator) -> tuple[Calls, IntArray]:
        """Draw GRM variants uniformly with replacement, and return their calls and chromosomes.

        Args:
            count: The number of variants to draw.
            rng: The random generator.
        """
        block_sizes = np.array([len(block.matrix) for block in self.blocks])
        block_indices = rng.choice(len(block_sizes), count, p=block_sizes / block_sizes.sum())
        blocks = [self.blocks[index] for index in block_indices]
        calls = [block.matrix.calls[rng.integers(len(block.matrix), size=1)] for block in blocks]
        return Calls.concatenate(calls), np.array([block.chrom for block in blocks])


@dataclass(frozen=True)
class DenseKinship:
    """An explicit GRM for a small set of samples.

    Attributes:
        kinship: The operator from which it was formed.
        samples: The sample index of each row and column, in ascending order.
        cross_products: Z'Z over all variants, not yet divided by their number or rescaled.
    """

    kinship: Kinship
    samples: IntArray
    cross_products: FloatArray

    def subset_samples(self, samples: IntArray) -> "DenseKinship":
        """Return the submatrix of some samples.

        Args:
            samples: A subset of `self.samples`, in ascending order.
        """
        rows = np.searchsorted(self.samples, samples)
        return DenseKinship(self.kinship, samples, self.cross_products[np.ix_(rows, rows)])

    def compute_loco_matrix(self, chrom: int) -> FloatArray:
        """Return the GRM without one chromosome, shape (n_samples, n_samples).

        Args:
            chrom: The chromosome to leave out, or `NO_CHROMOSOME`.
        """
        excluded_blocks = [block for block in self.kinship.blocks if block.chrom == chrom]
        excluded_products = _sum_cross_products(excluded_blocks, self.samples)
        grm = (self.cross_products - excluded_products) / self.kinship.count_variants(chrom)
        scale = self.kinship.sample_scale[self.samples]
        return grm * scale * scale[:, None] if scale.max() > 1 else grm


def _multiply_block(
    vectors: FloatMatrix,
    excluded_chromosomes: IntArray,
    column_scale: FloatMatrix,
    merged_block: tuple[GrmBlock, IntArray],
) -> FloatMatrix:
    """Return one block's term of a product, without each vector's excluded chromosome."""
    block, chroms = merged_block
    is_included = excluded_chromosomes != chroms[:, None]
    return block.multiply_vectors(vectors, np.where(is_included, column_scale, 0))


def _sum_cross_products(blocks: list[GrmBlock], samples: IntArray) -> FloatArray:
    cross_products = np.zeros((len(samples), len(samples)))
    for block in blocks:
        standardized = block.standardize_genotypes(samples)
        cross_products += standardized.T @ standardized
    return cross_products
