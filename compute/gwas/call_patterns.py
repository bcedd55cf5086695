"""Adjustment for groups of samples that only their pattern of missing calls reveals.

Families that were typed only at their own polymorphic markers, or batches typed on different
arrays, can look alike in the GRM. A variant whose frequency differs between them is then confounded
with any difference in their trait means. The principal components (PCs) of the missing calls
identify such groups, as PLINK's identity-by-missingness clustering does.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.blocks import iter_dosage_tiles, iter_variant_calls, thin_evenly
from compute.genotypes.source import GenotypeSource
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, residualize

_MAX_VARIANTS = 1000
_MAX_CALLS = 50_000_000
_MIN_MISSING_RATE = 0.02
_NOISE_MARGIN = 1.5  # a multiple of the largest eigenvalue that random missingness gives
_MAX_AXES = 50
_SAMPLES_PER_AXIS = 10
_MAX_UNASSOCIATED_P = 0.01
_SAMPLES_PER_TRAIT_BIN = 15
_MAX_TRAIT_BINS = 20
_MAX_TRAIT_R2 = 0.6  # above this, the samples were chosen for genotyping by their trait


def compute_call_pattern_axes(
    source: GenotypeSource, is_eligible: BoolArray, samples: IntArray
) -> FloatArray:
    """Return the PCs of the missing calls that exceed what random missingness gives.

    Args:
        source: The genotypes.
        is_eligible: Whether each variant may be used.
        samples: The indices of the samples to use. The others' rows are 0.

    Returns:
        Shape (source.n_samples, n_axes), strongest first. Most studies have no axis.
    """
    variants = thin_evenly(is_eligible, min(_MAX_VARIANTS, _MAX_CALLS // source.n_samples))
    tiles = [np.empty((0, len(samples)), bool)]
    for calls in iter_variant_calls(source, variants):
        for dosages in iter_dosage_tiles(calls):
            is_missing = np.isnan(dosages)[:, samples]
            rates = is_missing.mean(axis=1)
            tiles.append(is_missing[np.minimum(rates, 1 - rates) >= _MIN_MISSING_RATE])
    indicators = np.vstack(tiles, dtype=np.float32)
    indicators -= indicators.mean(axis=1, keepdims=True)
    indicators /= np.linalg.norm(indicators, axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(indicators @ indicators.T)
    noise_eigenvalue = (1 + np.sqrt(len(indicators) / len(samples))) ** 2  # Marchenko-Pastur
    leading = np.flatnonzero(eigenvalues > _NOISE_MARGIN * noise_eigenvalue)[::-1][:_MAX_AXES]
    axes = np.zeros((source.n_samples, len(leading)))
    axes[samples] = indicators.T @ eigenvectors[:, leading]
    return axes


def adjust_for_call_patterns(axes: FloatArray, outcome: Outcome) -> Outcome:
    """Return `outcome` with `axes` among its covariates, if an F test shows that they affect it.

    An axis that the trait nearly determines reflects selective genotyping, and is not added, since
    it would absorb true effects. For the same reason, a binary trait is returned unchanged.

    Args:
        axes: From `compute_call_pattern_axes`.
        outcome: A trait and its covariates.
    """
    axes = axes[outcome.samples, : outcome.df // _SAMPLES_PER_AXIS]
    if outcome.is_binary or not axes.size:
        return outcome
    axes = axes[:, ~_is_determined_by_trait(axes, outcome.values)]
    basis = build_covariate_projection(np.hstack([outcome.basis[:, 1:], axes]), min_df=1).basis
    adjusted = replace(outcome, basis=basis)
    axis_count = outcome.df - adjusted.df
    null_rss, rss = (
        np.sum(residualize(each.values - each.values[0], each.basis) ** 2)
        for each in (outcome, adjusted)
    )
    if not axis_count:
        return outcome
    p_value = special.betainc(adjusted.df / 2, axis_count / 2, min(rss / null_rss, 1))
    return adjusted if p_value < _MAX_UNASSOCIATED_P else outcome


def _is_determined_by_trait(axes: FloatArray, values: FloatArray) -> BoolArray:
    """Return whether quantile bins of `values` explain most of each column of `axes`."""
    bin_count = min(len(values) // _SAMPLES_PER_TRAIT_BIN + 1, _MAX_TRAIT_BINS)
    bins = np.array_split(axes[np.argsort(values, kind="stable")], bin_count)
    within_bins = sum(len(each) * each.var(axis=0) for each in bins) / len(values)
    return within_bins < (1 - _MAX_TRAIT_R2) * axes.var(axis=0)
