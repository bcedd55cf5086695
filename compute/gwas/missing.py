"""Corrections that keep a mean-imputed score test valid when missing calls depend on the trait.

Mean imputation has two faults. The called samples' residuals can vary more or less than the
others', as under selective genotyping. And the mean is a biased guess wherever allele frequencies
follow the covariates or ancestry, which shifts the score if the missing samples' residuals are not
average. Both are removed by regressing the null model's residuals on the variant, the covariates
and the GRM's leading axes, among the called samples alone. Without a random effect, the corrected
score is that of the complete cases.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.products import DosageMatrix
from compute.gwas.downdating import compute_partial_sums
from compute.gwas.estimates import TESTED, VariantEstimates, VariantSums, find_failure_reasons
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, residualize
from compute.stats.disclosure import MIN_GROUP_SIZE
from compute.stats.pvalues import t_to_neglog10p

# A variant is corrected if its missing calls exceed this proportion of the samples, or of the
# residual sum of squares.
MAX_UNCORRECTED_PROPORTION = 0.01
_MAX_ANCESTRY_AXES = 10
_SAMPLES_PER_ANCESTRY_AXIS = 100

# Takes sample indices and a count, and returns up to that many leading axes of the GRM.
AxisLoader = Callable[[IntArray, int], FloatArray]


@dataclass(frozen=True)
class MissingCallCorrection:
    """What changes in each mean-imputed test of a block. Fields have shape (n_variants,).

    Attributes:
        score_shift: To be added to the score.
        variance_shift: To be added to the score's variance, to remove the part along the axes.
        information_ratio: Then multiplies that variance, to remove the imputed samples' part.
        dispersion: Multiplies the residual variance.
        is_testable: Whether enough samples have a call.
    """

    score_shift: FloatArray
    variance_shift: FloatArray
    information_ratio: FloatArray
    dispersion: FloatArray
    is_testable: BoolArray

    def correct_binary_sums(self, sums: VariantSums) -> VariantSums:
        """Return a binary trait's `sums` with the corrected score and variance."""
        variance = (sums.variance + self.variance_shift) * self.information_ratio * self.dispersion
        return replace(sums, score=sums.score + self.score_shift, variance=variance)

    def correct_least_squares(
        self, sums: VariantSums, estimates: VariantEstimates
    ) -> VariantEstimates:
        """Return a quantitative trait's corrected `estimates`, which were made from `sums`."""
        variance = (sums.variance + self.variance_shift) * self.information_ratio
        corrected = replace(sums, variance=variance)
        reason = find_failure_reasons(
            corrected, np.where(self.is_testable, estimates.df, 0), self.dispersion
        )
        reason = np.where(reason == TESTED, estimates.reason, reason)
        information_ratio = np.where(reason == TESTED, variance / sums.variance, np.nan)
        beta = (estimates.beta + self.score_shift / sums.variance) / information_ratio
        se = estimates.se * np.sqrt(self.dispersion / information_ratio)
        neglog10p = t_to_neglog10p(beta / se, estimates.df)
        return VariantEstimates.from_sums(corrected, estimates.df, beta, se, neglog10p, reason)


