"""A correction of least-squares tests for a residual variance that differs between samples.

A test assumes the pooled residual variance. That is too small for a variant that segregates mainly
in families, populations or covariate groups whose variance is high. A score's variance is a sum of
the samples' variances, each weighted by its squared adjusted dosage, which gives the correction.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from compute.calls import Calls
from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.genotypes.blocks import impute_mean_dosage, iter_dosage_tiles
from compute.genotypes.subsetting import subset_samples
from compute.gwas.missing import AxisLoader
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, residualize

_SAMPLES_PER_ANCESTRY_AXIS = 10
_MAX_HOMOSCEDASTIC_P = 0.01
_MIN_LOG_VARIANCE_SD = 0.1  # a smaller spread hardly changes a test
_MAX_LEVERAGE = 0.9
_SCORING_STEPS = 20
_MAX_LOG_VARIANCE = 4.0  # in absolute value, relative to the pooled variance


@dataclass(frozen=True)
class ResidualVariances:
    """A log-linear model of one trait's residual variance, on its covariates and ancestry axes.

    Attributes:
        samples: The indices of the trait's samples, shape (n_samples,).
        basis: An orthonormal basis of the covariates and then the axes, shape (n_samples, rank).
        covariate_rank: The number of leading columns of `basis` that span the covariates.
        residuals: The trait given `basis`, corrected for leverage, shape (n_samples,).
        variances: Each sample's fitted variance relative to the pooled one, shape (n_samples,).
    """

    samples: IntArray
    basis: FloatArray
    covariate_rank: int
    residuals: FloatArray
    variances: FloatArray

    def compute_variance_ratios(self, calls: Calls) -> FloatArray:
        """Return the factor, at least 1, by which each variant's test understates its variance.

        It is the largest of three estimates. Two use `variances`, with the dosage adjusted for the
        covariates alone or also for the axes, since a mixed model lies between those. The third is
        the sandwich estimate, which is noisier but also reflects groups that the axes miss.

        Args:
            calls: At least one testable variant, in all genotyped samples.
        """
        tiles = iter_dosage_tiles(subset_samples(calls, self.samples))
        return np.concatenate([self.compute_dosage_ratios(dosages) for dosages in tiles])

    def compute_dosage_ratios(self, dosages: DosageArray) -> FloatArray:
        """Return `compute_variance_ratios` for `dosages`, shape (n_variants, len(`samples`))."""
        is_called, adjusted = ~np.isnan(dosages), impute_mean_dosage(dosages)

        def compare_with_pooled(variances: FloatArray) -> FloatArray:
            # Every test already uses the called samples' pooled variance.
            weights = adjusted**2 * is_called
            pooled = np.vecdot(is_called, variances) / is_called.sum(axis=1)
            return np.vecdot(weights, variances) / weights.sum(axis=1) / pooled

        ratios = [np.ones(len(dosages))]
        for columns in np.hsplit(self.basis, [self.covariate_rank]):
            adjusted -= adjusted @ columns @ columns.T
            ratios.append(compare_with_pooled(self.variances))
        effects = adjusted @ self.residuals / np.vecdot(adjusted, adjusted)
        ratios.append(compare_with_pooled((self.residuals - effects[:, None] * adjusted) ** 2))
        return np.fmax.reduce(ratios)


def fit_residual_variances(
    outcome: Outcome, compute_ancestry_axes: AxisLoader | None = None
) -> ResidualVariances | None:
    """Return a model of the residual variance, or None if it does not clearly differ.

    The criterion is Koenker's studentized Breusch-Pagan test, which does not assume normality.

    Args:
        outcome: A quantitative trait and its covariates.
        compute_ancestry_axes: Returns the GRM's leading axes, or none without a mixed model.
            If None, the variance depends on the covariates alone.
    """
    basis = outcome.basis
    if compute_ancestry_axes:
        axes = compute_ancestry_axes(outcome.samples, outcome.df // _SAMPLES_PER_ANCESTRY_AXIS)
        if axes.size:
            basis = build_covariate_projection(np.hstack([basis[:, 1:], axes]), min_df=1).basis
    leverages = np.minimum(np.vecdot(basis, basis), _MAX_LEVERAGE)
    residuals = residualize(outcome.values - outcome.values[0], basis) / np.sqrt(1 - leverages)
    squares = residuals**2 / np.mean(residuals**2)
    explained_squares, df = np.sum(((squares - 1) @ basis) ** 2), basis.shape[1] - 1
    if not df or not explained_squares > squares.var() * special.chdtri(df, _MAX_HOMOSCEDASTIC_P):
        return None
    log_variances = _fit_log_variances(squares, basis)
    if log_variances.std() < _MIN_LOG_VARIANCE_SD:
        return None
    return ResidualVariances(
        outcome.samples, basis, outcome.basis.shape[1], residuals, np.exp(log_variances)
    )


def _fit_log_variances(squares: FloatArray, basis: FloatArray) -> FloatArray:
    """Fit a gamma regression of `squares` on `basis` with a log link, by damped Fisher scoring."""
    log_variances = np.zeros(len(squares))
    for _ in range(_SCORING_STEPS):
        step = basis @ ((squares * np.exp(-log_variances) - 1) @ basis)
        log_variances += step / max(np.abs(step).max(), 1.5)
        log_variances = log_variances.clip(-_MAX_LOG_VARIANCE, _MAX_LOG_VARIANCE)
    return log_variances
