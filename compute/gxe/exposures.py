"""The test of a variant's interaction with an exposure that each sample has one value of."""

from dataclasses import dataclass, replace

import numpy as np

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.genotypes.blocks import iter_dosage_tiles
from compute.genotypes.products import DosageMatrix
from compute.gxe.null_models import (
    build_exposure_covariates,
    choose_interaction_scale,
    choose_second_scale,
    fit_noise_variances,
    require_varied_exposure,
)
from compute.mixed.null import NullModel, Outcome
from compute.robust.estimates import NORMAL_DF, RETEST_T, ScoreAdjustment, TermEstimates
from compute.robust.scan import RobustTest
from compute.robust.scores import (
    MAX_LEVERAGE,
    TermScorer,
    TermSums,
    fit_independent_null,
    fit_weighted_null,
    restrict_basis,
)
from compute.stats.covariates import residualize
from compute.stats.logistic import fit_logistic
from compute.stats.pvalues import chi2_to_neglog10p, f_to_neglog10p
from compute.stats.scales import Scale, Transform

# A variant gets a full fit if its interaction has this |t|, or its main effect is large, since the
# null model's residuals then hold part of the effects.
_REFIT_T = 3.0
_REFIT_MAIN_T = 4.0
_REFIT_MAIN_R2 = 0.005
_MAX_LOGISTIC_SE = 10.0  # of a standardized term; a larger one shows separation


@dataclass(frozen=True)
class ExposureTest(RobustTest):
    """Tests dosage x exposure given the dosage, and both terms jointly.

    Attributes:
        exposure: One value per sample of the null model.
        scale: The scale of the trait, and so of the effects.
        is_robust: If false, the estimates are those of textbook linear or logistic regression.
        second_scale_model: A skewed trait's null model on another scale. Additive effects interact
            on every scale but one, so a variant with a main effect must interact on both.
    """

    exposure: FloatArray
    scale: Scale
    is_robust: bool
    second_scale_model: NullModel | None = None

    @classmethod
    def fit(
        cls,
        trait: FloatArray,
        exposure: FloatArray,
        covariates: FloatArray,
        *,
        is_binary: bool = False,
        transform: Transform = "auto",
        is_robust: bool = True,
        covariate_interactions: bool = True,
    ) -> "ExposureTest":
        """Fit the null model, on the samples that have the trait, the exposure and the covariates.

        Args:
            trait: Shape (n_samples,), with NaN for missing values.
            exposure: The same shape.
            covariates: Shape (n_samples, n_covariates). They may include the exposure.
            is_binary: Whether the trait is coded 0 or 1.
            transform: How to choose the scale of a quantitative trait.
            is_robust: Whether to weight by the noise's variance, and to use sandwich errors.
            covariate_interactions: As `has_interactions` in `build_exposure_covariates`.

        Raises:
            UntestableError: If the trait or the exposure varies too little.
        """
        columns = build_exposure_covariates(
            exposure, covariates, has_interactions=covariate_interactions
        )
        null_model = fit_independent_null(trait, columns, is_binary=is_binary)
        outcome = null_model.outcome
        exposure = exposure[outcome.samples]
        require_varied_exposure(exposure, outcome)
        if is_binary:
            return cls(null_model, exposure, "log_odds", is_robust)

        def fit_null_model(scaled: Outcome) -> NullModel:
            variances = (
                fit_noise_variances(scaled, exposure) if is_robust else np.ones(len(exposure))
            )
            return fit_weighted_null(scaled, 1 / variances)

        scaled, scale = choose_interaction_scale(outcome, exposure, transform)
        second = choose_second_scale(outcome, scale) if transform == "auto" else None
        second_model = fit_null_model(second) if second else None
        return cls(fit_null_model(scaled), exposure, scale, is_robust, second_model)

    @property
    def multipliers(self) -> FloatArray:
        """Ones, and the standardized exposure."""
        mean = np.average(self.exposure, weights=self.null_model.root_weights**2)
        standardized = (self.exposure - mean) / self.exposure.std()
        return np.column_stack([np.ones(len(standardized)), standardized])

    @property
    def groups(self) -> BoolArray:
        """The two groups of a binary exposure, or else all samples."""
        levels = np.unique(self.exposure)
        return self.exposure[:, None] == levels if len(levels) == 2 else super().groups

    def estimate_effects(
        self, matrix: DosageMatrix, sums: TermSums, adjustments: list[ScoreAdjustment]
    ) -> dict[str, FloatArray]:
        """Return the interaction's estimates, `main_beta`, `main_se` and `joint_neglog10p`.

        Args:
            matrix: The genotypes of the null model's samples.
            sums: Their sums.
            adjustments: The corrections for relatedness of the main effect and the interaction.
        """
        main = sums.estimate_contrast(np.array([1.0, 0]), adjustments[0], is_robust=self.is_robust)
        contrast = _build_interaction_contrast(sums)
        offset = adjustments[1].offset + contrast[:, 0] * adjustments[0].offset
        adjustment = replace(adjustments[1], offset=offset)
        interaction = sums.estimate_contrast(contrast, adjustment, is_robust=self.is_robust)

        rows, is_binary = self._select_refits(main, interaction), self.null_model.outcome.is_binary
        if len(rows):
            refits = self._refit_variants(matrix, rows, adjustment.select_rows(rows))
            if not is_binary:
                classical = sums.estimate_contrast(contrast, adjustment, is_robust=False)
                refits = refits.select_weaker(classical.select_rows(rows))
            elif self.is_robust:  # Wald's test fails for rare alleles if cases are few
                weaker = refits.select_weaker(interaction.select_rows(rows))
                refits = replace(refits, se=np.abs(refits.beta / weaker.beta) * weaker.se)
            interaction = interaction.replace_rows(rows, refits)
        interaction = self._retest_on_second_scale(matrix, main, interaction)

        # The two estimates are uncorrelated, because the interaction is adjusted for the dosage.
        if self.is_robust or is_binary:
            joint_neglog10p = chi2_to_neglog10p(main.z**2 + interaction.z**2, 2)
        else:
            squares = (main.beta / main.se) ** 2 + (interaction.beta / interaction.se) ** 2
            joint_neglog10p = f_to_neglog10p(squares / 2, 2, sums.df)
        exposure_sd = self.exposure.std()
        return {
            "beta": interaction.beta / exposure_sd,
            "se": interaction.se / exposure_sd,
            "neglog10p": interaction.neglog10p,
            "joint_neglog10p": joint_neglog10p,
            "main_beta": main.beta,
            "main_se": main.se,
        }

    def _retest_on_second_scale(
        self, matrix: DosageMatrix, main: TermEstimates, interaction: TermEstimates
    ) -> TermEstimates:
        """Return `interaction`, shrunk where it is weaker on the second scale."""
        weaker_t = np.minimum(*(np.abs(term.beta / term.se) for term in (main, interaction)))
        rows = np.flatnonzero(weaker_t > RETEST_T)
        if self.second_scale_model is None or not len(rows):
            return interaction
        scorer = TermScorer(self.second_scale_model, self.multipliers, self.groups)
        sums = scorer.compute_sums(DosageMatrix(matrix.calls[rows]))
        unadjusted = ScoreAdjustment.for_unrelated(len(rows))
        retest = sums.estimate_contrast(_build_interaction_contrast(sums), unadjusted)
        return interaction.shrink_to_retest(rows, retest.beta / retest.se)

    def _select_refits(self, main: TermEstimates, interaction: TermEstimates) -> IntArray:
        if not self.is_robust:
            return np.flatnonzero(self.null_model.outcome.is_binary & ~np.isnan(interaction.beta))
        total_weight = np.sum(self.null_model.root_weights**2)
        min_main_t = max(_REFIT_MAIN_T, np.sqrt(_REFIT_MAIN_R2 * total_weight))
        is_strong = np.abs(interaction.beta) > _REFIT_T * interaction.se
        is_strong |= np.abs(main.beta) > min_main_t * main.se
        return np.flatnonzero(is_strong & ~np.isnan(interaction.beta))

    def _refit_variants(
        self, matrix: DosageMatrix, rows: IntArray, adjustment: ScoreAdjustment
    ) -> TermEstimates:
        """Return the interaction's estimates from a full fit of each of the variants `rows`."""
        is_binary, multipliers = self.null_model.outcome.is_binary, self.multipliers
        fit_variant = _fit_logistic_interaction if is_binary else _fit_linear_interaction
        fits = [
            fit_variant(self.null_model, multipliers, dosage)
            for dosages in iter_dosage_tiles(matrix.calls[rows])
            for dosage in dosages
        ]
        return adjustment.estimate_term(*np.transpose(fits))


