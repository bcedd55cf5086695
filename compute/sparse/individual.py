"""Whole-genome sparse regression on individual genotypes, with its prior chosen by validation."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.products import FloatMatrix
from compute.sparse.design import DesignBlock, GenotypeDesign
from compute.sparse.mixture import (
    INFINITESIMAL_PRIOR,
    PRIOR_COUNT,
    TRAINING_PROPORTION,
    CoordinateUpdate,
    MixturePriors,
)
from compute.stats.covariates import residualize

H2_RANGE = (0.02, 0.9)  # of the heritability that scales the priors
_MAX_PASSES = 30
_TOLERANCE = 5e-3  # the change in fitted values in one pass, as a proportion of the variance
_PEAK_WINDOW = 50  # variants on each side
_PROBE_COUNT = 6
_AXIS_COUNT = 16
_POWER_ITERATIONS = 2

_ShardMap = Callable[..., Iterator[Any]]


@dataclass(frozen=True)
class SparseFit:
    """The fit under the prior that best predicts the validation samples.

    Attributes:
        weights: The posterior mean effect per allele of each variant of the design.
        sparse_weights: The part of `weights` that an infinitesimal model would not give.
        gain: The proportion by which the prior lowers the infinitesimal prior's squared error.
        gain_se: The SE of `gain`.
    """

    weights: FloatArray
    sparse_weights: FloatArray
    gain: float
    gain_se: float


def fit_sparse_regression(
    design: GenotypeDesign,
    residuals: FloatArray,
    *,
    h2: float,
    rng: np.random.Generator,
    is_included: BoolArray | None = None,
    thread_count: int = 1,
) -> SparseFit:
    """Fit every candidate prior, and return the fit of the best one to all the included samples.

    Args:
        design: The predictors.
        residuals: The weighted trait of the design's samples, residualized on the covariates.
        h2: An estimate of the proportion of their variance that the variants explain.
        rng: Draws the validation samples.
        is_included: Whether each of the design's samples may be used. By default, all may.
        thread_count: The number of threads, which does not affect the result.
    """
    is_included = np.ones(len(residuals), bool) if is_included is None else is_included
    is_training = is_included & (rng.random(len(residuals)) < TRAINING_PROPORTION)
    masks = np.repeat(np.column_stack([is_training, is_included]), PRIOR_COUNT, axis=1)
    sd, h2 = np.sqrt(np.mean(residuals[is_included] ** 2)), float(np.clip(h2, *H2_RANGE))
    priors = MixturePriors.from_mean_variance(len(residuals) * h2 / design.variant_count)
    update = CoordinateUpdate.from_priors(priors, masks.mean(axis=0), 1 - h2)
    targets = np.tile(np.where(is_included, residuals / sd, 0)[:, None], masks.shape[1])
    state = _RegressionState(design, update, targets, masks)
    with _open_shard_map(min(thread_count, len(design.shards))) as map_shards:
        # Peaks are fitted first, or a weaker proxy in an earlier block would keep their effect.
        is_peak = state.find_peaks(map_shards)
        for block in design.blocks:
            state.update_block(block, np.flatnonzero(is_peak[block.variants]), map_shards)
        for _ in range(_MAX_PASSES):
            changes = sum(
                state.update_block(block, np.arange(len(block.variants)), map_shards)
                for block in design.blocks
            )
            if np.max(changes) < _TOLERANCE * is_included.sum():
                break

    final_residuals = np.concatenate(state.residuals)[design.samples]
    errors = final_residuals[is_included & ~is_training, :PRIOR_COUNT].astype(float) ** 2
    best = int(errors.sum(axis=0).argmin())
    gain, gain_se = _compare_errors(errors[:, INFINITESIMAL_PRIOR], errors[:, best])
    scale = np.empty(design.variant_count)
    for block in design.blocks:
        scale[block.variants] = sd * block.scale
    model = PRIOR_COUNT + best
    return SparseFit(
        state.effects[model] * scale, state.sparse_effects[model] * scale, gain, gain_se
    )


def estimate_heritability(
    design: GenotypeDesign, residuals: FloatArray, is_included: BoolArray, rng: np.random.Generator
) -> FloatArray:
    """Estimate heritability by randomized Haseman-Elston regression.

    The leading axes of the relationship matrix are removed first. Under population structure, the
    estimate would otherwise rest on those few directions alone.

    Args:
        design: The predictors.
        residuals: Traits residualized on the covariates, shape (n_samples, n_traits).
        is_included: Whether each trait's estimate uses each sample, in the same shape.
        rng: Draws the probes that estimate the trace of the squared relationship matrix.
    """
    sample_count, trait_count = residuals.shape
    varying_count = max(sum(np.count_nonzero(block.scale) for block in design.blocks), 1)
    axes = rng.normal(
        size=(sample_count, min(_AXIS_COUNT, varying_count // 10, sample_count // 10))
    )
    for _ in range(_POWER_ITERATIONS if axes.size else 0):
        axes = np.linalg.qr(design.multiply_kinship(axes))[0]
    traits = np.where(is_included, residuals, 0)
    probes = rng.choice([-1.0, 1.0], (sample_count, _PROBE_COUNT))
    vectors = residualize(np.hstack([traits, probes]), axes)
    products = design.multiply_kinship(np.hstack([vectors, axes])) * sample_count / varying_count
    products, axis_products = np.hsplit(products, [vectors.shape[1]])
    mean_eigenvalue = (sample_count - np.vdot(axes, axis_products)) / (sample_count - axes.shape[1])
    centred = residualize(products, axes) - mean_eigenvalue * vectors
    eigenvalue_variance = np.mean(centred[:, trait_count:] ** 2)
    excess = np.sum(vectors * centred, axis=0)[:trait_count] / np.sum(traits**2, axis=0)
    return excess / np.maximum(eigenvalue_variance * is_included.mean(axis=0), 1e-12)


def _compare_errors(baseline: FloatArray, errors: FloatArray) -> tuple[float, float]:
    """Return the proportion by which the mean of `errors` is below `baseline`'s, and its SE."""
    if len(errors) < 2:
        return 0.0, np.inf
    gains = (baseline - errors) / baseline.mean()
    return float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))


