"""The screening statistics of a batch of pairs on the CPU, one lane group at a time.

The inputs and results of `LANES` pairs are fields of one flat array, whose constant offsets let the
compiler vectorize the statistic.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel
from compute.pairwise.dosage_sums import SUM_COUNT, DosageSide, Float32Array, sum_pair_products
from compute.pairwise.screen_model import MIN_VARIANCE
from compute.pairwise.statistic import (
    COUNT_TOLERANCE,
    DOSAGE_TOLERANCE,
    StatisticOptions,
    Table,
    compute_screening_statistic,
    convert_counts_to_moments,
    convert_sums_to_scores,
    measure_dependence,
    share_with_numba,
)
from compute.pairwise.tables import LANES, TABLE_FIELDS, Tables

# The first of each group of fields.
_MOMENTS, _SCORES, _COUNTS, _SUMS = 0, 9, 13, 22
_VARIANCE, _STATISTIC, _TEST_COUNT, _FIELD_COUNT = 31, 32, 33, 34

# A pair of dosages is not approximated if, in the rounded dosages, its product has less than this
# proportion of the variance that independent variants give;
_MIN_VARIANCE_RATIO = 0.6
# or its r², times the chi-squares of its main effects, exceeds this;
_MAX_MAIN_EFFECT_LEAKAGE = 0.05
# or less than this proportion of either variant's called samples has both calls.
_MIN_JOINT_CALL_RATE = 0.8

Statistics = tuple[Float32Array, NDArray[np.int8]]  # and numbers of tests; (n_left, n_right) each


class CalledSamples(NamedTuple):
    """Each variant's number of called samples, and the variance of their levels."""

    counts: IntArray
    variances: FloatArray

    @classmethod
    def from_level_sums(cls, level_sums: IntArray) -> "CalledSamples":
        """Summarize `level_sums` from `Strata.sum_levels`."""
        counts, totals, squares = np.ascontiguousarray(level_sums[:, 0].T)
        n = np.maximum(counts, 1)
        return cls(counts, np.maximum(squares / n - (totals / n) ** 2, MIN_VARIANCE))


class DosageBatch(NamedTuple):
    """What the additive test of a batch needs from its dosages.

    Attributes:
        left: The left variants.
        right: The right variants.
        product_scores: From `compute_product_scores`.
        levels: The rounded residuals.
        min_refined: A pair whose approximate statistic reaches this gets its exact sums.
    """

    left: DosageSide
    right: DosageSide
    product_scores: Float32Array
    levels: Float32Array
    min_refined: float

    def select_pairs(self, rows: slice, columns: slice) -> "DosageBatch":
        """Return the batch of some left `rows` and right `columns`."""
        left, right = self.left.select_variants(rows), self.right.select_variants(columns)
        scores = np.ascontiguousarray(self.product_scores[rows, columns])
        return DosageBatch(left, right, scores, self.levels, self.min_refined)


