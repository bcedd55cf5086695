"""Measure how much a variant changes the best match to a transcription factor's motif."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import ByteArray, FloatArray, IntArray
from compute.core.compiled import kernel

BASES = "ACGT"  # a sequence holds indices into this string, and 4 for any other letter
MOTIF_FLANK_BP = 40  # on each side of a variant, which also bounds the length of a motif
MAX_MATCH_P = 2e-4
_COMPLEMENT = [3, 2, 1, 0, 4]
_SCORE_UNITS_PER_BIT = 20
_PSEUDOCOUNT = 0.8
_ASSUMED_SITE_COUNT = 100  # for a matrix of frequencies


@dataclass(frozen=True)
class Motif:
    """A position weight matrix with integer scores, and their exact null distribution.

    Attributes:
        scores: The log odds of each base relative to the position's least likely base, shape
            (motif_length, 5).
        neglog10p: For each total score, the -log10 probability that a uniformly random sequence
            scores at least as much.
    """

    scores: IntArray
    neglog10p: FloatArray

    @classmethod
    def from_counts(cls, counts: FloatArray) -> "Motif":
        """Build a motif from a position frequency matrix.

        Args:
            counts: Shape (motif_length, 4). Frequencies are treated as counts from 100 sites.
        """
        if counts.sum(axis=1).max() < 1.5:
            counts = counts * _ASSUMED_SITE_COUNT
        counts = counts + _PSEUDOCOUNT / 4
        bits = np.log2(counts / counts.min(axis=1, keepdims=True))
        scores = np.rint(_SCORE_UNITS_PER_BIT * bits).astype(int)
        score_probabilities = np.ones(1)
        for position_scores in scores:
            score_probabilities = np.convolve(score_probabilities, np.bincount(position_scores) / 4)
        tail_probabilities = score_probabilities[::-1].cumsum()[::-1]
        return cls(np.pad(scores, [(0, 0), (0, 1)]), -np.log10(tail_probabilities))

    def compute_disruption(self, contexts: ByteArray, alleles: ByteArray) -> FloatArray:
        """Return the absolute difference in -log10 p between the best matches of two alleles.

        Both strands are searched. The result is 0 if neither allele has p <= `MAX_MATCH_P`.

        Args:
            contexts: The sequence centred on each variant, shape
                (n_variants, 2 * MOTIF_FLANK_BP + 1).
            alleles: The two bases of each variant, shape (n_variants, 2).
        """
        strand_scores = np.array([self.scores, self.scores[::-1, _COMPLEMENT]])
        neglog10p = self.neglog10p[_find_best_scores(strand_scores, contexts, alleles)]
        has_match = neglog10p.max(axis=1) >= -np.log10(MAX_MATCH_P)
        return np.where(has_match, np.ptp(neglog10p, axis=1), 0.0)


@kernel
def _find_best_scores(strand_scores: IntArray, contexts: ByteArray, alleles: ByteArray) -> IntArray:
    """Return each allele's best score over the motif alignments that cover the variant."""
    best_scores = np.zeros((len(contexts), 2), np.int64)
    motif_length = strand_scores.shape[1]
    for variant, context in enumerate(contexts):
        for scores in strand_scores:
            for variant_offset in range(motif_length):
                flank_score = -scores[variant_offset, context[MOTIF_FLANK_BP]]
                for offset in range(motif_length):
                    base = context[np.uint64(MOTIF_FLANK_BP - variant_offset + offset)]
                    flank_score += scores[offset, base]
                for allele in range(2):
                    score = flank_score + scores[variant_offset, alleles[variant, allele]]
                    best_scores[variant, allele] = max(best_scores[variant, allele], score)
    return best_scores
