"""Conditional and joint analysis, which finds the independent signals within a locus.

It is stepwise selection on the variants' score statistics and their correlations, as in GCTA-COJO
(Yang et al., Nat Genet 44:369, 2012).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, FloatArray
from compute.genotypes.blocks import impute_mean_dosage
from compute.mixed.null import NullModel
from compute.stats.missingness import compute_called_dispersion
from compute.stats.pvalues import t_to_neglog10p

# The largest multiple R² of a signal on the others. Above it, small LD errors give large effects.
MAX_SIGNAL_R2 = 0.9
MAX_SIGNALS = 20
_INFINITE_DF = 1e12


class ScoreCorrelations:
    """The correlations of variants' scores, of which a selection needs only a few columns.

    It has the two methods of a matrix that `LocusScoreStatistics` calls.

    Attributes:
        sd: Each score's SD at a residual variance of 1. A constant variant's is infinite.
    """

    def __init__(self, null: NullModel, imputed: FloatArray) -> None:
        """Compute the variances under `null` of `imputed` dosages, (n_variants, n_samples)."""
        self._null, self._imputed = null, imputed
        self._columns: dict[int, FloatArray] = {}
        self.sd = _convert_to_sd(null.compute_score_variances(imputed))

    def diagonal(self) -> FloatArray:
        """Return 1 for each variant, or 0 for a constant one."""
        return np.isfinite(self.sd).astype(float)

    def take(self, indices: list[int], axis: int) -> FloatArray:
        """Return the rows (`axis` 0) or columns (`axis` 1) at `indices`."""
        for index in set(indices) - self._columns.keys():
            product = self._null.multiply_covariance(self._imputed[index, :, None])[:, 0]
            self._columns[index] = self._imputed @ product / self.sd / self.sd[index]
        rows = np.reshape([self._columns[index] for index in indices], (-1, len(self.sd)))
        return rows.T if axis else rows


@dataclass(frozen=True)
class LocusScoreStatistics:
    """The score statistics of a locus's variants, standardized to unit information.

    Attributes:
        scores: Shape (n_variants,).
        correlations: The correlations of the scores, shape (n_variants, n_variants).
        effect_scale: Converts each variant's standardized effect to an effect per allele.
        rss: The null model's residual sum of squares, or None if the residual variance is known.
        df: The null model's residual degrees of freedom.
        n_reference: The size of the LD reference, if the correlations come from other samples.
            Their errors of about 1 / sqrt(n_reference) leave spurious signals beside strong ones.
    """

    scores: FloatArray
    correlations: FloatArray | ScoreCorrelations
    effect_scale: FloatArray
    rss: float | None = None
    df: float = _INFINITE_DF
    n_reference: float = np.inf

    @classmethod
    def from_genotypes(cls, null: NullModel, dosages: DosageArray) -> "LocusScoreStatistics":
        """Compute the statistics from individual data, which is exact for a quantitative trait.

        Args:
            null: The trait's fitted null model.
            dosages: Shape (n_variants, n_samples), for the samples of `null`.
        """
        imputed = impute_mean_dosage(dosages)
        correlations = ScoreCorrelations(null, imputed)
        sd = correlations.sd
        residual_sd = np.sqrt(compute_called_dispersion(null.residuals, np.isnan(dosages)))
        scores = imputed @ null.residuals / sd / residual_sd
        return cls(scores, correlations, residual_sd / sd, null.rss, null.outcome.df)

    @classmethod
    def from_summary(
        cls,
        z: FloatArray,
        se: FloatArray,
        n: FloatArray,
        covariance: FloatArray,
        n_reference: float = np.inf,
    ) -> "LocusScoreStatistics":
        """Compute the statistics from summary statistics and LD.

        Args:
            z: Each variant's marginal Wald statistic, shape (n_variants,).
            se: The SE of each marginal effect.
            n: Each variant's sample size, which rescales its statistic from the residual variance
                to the trait's total variance. NaN leaves the statistic unchanged.
            covariance: The covariance of the dosages or scores, shape (n_variants, n_variants).
            n_reference: The number of samples behind `covariance`, if they are not the study's.
        """
        sd_ratio = np.sqrt(1 + np.nan_to_num(z**2 / n))
        sd = _convert_to_sd(covariance.diagonal())
        correlations = covariance / np.outer(sd, sd)
        return cls(z / sd_ratio, correlations, se * sd_ratio, n_reference=n_reference)

    def _test_scores(
        self, scores: FloatArray, explained_ss: FloatArray, model_size: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the residual SD and -log10 p of conditional scores, given each model's fit."""
        df = max(self.df - model_size, 1)
        if self.rss is None:
            residual_sd = np.sqrt(1 + (explained_ss - scores**2).clip(0) / self.n_reference)
        else:
            residual_sd = np.sqrt(np.maximum(self.rss - explained_ss, 1e-13 * self.rss) / df)
        return residual_sd, t_to_neglog10p(scores / residual_sd, df)

    def fit_joint_effects(self, selected: list[int]) -> pd.DataFrame:
        """Return the `beta`, `se` and `neglog10p` of each selected variant, given the others.

        Args:
            selected: Variant indices, which become the index of the result.
        """
        inverse = np.linalg.inv(self.correlations.take(selected, axis=1)[selected])
        effects = inverse @ self.scores[selected]
        unscaled_se = np.sqrt(inverse.diagonal())
        explained_ss = np.full(len(selected), effects @ self.scores[selected])
        residual_sd, neglog10p = self._test_scores(
            effects / unscaled_se, explained_ss, len(selected)
        )
        effect_scale = self.effect_scale[selected]
        beta, se = effects * effect_scale, residual_sd * unscaled_se * effect_scale
        return pd.DataFrame({"beta": beta, "se": se, "neglog10p": neglog10p}, selected)

    def compute_conditional_neglog10p(self, selected: list[int]) -> FloatArray:
        """Return every variant's -log10 p given the selected ones.

        It is 0 for a variant whose addition would take any signal above `MAX_SIGNAL_R2`.

        Args:
            selected: The indices of the variants to condition on.
        """
        columns = self.correlations.take(selected, axis=1)
        inverse = np.linalg.inv(columns[selected])
        slopes = columns @ inverse
        multiple_r2 = np.sum(slopes * columns, axis=1)
        residual_variance = self.correlations.diagonal() - multiple_r2
        clipped_variance = np.maximum(residual_variance, 1e-12)
        # The variance inflation factors (VIFs) of the selected variants, once each one is added.
        vifs = inverse.diagonal() + slopes**2 / clipped_variance[:, None]
        max_vif = np.max(vifs, axis=1, initial=1)
        scores = (self.scores - slopes @ self.scores[selected]) / np.sqrt(clipped_variance)
        scores[np.minimum(residual_variance, 1 / max_vif) < 1 - MAX_SIGNAL_R2] = 0
        explained_ss = self.scores[selected] @ inverse @ self.scores[selected] + scores**2
        _, neglog10p = self._test_scores(scores, explained_ss, len(selected) + 1)
        return neglog10p