@kernel
def compute_call_statistics(
    tables: Tables, left: CalledSamples, right: CalledSamples, options: StatisticOptions
) -> Statistics:
    """Return the results of the `tables` of `left` and `right`, for the tests in `options`."""
    lanes, results = np.zeros(_FIELD_COUNT * LANES), _allocate_results(left, right)
    for row in range(len(tables)):
        for group in range((len(right.counts) - 1) // LANES + 1):
            _load_lanes(lanes, tables[row, group], left, row, right, group * LANES)
            _convert_tables(lanes)
            _evaluate_lanes(lanes, COUNT_TOLERANCE, options)
            _store_lanes(lanes, results, row, group * LANES)
    return results


@kernel
def compute_dosage_statistics(
    tables: Tables,
    left: CalledSamples,
    right: CalledSamples,
    options: StatisticOptions,
    dosages: DosageBatch,
) -> Statistics:
    """Return what `compute_call_statistics` does, with the additive test's sums from `dosages`."""
    lanes, results = np.zeros(_FIELD_COUNT * LANES), _allocate_results(left, right)
    fields = lanes.reshape(_FIELD_COUNT, LANES)
    for row in range(len(tables)):
        for group in range((len(right.counts) - 1) // LANES + 1):
            start = group * LANES
            lane_count = min(LANES, len(right.counts) - start)
            _load_lanes(lanes, tables[row, group], left, row, right, start)
            fields[:SUM_COUNT] = 0
            for lane in range(lane_count):  # the sums that independent variants would have
                column, n = start + lane, fields[_COUNTS, lane]
                variance_a = dosages.left.squares[row] / max(left.counts[row], 1)
                variance_b = dosages.right.squares[column] / max(right.counts[column], 1)
                fields[_MOMENTS, lane] = n
                fields[_MOMENTS + 2, lane] = n * variance_b
                fields[_MOMENTS + 6, lane] = n * variance_a
                fields[_MOMENTS + 8, lane] = n * variance_a * variance_b
                fields[_SCORES + 1, lane] = dosages.right.scores[column]
                fields[_SCORES + 2, lane] = dosages.left.scores[row]
                fields[_SCORES + 3, lane] = dosages.product_scores[row, column]
            _evaluate_lanes(lanes, DOSAGE_TOLERANCE, options)
            _mark_dependent_lanes(lanes)
            is_changed = False
            for lane in range(lane_count):
                call_count = max(left.counts[row], right.counts[start + lane])
                is_sparse = fields[_COUNTS, lane] < _MIN_JOINT_CALL_RATE * call_count
                if is_sparse or fields[_STATISTIC, lane] >= dosages.min_refined:
                    sums = sum_pair_products(
                        dosages.left, row, dosages.right, start + lane, dosages.levels
                    )
                    for index in range(SUM_COUNT):
                        fields[index, lane] = sums[index]
                    is_changed = True
            if is_changed:
                _evaluate_lanes(lanes, DOSAGE_TOLERANCE, options)
            _store_lanes(lanes, results, row, start)
    return results


@kernel
def compute_listed_statistics(
    tables: NDArray[np.int32],
    variances: FloatArray,
    dosage_sums: FloatArray,
    options: StatisticOptions,
) -> FloatArray:
    """Return the statistic and the number of tests of each pair in a list, shape (2, n_pairs).

    Args:
        tables: Shape (n_pairs, TABLE_FIELDS).
        variances: The variance of the levels among each pair's samples.
        dosage_sums: Shape (n_pairs, SUM_COUNT), or empty if the tables are sufficient.
        options: The tests and the kind of trait.
    """
    lanes, results = np.zeros(_FIELD_COUNT * LANES), np.empty((2, len(tables)))
    fields = lanes.reshape(_FIELD_COUNT, LANES)
    for start in range(0, len(tables), LANES):
        lane_count = min(LANES, len(tables) - start)
        for lane in range(lane_count):
            fields[_VARIANCE, lane] = variances[start + lane]
            for field in range(TABLE_FIELDS):
                fields[_COUNTS + field, lane] = tables[start + lane, field]
            for field in range(SUM_COUNT if len(dosage_sums) else 0):
                fields[_MOMENTS + field, lane] = dosage_sums[start + lane, field]
        if len(dosage_sums) == 0:
            _convert_tables(lanes)
        _evaluate_lanes(lanes, DOSAGE_TOLERANCE if len(dosage_sums) else COUNT_TOLERANCE, options)
        for lane in range(lane_count):
            results[0, start + lane] = fields[_STATISTIC, lane]
            results[1, start + lane] = fields[_TEST_COUNT, lane]
    return results


@kernel
def _convert_tables(lanes: FloatArray) -> None:
    """Fill the moments and scores of `lanes` from its genotype tables."""
    for lane in range(LANES):
        moments = convert_counts_to_moments(_read_table(lanes, _COUNTS, lane))
        scores = convert_sums_to_scores(_read_table(lanes, _SUMS, lane))
        for index, value in enumerate(moments + scores):
            lanes[(_MOMENTS + index) * LANES + lane] = value


@kernel
def _mark_dependent_lanes(lanes: FloatArray) -> None:
    """Set the statistic to infinity where the approximate sums could have understated it."""
    for lane in range(LANES):
        variance_ratio, leakage = measure_dependence(
            convert_counts_to_moments(_read_table(lanes, _COUNTS, lane)),
            convert_sums_to_scores(_read_table(lanes, _SUMS, lane)),
            lanes[_VARIANCE * LANES + lane],
        )
        is_dependent = (variance_ratio < _MIN_VARIANCE_RATIO) | (leakage > _MAX_MAIN_EFFECT_LEAKAGE)
        statistic = lanes[_STATISTIC * LANES + lane]
        lanes[_STATISTIC * LANES + lane] = np.inf if is_dependent else statistic


@kernel
def _allocate_results(left: CalledSamples, right: CalledSamples) -> Statistics:
    shape = len(left.counts), len(right.counts)
    return np.empty(shape, np.float32), np.empty(shape, np.int8)


@kernel
def _load_lanes(
    lanes: FloatArray,
    table: Tables,
    left: CalledSamples,
    row: int,
    right: CalledSamples,
    start: int,
) -> None:
    """Copy the `table` of one left variant with the lane group whose first column is `start`."""
    for field in range(TABLE_FIELDS):
        for lane in range(LANES):
            lanes[(_COUNTS + field) * LANES + lane] = table[field, lane]
    # The variant with fewer calls decides which samples the pair has.
    count, variance = left.counts[row], left.variances[row]
    counts, variances = right.counts[start : start + LANES], right.variances[start : start + LANES]
    for lane in range(len(counts)):
        lanes[_VARIANCE * LANES + lane] = variance if count <= counts[lane] else variances[lane]
    for lane in range(len(counts), LANES):
        lanes[_VARIANCE * LANES + lane] = variance


@kernel
def _evaluate_lanes(lanes: FloatArray, tolerance: float, options: StatisticOptions) -> None:
    """Fill the last two fields of `lanes`."""
    for lane in range(LANES):
        statistic, test_count = compute_screening_statistic(
            _read_table(lanes, _MOMENTS, lane),
            _read_table(lanes, _SCORES, lane)[:4],
            _read_table(lanes, _COUNTS, lane),
            _read_table(lanes, _SUMS, lane),
            lanes[_VARIANCE * LANES + lane],
            tolerance,
            options,
        )
        lanes[_STATISTIC * LANES + lane] = statistic
        lanes[_TEST_COUNT * LANES + lane] = test_count


@kernel
def _store_lanes(lanes: FloatArray, results: Statistics, row: int, start: int) -> None:
    statistics, test_counts = results[0][row, start:], results[1][row, start:]
    for lane in range(min(LANES, len(statistics))):
        statistics[lane] = lanes[_STATISTIC * LANES + lane]
        test_counts[lane] = lanes[_TEST_COUNT * LANES + lane]


@share_with_numba
def _read_table(lanes: FloatArray, first_field: int, lane: int) -> Table:
    """Return nine consecutive fields of one lane."""
    start = first_field * LANES + lane
    return (
        lanes[start],
        lanes[start + LANES],
        lanes[start + 2 * LANES],
        lanes[start + 3 * LANES],
        lanes[start + 4 * LANES],
        lanes[start + 5 * LANES],
        lanes[start + 6 * LANES],
        lanes[start + 7 * LANES],
        lanes[start + 8 * LANES],
    )
