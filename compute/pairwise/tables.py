"""Each pair's genotype table and residual sums, by adding rows of bytes.

The right variants are transposed into panels, with one row of bytes per sample and bit plane. A
byte holds four variants, each as a counter of two bits. Adding the rows of the samples in one
genotype class of a left variant counts that class against all the panel's variants at once. The
largest class follows from the right variants' totals, so most samples are never visited.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from compute.core.arrays import ByteArray, IntArray
from compute.core.compiled import ROW_BYTES, kernel, popcount
from compute.ld.kernels import VariantBitPlanes
from compute.pairwise.strata import Strata

LANES = ROW_BYTES  # a lane group has one variant in each byte of a row
LANE_GROUPS = 4  # in one panel
PANEL_VARIANTS = LANE_GROUPS * LANES
TABLE_FIELDS = 18  # the 3 x 3 counts of the bit planes, and then their 3 x 3 sums of levels
# The numbers of rows whose counts fit in two, four and eight bits.
_TRIPLE_ROWS, _GROUP_ROWS, _MAX_RUN_ROWS = 3, 15, 255
_BLOCK_WORDS = 32  # the rows of one plane for this many words of samples stay in the L2 cache

Tables = NDArray[np.int32]  # shape (n_left, LANE_GROUPS, TABLE_FIELDS, LANES)


class Panel(NamedTuple):
    """Up to `PANEL_VARIANTS` right variants.

    Attributes:
        rows: Shape (n_planes, n_bits + 1, LANES), for the planes carrier, homozygous and, if any
            call is missing, called. The last row is 0, for padding.
        totals: The count and the level sum of each plane, shape (LANE_GROUPS, 3, 2, LANES).
    """

    rows: ByteArray
    totals: NDArray[np.int32]

    @classmethod
    def from_planes(cls, planes: VariantBitPlanes, level_sums: IntArray, n_samples: int) -> "Panel":
        """Transpose `planes` of `n_samples` samples, whose `level_sums` are from `Strata`."""
        padding = [(0, PANEL_VARIANTS - len(planes)), (0, 0), (0, 0)]
        totals = np.pad(level_sums[:, :, :2], padding).reshape(LANE_GROUPS, LANES, 3, 2)
        plane_order = [1, 2, 0] if level_sums[:, 0, 0].min() < n_samples else [1, 2]
        shape = len(plane_order), 64 * planes.shape[2] + 1, LANES
        buffer = np.zeros(math.prod(shape) + LANES, np.uint8)
        start = -buffer.ctypes.data % LANES  # so that each row is one cache line
        rows = buffer[start : start + math.prod(shape)].reshape(shape)
        plane_bytes = np.pad(planes, padding).view(np.uint8)
        for plane_rows, plane in zip(rows, plane_order, strict=True):
            _spread_bits(np.ascontiguousarray(plane_bytes[:, plane].T), plane_rows)
        return cls(rows, np.ascontiguousarray(totals.transpose(0, 2, 3, 1), np.int32))


class SampleLists(NamedTuple):
    """The samples in each genotype class of some left variants, except in the largest class.

    Attributes:
        rows: Row indices of a panel. Each run is padded to a multiple of `_GROUP_ROWS`.
        runs: The start and stop in `rows`, the class and the level of each run, shape (n_runs, 4).
        run_bounds: Each variant's first run in each block of words, shape (n_left, n_blocks + 1).
        largest_classes: Each variant's omitted class, of these four: missing, 0, 1 and 2 copies.
        level_sums: From `Strata.sum_levels`.
    """

    rows: NDArray[np.uint32]
    runs: IntArray
    run_bounds: IntArray
    largest_classes: IntArray
    level_sums: IntArray

    @classmethod
    def from_planes(
        cls, planes: VariantBitPlanes, level_sums: IntArray, strata: Strata
    ) -> "SampleLists":
        """List the samples of `planes`, whose `level_sums` and layout are from `strata`."""
        called, carrier, homozygous = planes.transpose(1, 0, 2)
        classes = np.stack(
            [strata.mask & ~called, called & ~carrier, carrier & ~homozygous, homozygous], axis=1
        )
        sizes = np.bitwise_count(classes).sum(axis=2, dtype=np.int64)
        largest_classes = sizes.argmax(axis=1)
        classes[np.arange(len(planes)), largest_classes] = 0
        n_words = planes.shape[2]
        bounds = np.union1d(strata.word_bounds, np.arange(0, n_words, _BLOCK_WORDS))
        levels = strata.levels[np.searchsorted(strata.word_bounds, bounds[:-1], "right") - 1]
        listed_count = int(sizes.sum() - sizes.max(axis=1).sum())
        max_runs = 3 * len(planes) * len(levels) + listed_count // _MAX_RUN_ROWS
        rows = np.empty(listed_count + _GROUP_ROWS * max_runs, np.uint32)
        runs = np.empty((max_runs, 4), np.int64)
        run_bounds = np.empty((len(planes), (n_words - 1) // _BLOCK_WORDS + 2), np.int64)
        _list_samples(classes, bounds, levels, rows, runs, run_bounds)
        return cls(rows, runs, run_bounds, largest_classes, level_sums)


@kernel
def _spread_bits(plane_bytes: ByteArray, rows: ByteArray) -> None:
    """Fill one plane's `rows` from its bits, shape (n_bytes, PANEL_VARIANTS)."""
    for byte in range(len(plane_bytes)):
        for bit in range(8):
            mask = np.uint8(1 << bit)
            for lane in range(LANES):
                rows[8 * byte + bit, lane] = (
                    ((plane_bytes[byte, lane] & mask) != 0)
                    + 4 * ((plane_bytes[byte, LANES + lane] & mask) != 0)
                    + 16 * ((plane_bytes[byte, 2 * LANES + lane] & mask) != 0)
                    + 64 * ((plane_bytes[byte, 3 * LANES + lane] & mask) != 0)
                )


