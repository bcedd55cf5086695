"""Whole-genome sparse regression on summary statistics, with the LD of a reference.

The genome is cut into blocks where LD is weakest, and each block is fitted alone. The prior is
chosen by pseudo-validation: noise with the covariance of the z-scores splits them into those of
independent training and validation samples (Zhao et al., Genome Biol 22:257, 2021).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.genotypes.blocks import read_dosages, split_by_chromosome, thin_evenly
from compute.genotypes.products import FloatMatrix
from compute.ld.correlation import GENOME_WIDE_LD_SAMPLES, LdReference
from compute.sparse.individual import H2_RANGE
from compute.sparse.mixture import (
    PRIOR_COUNT,
    TRAINING_PROPORTION,
    CoordinateUpdate,
    MixturePriors,
)

MAX_BLOCK_VARIANTS = 1000
_CUT_BAND = 100  # the LD across a cut is summed over this many variants on each side
_LD_SCORE_WINDOWS = 12
_VARIATIONAL_SWEEPS, _GIBBS_SWEEPS, _DISCARDED_SWEEPS = 5, 100, 10
_MIN_LD_SHRINKAGE = 0.02


@dataclass(frozen=True)
class _ChromosomeFit:
    """One chromosome's effects, and its terms of each training model's validation accuracy."""

    effects: FloatMatrix  # of the models of all the data, shape (PRIOR_COUNT, n_variants)
    covariances: FloatArray  # of the predictions with the validation trait
    variances: FloatArray  # of the predictions


def fit_summary_regression(
    reference: LdReference,
    variants: IntArray,
    chroms: IntArray,
    z: FloatArray,
    sample_size: float,
    *,
    seed: int,
    runner: Runner,
) -> FloatArray:
    """Return each variant's posterior mean effect, in SDs of the trait per SD of its dosage.

    Args:
        reference: Genotypes of the population in which `z` was computed.
        variants: Distinct indices in the reference, in ascending order.
        chroms: The chromosome index of each of `variants`.
        z: Their z-scores, for the reference's effect alleles.
        sample_size: The (effective) number of samples behind each z-score.
        seed: Seeds the pseudo-validation.
        runner: Runs one chunk per chromosome.
    """
    reference = reference.thin_samples(GENOME_WIDE_LD_SAMPLES)
    z = z / np.sqrt(1 + z**2 / sample_size)  # relative to the trait's total variance
    variance_per_h2 = sample_size / len(variants)
    mean_ld_score = _estimate_mean_ld_score(reference, variants, chroms)
    h2 = np.clip((np.mean(z**2) - 1) / (variance_per_h2 * mean_ld_score), *H2_RANGE)
    information = np.repeat([TRAINING_PROPORTION, 1], PRIOR_COUNT)
    priors = MixturePriors.from_mean_variance(h2 * variance_per_h2)
    update = CoordinateUpdate.from_priors(priors, information, 1)
    work = partial(_fit_chromosome, reference, variants, z, update, seed)
    chunks = split_by_chromosome(chroms, len(chroms))
    fits = list(runner.without_checkpoints().map("shrinkage", work, chunks))
    variances = np.sum([fit.variances for fit in fits], axis=0)
    accuracies = np.sum([fit.covariances for fit in fits], axis=0) / np.sqrt(variances + 1e-300)
    # The mean of the two best fits is less sensitive than either to noise in their ranking.
    best = np.argsort(-accuracies)[:2]
    return np.concatenate([fit.effects[best].mean(axis=0) for fit in fits]) / np.sqrt(sample_size)


def _read_predictors(reference: LdReference, variants: IntArray) -> FloatMatrix:
    """Return centred dosages of unit length, with 0 for a missing call or a constant variant."""
    dosages = read_dosages(reference.source, variants, reference.samples)
    is_called = ~np.isnan(dosages)
    np.fmax(dosages, 0, out=dosages)
    dosages -= (dosages.sum(axis=1) / is_called.sum(axis=1).clip(1))[:, None].astype(np.float32)
    dosages *= is_called
    lengths = np.sqrt(np.vecdot(dosages, dosages))
    return dosages / np.where(lengths > 1e-3, lengths, np.float32(np.inf))[:, None]


def _estimate_mean_ld_score(reference: LdReference, variants: IntArray, chroms: IntArray) -> float:
    """Return the mean LD score within a few evenly spaced windows."""
    windows = split_by_chromosome(chroms, MAX_BLOCK_VARIANTS)
    ld_scores = []
    for index in thin_evenly(np.ones(len(windows), bool), _LD_SCORE_WINDOWS):
        predictors = _read_predictors(reference, variants[windows[index]])
        r2 = (predictors @ predictors.T) ** 2
        ld_scores.append(np.sum(r2 - (1 - r2) / max(predictors.shape[1] - 2, 1), axis=1))
    return max(float(np.concatenate(ld_scores).mean()), 1)


def _find_weakest_cut(correlations: FloatMatrix) -> int:
    """Return the size of the leading block, at least half, that has least LD with the rest."""
    size = len(correlations)
    r2 = np.tril(np.triu(correlations, 1), _CUT_BAND) ** 2
    crossing_r2 = np.cumsum(r2.sum(axis=1) - r2.sum(axis=0))  # between [:i + 1] and [i + 1:]
    return size // 2 + 1 + int(crossing_r2[size // 2 : size - _CUT_BAND].argmin())


def _fit_chromosome(
    reference: LdReference,
    variants: IntArray,
    z: FloatArray,
    update: CoordinateUpdate,
    seed: int,
    chromosome: range,
) -> _ChromosomeFit:
    rng = create_chunk_rng(seed, "pseudo-validation", chromosome.start)
    effects, covariances, variances = [], np.zeros(PRIOR_COUNT), np.zeros(PRIOR_COUNT)
    start, reference_size = chromosome.start, len(reference.samples)
    while start < chromosome.stop:
        window = variants[start : min(start + MAX_BLOCK_VARIANTS, chromosome.stop)]
        predictors = _read_predictors(reference, window)
        correlations = predictors @ predictors.T
        is_last = start + len(window) == chromosome.stop
        size = len(window) if is_last else _find_weakest_cut(correlations)
        # Without shrinkage, z-scores that a small reference cannot explain get unbounded effects.
        shrinkage = max(size / (size + 10 * reference_size), _MIN_LD_SHRINKAGE)
        correlations = correlations[:size, :size] * np.float32(1 - shrinkage)
        np.fill_diagonal(correlations, 1)
        noise = np.sqrt(1 - shrinkage) * predictors[:size] @ rng.normal(size=reference_size)
        noise += np.sqrt(shrinkage) * rng.normal(size=size)
        block_z = z[start : start + size]
        split_sd = np.sqrt(TRAINING_PROPORTION * (1 - TRAINING_PROPORTION))
        training_scores = TRAINING_PROPORTION * block_z + split_sd * noise
        scores = np.repeat([training_scores, block_z], PRIOR_COUNT, axis=0).astype(np.float32)
        training_effects, full_effects = np.split(_fit_block(correlations, scores, update, rng), 2)
        covariances += training_effects @ (block_z - training_scores)
        variances += np.vecdot(training_effects @ correlations, training_effects)
        effects.append(full_effects)
        start += size
    return _ChromosomeFit(np.hstack(effects), covariances, variances)


def _fit_block(
    correlations: FloatMatrix,
    scores: FloatMatrix,
    update: CoordinateUpdate,
    rng: np.random.Generator,
) -> FloatMatrix:
    """Return the posterior mean effects, shape (n_models, n_variants), and overwrite `scores`.

    The variational fit gives a signal to one of its proxies. Gibbs sweeps that start from it share
    the signal among them, which predicts better.
    """
    effects = np.zeros_like(scores)
    order = np.argsort(-np.abs(scores[0]), kind="stable")  # by the training data
    for _ in range(_VARIATIONAL_SWEEPS):
        update.sweep_block(correlations, scores, effects, order)
    means = [update.sample_block(correlations, scores, effects, rng) for _ in range(_GIBBS_SWEEPS)]
    return np.mean(means[_DISCARDED_SWEEPS:], axis=0)
