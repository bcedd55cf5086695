"""The test of a variant's effect on a trait's variance, beyond what its effect on the mean implies.

The response is the absolute standardized residual, less its regression on the residual itself.
Whether a shift in the mean also changes the variance depends on the scale on which the variant
acts. A variant that shifts the mean must therefore show its effect, in one direction, both on the
scale of the test and on the trait's own scale. This is an intersection-union test.
"""

from dataclasses import dataclass, replace

import numpy as np

from compute.core.arrays import DosageArray, FloatArray
from compute.core.errors import UntestableError
from compute.genotypes.blocks import iter_dosage_tiles
from compute.genotypes.products import DosageMatrix
from compute.gwas.heteroscedasticity import fit_residual_variances
from compute.mixed.null import NullModel
from compute.robust.estimates import RETEST_T, ScoreAdjustment
from compute.robust.scan import RobustTest
from compute.robust.scores import TermSums, fit_independent_null, restrict_basis
from compute.stats.covariates import residualize
from compute.stats.pvalues import Z95
from compute.stats.scales import Scale, Transform, choose_trait_scale

MIN_DISTINCT_VALUES = 4  # with fewer, the mean all but determines the variance


@dataclass(frozen=True)
class DispersionTest(RobustTest):
    """Tests the change in the residual variance per allele, as a proportion of that variance.

    Attributes:
        residuals: The trait's residuals on the scale of the test.
        raw_residuals: Its residuals on its own scale.
        residual_sds: The relative standard deviations of `residuals`, given the covariates.
        scale: The scale of the test.
    """

    residuals: FloatArray
    raw_residuals: FloatArray
    residual_sds: FloatArray
    scale: Scale

    @classmethod
    def fit(
        cls, trait: FloatArray, covariates: FloatArray, transform: Transform = "auto"
    ) -> "DispersionTest":
        """Fit the null model, in which the covariates can affect both the mean and the variance.

        Args:
            trait: A quantitative trait, shape (n_samples,), with NaN for missing values.
            covariates: Shape (n_samples, n_covariates).
            transform: How to choose the scale of the test.

        Raises:
            UntestableError: If the trait has under `MIN_DISTINCT_VALUES` values.
        """
        outcome = fit_independent_null(trait, covariates).outcome
        if len(np.unique(outcome.values)) < MIN_DISTINCT_VALUES:
            raise UntestableError(f"it has under {MIN_DISTINCT_VALUES} distinct values")
        scaled = choose_trait_scale(outcome.values, outcome.basis, transform)
        residuals, raw_residuals = (
            residualize(values - values[0], outcome.basis)
            for values in (scaled.values, outcome.values)
        )
        fit = fit_residual_variances(replace(outcome, values=residuals))
        sds = np.sqrt(fit.variances) if fit else np.ones(len(residuals))
        standardized = residuals / sds
        # A small relative change in the standard deviation is half of that in the variance.
        deviations = np.abs(standardized) - _compute_skew_term(standardized)
        response = 2 * deviations / np.abs(standardized).mean()
        null_model = NullModel.fit_independent(replace(outcome, values=response))
        return cls(null_model, residuals, raw_residuals, sds, scaled.scale)

    def estimate_effects(
        self, matrix: DosageMatrix, sums: TermSums, adjustments: list[ScoreAdjustment]
    ) -> dict[str, FloatArray]:
        """Return `beta`, `se` and `neglog10p`. A retest can only move `beta` towards 0.

        Args:
            matrix: The genotypes of the null model's samples.
            sums: Their sums.
            adjustments: The correction for relatedness.
        """
        term = sums.estimate_contrast(np.ones(1), adjustments[0])
        rows = np.flatnonzero(np.abs(term.beta) > Z95 * term.se)
        if len(rows):
            standardized = (self.residuals / self.residuals.std())[:, None]
            candidates = DosageMatrix(matrix.calls[rows])
            mean_scores = candidates.multiply_centred(standardized, sums.mean_dosage[rows])[:, 0]
            rows = rows[mean_scores**2 > RETEST_T**2 * sums.information[rows, 0, 0]]
        tiles = iter_dosage_tiles(matrix.calls[rows])
        retests = [self._retest_variant(dosage) for dosages in tiles for dosage in dosages]
        for retest_t in np.transpose(retests):
            term = term.shrink_to_retest(rows, retest_t)
        return {"beta": term.beta, "se": term.se, "neglog10p": term.neglog10p}

    def _retest_variant(self, dosage: DosageArray) -> FloatArray:
        """Return t about each genotype's mean, and Brown and Forsythe's t on the trait's scale."""
        is_called = ~np.isnan(dosage)
        called, basis = dosage[is_called], restrict_basis(self.null_model.basis, is_called)
        centred, deviations = self.residuals[is_called], self.raw_residuals[is_called]
        sds = self.residual_sds[is_called]
        skew_term = _compute_skew_term(centred / sds)
        genotypes = np.rint(called).astype(np.int8)
        for genotype in np.flatnonzero(np.bincount(genotypes)):
            members = np.flatnonzero(genotypes == genotype)
            centred[members] -= centred[members].mean()
            deviations[members] -= np.median(deviations[members])
        rows = np.array([called, np.abs(centred) / sds - skew_term, np.abs(deviations) / sds])
        rows -= rows @ basis @ basis.T
        predictor, responses = rows[0], rows[1:]
        squares = responses**2
        variances = np.maximum(predictor @ predictor * squares.mean(axis=1), squares @ predictor**2)
        return responses @ predictor / np.sqrt(variances.clip(1e-300))


def _compute_skew_term(residuals: FloatArray) -> FloatArray:
    """Return the part of the absolute `residuals` that their signed values predict."""
    return np.abs(residuals) @ residuals / (residuals @ residuals) * residuals
