"""Score tests against any fitted null model.

A missing call counts as the variant's mean, with the corrections of `compute.gwas.missing`.
"""

import numpy as np

from compute.core.arrays import BoolArray, DosageArray, FloatArray
from compute.genotypes.blocks import impute_mean_dosage, iter_dosage_tiles
from compute.genotypes.products import DosageMatrix
from compute.genotypes.qc import compute_maf
from compute.genotypes.subsetting import subset_samples
from compute.gwas.estimates import (
    TESTED,
    VariantEstimates,
    VariantSums,
    estimate_least_squares,
    find_failure_reasons,
)
from compute.gwas.kernels import GenotypeBlock, NumbaBlock, ScanKernels
from compute.gwas.missing import AxisLoader, MissingCallCorrection, MissingCallCorrector
from compute.mixed.null import NullModel
from compute.stats.covariates import build_covariate_projection
from compute.stats.logistic import compute_case_probability, fit_firth_effect, fit_logistic
from compute.stats.pvalues import neglog10p_to_z, z_to_neglog10p
from compute.stats.saddlepoint import SPA_Z_THRESHOLD, SaddlepointTest

# A variant gets Firth's full fit if its -log10 p exceeds this, and the log odds ratio between its
# homozygotes exceeds 1.
FIRTH_NEGLOG10P = 4.0
# If missing calls change a score's variance by more than this proportion, the saddlepoint
# approximation uses the risks of the called samples, whose skewness can differ.
_MAX_DISPERSION_CHANGE = 0.1
# The design's last columns, after the covariate basis and the null model's directions.
_RESIDUALS, _ONES, _WEIGHTS = -3, -2, -1