def _convert_to_sd(variances: FloatArray) -> FloatArray:
    """Return SDs. A constant variant's is infinite, which makes its correlations 0."""
    return np.sqrt(np.where(variances > 1e-9, variances, np.inf))


def select_signals(
    statistics: LocusScoreStatistics, threshold: float, max_signals: int = MAX_SIGNALS
) -> pd.DataFrame:
    """Select independent signals by forward selection with backward elimination.

    Args:
        statistics: The locus's score statistics.
        threshold: The -log10 p that a signal must reach given the others. The first need not.
        max_signals: The maximum number of signals.

    Returns:
        The joint fit of the signals, as `LocusScoreStatistics.fit_joint_effects` returns it.
    """
    selected: list[int] = []
    was_selected = np.zeros(len(statistics.scores), bool)  # an eliminated variant cannot return
    while len(selected) < max_signals:
        neglog10p = np.where(was_selected, 0, statistics.compute_conditional_neglog10p(selected))
        best = int(neglog10p.argmax())
        if not neglog10p[best] > (threshold if selected else 0):
            break
        selected.append(best)
        was_selected[best] = True
        while len(selected) > 1:
            joint_neglog10p = statistics.fit_joint_effects(selected)["neglog10p"]
            if not joint_neglog10p.min() < threshold:
                break
            selected.remove(joint_neglog10p.idxmin())
    return statistics.fit_joint_effects(selected)