@contextmanager
def _open_shard_map(thread_count: int) -> Iterator[_ShardMap]:
    """Yield a `map` whose threads persist, because one call lasts only about a millisecond."""
    if thread_count == 1:
        yield map
        return
    with threadpool_limits(1), ThreadPoolExecutor(thread_count) as pool:
        yield pool.map


class _RegressionState:
    """The effects and residuals of every model, during coordinate ascent."""

    def __init__(
        self,
        design: GenotypeDesign,
        update: CoordinateUpdate,
        targets: FloatArray,
        masks: BoolArray,
    ) -> None:
        self._shards, self._blocks, self._update = design.shards, design.blocks, update
        self._masks = design.split_rows(masks.astype(float))
        self.residuals = design.split_rows(targets)
        self.effects = np.zeros((masks.shape[1], design.variant_count), np.float32)
        self.sparse_effects = np.zeros_like(self.effects)

    def find_peaks(self, map_shards: _ShardMap) -> BoolArray:
        """Return whether each variant has the largest training score among its neighbours."""
        scores = np.empty(self.effects.shape[1])
        for block in self._blocks:
            scores[block.variants] = np.abs(self._compute_scores(block, map_shards)[0])
        windows = sliding_window_view(np.pad(scores, _PEAK_WINDOW), 2 * _PEAK_WINDOW + 1)
        return scores == windows.max(axis=1)

    def _compute_scores(self, block: DesignBlock, map_shards: _ShardMap) -> FloatMatrix:
        def compute_term(index: int) -> FloatMatrix:
            masked = self.residuals[index] * self._masks[index]
            return block.compute_scores(index, self._shards[index], masked)

        return np.sum(list(map_shards(compute_term, range(len(self._shards)))), axis=0).T

    def update_block(
        self, block: DesignBlock, order: IntArray, map_shards: _ShardMap
    ) -> FloatArray:
        """Update the effects in `order`, and return each model's squared change in fitted values.

        The block's correlations are only estimates. They do not affect the fixed point, and a step
        is shortened wherever the exact curvature along it is greater than they imply.
        """
        indices = range(len(self._shards))

        def predict_changes(index: int) -> tuple[FloatMatrix, FloatMatrix]:
            changes = block.predict_values(index, self._shards[index], steps.T)
            return changes, np.einsum("sk,sk,sk->k", changes, changes, self._masks[index])

        scores = self._compute_scores(block, map_shards)
        effects, new_scores = self.effects.take(block.variants, axis=1), scores.copy()
        new_effects = effects.copy()
        sparse_effects = self._update.sweep_block(
            block.correlations, new_scores, new_effects, order
        )
        steps = new_effects - effects
        changes, squares = zip(*map_shards(predict_changes, indices), strict=True)
        curvature = np.sum(squares, axis=0)
        expected_curvature = np.vecdot(steps, scores - new_scores)
        step_size = np.clip((expected_curvature + 1e-9) / (curvature + 1e-9), 0, 1)
        for residuals, change in zip(self.residuals, changes, strict=True):
            residuals -= step_size * change
        self.effects[:, block.variants] += step_size[:, None] * steps
        sparse_steps = sparse_effects - self.sparse_effects[:, block.variants]
        self.sparse_effects[:, block.variants] += step_size[:, None] * sparse_steps
        return step_size * curvature