class ScoreTest:
    """Tests one trait: binary, or quantitative under a mixed model."""

    def __init__(
        self,
        null_model: NullModel,
        compute_ancestry_axes: AxisLoader,
        n_samples: int,
        ploidy: int,
        min_maf: float,
        kernels: ScanKernels,
    ) -> None:
        """Build the design matrix.

        Args:
            null_model: The trait's null model for the chromosome being tested.
            compute_ancestry_axes: Returns the leading axes of that model's GRM.
            n_samples: The number of genotyped samples.
            ploidy: The dosage of a sample that carries only the effect allele.
            min_maf: Rarer variants are not reported, so they skip the saddlepoint approximation.
            kernels: The kernels that will load the genotype blocks.
        """
        self._null_model = null_model
        self._ploidy = ploidy
        self._min_maf = min_maf
        root_weights = null_model.root_weights[:, None]
        design = np.column_stack(
            [
                root_weights * null_model.basis,
                root_weights * null_model.directions,
                null_model.residuals,
                np.ones_like(root_weights),
                root_weights**2,
            ]
        )
        # A dense model costs so much per sample that the genotypes are subset to its samples.
        self._is_dense = null_model.variance_scale == 0
        if self._is_dense:
            self._design = design
        else:
            padded_design = np.zeros((n_samples, design.shape[1]))
            padded_design[null_model.outcome.samples] = design
            self._design = kernels.load_design(padded_design)
        log_odds = null_model.log_odds
        self._saddlepoint = None if log_odds is None else SaddlepointTest(log_odds)
        self._covariates = (null_model.basis / root_weights).T.astype(np.float32)
        self._corrector = MissingCallCorrector(
            null_model.outcome,
            null_model.outcome.samples,
            null_model.residuals,
            null_model.residual_variances,
            null_model.multiply_covariance,
            compute_ancestry_axes,
        )

    def __call__(self, block: GenotypeBlock) -> list[VariantEstimates]:
        """Test a block of variants.

        Args:
            block: Genotypes of all samples.
        """
        null_model = self._null_model
        rank, samples = null_model.basis.shape[1], null_model.outcome.samples
        operand = NumbaBlock(subset_samples(block.calls, samples)) if self._is_dense else block
        products, missing_sums = operand.compute_score_sums(self._design)

        # Impute the mean dosage. The last column is of squared dosages, so it needs the mean twice.
        n = len(samples) - missing_sums[:, _ONES]
        dosage_sum = products[:, _ONES].copy()
        mean_dosage = dosage_sum / np.maximum(n, 1)
        missing_sums[:, _WEIGHTS] *= mean_dosage
        products += mean_dosage[:, None] * missing_sums

        dosage_squares, explained = products[:, _WEIGHTS], products[:, :rank] ** 2
        independent_variance = dosage_squares - explained.sum(axis=1)
        direction_variance = products[:, rank:_RESIDUALS] ** 2 @ null_model.loadings
        sums = VariantSums(
            n=n,
            dosage_sum=dosage_sum,
            dosage_squares=dosage_squares,
            centred_squares=dosage_squares - explained[:, 0],
            variance=null_model.variance_scale * independent_variance + direction_variance,
            score=products[:, _RESIDUALS],
        )
        correction = None
        if block.has_missing_calls:
            correction = self._corrector.compute_correction(DosageMatrix(block.calls))
        if self._saddlepoint is not None:
            return [
                self._estimate_binary(
                    block,
                    sums,
                    correction,
                    independent_variance,
                    products[:, :rank],
                    self._saddlepoint,
                )
            ]
        estimates = estimate_least_squares(sums, null_model.rss, null_model.outcome.df - 1)
        return [correction.correct_least_squares(sums, estimates) if correction else estimates]

    def _estimate_binary(
        self,
        block: GenotypeBlock,
        sums: VariantSums,
        correction: MissingCallCorrection | None,
        independent_variance: FloatArray,
        covariate_products: FloatArray,
        saddlepoint: SaddlepointTest,
    ) -> VariantEstimates:
        """Test weak scores as normal, and strong ones by saddlepoint with Firth's estimate."""
        null_model, outcome = self._null_model, self._null_model.outcome
        df = np.full(len(sums.n), outcome.df - 1.0)
        needs_called_risks = np.zeros(len(sums.n), bool)
        if correction:
            sums, df = correction.correct_binary_sums(sums), df * correction.is_testable
            needs_called_risks = np.abs(correction.dispersion - 1) > _MAX_DISPERSION_CHANGE
        reason = find_failure_reasons(sums, df)
        inflation = null_model.inflation
        inverse_variance = np.where(reason == TESTED, 1 / sums.variance, np.nan)
        beta, se = sums.score * inverse_variance, np.sqrt(inflation * inverse_variance)
        z = beta / se
        estimates = VariantEstimates.from_sums(sums, np.inf, beta, se, z_to_neglog10p(z), reason)

        is_common = compute_maf(sums.dosage_sum / (sums.n * self._ploidy)) >= self._min_maf
        strong_rows = np.flatnonzero((np.abs(z) > SPA_Z_THRESHOLD) & is_common)
        start = 0
        for dosages in iter_dosage_tiles(subset_samples(block.calls[strong_rows], outcome.samples)):
            rows = strong_rows[start : start + len(dosages)]
            start += len(dosages)
            imputed = impute_mean_dosage(dosages).astype(np.float32) if correction else dosages
            adjusted = imputed - covariate_products[rows].astype(np.float32) @ self._covariates
            scores, variances = sums.score[rows], sums.variance[rows]
            # Relatives make a score vary less than it would among independent samples.
            variance_ratio = independent_variance[rows] / variances / null_model.dispersion
            score_scale = np.sqrt(variance_ratio / inflation)
            neglog10p, effect = saddlepoint.test_scores(adjusted, scores, score_scale)
            for index in np.flatnonzero(needs_called_risks[rows]):
                neglog10p[index], effect[index], variance_ratio[index] = self._test_among_called(
                    adjusted[index], ~np.isnan(dosages[index]), scores[index], variances[index]
                )
            beta = effect * variance_ratio
            se = np.abs(beta) / neglog10p_to_z(neglog10p)
            is_large = (neglog10p > FIRTH_NEGLOG10P) & (np.abs(effect) * self._ploidy > 1)
            for index in np.flatnonzero(is_large):
                full_effect, full_se = self._fit_firth_effect(dosages[index])
                beta[index] = full_effect * variance_ratio[index]
                se[index] = full_se * np.sqrt(inflation * variance_ratio[index])
            estimates.neglog10p[rows], estimates.beta[rows], estimates.se[rows] = (
                neglog10p,
                beta,
                se,
            )
        return estimates

    def _test_among_called(
        self, adjusted: DosageArray, is_called: BoolArray, score: float, variance: float
    ) -> tuple[float, float, float]:
        """Return one variant's saddlepoint -log10 p, effect and variance ratio.

        Sampling on the trait shifts only the intercept of a logistic model, so that is refitted.
        """
        null_model = self._null_model
        cases = null_model.outcome.values[is_called]
        intercept = np.full((len(cases), 1), len(cases) ** -0.5)
        log_odds = fit_logistic(
            intercept, cases, np.asarray(null_model.log_odds)[is_called]
        ).log_odds
        _, weights = compute_case_probability(log_odds)
        centred = adjusted[is_called] - np.average(adjusted[is_called], weights=weights)
        variance_ratio = float(weights @ centred**2) / variance
        score_scale = np.sqrt([variance_ratio / null_model.inflation])
        neglog10p, effect = SaddlepointTest(log_odds).test_scores(
            centred[None].astype(np.float32), np.array([score]), score_scale
        )
        return neglog10p[0], effect[0], variance_ratio

    def _fit_firth_effect(self, dosage: DosageArray) -> tuple[float, float]:
        """Return Firth's estimate and its standard error among the samples that have a call."""
        outcome, is_called = self._null_model.outcome, ~np.isnan(dosage)
        basis = outcome.basis
        if not is_called.all():
            basis = build_covariate_projection(basis[is_called, 1:], min_df=0).basis
        offset = np.broadcast_to(self._null_model.offset, is_called.shape)[is_called]
        return fit_firth_effect(
            basis, dosage[is_called].astype(float), outcome.values[is_called], offset
        )
