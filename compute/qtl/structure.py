"""Detect pooled families, by the correlation between chromosomes that one cross cannot have."""

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.mixed.null import Outcome
from compute.qtl.cross import BIPARENTAL_TYPES, FULL_SIB, Cross

# The other designs have related samples by construction, and rely on the polygenic effect.
_SINGLE_FAMILY_TYPES = {*BIPARENTAL_TYPES, FULL_SIB} - {"ail"}
_MAX_MARKERS = 200
_MAX_CHI2 = 9  # limits the contribution of a misplaced marker or a pair of incompatible loci
_IMPUTATION_ITERATIONS = 10
_NULL_REPLICATES = 50
_MIN_INFLATION = 1.15
_MIN_Z = 5


def has_family_structure(cross: Cross, outcome: Outcome) -> bool:
    """Return whether the samples of `outcome` have structure that its covariates do not explain.

    The statistic is the mean chi-squared of the correlations between markers on different
    autosomes, given the covariates. Its null distribution comes from random signs for each sample
    and chromosome, which preserve linkage and missing calls. The trait's values are not used.
    """
    autosomes = [chromosome for chromosome in cross.chromosomes if not chromosome.is_x]
    if cross.cross_type not in _SINGLE_FAMILY_TYPES or len(autosomes) < 2:
        return False
    step = 1 + sum(len(part.calls) for part in autosomes) // _MAX_MARKERS
    parts = [part.select_markers(np.arange(0, len(part.calls), step)) for part in autosomes]
    chromosome_indices = np.repeat(np.arange(len(parts)), [len(part.calls) for part in parts])
    dosages = np.concatenate([part.dosages[:, outcome.samples] for part in parts])
    observed, null = _compute_mean_chi2(
        _residualize_calls(dosages, outcome.basis), chromosome_indices
    )
    # Without structure, the expected chi-squared is the sample count over the residual df.
    sample_count, covariate_count = outcome.basis.shape
    excess = observed * (sample_count - covariate_count) / sample_count - null.mean()
    return bool(excess > max((_MIN_INFLATION - 1) * null.mean(), _MIN_Z * null.std()))


def _residualize_calls(dosages: FloatArray, basis: FloatArray) -> FloatArray:
    """Return the residuals of `dosages` on `basis`, with 0 for a missing call."""
    is_called = ~np.isnan(dosages)
    call_counts = np.maximum(is_called.sum(axis=1, keepdims=True), 1)
    fitted = np.nansum(dosages, axis=1, keepdims=True) / call_counts
    for _ in range(_IMPUTATION_ITERATIONS):
        fitted = np.where(is_called, dosages, fitted) @ basis @ basis.T
    # Rounding gives a marker that the covariates determine residuals of exactly 0.
    return np.where(is_called, dosages - fitted, 0).round(6)


def _compute_mean_chi2(
    residuals: FloatArray, chromosome_indices: IntArray
) -> tuple[float, FloatArray]:
    """Return the mean chi-squared between chromosomes, and its value in each null replicate."""
    squares = residuals**2
    variances = squares @ squares.T
    is_tested = (chromosome_indices[:, None] < chromosome_indices) & (variances > 0)
    variances = variances[is_tested]

    def compute_mean(values: FloatArray) -> float:
        chi2 = (values @ values.T)[is_tested] ** 2 / variances
        return float(np.minimum(chi2, _MAX_CHI2).sum() / max(len(chi2), 1))

    shape = _NULL_REPLICATES, chromosome_indices[-1] + 1, residuals.shape[1]
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), shape)
    null = [compute_mean(residuals * each[chromosome_indices]) for each in signs]
    return compute_mean(residuals), np.array(null)
