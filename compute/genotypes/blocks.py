"""Block-wise reading of any genotype source, an in-memory source, and variant subsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from compute.calls import Calls
from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.genotypes.source import GenotypeSource

CALLS_PER_BLOCK = 1 << 24
DOSAGES_PER_BLOCK = 1 << 22
MIN_BLOCK_VARIANTS = 64
MAX_BLOCK_VARIANTS = 4096
CALLS_PER_TILE = 1 << 19


def split_into_blocks(n_variants: int, n_samples: int, *, has_dosages: bool = False) -> list[range]:
    """Split variants into blocks of a few megabytes, enough to amortize the cost of scheduling.

    Args:
        n_variants: The number of variants to split.
        n_samples: The number of samples, which determines the size of one variant.
        has_dosages: Whether the genotypes are dosages, which are eight times as large.

    Returns:
        The variant indices of each block.
    """
    call_count = DOSAGES_PER_BLOCK if has_dosages else CALLS_PER_BLOCK
    size = min(max(call_count // n_samples, MIN_BLOCK_VARIANTS), MAX_BLOCK_VARIANTS)
    return [range(start, min(start + size, n_variants)) for start in range(0, n_variants, size)]


@dataclass(frozen=True)
class InMemoryGenotypes:
    """A `GenotypeSource` held in memory, for calling a method without a workspace.

    Attributes:
        calls: The genotypes of all variants.
        ploidy: The dosage of a sample that carries only the effect allele.
    """

    calls: Calls
    ploidy: int = 2

    @property
    def n_samples(self) -> int:
        """The number of samples."""
        return self.calls.n_samples

    @property
    def blocks(self) -> Sequence[range]:
        """The variant indices of each block."""
        return split_into_blocks(len(self.calls), self.n_samples)

    def read_block(self, block: int) -> Calls:
        """Return a view of one block's genotypes.

        Args:
            block: An index into `blocks`.
        """
        variants = self.blocks[block]
        return self.calls[variants.start : variants.stop]


@dataclass(frozen=True)
class VariantSubset:
    """A `GenotypeSource` that exposes some of another source's variants, reindexed from 0.

    Attributes:
        source: The underlying source.
        variants: The indices of the selected variants in `source`, in ascending order.
        source_blocks: For each block of the subset, the block of `source` that contains it.
        blocks: The variant indices of each block, within the subset.
    """

    source: GenotypeSource
    variants: IntArray
    source_blocks: IntArray
    blocks: Sequence[range]

    @classmethod
    def from_source(cls, source: GenotypeSource, variants: IntArray) -> "VariantSubset":
        """Select variants without reading any genotypes.

        Args:
            source: The source to select from.
            variants: Distinct variant indices in `source`, in ascending order.
        """
        boundaries = np.searchsorted(variants, [0, *(block.stop for block in source.blocks)])
        source_blocks = np.flatnonzero(np.diff(boundaries))
        blocks = [range(boundaries[block], boundaries[block + 1]) for block in source_blocks]
        return cls(source, variants, source_blocks, blocks)

    @property
    def n_samples(self) -> int:
        """The number of samples."""
        return self.source.n_samples

    @property
    def ploidy(self) -> int:
        """The dosage of a sample that carries only the effect allele."""
        return self.source.ploidy

    def read_block(self, block: int) -> Calls:
        """Read the genotypes of one block's selected variants.

        Args:
            block: An index into `blocks`.
        """
        source_block = int(self.source_blocks[block])
        calls = self.source.read_block(source_block)
        subset_range = self.blocks[block]
        variants = self.variants[subset_range.start : subset_range.stop]
        rows = variants - self.source.blocks[source_block].start
        is_consecutive = rows[-1] - rows[0] + 1 == len(rows)
        return calls[rows[0] : rows[-1] + 1] if is_consecutive else calls[rows]


def iter_dosage_tiles(calls: Calls, *, min_variants: int = 16) -> Iterator[DosageArray]:
    """Unpack a block in tiles of consecutive variants that fit in the CPU cache.

    Args:
        calls: The block to unpack.
        min_variants: The smallest tile size, which applies when there are many samples.
    """
    tile_size = max(CALLS_PER_TILE // calls.n_samples, min_variants)
    for start in range(0, len(calls), tile_size):
        yield calls[start : start + tile_size].to_dosages()


def iter_variant_calls(source: GenotypeSource, variants: IntArray) -> Iterator[Calls]:
    """Yield the genotypes of some variants block by block, reading only the blocks that hold them.

    Args:
        source: The source to read.
        variants: Distinct variant indices, in ascending order.
    """
    subset = VariantSubset.from_source(source, variants)
    return map(subset.read_block, range(len(subset.blocks)))


def read_dosages(source: GenotypeSource, variants: IntArray, samples: IntArray) -> DosageArray:
    """Read the dosages of some variants and samples.

    Args:
        source: The source to read.
        variants: Variant indices, in any order and possibly repeated.
        samples: Sample indices, in any order.

    Returns:
        Shape (len(variants), len(samples)), in the order given. NaN is a missing genotype.
    """
    distinct_variants, inverse = np.unique(variants, return_inverse=True)
    if len(distinct_variants) < len(variants):
        return read_dosages(source, distinct_variants, samples)[inverse]
    dosages = np.empty((len(variants), len(samples)), np.float32)
    output_rows = np.argsort(variants)
    offset = 0
    for calls in iter_variant_calls(source, distinct_variants):
        for tile in iter_dosage_tiles(calls):
            dosages[output_rows[offset : offset + len(tile)]] = tile.take(samples, axis=1)
            offset += len(tile)
    return dosages


def impute_mean_dosage(dosages: DosageArray) -> FloatArray:
    """Replace each missing genotype by its variant's mean dosage, or by 0 if all are missing.

    Args:
        dosages: Shape (n_variants, n_samples). It is not modified.
    """
    imputed, (n_variants, n_samples) = dosages.astype(np.float64), dosages.shape
    variants, samples = np.divmod(np.flatnonzero(np.isnan(dosages)), max(n_samples, 1))
    if len(variants):
        imputed[variants, samples] = 0
        call_counts = n_samples - np.bincount(variants, minlength=n_variants)
        imputed[variants, samples] = (imputed.sum(axis=1) / np.maximum(call_counts, 1))[variants]
    return imputed


def thin_evenly(is_eligible: BoolArray, max_count: int) -> IntArray:
    """Return the indices of evenly spaced eligible items, such as variants or samples.

    Args:
        is_eligible: Whether each item may be selected.
        max_count: The maximum number of items to select.
    """
    eligible = np.flatnonzero(is_eligible)
    selected = np.linspace(0, len(eligible) - 1, min(max_count, len(eligible)))
    return eligible[selected.round().astype(int)]


def split_by_chromosome(chroms: IntArray, max_size: int) -> list[range]:
    """Split each chromosome into nearly equal ranges of consecutive variants.

    Args:
        chroms: The chromosome index of each variant, in genome order.
        max_size: The maximum number of variants in a range.
    """
    chromosome_boundaries = [0, *np.flatnonzero(np.diff(chroms)) + 1, len(chroms)]
    ranges = []
    for start, stop in pairwise(chromosome_boundaries):
        range_count = (stop - start + max_size - 1) // max_size
        boundaries = np.linspace(start, stop, range_count + 1).astype(int)
        ranges += [range(*bounds) for bounds in pairwise(boundaries)]
    return ranges