@dataclass(frozen=True)
class MissingCallCorrector:
    """Computes the corrections for one trait's null model.

    Attributes:
        outcome: The trait and its covariates.
        columns: The column of each of the trait's samples in the genotype matrices.
        residuals: The null model's residuals, whose product with a dosage is its score.
        weights: The variance of each residual under the null model, up to a constant factor.
        multiply_covariance: Multiplies columns by the covariance matrix of `residuals`.
        compute_ancestry_axes: Called once, and only if a variant needs a correction.
    """

    outcome: Outcome
    columns: IntArray
    residuals: FloatArray
    weights: FloatArray
    multiply_covariance: Callable[[FloatArray], FloatArray]
    compute_ancestry_axes: AxisLoader

    @cached_property
    def _regression(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """A basis of the covariates and axes, residuals given it, and covariance times the axes."""
        axis_count = min(self.outcome.df // _SAMPLES_PER_ANCESTRY_AXIS, _MAX_ANCESTRY_AXES)
        basis = self.outcome.basis
        if axis_count:
            axes = self.compute_ancestry_axes(self.outcome.samples, axis_count)
            basis = build_covariate_projection(np.hstack([basis[:, 1:], axes]), min_df=1).basis
        covariance_axes = self.multiply_covariance(basis[:, self.outcome.basis.shape[1] :])
        return basis, residualize(self.residuals, basis), covariance_axes

    def compute_correction(self, matrix: DosageMatrix) -> MissingCallCorrection:
        """Return the correction of each variant, which is neutral if it has few missing calls.

        Args:
            matrix: A block of genotypes that includes the trait's samples.
        """
        values = self.outcome.values
        terms = np.column_stack([np.ones(len(values)), self.residuals**2, self.weights, values])
        totals = terms.sum(axis=0)
        called_sums = totals - matrix.sum_over_missing(self._pad_samples(terms, matrix))
        called_proportions = called_sums[:, :3] / totals[:3]
        rows = np.flatnonzero(
            called_proportions[:, :2].min(axis=1) < 1 - MAX_UNCORRECTED_PROPORTION
        )
        correction = MissingCallCorrection(
            score_shift=np.zeros(len(matrix)),
            variance_shift=np.zeros(len(matrix)),
            information_ratio=np.ones(len(matrix)),
            dispersion=np.ones(len(matrix)),
            is_testable=np.ones(len(matrix), bool),
        )
        if not len(rows):
            return correction

        shift, variance_shift, information_ratio, dispersion, df = self._regress_among_called(
            DosageMatrix(matrix.calls[rows])
        )
        is_testable = df > 1
        if self.outcome.is_binary:
            called_count, case_count = called_sums[rows, 0], called_sums[rows, 3]
            is_testable &= np.minimum(case_count, called_count - case_count) >= MIN_GROUP_SIZE
        correction.score_shift[rows] = shift
        correction.variance_shift[rows] = variance_shift
        correction.information_ratio[rows] = np.nan_to_num(information_ratio, posinf=0)
        # The uncorrected variance already allows for the called samples' weights.
        weight_ratio = called_proportions[rows, 2] / called_proportions[rows, 0]
        correction.dispersion[rows] = np.where(is_testable, dispersion / weight_ratio, 1)
        correction.is_testable[rows] = is_testable
        return correction

    def _regress_among_called(self, matrix: DosageMatrix) -> tuple[FloatArray, ...]:
        """Return the two shifts, information ratio, dispersion and residual degrees of freedom."""
        basis, residuals, covariance_axes = self._regression
        (n_samples, rank), norm = basis.shape, np.linalg.norm(residuals)
        design = np.column_stack(
            [basis, residuals / norm, covariance_axes, np.ones((n_samples, 2))]
        )
        design = self._pad_samples(design, matrix)
        products = matrix.multiply(design, squared_columns=1)
        called_count, called_rank, variance, scores, residual_squares = compute_partial_sums(
            design,
            design[:, -1] > 0,
            rank,
            products[:, : rank + 1].copy(),
            products[:, -1].copy(),
            matrix.missing_samples,
            matrix.missing_offsets,
        )
        mean_dosage = products[:, -2] / np.maximum(called_count, 1)
        imputed = products + mean_dosage[:, None] * matrix.sum_over_missing(design)
        imputed_squares = products[:, -1] + mean_dosage**2 * (n_samples - called_count)
        imputed_variance = imputed_squares - np.sum(imputed[:, :rank] ** 2, axis=1)
        first_axis = self.outcome.basis.shape[1]
        slopes = imputed[:, first_axis:rank]
        axis_covariance = basis[:, first_axis:].T @ covariance_axes
        df = called_count - called_rank
        imputed_score = imputed[:, rank] * norm + imputed[:, :rank] @ (self.residuals @ basis)
        return (
            scores[:, 0] * norm - imputed_score,
            np.vecdot(slopes, slopes @ axis_covariance - 2 * imputed[:, rank + 1 : -2]),
            variance / imputed_variance,
            residual_squares[:, 0] * (n_samples - rank) / df,
            df,
        )

    def _pad_samples(self, values: FloatArray, matrix: DosageMatrix) -> FloatArray:
        padded = np.zeros((matrix.calls.n_samples, values.shape[1]))
        padded[self.columns] = values
        return padded
