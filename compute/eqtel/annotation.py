"""Build the epigenomic features of each variant and of each variant-gene pair.

All positions are on one `compute.genome.intervals.GenomeAxis`, and intervals include both ends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.compiled import kernel
from compute.eqtel.cis import CisWindows
from compute.eqtel.mapping import GeneRegression
from compute.eqtel.prior import GeneFeatures
from compute.genome.intervals import find_nearest_intervals

NEAR_WINDOW_BP = 50
FAR_WINDOW_BP = 500
PROMOTER_FLANK_BP = 2000  # on each side of the transcription start site (TSS)
PROXIMAL_DISTANCE_BP = 10_000
_MAX_REGION_BP = 10**6  # an accessible region that starts further upstream is not considered

NamedFeatures = dict[str, FloatArray]  # one value per variant, by feature name


@dataclass(frozen=True)
class IntervalTrack:
    """Intervals with one value each, sorted by their start.

    Attributes:
        starts: The first position of each interval, ascending.
        ends: The last position of each interval.
        max_ends: The running maximum of `ends`.
        values: Each interval's signal, which is 1 for a peak.
    """

    starts: IntArray
    ends: IntArray
    max_ends: IntArray
    values: FloatArray

    @classmethod
    def from_intervals(
        cls, starts: IntArray, ends: IntArray, values: FloatArray | None = None
    ) -> "IntervalTrack":
        """Index intervals that may overlap and may be in any order.

        Args:
            starts: The first position of each interval.
            ends: The last position of each interval.
            values: Each interval's signal. The default is 1.
        """
        order = np.argsort(starts, kind="stable")
        if values is None:
            values = np.ones(len(starts))
        return cls(starts[order], ends[order], np.maximum.accumulate(ends[order]), values[order])

    def find_max_within(self, positions: IntArray, distance: int) -> FloatArray:
        """Return the largest value near each position, or 0 where there is no interval.

        Args:
            positions: The query positions.
            distance: The maximum distance to an interval, in base pairs.
        """
        return _find_max_within(
            self.starts, self.ends, self.max_ends, self.values, positions, distance
        )


@kernel
def _find_max_within(
    starts: IntArray,
    ends: IntArray,
    max_ends: IntArray,
    values: FloatArray,
    positions: IntArray,
    distance: int,
) -> FloatArray:
    maxima = np.zeros(len(positions))
    first_candidates = np.searchsorted(max_ends, positions - distance)
    for query, position in enumerate(positions):
        interval, has_match = first_candidates[query], False
        while interval < len(starts) and starts[interval] <= position + distance:
            overlaps = ends[interval] >= position - distance
            if overlaps and (not has_match or values[interval] > maxima[query]):
                maxima[query], has_match = values[interval], True
            interval += 1
    return maxima


@dataclass(frozen=True)
class ChromatinLoops:
    """Chromatin loops, each between two anchor intervals.

    Attributes:
        anchors: The start and end of one anchor and then of the other, shape (n_loops, 4).
    """

    anchors: IntArray

    def connects_to_promoter(self, positions: IntArray, tss: int) -> BoolArray:
        """Return whether a loop links each position to a gene's promoter.

        Args:
            positions: Variant positions. An anchor must be within `NEAR_WINDOW_BP` of one.
            tss: The gene's transcription start site.
        """
        directed = np.vstack([self.anchors, self.anchors[:, [2, 3, 0, 1]]])
        starts_before_end = directed[:, 0] <= tss + PROMOTER_FLANK_BP
        ends_after_start = directed[:, 1] >= tss - PROMOTER_FLANK_BP
        promoter_loops = directed[starts_before_end & ends_after_start]
        distal_anchors = IntervalTrack.from_intervals(promoter_loops[:, 2], promoter_loops[:, 3])
        return distal_anchors.find_max_within(positions, NEAR_WINDOW_BP) > 0


@dataclass(frozen=True)
class CellTypeProfiles:
    """Chromatin accessibility and gene expression across the same cell types.

    Attributes:
        starts: The first position of each region, ascending.
        ends: The last position of each region.
        accessibility: Shape (n_regions, n_cell_types).
        expression: Shape (n_genes, n_cell_types), with NaN for unknown genes; or None.
    """

    starts: IntArray
    ends: IntArray
    accessibility: FloatArray
    expression: FloatArray | None

    def compute_correlations(self, positions: IntArray, gene: int, tss: int) -> NamedFeatures:
        """Correlate the region at each position with a gene's promoter and with its expression.

        Args:
            positions: Variant positions. One without a region within `FAR_WINDOW_BP` gets 0.
            gene: The gene's row in `expression`.
            tss: The gene's transcription start site.
        """
        targets = {"promoter": self._find_nearest_profiles(np.array([tss]), PROMOTER_FLANK_BP)[0]}
        if self.expression is not None:
            targets["expression"] = self.expression[gene]
        profiles = _normalize_rows(self._find_nearest_profiles(positions, FAR_WINDOW_BP))
        features = {}
        for name, target in targets.items():
            correlations = profiles @ _normalize_rows(target)
            features[f"correlation with {name}"] = correlations
            features[f"absolute correlation with {name}"] = np.abs(correlations)
        return features

    def _find_nearest_profiles(self, positions: IntArray, distance: int) -> FloatArray:
        """Return the accessibility of the nearest region within `distance`, or else zeros."""
        bounds = [positions.min() - _MAX_REGION_BP, positions.max() + distance + 1]
        nearby = slice(*np.searchsorted(self.starts, bounds))
        if nearby.start == nearby.stop:
            return np.zeros((len(positions), self.accessibility.shape[1]))
        nearest, gaps = find_nearest_intervals(
            positions, positions, self.starts[nearby], self.ends[nearby]
        )
        return self.accessibility[nearby][nearest] * (gaps <= distance)[:, None]


def _normalize_rows(values: FloatArray) -> FloatArray:
    """Centre each row and scale it to unit length. A row with NaN becomes zero."""
    centered = np.nan_to_num(values - values.mean(axis=-1, keepdims=True))
    return centered / np.linalg.norm(centered, axis=-1, keepdims=True).clip(1e-9)


@dataclass(frozen=True)
class AnnotatedGenes:
    """Cis windows with their annotations; an implementation of `model.GeneSource`.

    Attributes:
        cis: The genotypes, the expression and each gene's window.
        variant_positions: The position of each variant of `cis`.
        tss_positions: The transcription start site of each gene.
        tracks: Interval annotations, by name.
        loops: Loop annotations, by name.
        cell_types: Profiles across cell types, if there are any.
    """

    cis: CisWindows
    variant_positions: IntArray
    tss_positions: IntArray
    tracks: dict[str, IntervalTrack]
    loops: dict[str, ChromatinLoops]
    cell_types: CellTypeProfiles | None = None

    def iterate_regressions(self, genes: Sequence[int]) -> Iterator[GeneRegression]:
        """Yield each gene's regression data.

        Args:
            genes: Gene indices.
        """
        return self.cis.iterate_regressions(genes)

    def compute_named_features(self, gene: int) -> tuple[NamedFeatures, NamedFeatures]:
        """Return the features of the variants in a gene's window, and those of the pairs.

        Args:
            gene: The gene's index.
        """
        positions = self.variant_positions[self.cis.get_variant_indices(gene)]
        tss = int(self.tss_positions[gene])
        variant_features = {}
        for name, track in self.tracks.items():
            for window in (NEAR_WINDOW_BP, FAR_WINDOW_BP):
                values = track.find_max_within(positions, window)
                variant_features[f"{name}, within {window} bp"] = values

        distances = np.abs(positions - tss)
        pair_features = {
            "log distance": np.log1p(distances / PROMOTER_FLANK_BP),
            "within 10 kb": (distances <= PROXIMAL_DISTANCE_BP).astype(float),
        }
        for name, loops in self.loops.items():
            has_loop = loops.connects_to_promoter(positions, tss)
            pair_features[f"{name}, loop"] = has_loop.astype(float)
        if self.cell_types:
            pair_features |= self.cell_types.compute_correlations(positions, gene, tss)
        return variant_features, pair_features

    def compute_features(self, gene: int) -> GeneFeatures:
        """Return `compute_named_features` as matrices.

        Args:
            gene: The gene's index.
        """
        variants = self.cis.get_variant_indices(gene)
        variant_features, pair_features = (
            np.array(list(features.values()), np.float32).reshape(-1, len(variants)).T
            for features in self.compute_named_features(gene)
        )
        return GeneFeatures(variants, variant_features, pair_features)
