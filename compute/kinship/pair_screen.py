"""A quick first pass over all pairs of samples, which rejects nearly all the unrelated ones.

It approximates a pair's squared genotype distance D from a subset of the variants, with two
population counts per word: D = 4 (opposite homozygotes) + H + H' - 2 (shared heterozygotes). The
heterozygote counts H and H' are the samples' own, times the other's call rate. A sample with many
missing calls would make that inaccurate, so all its pairs pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel, popcount
from compute.kinship.bit_planes import SampleBitPlanes

MIN_CALL_RATE = 0.9  # relative to the variants that any sample has
_LANES = 128  # the samples whose planes stay in the L1 or L2 cache
_BATCH_COLUMNS = 8192  # which bounds the memory of the passing pairs


@dataclass(frozen=True)
class SamplePairScreen:
    """Approximate distances, on the scale of 1 - 2 * kinship.

    Attributes:
        planes: The genotypes of the screen's variants.
        totals: Each sample's heterozygote count, call rate and scale, shape (3, n_samples). A
            distance is D divided by the smaller scale. A scale of NaN lets every pair pass.
    """

    planes: SampleBitPlanes
    totals: FloatArray

    @classmethod
    def from_planes(cls, planes: SampleBitPlanes, inbred_distance: float) -> "SamplePairScreen":
        """Prepare the screen.

        Args:
            planes: The genotypes of variants that are spread over the genome.
            inbred_distance: The typical D per variant of inbred samples, or 0 for outbred ones.
        """
        class_counts = np.bitwise_count(planes).sum(axis=2)
        call_counts, het_counts = class_counts.sum(axis=1), class_counts[:, 1]
        variant_count = np.bitwise_count(np.bitwise_or.reduce(planes, axis=(0, 1))).sum()
        call_rates = call_counts / max(variant_count, 1)
        scales = inbred_distance * call_counts if inbred_distance else 2.0 * het_counts
        scales[(call_rates < MIN_CALL_RATE) | (scales == 0)] = np.nan
        return cls(np.ascontiguousarray(planes), np.array([het_counts, call_rates, scales]))

    def compute_distances(self, samples_a: IntArray, samples_b: IntArray) -> FloatArray:
        """Return the distance between each of `samples_a` and `samples_b`; NaN if it must pass."""
        a, b = self.planes[samples_a], self.planes[samples_b]
        opposite = np.bitwise_count((a[:, 0] & b[:, 2]) | (a[:, 2] & b[:, 0])).sum(
            axis=1, dtype=int
        )
        shared = np.bitwise_count(a[:, 1] & b[:, 1]).sum(axis=1, dtype=int)
        hets_a, rate_a, scale_a = self.totals[:, samples_a]
        hets_b, rate_b, scale_b = self.totals[:, samples_b]
        squared_distance = 4 * opposite - 2 * shared + hets_a * rate_b + hets_b * rate_a
        return squared_distance / np.minimum(scale_a * rate_b, scale_b * rate_a)

    def iter_close_pairs(self, rows: range, columns: range, cutoff: float) -> Iterator[IntArray]:
        """Yield batches of the pairs that pass, each of shape (n_pairs, 2).

        Args:
            rows: The first samples of the pairs.
            columns: The second samples. Only those after a pair's first sample count.
            cutoff: The largest distance that passes.
        """
        for start in range(columns.start, columns.stop, _BATCH_COLUMNS):
            bounds = rows.start, rows.stop, start, min(start + _BATCH_COLUMNS, columns.stop)
            yield _find_close_pairs(self.planes, self.totals, bounds, cutoff)


@kernel
def _find_close_pairs(
    planes: SampleBitPlanes, totals: FloatArray, bounds: tuple[int, int, int, int], cutoff: float
) -> IntArray:
    row_start, row_stop, column_start, column_stop = bounds
    pairs = np.empty(((row_stop - row_start) * (column_stop - column_start), 2), np.int64)
    pair_count, n_words = 0, planes.shape[2]
    lane_planes = np.zeros((n_words, 3 * _LANES), np.uint64)
    sums = np.zeros(_LANES, np.int64)
    for start in range(column_start, column_stop, _LANES):
        lane_count = min(_LANES, column_stop - start)
        for lane in range(lane_count):
            for plane in range(3):
                for word in range(n_words):
                    lane_planes[word, plane * _LANES + lane] = planes[start + lane, plane, word]
        for a in range(row_start, min(row_stop, start + lane_count)):
            for lane in range(_LANES):
                sums[lane] = 0
            for word in range(n_words):
                a0, a1, a2 = planes[a, 0, word], planes[a, 1, word], planes[a, 2, word]
                for lane in range(_LANES):
                    opposite = a0 & lane_planes[word, 2 * _LANES + lane]
                    opposite |= a2 & lane_planes[word, lane]
                    shared = a1 & lane_planes[word, _LANES + lane]
                    sums[lane] += 2 * popcount(opposite) - popcount(shared)
            hets_a, rate_a, scale_a = totals[0, a], totals[1, a], totals[2, a]
            for b in range(max(start, a + 1), start + lane_count):
                squared = 2 * sums[b - start] + hets_a * totals[1, b] + totals[0, b] * rate_a
                limit_a, limit_b = cutoff * scale_a * totals[1, b], cutoff * totals[2, b] * rate_a
                if not ((squared > limit_a) | (squared > limit_b)) or np.isnan(limit_a + limit_b):
                    pairs[pair_count, 0], pairs[pair_count, 1] = a, b
                    pair_count += 1
    return pairs[:pair_count].copy()