def _build_interaction_contrast(sums: TermSums) -> FloatArray:
    """Return the combination of both terms that is the product's residual on the dosage."""
    slopes = sums.information[:, 0, 1] / sums.information[:, 0, 0]
    return np.column_stack([-slopes, np.ones(len(slopes))])


def _fit_linear_interaction(
    null_model: NullModel, multipliers: FloatArray, dosage: DosageArray
) -> tuple[float, float, float, float]:
    """Return the score, the information, the HC2 variance, and its degrees of freedom.

    The degrees of freedom are Satterthwaite's, which are few if few samples decide the estimate.
    """
    is_called = ~np.isnan(dosage)
    basis = restrict_basis(null_model.basis, is_called)
    terms = (null_model.root_weights * dosage)[:, None] * multipliers
    columns = np.column_stack([terms, null_model.residuals / null_model.root_weights])
    directions, triangle = np.linalg.qr(residualize(columns[is_called], basis))
    product, residuals = (directions[:, 1:] * triangle.diagonal()[1:]).T
    leverages = np.vecdot(basis, basis) + np.vecdot(directions[:, :2], directions[:, :2])
    squares = residuals**2 / (1 - np.minimum(leverages, MAX_LEVERAGE))
    df = 1 / np.sum((directions[:, 1] ** 2) ** 2)
    return triangle[1, 1] * triangle[1, 2], triangle[1, 1] ** 2, product**2 @ squares, df


def _fit_logistic_interaction(
    null_model: NullModel, multipliers: FloatArray, dosage: DosageArray
) -> tuple[float, float, float, float]:
    """Return the same for Wald's test, by maximum likelihood or, under separation, Firth's."""
    is_called = ~np.isnan(dosage)
    basis = restrict_basis(null_model.outcome.basis, is_called)
    called = dosage[is_called].astype(float)
    terms = (called - called.mean())[:, None] * multipliers[is_called]
    design = np.hstack([basis * np.sqrt(len(basis)), terms])
    cases, offset = null_model.outcome.values[is_called], np.asarray(null_model.log_odds)[is_called]
    fit = fit_logistic(design, cases, offset)
    if not 0 < fit.covariance[-1, -1] * terms[:, 1].var() < _MAX_LOGISTIC_SE**2:
        fit = fit_logistic(design, cases, offset, firth=True)
    information = 1 / fit.covariance[-1, -1]
    return fit.coefficients[-1] * information, information, information, NORMAL_DF
