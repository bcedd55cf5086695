"""The sums that the additive screen needs from imputed dosages, on the CPU.

One matrix product gives every pair's score. The other twelve sums are computed only for the few
pairs whose score is large, or whose variants are too dependent to approximate them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compute.calls import DOSAGE_SCALE, MISSING_DOSAGE, Calls
from compute.core.arrays import FloatArray, IntArray
from compute.core.compiled import kernel
from compute.genotypes.subsetting import subset_samples

Float32Array = NDArray[np.float32]
ScaledDosages = NDArray[np.uint16]  # the codes of `Calls`, in the machine's byte order

SUM_COUNT = 13  # the 3 x 3 sums of a^i b^j, and then the 2 x 2 sums of r a^i b^j
_BATCH_SAMPLES = 2048  # single-precision sums over this many samples are accumulated in double
_UNIT = np.float32(1 / DOSAGE_SCALE)


class DosageSide(NamedTuple):
    """Some variants' dosages among a trait's samples.

    Attributes:
        scaled: Shape (n_variants, n_samples).
        means: Each variant's mean dosage.
        squares: Its sum of squares about the mean.
        scores: Its sum of centred dosages times levels.
    """

    scaled: ScaledDosages
    means: Float32Array
    squares: FloatArray
    scores: FloatArray

    @classmethod
    def from_blocks(
        cls, blocks: Sequence[Calls], samples: IntArray, levels: Float32Array
    ) -> "DosageSide":
        """Decode `blocks` of either encoding, for the `samples` that have these `levels`."""
        scaled = np.concatenate(
            [_scale_dosages(subset_samples(block, samples)) for block in blocks]
        )
        means, squares, scores = _summarize_dosages(scaled, levels)
        return cls(scaled, means.astype(np.float32), squares, scores)

    def select_variants(self, rows: slice) -> "DosageSide":
        """Return a view of some consecutive `rows`."""
        return DosageSide(
            self.scaled[rows], self.means[rows], self.squares[rows], self.scores[rows]
        )


def _scale_dosages(calls: Calls) -> ScaledDosages:
    if calls.is_hard_called:
        return np.fmin(calls.to_dosages() * DOSAGE_SCALE, MISSING_DOSAGE).astype(np.uint16)
    return np.ascontiguousarray(calls.packed).view(">u2").astype(np.uint16)


def round_dosages(calls: Calls) -> Calls:
    """Return the result of `calls.to_hard_calls()`, without converting to floating point."""
    if calls.is_hard_called:
        return calls
    scaled = _scale_dosages(calls)
    codes = (scaled > DOSAGE_SCALE // 2).view(np.int8)
    for minimum in (3 * DOSAGE_SCALE // 2, MISSING_DOSAGE):  # the last gives `MISSING_CALL`
        codes += (scaled >= minimum).view(np.int8)
    return Calls.from_codes(codes)


@kernel
def _summarize_dosages(scaled: ScaledDosages, levels: Float32Array) -> FloatArray:
    """Return each variant's mean, sum of squares and score, shape (3, n_variants)."""
    summaries = np.empty((3, len(scaled)))
    for variant in range(len(scaled)):
        n = total = squares = level_total = score = 0.0
        for sample in range(len(levels)):
            is_called = 1.0 * (scaled[variant, sample] != MISSING_DOSAGE)
            dosage = is_called * scaled[variant, sample] * (1 / DOSAGE_SCALE)
            n, total, squares = n + is_called, total + dosage, squares + dosage * dosage
            level_total += is_called * levels[sample]
            score += dosage * levels[sample]
        mean = total / max(n, 1)
        summaries[0, variant], summaries[1, variant] = mean, squares - mean * total
        summaries[2, variant] = score - mean * level_total
    return summaries


@kernel
def _centre_dosages(side: DosageSide, start: int, weights: Float32Array) -> Float32Array:
    """Return centred dosages times `weights`, from the sample `start` on, with 0 if missing."""
    centred = np.empty((len(side.scaled), len(weights)), np.float32)
    for variant in range(len(centred)):
        codes, mean = side.scaled[variant, start:], side.means[variant]
        for sample in range(len(weights)):
            weight = weights[sample] * np.float32(codes[sample] != MISSING_DOSAGE)
            centred[variant, sample] = (np.float32(codes[sample]) * _UNIT - mean) * weight
    return centred


def compute_product_scores(
    left: DosageSide, right: DosageSide, levels: Float32Array
) -> Float32Array:
    """Sum `levels` times the centred dosages of `left` and `right`, to shape (n_left, n_right)."""
    scores = np.zeros((len(left.scaled), len(right.scaled)), np.float32)
    for start in range(0, len(levels), _BATCH_SAMPLES):
        weights = levels[start : start + _BATCH_SAMPLES]
        scores += (
            _centre_dosages(left, start, weights)
            @ _centre_dosages(right, start, np.ones_like(weights)).T
        )
    return scores


@kernel
def sum_pair_products(
    left: DosageSide, row: int, right: DosageSide, column: int, levels: Float32Array
) -> FloatArray:
    """Return the `SUM_COUNT` sums of one pair's centred dosages, over the samples that have both.

    Args:
        left: The first variant's side.
        row: The first variant's index in it.
        right: The second variant's side.
        column: The second variant's index in it.
        levels: The rounded residuals r, shape (n_samples,).
    """
    sums, mean_a, mean_b = np.zeros(SUM_COUNT), left.means[row], right.means[column]
    for start in range(0, len(levels), _BATCH_SAMPLES):
        codes_a, codes_b = left.scaled[row, start:], right.scaled[column, start:]
        batch_levels = levels[start : start + _BATCH_SAMPLES]
        n = s_b = s_bb = s_a = s_ab = s_abb = s_aa = s_aab = s_aabb = np.float32(0)
        s_r = s_rb = s_ra = s_rab = np.float32(0)
        for sample in range(len(batch_levels)):
            code_a, code_b, r = codes_a[sample], codes_b[sample], batch_levels[sample]
            is_called = np.float32((code_a != MISSING_DOSAGE) & (code_b != MISSING_DOSAGE))
            a = (np.float32(code_a) * _UNIT - mean_a) * is_called
            b = (np.float32(code_b) * _UNIT - mean_b) * is_called
            ab = a * b
            n, s_b, s_bb = n + is_called, s_b + b, s_bb + b * b
            s_a, s_ab, s_abb = s_a + a, s_ab + ab, s_abb + ab * b
            s_aa, s_aab, s_aabb = s_aa + a * a, s_aab + ab * a, s_aabb + ab * ab
            s_r, s_rb, s_ra, s_rab = s_r + r * is_called, s_rb + r * b, s_ra + r * a, s_rab + r * ab
        moments = (n, s_b, s_bb, s_a, s_ab, s_abb, s_aa, s_aab, s_aabb)
        for index, value in enumerate(moments + (s_r, s_rb, s_ra, s_rab)):  # noqa: RUF005
            sums[index] += value
    return sums
