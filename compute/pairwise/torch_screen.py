"""The pair screen on a GPU. Import this module lazily.

Matrix products give the same sums as the CPU's population counts: exactly for hard calls, which are
multiplied as 8-bit integers, and in single precision for dosages. The statistic is the same code.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.device.tensors import (
    DeviceCalls,
    copy_to_device,
    get_available_memory,
    get_total_memory,
)
from compute.genotypes.blocks import iter_variant_calls
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import MIN_VARIANCE, Tile
from compute.pairwise.statistic import (
    COUNT_TOLERANCE,
    DOSAGE_TOLERANCE,
    UNTESTABLE,
    StatisticOptions,
    compute_screening_statistic,
    convert_counts_to_moments,
    convert_sums_to_scores,
)

MAX_TILE_VARIANTS = 12_288
_ALIGNMENT = 128  # variants and samples are padded to a multiple of this, for the integer products
_MAX_LEVEL = 63  # times a dosage of 2, this fits in 8 bits
_MIN_COMPILED_PAIRS = 10**9  # a smaller scan takes less time than compiling its statistic
_BATCH_PAIRS = 1 << 21  # whose statistics are computed at once without compiling

Tensors = list[torch.Tensor]


@dataclass(frozen=True)
class _DeviceSide:
    """Some variants among one trait's samples, padded with variants and samples that add nothing.

    Attributes:
        dosages: Shape (n_variants, n_samples), 0 if missing; int8 for hard calls, else float32.
        is_called: int8, of the same shape, or with one row if every call is present.
        called_counts: Each variant's number of calls, shape (n_variants,).
        variances: The variance of the levels among those samples.
    """

    dosages: torch.Tensor
    is_called: torch.Tensor
    called_counts: torch.Tensor
    variances: torch.Tensor

    def build_planes(self) -> Tensors:
        """Return the int8 planes called, carrier and homozygous."""
        calls = self.dosages.round() if self.dosages.is_floating_point() else self.dosages
        return [self.is_called, (calls >= 1).view(torch.int8), (calls == 2).view(torch.int8)]

    def build_powers(self) -> Tensors:
        """Return the float32 powers 0, 1 and 2 of the centred dosages."""
        means = self.dosages.sum(dim=1, dtype=torch.float32) / self.called_counts.clamp(min=1)
        centred = (self.dosages - means.float()[:, None]) * self.is_called
        return [self.is_called.float(), centred, centred * centred]


class TorchPairScreen:
    """A `PairScreen` that runs on a torch device, one tile at a time."""

    def __init__(self, screen: PairScreen, device: torch.device, pair_count: int) -> None:
        """Copy the trait to the device.

        Args:
            screen: Supplies the genotypes, the null model and the selection rule.
            device: Where the kernels run.
            pair_count: The size of the whole scan.
        """
        self._screen, self._device = screen, device
        self._is_compiled = device.type == "cuda" and pair_count >= _MIN_COMPILED_PAIRS
        self._samples = copy_to_device(screen.model.samples, device)
        self._levels = _pad_to_alignment(copy_to_device(screen.model.levels, device))
        # An outlier's level is split into parts that each fit in 8 bits.
        part_count = max(math.ceil(np.abs(screen.model.levels).max() / _MAX_LEVEL), 1)
        self._level_parts = [
            ((self._levels + part) // part_count).to(torch.int8) for part in range(part_count)
        ]
        self._sides: dict[bytes, _DeviceSide] = {}
        self._cache_bytes = get_available_memory(device) // 3
        self._cutoff = screen.initial_cutoff  # no later pair below this can be a candidate

        memory_bytes = get_total_memory(device)
        by_calls = memory_bytes // (256 * screen.source.n_samples)
        tile_size = min(by_calls, math.isqrt(memory_bytes // 512), MAX_TILE_VARIANTS)
        self.tile_size = max(tile_size // _ALIGNMENT, 1) * _ALIGNMENT

    def __call__(self, tile: Tile) -> tuple[FloatArray, int]:
        """Screen a tile, as `PairScreen` does, omitting pairs that earlier tiles have outranked.

        Args:
            tile: Indices of the left and right variants. Equal sides mean the pairs within them.
        """
        left_variants, right_variants = tile
        statistics, test_counts = self._compute_statistics(*map(self._load_side, tile))
        statistics = statistics[: len(left_variants), : len(right_variants)]
        test_counts = test_counts[: len(left_variants), : len(right_variants)]
        if np.array_equal(*tile):
            test_counts = test_counts.triu(1)
            statistics = statistics.masked_fill(test_counts == 0, UNTESTABLE)

        rows, columns = torch.nonzero(statistics >= self._cutoff, as_tuple=True)
        values = statistics[rows, columns]
        floor, min_count = self._screen.floor, self._screen.min_candidates
        count = self._screen.count_candidates(int(torch.count_nonzero(values >= floor)))
        values, order = values.topk(min(count, len(values)))
        if len(values) >= min_count > 0:
            self._cutoff = min(float(values[min_count - 1]), floor)
        candidates = [
            left_variants[rows[order].cpu().numpy()],
            right_variants[columns[order].cpu().numpy()],
            values.cpu().numpy(),
        ]
        return np.column_stack(candidates), int(test_counts.sum(dim=1, dtype=torch.int32).sum())

    def _load_side(self, variants: IntArray) -> _DeviceSide:
        """Decode some variants. The first sides that fit stay on the device for later tiles."""
        side = self._sides.get(variants.tobytes())
        if side is not None:
            return side
        calls = Calls.concatenate(list(iter_variant_calls(self._screen.source, variants)))
        dosages, is_missing = DeviceCalls.from_calls(calls, self._device).decode_dosages(
            samples=self._samples
        )
        dosages = _pad_rows_and_columns(dosages.char() if calls.is_hard_called else dosages)
        if is_missing.any():
            is_called = _pad_rows_and_columns((~is_missing).char())
        else:
            is_called = _pad_to_alignment((~is_missing[:1]).char())
        level_powers = self._levels.double()[:, None] ** torch.arange(3, device=self._device)
        sums = torch.cat([rows.double() @ level_powers for rows in is_called.split(1024)])
        counts, level_sums, level_squares = sums.expand(len(dosages), 3).T.contiguous()
        n = counts.clamp(min=1)
        variances = (level_squares / n - (level_sums / n) ** 2).clamp(min=MIN_VARIANCE)
        side = _DeviceSide(dosages, is_called, counts, variances)
        if dosages.nbytes + is_called.nbytes <= self._cache_bytes:
            self._cache_bytes -= dosages.nbytes + is_called.nbytes
            self._sides[variants.tobytes()] = side
        return side

    def _compute_statistics(self, left: _DeviceSide, right: _DeviceSide) -> Tensors:
        """Return each pair's statistic and number of tests, including those of the padding."""
        options = self._screen.model.options
        has_dosages = left.dosages.is_floating_point() or right.dosages.is_floating_point()
        tables: dict[str, Tensors] = {}
        if has_dosages and options.tests_additive:
            left_powers, right_powers = left.build_powers(), right.build_powers()
            weighted = [power * self._levels for power in left_powers[:2]]
            tables["moments"] = _multiply_features(left_powers, right_powers)
            tables["scores"] = _multiply_features(weighted, right_powers[:2])
        if options.tests_genotypic or not has_dosages:
            left_planes, right_planes = left.build_planes(), right.build_planes()
            tables["counts"] = _multiply_features(left_planes, right_planes)
            if options.tests_genotypic:
                tables["sums"] = self._sum_levels(left_planes, right_planes)
            else:
                tables["scores"] = self._sum_levels(
                    [left.is_called, left.dosages], [right.is_called, right.dosages]
                )
        tables["called_counts"] = [left.called_counts[:, None], right.called_counts[None]]
        tables["variances"] = [left.variances[:, None], right.variances[None]]
        if self._is_compiled:
            try:
                return _compile_evaluation()(tables, options)
            except RuntimeError:  # Triton or a C compiler is missing; any other error will recur
                self._is_compiled = False
        row_count = len(left.dosages)
        batch_size = max(_BATCH_PAIRS // len(right.dosages), 1)
        batches = [
            _evaluate_tables(_select_rows(tables, slice(start, start + batch_size)), options)
            for start in range(0, row_count, batch_size)
        ]
        return [torch.cat(results) for results in zip(*batches, strict=True)]

    def _sum_levels(self, left: Tensors, right: Tensors) -> Tensors:
        """Sum the levels over the product of each left and each right int8 feature."""
        totals: Tensors = []
        for levels in self._level_parts:
            sums = _multiply_features([feature * levels for feature in left], right)
            totals = list(map(torch.add, totals, sums)) if totals else sums
        return totals


def _evaluate_tables(tables: dict[str, Tensors], options: StatisticOptions) -> Tensors:
    """Return float32 statistics and int8 numbers of tests, from whichever sums were computed."""
    values = {name: tuple(sums.double() for sums in table) for name, table in tables.items()}
    counts, sums = values.get("counts", ()), values.get("sums", ())
    left_count, right_count = values["called_counts"]
    statistics, test_counts = compute_screening_statistic(
        values["moments"] if "moments" in values else convert_counts_to_moments(counts),
        values["scores"] if "scores" in values else convert_sums_to_scores(sums),
        counts,
        sums,
        torch.where(left_count <= right_count, *values["variances"]),
        DOSAGE_TOLERANCE if "moments" in values else COUNT_TOLERANCE,
        options,
    )
    return [statistics.float(), test_counts.char()]


@cache
def _compile_evaluation() -> Callable[[dict[str, Tensors], StatisticOptions], Tensors]:
    """Fuse the statistic's hundreds of operations, each of which would otherwise pass memory."""
    return torch.compile(_evaluate_tables, dynamic=True)


def _select_rows(tables: dict[str, Tensors], rows: slice) -> dict[str, Tensors]:
    return {
        name: [sums[rows] if len(sums) > 1 else sums for sums in table]
        for name, table in tables.items()
    }


def _multiply_features(left: Tensors, right: Tensors) -> Tensors:
    """Sum each product of a left and a right feature over the samples, in row-major order."""
    return [_multiply_matrices(a, b) for a in left for b in right]


def _multiply_matrices(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Return `left @ right.T`, as int32 for int8 factors. Either factor may have one row."""
    if left.is_floating_point():
        return left @ right.T
    # The integer product needs a multiple of 8 rows, and more than 16.
    factors = [factor.repeat(32, 1) if len(factor) == 1 else factor for factor in (left, right)]
    return torch._int_mm(factors[0], factors[1].T)[: len(left), : len(right)].contiguous()


def _pad_to_alignment(values: torch.Tensor) -> torch.Tensor:
    return functional.pad(values, (0, -values.shape[-1] % _ALIGNMENT))


def _pad_rows_and_columns(matrix: torch.Tensor) -> torch.Tensor:
    return functional.pad(_pad_to_alignment(matrix), (0, 0, 0, -len(matrix) % _ALIGNMENT))
