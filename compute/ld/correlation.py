"""Linkage disequilibrium (LD) in a reference sample: r², clumping, pruning and LD scores."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from compute.calls import Calls
from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genome.intervals import find_window_bounds, get_chromosome_index
from compute.genotypes.blocks import iter_variant_calls, split_by_chromosome, thin_evenly
from compute.genotypes.source import GenotypeSource
from compute.genotypes.subsetting import subset_samples
from compute.ld import kernels
from compute.ld.kernels import VariantBitPlanes

ABSENT_VARIANT = -1  # the index of a variant that the reference does not have
LOCAL_LD_SAMPLES = 10_000  # the sample limit for LD among a few variants
GENOME_WIDE_LD_SAMPLES = 4096  # the sample limit for LD among all variants
# Variants at most this many markers apart are neighbours at any distance, for sparse maps.
ADJACENT_MARKERS = 5
_LD_SCORE_CHUNK_SIZE = 8192  # variants


@dataclass(frozen=True)
class LdReference:
    """The genotypes that represent a population's LD. Dosages are rounded to hard calls.

    Attributes:
        source: The genotypes.
        samples: The indices of the samples to use, in ascending order.
    """

    source: GenotypeSource
    samples: IntArray

    def thin_samples(self, max_samples: int) -> "LdReference":
        """Return a reference with an evenly spaced subset of the samples.

        Args:
            max_samples: The maximum number of samples to keep.
        """
        thinned_indices = thin_evenly(np.ones(len(self.samples), bool), max_samples)
        return LdReference(self.source, self.samples[thinned_indices])

    def load_panel(self, variants: IntArray) -> "LdPanel":
        """Read some variants into memory.

        Args:
            variants: Indices in `source`, or `ABSENT_VARIANT`, in any order and possibly repeated.
                The panel indexes its variants in this order.
        """
        distinct_variants, row_indices = np.unique(variants, return_inverse=True)
        bit_planes, bit_counts = _allocate_bit_planes(len(distinct_variants), len(self.samples))
        offset = 1 if ABSENT_VARIANT in distinct_variants else 0  # its row has no called samples
        for calls in iter_variant_calls(self.source, distinct_variants[offset:]):
            block_panel = LdPanel.from_calls(subset_samples(calls, self.samples))
            bit_planes[offset : offset + len(calls)] = block_panel.bit_planes
            bit_counts[offset : offset + len(calls)] = block_panel.bit_counts
            offset += len(calls)
        return LdPanel(bit_planes, bit_counts, row_indices, len(self.samples))


@dataclass(frozen=True)
class LdPanel:
    """Variants of an LD reference, in memory. Each pair uses the samples called at both variants.

    Attributes:
        bit_planes: The genotypes, with one row per distinct variant.
        bit_counts: The number of set bits in each plane, shape (n_rows, 3).
        row_indices: The row of each of the panel's variants.
        n_samples: The number of samples.
    """

    bit_planes: VariantBitPlanes
    bit_counts: IntArray
    row_indices: IntArray
    n_samples: int

    @classmethod
    def from_calls(cls, calls: Calls) -> "LdPanel":
        """Build a panel from all the variants and samples of a block.

        Args:
            calls: The genotypes. Dosages are rounded.
        """
        bit_planes, bit_counts = _allocate_bit_planes(len(calls), calls.n_samples)
        words = calls.to_hard_calls().to_words()
        kernels.fill_bit_planes(words, calls.n_samples, bit_planes, bit_counts)
        return cls(bit_planes, bit_counts, np.arange(len(calls)), calls.n_samples)

    @classmethod
    def create_empty(cls, n_variants: int) -> "LdPanel":
        """Create a panel without samples, in which every r² is NaN and clumping is by distance.

        Args:
            n_variants: The number of variants.
        """
        bit_planes, bit_counts = _allocate_bit_planes(1, 0)
        return cls(bit_planes, bit_counts, np.zeros(n_variants, np.int64), 0)

    def compute_r2(self, variants_a: IntArray, variants_b: IntArray) -> FloatArray:
        """Return r² for pairs of variants, or NaN where either is absent or monomorphic.

        Args:
            variants_a: The panel index of each pair's first variant, shape (n_pairs,).
            variants_b: The panel index of each pair's second variant.
        """
        return kernels.compute_r2_of_pairs(
            self.bit_planes,
            self.bit_counts,
            self.n_samples,
            self.row_indices[variants_a],
            self.row_indices[variants_b],
        )

    def clump_variants(
        self,
        variants: IntArray,
        priority: FloatArray,
        window_bounds: tuple[IntArray, IntArray],
        *,
        r2: float,
        extend_window: bool = False,
    ) -> IntArray:
        """Assign variants to clumps greedily, as PLINK's `--clump` does.

        The unassigned variant with the highest priority becomes an index variant. Its clump takes
        the unassigned variants in its window whose r² with it is at least `r2`, or is unknown.

        Args:
            variants: The panel indices of the variants to clump, in genome order.
            priority: The priority of each of `variants`, such as its -log10 p.
            window_bounds: The windows of `variants`, from `find_window_bounds`.
            r2: The LD threshold.
            extend_window: Whether a clump also searches the window of each variant in LD with its
                index variant.

        Returns:
            For each of `variants`, the position of its index variant within `variants`.
        """
        window_starts, window_stops = window_bounds
        return kernels.assign_clumps(
            self.bit_planes,
            self.bit_counts,
            self.n_samples,
            self.row_indices[variants],
            np.argsort(-priority, kind="stable"),
            window_starts,
            window_stops,
            r2,
            extend_window,
        )

    def find_index_variants(
        self, orders: list[IntArray], window_bounds: tuple[IntArray, IntArray], *, r2: float
    ) -> list[IntArray]:
        """Find the index variants that `clump_variants` would give, for many scans at once.

        A variant's LD with its window is computed once, when it first becomes an index variant,
        and is cached as a bit set for the other scans.

        Args:
            orders: For each scan, the panel indices of its variants by decreasing priority.
            window_bounds: The windows of all the panel's variants, from `find_window_bounds`.
            r2: The LD threshold.

        Returns:
            For each scan, the panel indices of its index variants, in ascending order.
        """
        window_starts, window_stops = window_bounds
        stop_words = (window_stops + 63) // 64
        cache_stops = np.cumsum(stop_words - window_starts // 64)
        ld_cache = np.zeros(cache_stops[-1] if len(cache_stops) else 0, np.uint64)
        cache_offsets = cache_stops - stop_words
        is_cached = np.zeros(len(cache_stops), bool)
        index_variants = []
        for order in orders:
            is_index_variant = kernels.mark_index_variants(
                self.bit_planes,
                self.bit_counts,
                self.n_samples,
                self.row_indices,
                window_starts,
                window_stops,
                r2,
                ld_cache,
                cache_offsets,
                is_cached,
                order,
            )
            index_variants.append(np.flatnonzero(is_index_variant))
        return index_variants


def _allocate_bit_planes(n_variants: int, n_samples: int) -> tuple[VariantBitPlanes, IntArray]:
    n_words = (n_samples + 63) // 64
    return np.zeros((n_variants, 3, n_words), np.uint64), np.zeros((n_variants, 3), np.int64)


def prune_variants(
    reference: LdReference,
    variants: IntArray,
    positions: IntArray,
    maf: FloatArray,
    *,
    r2: float,
    window: float,
) -> IntArray:
    """Select a subset of variants that tags all the others, preferring common variants.

    Args:
        reference: The LD reference.
        variants: The indices in the reference of one chromosome's variants, in genome order.
        positions: The position of each of `variants`.
        maf: The minor allele frequency of each of `variants`.
        r2: A variant tags those with which its r² is at least this.
        window: The maximum distance between a variant and its tag, in base pairs.

    Returns:
        The selected elements of `variants`.
    """
    panel = reference.thin_samples(GENOME_WIDE_LD_SAMPLES).load_panel(variants)
    panel_indices = np.arange(len(variants))
    window_bounds = find_window_bounds([(positions, window), (panel_indices, ADJACENT_MARKERS)])
    return variants[np.unique(panel.clump_variants(panel_indices, maf, window_bounds, r2=r2))]


def compute_ld_scores(
    reference: LdReference,
    variants: IntArray,
    positions: IntArray,
    annotations: BoolArray,
    *,
    window: float,
    runner: Runner | None = None,
) -> FloatArray:
    """Sum each variant's bias-corrected r² with the nearby variants in each annotation.

    Args:
        reference: The LD reference.
        variants: Indices in the reference, in genome order.
        positions: The genomic position of each of `variants`.
        annotations: Whether each variant is in each annotation, shape (n_variants, n_annotations).
        window: The maximum distance between two variants, in base pairs.
        runner: Runs one chunk per range of variants.

    Returns:
        LD scores, shape (n_variants, n_annotations), including each variant's r² of 1 with itself.
    """
    _, window_stops = find_window_bounds([(positions, window)])
    chunks = split_by_chromosome(get_chromosome_index(positions), _LD_SCORE_CHUNK_SIZE)
    thinned_reference = reference.thin_samples(GENOME_WIDE_LD_SAMPLES)
    score_chunk = partial(_sum_chunk_r2, thinned_reference, variants, window_stops, annotations)
    ld_scores = annotations.astype(float)
    for chunk, sums in zip(
        chunks, (runner or Runner()).map("ld", score_chunk, chunks), strict=True
    ):
        ld_scores[chunk.start : chunk.start + len(sums)] += sums
    return ld_scores


def _sum_chunk_r2(
    reference: LdReference,
    variants: IntArray,
    window_stops: IntArray,
    annotations: BoolArray,
    chunk: range,
) -> FloatArray:
    """Sum r² over the pairs that start in `chunk`. The result extends to its last window's end."""
    extent = slice(chunk.start, window_stops[chunk[-1]])
    panel = reference.load_panel(variants[extent])
    return kernels.sum_r2_in_windows(
        panel.bit_planes,
        panel.bit_counts,
        panel.n_samples,
        window_stops[chunk] - chunk.start,
        annotations[extent].astype(float),
    )
