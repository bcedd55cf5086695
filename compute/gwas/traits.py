"""The null models behind a scan of several traits, on their scales and on sex chromosomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.chunks import Runner
from compute.gwas.call_patterns import adjust_for_call_patterns
from compute.gwas.heteroscedasticity import ResidualVariances, fit_residual_variances
from compute.gwas.tails import ResidualCgf
from compute.kinship.matrix import NO_CHROMOSOME, Kinship
from compute.mixed.models import SolverName, TraitModels, fit_nulls
from compute.stats.covariates import build_covariate_projection, residualize
from compute.stats.scales import RANK_SCALES, Scale, Transform, choose_trait_scale, is_non_normal


@dataclass(frozen=True)
class ScanModels:
    """The null models of a scan's traits, for one set of covariates.

    Attributes:
        models: By trait index, the model on the scale of the tests.
        raw_models: By trait index, the model on the original scale, for each ranked trait.
        scales: The scale of each testable trait.
        corrects_residuals: Whether tests allow for non-normal residuals and unequal variances.
    """

    models: TraitModels
    raw_models: TraitModels
    scales: dict[int, Scale]
    corrects_residuals: bool

    @cached_property
    def residual_cgfs(self) -> dict[int, ResidualCgf]:
        """The residuals' distribution, for each trait whose tests need the saddlepoint."""
        cgfs = {}
        for index, model in self.models.fitted.items():
            outcome = model.outcome
            if self.corrects_residuals and not outcome.is_binary:
                residuals = residualize(outcome.values - outcome.values[0], outcome.basis)
                if is_non_normal(residuals):
                    cgfs[index] = ResidualCgf.from_residuals(residuals)
        return cgfs

    @cached_property
    def residual_variances(self) -> dict[int, ResidualVariances]:
        """The model of the residual variance, for each trait in which it differs among samples."""
        compute_axes = partial(self.models.ancestry.compute_axes, NO_CHROMOSOME)
        fits = {
            index: fit_residual_variances(model.outcome, compute_axes)
            for index, model in self.models.fitted.items()
            if self.corrects_residuals and not model.outcome.is_binary
        }
        return {index: fit for index, fit in fits.items() if fit}


@dataclass(frozen=True)
class TraitScanModels:
    """The models for autosomes, and those for sex chromosomes if they have more covariates."""

    autosomal: ScanModels
    sex_linked: ScanModels | None = None

    def get_models(self, *, is_autosomal: bool) -> ScanModels:
        """Return the models for variants that are autosomal or not, as `is_autosomal` says."""
        return self.autosomal if is_autosomal or self.sex_linked is None else self.sex_linked


def fit_scan_models(
    traits: FloatArray,
    covariates: FloatArray,
    *,
    sex_covariates: FloatArray | None = None,
    binary: Sequence[int] = (),
    transform: Transform = "auto",
    estimates_raw_effects: bool = True,
    kinship: Kinship | None = None,
    call_pattern_axes: FloatArray | None = None,
    solver: SolverName = "auto",
    tries_sparse_prior: bool = False,
    seed: int = 1,
    runner: Runner | None = None,
) -> TraitScanModels:
    """Choose each trait's scale, and fit its null models.

    Args:
        traits: Shape (n_samples, n_traits), with NaN for missing values.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        sex_covariates: Further covariates for tests on sex chromosomes, complete wherever a trait
            and `covariates` are.
        binary: The indices of the traits that are coded 0 or 1.
        transform: How to choose the scale of quantitative traits. Only `auto` corrects for
            non-normal residuals, unequal variances and an environment that relatives share, so the
            others give the textbook tests.
        estimates_raw_effects: Whether ranked traits also get a model on their original scale.
        kinship: The GRM of the random effect. Without it, samples are assumed unrelated.
        call_pattern_axes: From `compute_call_pattern_axes`. Under `transform="auto"`, they join
            the covariates of each mixed model whose trait they affect.
        solver: The mixed-model solver.
        tries_sparse_prior: As in `fit_nulls`.
        seed: Seeds the iterative solver.
        runner: Runs the products with the GRM, and checkpoints the fits.
    """
    scaled_traits, scales = _scale_traits(traits, covariates, binary, transform)
    ranked_indices = [index for index, scale in scales.items() if scale in RANK_SCALES]
    raw_indices = ranked_indices if estimates_raw_effects else []
    # One call fits both scales, so that they share the GRM's decomposition.
    columns = np.hstack([scaled_traits, traits[:, raw_indices]])
    adjust_outcome = None
    if transform == "auto" and call_pattern_axes is not None:
        adjust_outcome = partial(adjust_for_call_patterns, call_pattern_axes)
    fit_columns = partial(
        fit_nulls,
        columns,
        binary=binary,
        kinship=kinship,
        solver=solver,
        tries_sparse_prior=tries_sparse_prior,
        corrects_shared_environment=transform == "auto",
        seed=seed,
        runner=runner,
        adjust_outcome=adjust_outcome,
    )

    def fit_models(all_covariates: FloatArray) -> ScanModels:
        fits, trait_count = fit_columns(all_covariates), traits.shape[1]
        models = fits.select_traits({index: index for index in range(trait_count)})
        raw_models = fits.select_traits(dict(enumerate(raw_indices, start=trait_count)))
        return ScanModels(models, raw_models, scales, corrects_residuals=transform == "auto")

    autosomal = fit_models(covariates)
    if sex_covariates is None or not autosomal.models.fitted:
        return TraitScanModels(autosomal)
    extended = np.hstack([covariates, sex_covariates])
    complete = extended[~np.isnan(extended).any(axis=1)]
    redundant_columns = build_covariate_projection(complete, min_df=0).redundant_columns
    if set(range(covariates.shape[1], extended.shape[1])) <= set(redundant_columns):
        return TraitScanModels(autosomal)
    return TraitScanModels(autosomal, fit_models(extended))


def _scale_traits(
    traits: FloatArray, covariates: FloatArray, binary: Sequence[int], transform: Transform
) -> tuple[FloatArray, dict[int, Scale]]:
    """Return `traits` on their scales, and the scale of each testable trait."""
    scaled_traits, scales = np.array(traits), dict[int, Scale]()
    for index, model in fit_nulls(traits, covariates, binary=binary).fitted.items():
        outcome, scales[index] = model.outcome, "log_odds"
        if not outcome.is_binary:
            scaled = choose_trait_scale(outcome.values, outcome.basis, transform)
            scaled_traits[outcome.samples, index], scales[index] = scaled.values, scaled.scale
    return scaled_traits, scales