@kernel
def _list_samples(
    classes: VariantBitPlanes,
    bounds: IntArray,
    levels: IntArray,
    rows: NDArray[np.uint32],
    runs: IntArray,
    run_bounds: IntArray,
) -> None:
    """Fill the last three arrays. The words between two `bounds` have one level and one block."""
    row_count = run_count = 0
    padding_row, one = 64 * classes.shape[2], np.uint64(1)
    for variant in range(len(classes)):
        run_bounds[variant, 0] = run_count
        for span in range(len(levels)):
            for genotype_class in range(4):
                start = row_count
                for word in range(bounds[span], bounds[span + 1]):
                    bits = classes[variant, genotype_class, word]
                    while bits:
                        rows[row_count] = 64 * word + popcount(~bits & (bits - one))
                        row_count += 1
                        bits &= bits - one
                while row_count % _GROUP_ROWS:
                    rows[row_count] = padding_row
                    row_count += 1
                for first in range(start, row_count, _MAX_RUN_ROWS):
                    runs[run_count, 0] = first
                    runs[run_count, 1] = min(first + _MAX_RUN_ROWS, row_count)
                    runs[run_count, 2], runs[run_count, 3] = genotype_class, levels[span]
                    run_count += 1
            run_bounds[variant, bounds[span] // _BLOCK_WORDS + 1] = run_count


def _define_add_run(_typing_context: Any, sums: Any, panels: Any, rows: Any, indices: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte_row, int_row = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 32))
        sums_data, panels_data, rows_data = (
            context.make_array(array_type)(context, builder, array).data
            for array_type, array in zip(signature.args[:3], arguments[:3], strict=True)
        )
        target, first_row, start, stop, level = cgutils.unpack_tuple(builder, arguments[3])
        index_type = start.type
        panel = builder.gep(builder.bitcast(panels_data, byte_row.as_pointer()), [first_row])

        def load_row(group: Any, offset: int) -> Any:
            row = builder.load(builder.gep(rows_data, [builder.add(group, index_type(offset))]))
            return builder.load(builder.gep(panel, [builder.zext(row, index_type)]), align=1)

        def extract_bits(row: Any, shift: int, mask: int) -> Any:
            shifted = builder.lshr(row, byte_row([shift] * LANES))
            return builder.and_(shifted, byte_row([mask] * LANES))

        counters = [cgutils.alloca_once_value(builder, byte_row(None)) for _ in range(LANE_GROUPS)]
        with cgutils.for_range_slice(builder, start, stop, index_type(_GROUP_ROWS)) as (group, _):
            triples = [
                reduce(builder.add, (load_row(group, first + row) for row in range(_TRIPLE_ROWS)))
                for first in range(0, _GROUP_ROWS, _TRIPLE_ROWS)
            ]
            nibbles = [  # of the even lane groups, and of the odd ones
                reduce(builder.add, (extract_bits(triple, shift, 0x33) for triple in triples))
                for shift in (0, 2)
            ]
            for index, counter in enumerate(counters):
                counts = extract_bits(nibbles[index % 2], 4 * (index // 2), 0x0F)
                builder.store(builder.add(builder.load(counter), counts), counter)
        int32 = ir.IntType(32)
        first_lane = builder.insert_element(int_row(None), builder.trunc(level, int32), int32(0))
        levels = builder.shuffle_vector(first_lane, first_lane, int_row(None))
        targets = builder.gep(builder.bitcast(sums_data, int_row.as_pointer()), [target])
        for index, counter in enumerate(counters):
            counts = builder.zext(builder.load(counter), int_row)
            for power, term in enumerate((counts, builder.mul(counts, levels))):
                pointer = builder.gep(targets, [index_type(2 * index + power)])
                builder.store(builder.add(builder.load(pointer, align=4), term), pointer, align=4)

    return types.none(sums, panels, rows, indices), generate_code


# Inside a kernel, `_add_run(sums, panels, rows, (target, first_row, start, stop, level))` adds the
# rows `first_row + rows[start:stop]` of `panels`. Two rows of `sums` per lane group, from `target`
# on, gain its counts and those times `level`. Both arrays must be contiguous, and count as rows of
# `LANES` values. Numba would not keep the counters in registers.
_add_run: Any = intrinsic(_define_add_run)


@kernel
def count_tables(left: SampleLists, right: Panel) -> Tables:
    """Return the table of each variant of `left` with each of `right`."""
    panel_rows, rows, runs, run_bounds = right.rows, left.rows, left.runs, left.run_bounds
    n_left, (n_planes, n_rows, _) = len(run_bounds), panel_rows.shape
    tables = np.empty((n_left, LANE_GROUPS, TABLE_FIELDS, LANES), np.int32)
    sums = np.empty((n_left, 4, LANE_GROUPS, 2, LANES), np.int32)  # the second axis is the class
    for layer in range(n_planes):
        sums.fill(0)
        for block in range(run_bounds.shape[1] - 1):
            for variant in range(n_left):
                for run in range(run_bounds[variant, block], run_bounds[variant, block + 1]):
                    target = 2 * LANE_GROUPS * (4 * variant + runs[run, 2])
                    indices = (target, layer * n_rows, runs[run, 0], runs[run, 1], runs[run, 3])
                    _add_run(sums, panel_rows, rows, indices)
        for variant in range(n_left):
            largest_class, plane = left.largest_classes[variant], (layer + 1) % 3
            _combine_classes(sums[variant], largest_class, right.totals, plane, tables[variant])
    if n_planes < 3:  # every sample is called
        for variant in range(n_left):
            for field in range(0, TABLE_FIELDS, 3):
                total = left.level_sums[variant, field // 3 % 3, field // 9]
                for group in range(LANE_GROUPS):
                    for lane in range(LANES):
                        tables[variant, group, field, lane] = total
    return tables


@kernel
def _combine_classes(
    sums: Tables, largest_class: int, right_totals: Tables, plane: int, tables: Tables
) -> None:
    """Fill a left variant's `tables` for one right `plane`, from its smaller classes' `sums`."""
    counts = np.empty(LANES, np.int32)
    for group in range(LANE_GROUPS):
        for power in range(2):
            for lane in range(LANES):
                listed = sums[0, group, power, lane] + sums[1, group, power, lane]
                listed += sums[2, group, power, lane] + sums[3, group, power, lane]
                counts[lane] = right_totals[group, plane, power, lane] - listed
            for lane in range(LANES):
                sums[largest_class, group, power, lane] = counts[lane]
            for lane in range(LANES):
                counts[lane] = 0
            for left_plane in range(2, -1, -1):  # each plane has one more class than the next
                field = 9 * power + 3 * left_plane + plane
                for lane in range(LANES):
                    counts[lane] += sums[left_plane + 1, group, power, lane]
                    tables[group, field, lane] = counts[lane]
