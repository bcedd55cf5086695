"""The pair screen on the CPU: each pair's genotype table and residual sums.

The statistic is that of `compute.pairwise.statistic`. It is the exact test of the rounded residuals
among the samples that have both calls, without adjusting the genotypes for covariates or relatives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.blocks import iter_variant_calls
from compute.genotypes.source import GenotypeSource
from compute.ld.kernels import VariantBitPlanes
from compute.pairwise.dosage_sums import DosageSide, compute_product_scores
from compute.pairwise.lanes import (
    CalledSamples,
    DosageBatch,
    Statistics,
    compute_call_statistics,
    compute_dosage_statistics,
)
from compute.pairwise.screen_model import MAX_CANDIDATES, ScreenModel, Tile
from compute.pairwise.statistic import UNTESTABLE
from compute.pairwise.strata import Strata
from compute.pairwise.tables import PANEL_VARIANTS, Panel, SampleLists, count_tables

_BATCH_ROWS = 32  # the left variants whose tables with one panel are held at once
_STRIP_CALLS = 1 << 23  # the batches of a strip of rows use each panel while it is cached
# A pair of dosages gets its exact sums from this proportion of the weakest candidate's statistic.
_MIN_REFINED_PROPORTION = 0.6


@dataclass(frozen=True)
class EncodedVariants:
    """Some variants among one trait's samples."""

    blocks: list[Calls]  # of all samples
    planes: VariantBitPlanes  # from `Strata.encode_calls`
    level_sums: IntArray  # from `Strata.sum_levels`

    @classmethod
    def from_source(
        cls, source: GenotypeSource, variants: IntArray, strata: Strata
    ) -> "EncodedVariants":
        """Read `variants`, in ascending order, from `source`, and lay them out by `strata`."""
        blocks = list(iter_variant_calls(source, variants))
        planes = [strata.encode_calls(block) for block in blocks]
        level_sums = np.concatenate([strata.sum_levels(block) for block in planes])
        return cls(blocks, np.concatenate(planes), level_sums)

    @property
    def has_dosages(self) -> bool:
        """Whether any genotype is not a hard call."""
        return not all(block.is_hard_called for block in self.blocks)


@dataclass(frozen=True)
class PairScreen:
    """Finds the candidate pairs of one trait, a tile at a time."""

    source: GenotypeSource
    model: ScreenModel
    floor: float  # every pair whose statistic reaches this is a candidate
    min_candidates: int  # and so are this many of the strongest pairs
    max_candidates: int = MAX_CANDIDATES

    @property
    def initial_cutoff(self) -> float:
        """The statistic below which no pair can be a candidate, before any pair has been seen."""
        return 0.0 if self.min_candidates else self.floor

    def count_candidates(self, floor_count: int) -> int:
        """Return how many of the strongest pairs to keep, if `floor_count` reach the floor."""
        return min(max(floor_count, self.min_candidates), self.max_candidates)

    def select_candidates(self, parts: list[FloatArray]) -> FloatArray:
        """Join `parts`, whose rows are two variant indices and a statistic, and drop weak pairs."""
        pairs = np.concatenate(parts)
        count = self.count_candidates(int(np.sum(pairs[:, 2] >= self.floor)))
        return pairs if len(pairs) <= count else pairs[np.argpartition(-pairs[:, 2], count)[:count]]

    def __call__(self, tile: Tile) -> tuple[FloatArray, int]:
        """Screen every pair of a tile.

        Args:
            tile: Indices of the left and right variants. Equal sides mean the pairs within them.

        Returns:
            The candidates, shape (n_candidates, 3), as two variant indices and a statistic; and
            the number of tests that the pairs admit.
        """
        candidates, test_count, cutoff = np.empty((0, 3)), 0, self.initial_cutoff
        for start, (statistics, test_counts) in self._iter_row_strips(tile):
            test_count += int(test_counts.sum(dtype=np.int64))
            rows, columns = np.divmod(np.flatnonzero(statistics >= cutoff), len(tile[1]))
            new_pairs = [tile[0][start + rows], tile[1][columns], statistics[rows, columns]]
            candidates = self.select_candidates([candidates, np.column_stack(new_pairs)])
            if len(candidates) >= self.min_candidates > 0:
                cutoff = min(candidates[:, 2].min(), self.floor)
        return candidates, test_count

    def _iter_row_strips(self, tile: Tile) -> Iterator[tuple[int, Statistics]]:
        """Yield the first row of each strip of left variants, and its results for every column."""
        is_diagonal, options = np.array_equal(*tile), self.model.options
        strata = Strata.from_model(self.model)
        left = EncodedVariants.from_source(self.source, tile[0], strata)
        right = left if is_diagonal else EncodedVariants.from_source(self.source, tile[1], strata)
        dosages = self._load_dosages(left, right)
        panels = []
        for start in range(0, len(tile[1]), PANEL_VARIANTS):
            columns = slice(start, start + PANEL_VARIANTS)
            level_sums = right.level_sums[columns]
            panel = Panel.from_planes(right.planes[columns], level_sums, len(self.model.samples))
            panels.append((columns, panel, CalledSamples.from_level_sums(level_sums)))
        batch_count = int(np.clip(_STRIP_CALLS // (_BATCH_ROWS * len(self.model.samples)), 1, 8))
        for start in range(0, len(tile[0]), batch_count * _BATCH_ROWS):
            stop = min(start + batch_count * _BATCH_ROWS, len(tile[0]))
            batches = []
            for first in range(start, stop, _BATCH_ROWS):
                rows = slice(first, first + _BATCH_ROWS)
                lists = SampleLists.from_planes(left.planes[rows], left.level_sums[rows], strata)
                batches.append((rows, lists, CalledSamples.from_level_sums(lists.level_sums)))
            statistics = np.full((stop - start, len(tile[1])), UNTESTABLE, np.float32)
            test_counts = np.zeros(statistics.shape, np.int8)
            for (columns, panel, right_called), (rows, lists, left_called) in product(
                panels[is_diagonal * start // PANEL_VARIANTS :], batches
            ):
                arguments = count_tables(lists, panel), left_called, right_called, options
                cells = slice(rows.start - start, rows.stop - start), columns
                statistics[cells], test_counts[cells] = (
                    compute_dosage_statistics(*arguments, dosages.select_pairs(rows, columns))
                    if dosages
                    else compute_call_statistics(*arguments)
                )
            if is_diagonal:
                test_counts = np.triu(test_counts, start + 1)
                statistics[test_counts == 0] = UNTESTABLE
            yield start, (statistics, test_counts)

    def _load_dosages(self, left: EncodedVariants, right: EncodedVariants) -> DosageBatch | None:
        """Return the tile's dosages and scores, or None if its genotype tables are sufficient."""
        if not (left.has_dosages or right.has_dosages) or not self.model.options.tests_additive:
            return None
        samples, levels = self.model.samples, self.model.levels.astype(np.float32)
        first = second = DosageSide.from_blocks(left.blocks, samples, levels)
        if right is not left:
            second = DosageSide.from_blocks(right.blocks, samples, levels)
        scores = compute_product_scores(first, second, levels)
        # Under the null, the weakest of the tile's strongest pairs has about this statistic.
        pair_count = scores.size / (1 + (right is left))
        weakest = special.chdtri(1, min(self.min_candidates / pair_count, 1))
        min_refined = _MIN_REFINED_PROPORTION * min(self.floor, weakest)
        return DosageBatch(first, second, scores, levels, float(min_refined) or UNTESTABLE)
