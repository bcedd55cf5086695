"""The screening statistics of listed pairs, which equal those that `PairScreen` gives in a tile."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.compiled import kernel, popcount
from compute.ld.kernels import VariantBitPlanes
from compute.pairwise.dosage_sums import SUM_COUNT, DosageSide, Float32Array, sum_pair_products
from compute.pairwise.lanes import CalledSamples, compute_listed_statistics
from compute.pairwise.screen import EncodedVariants, PairScreen
from compute.pairwise.strata import Strata
from compute.pairwise.tables import TABLE_FIELDS

_GROUP_CALLS = 1 << 27  # a chunk reads at most two groups of variants, each with this many calls
_BYTES_PER_CALL = 4  # of dosages, packed and decoded


def rescore_pairs(screen: PairScreen, pairs: IntArray, runner: Runner) -> FloatArray:
    """Screen a list of pairs.

    Args:
        screen: The trait's screen. Its floor is not applied.
        pairs: Variant indices, shape (n_pairs, 2).
        runner: Runs the chunks on the CPU. They can be too many to checkpoint.

    Returns:
        Rows of two variant indices, a statistic and a number of tests, in any order.
    """
    if len(pairs) == 0:
        return np.empty((0, 4))
    variants, ranks = np.unique(pairs, return_inverse=True)
    groups = np.sort(ranks.reshape(-1, 2) // max(_GROUP_CALLS // screen.source.n_samples, 1))
    keys = groups[:, 0] * len(variants) + groups[:, 1]
    order = np.argsort(keys, kind="stable")
    chunks = np.split(pairs[order], np.flatnonzero(np.diff(keys[order])) + 1)
    work, chunk_bytes = partial(_rescore_chunk, screen), 2 * _BYTES_PER_CALL * _GROUP_CALLS
    results = runner.without_checkpoints().map("rescore", work, chunks, chunk_bytes=chunk_bytes)
    return np.concatenate(list(results))


def _rescore_chunk(screen: PairScreen, pairs: IntArray) -> FloatArray:
    model, strata = screen.model, Strata.from_model(screen.model)
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]  # so that the first variant stays cached
    variants, rows = np.unique(pairs, return_inverse=True)
    rows = rows.reshape(-1, 2)
    encoded = EncodedVariants.from_source(screen.source, variants, strata)
    called = CalledSamples.from_level_sums(encoded.level_sums)
    fewer_calls = rows[np.arange(len(rows)), called.counts[rows].argmin(axis=1)]
    # One product then adds a count to the low half of an integer, and its levels to the high half.
    weights = np.repeat(1 + (strata.levels << 32), np.diff(strata.word_bounds))
    is_complete = called.counts == len(model.samples)
    tables = _count_listed_tables(encoded.planes, encoded.level_sums, is_complete, weights, rows)
    dosage_sums = np.empty((0, SUM_COUNT))
    if encoded.has_dosages and model.options.tests_additive:
        levels = model.levels.astype(np.float32)
        dosages = DosageSide.from_blocks(encoded.blocks, model.samples, levels)
        dosage_sums = _sum_listed_products(dosages, rows, levels)
    variances = called.variances[fewer_calls]
    results = compute_listed_statistics(tables, variances, dosage_sums, model.options)
    return np.column_stack([pairs, *results])


@kernel
def _count_listed_tables(
    planes: VariantBitPlanes,
    level_sums: IntArray,
    is_complete: NDArray[np.bool_],
    weights: IntArray,
    pairs: IntArray,
) -> NDArray[np.int32]:
    """Return each pair's counts and sums of levels in the bit planes."""
    tables = np.empty((len(pairs), TABLE_FIELDS), np.int32)
    for index in range(len(pairs)):
        a, b = pairs[index, 0], pairs[index, 1]
        for field in range(9):
            plane_a, plane_b = field // 3, field % 3
            if plane_a == 0 and is_complete[a]:
                count, level_sum = level_sums[b, plane_b, 0], level_sums[b, plane_b, 1]
            elif plane_b == 0 and is_complete[b]:
                count, level_sum = level_sums[a, plane_a, 0], level_sums[a, plane_a, 1]
            else:
                total = 0
                for word in range(len(weights)):
                    bits = planes[a, plane_a, word] & planes[b, plane_b, word]
                    total += weights[word] * popcount(bits)
                count, level_sum = total & 0xFFFFFFFF, total >> 32
            tables[index, field], tables[index, 9 + field] = count, level_sum
    return tables


@kernel
def _sum_listed_products(dosages: DosageSide, pairs: IntArray, levels: Float32Array) -> FloatArray:
    sums = np.empty((len(pairs), SUM_COUNT))
    for index in range(len(pairs)):
        pair_sums = sum_pair_products(dosages, pairs[index, 0], dosages, pairs[index, 1], levels)
        for field in range(SUM_COUNT):
            sums[index, field] = pair_sums[field]
    return sums
