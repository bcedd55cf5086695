"""Bit planes whose samples are grouped by residual.

All samples of a stratum have the same rounded residual, and each stratum fills whole 64-bit words.
A count of samples within a word therefore also gives their sum of residuals.
"""

from dataclasses import dataclass

import numpy as np

from compute.calls import MISSING_CALL, Calls
from compute.core.arrays import IntArray
from compute.genotypes.subsetting import gather_samples
from compute.ld.correlation import LdPanel
from compute.ld.kernels import VariantBitPlanes
from compute.pairwise.dosage_sums import round_dosages
from compute.pairwise.screen_model import ScreenModel


@dataclass(frozen=True)
class Strata:
    """The layout of a trait's samples in words, in descending order of their residuals.

    Attributes:
        samples: The sample at each bit, shape (64 * n_words,). Padding repeats sample 0.
        mask: The bits of each word that are not padding.
        levels: Each stratum's rounded residual.
        word_bounds: Each stratum's first word, followed by the number of words.
    """

    samples: IntArray
    mask: VariantBitPlanes
    levels: IntArray
    word_bounds: IntArray

    @classmethod
    def from_model(cls, model: ScreenModel) -> "Strata":
        """Group the samples of `model` by their level."""
        order = np.argsort(-model.levels, kind="stable")
        negated_levels, starts, sizes = np.unique(
            -model.levels[order], return_index=True, return_counts=True
        )
        word_bounds = np.cumsum([0, *(sizes + 63) // 64])
        bits = np.arange(len(order)) + np.repeat(64 * word_bounds[:-1] - starts, sizes)
        samples = np.zeros(64 * word_bounds[-1], np.int64)
        samples[bits] = model.samples[order]
        codes = np.full((1, len(samples)), MISSING_CALL, np.int8)
        codes[0, bits] = 1
        mask = LdPanel.from_calls(Calls.from_codes(codes)).bit_planes[0, 0]
        return cls(samples, mask, -negated_levels, word_bounds)

    def encode_calls(self, calls: Calls) -> VariantBitPlanes:
        """Return the planes called, carrier and homozygous, shape (n_variants, 3, n_words).

        Args:
            calls: Genotypes of all samples. Dosages are rounded.
        """
        panel = LdPanel.from_calls(gather_samples(round_dosages(calls), self.samples))
        return panel.bit_planes.take([2, 0, 1], axis=1) & self.mask

    def sum_levels(self, planes: VariantBitPlanes) -> IntArray:
        """Sum the powers 0, 1 and 2 of the levels over `planes`, to shape (n_variants, 3, 3)."""
        counts = np.add.reduceat(np.bitwise_count(planes), self.word_bounds[:-1], 2, np.int64)
        return counts @ self.levels[:, None] ** np.arange(3)
