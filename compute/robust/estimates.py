"""The estimates of one term of a regression, for a block of variants."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.stats.pvalues import neglog10p_to_z, t_to_neglog10p

# A variant is retested on a second scale only if its effect on the mean has this |t|, since that
# effect is what causes the tested one on the wrong scale.
RETEST_T = 1.5
NORMAL_DF = 1e9  # the degrees of freedom of a statistic that is referred to the normal distribution


@dataclass(frozen=True)
class TermEstimates:
    """A term's effects, with their standard errors and degrees of freedom, shape (n_variants,)."""

    beta: FloatArray
    se: FloatArray
    df: FloatArray

    @cached_property
    def neglog10p(self) -> FloatArray:
        """-log10 of the two-sided p-value of Student's t."""
        return t_to_neglog10p(self.beta / self.se, self.df)

    @property
    def z(self) -> FloatArray:
        """The signed normal deviate that has the same p-value."""
        return np.sign(self.beta) * neglog10p_to_z(self.neglog10p)

    def select_rows(self, rows: IntArray) -> "TermEstimates":
        """Return the estimates of the variants `rows`."""
        return TermEstimates(self.beta[rows], self.se[rows], self.df[rows])

    def replace_rows(self, rows: IntArray, replacement: "TermEstimates") -> "TermEstimates":
        """Return a copy in which the variants `rows` have the estimates in `replacement`."""
        beta, se, df = self.beta.copy(), self.se.copy(), self.df.copy()
        beta[rows], se[rows], df[rows] = replacement.beta, replacement.se, replacement.df
        return TermEstimates(beta, se, df)

    def shrink_to_retest(self, rows: IntArray, retest_t: FloatArray) -> "TermEstimates":
        """Shrink the effects of the variants `rows` until their t is no stronger than `retest_t`.

        An effect whose retest has the opposite sign becomes 0.
        """
        beta, signs = self.beta.copy(), np.sign(self.beta[rows])
        limits = np.nan_to_num(signs * retest_t * self.se[rows]).clip(0)
        beta[rows] = signs * np.minimum(np.abs(beta[rows]), limits)
        return TermEstimates(beta, self.se, self.df)

    def select_weaker(self, other: "TermEstimates") -> "TermEstimates":
        """Return, for each variant, whichever of these and `other` has the larger p-value."""
        rows = np.flatnonzero(other.neglog10p < self.neglog10p)
        return self.replace_rows(rows, other.select_rows(rows))


@dataclass(frozen=True)
class ScoreAdjustment:
    """What relatedness changes in a term's test. Fields have shape (n_variants,).

    Attributes:
        offset: The part of the score that the other chromosomes' polygenic effect predicts.
        information_ratio: The factor by which the remaining score's response to an effect shrinks.
        variance_ratio: The factor by which its variance changes.
    """

    offset: FloatArray
    information_ratio: FloatArray
    variance_ratio: FloatArray

    @classmethod
    def for_unrelated(cls, n_variants: int) -> "ScoreAdjustment":
        """Return an adjustment that leaves the tests of `n_variants` variants unchanged."""
        return cls(np.zeros(n_variants), np.ones(n_variants), np.ones(n_variants))

    def select_rows(self, rows: IntArray) -> "ScoreAdjustment":
        """Return the adjustment of the variants `rows`."""
        return ScoreAdjustment(
            self.offset[rows], self.information_ratio[rows], self.variance_ratio[rows]
        )

    def estimate_term(
        self, score: FloatArray, information: FloatArray, variance: FloatArray, df: FloatArray
    ) -> TermEstimates:
        """Return a term's adjusted estimates.

        Args:
            score: Its score among independent samples, shape (n_variants,).
            information: The score's expectation per unit of effect.
            variance: The score's variance.
            df: The degrees of freedom of `variance`.
        """
        adjusted_information = information * self.information_ratio
        se = np.sqrt(variance * self.variance_ratio) / adjusted_information
        return TermEstimates((score - self.offset) / adjusted_information, se, df)
