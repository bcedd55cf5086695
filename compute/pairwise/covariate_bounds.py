"""Bounds on how much the screen understates a pair, since it does not adjust its product.

If the covariates explain a proportion R² of a product, the screening statistic is about 1 - R²
times the exact one. That happens in two ways. Covariates such as ancestry explain both variants,
and then R² is at most about the smaller of the variants' own. Or a covariate is itself an epistatic
trait, which shows when the pairs are screened against it. A large scan does that only for the
variants on which a covariate's variance depends, as it does on most interacting variants.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from compute.calls import Calls
from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.genotypes.blocks import iter_variant_calls, read_dosages, thin_evenly
from compute.genotypes.coding import encode_additive
from compute.genotypes.products import DosageMatrix
from compute.genotypes.source import GenotypeSource
from compute.genotypes.subsetting import subset_samples
from compute.mixed.null import Outcome
from compute.pairwise.dosage_sums import Float32Array
from compute.pairwise.genotype_sums import sum_by_genotype
from compute.pairwise.screen import PairScreen
from compute.pairwise.screen_model import ScreenModel, count_pairs, round_residuals

# Screens the pairs of two sets of variants, with a suffix for checkpoints; returns candidates.
ScreenFunction = Callable[[PairScreen, IntArray, IntArray, str], FloatArray]

MAX_COVARIATE_PAIRS = 20_000_000  # pairs x covariates, up to which all pairs are screened
_VARIANCE_HIT_ERROR_RATE = 0.05  # over all variants and covariates
_MAX_VARIANCE_HITS = 10  # per covariate
_MAX_R2 = 0.98
_MIN_RESCREENED_R2 = 0.5  # below this, the floor of the main screen is low enough
_MIN_RESCREENED_R2_AFTER_PRESCREEN = 0.1
_COVARIATE_SCREEN_SAMPLES = 2000
_MIN_PRODUCT_R2 = 0.1
_MIN_MEASURED_FLOORS = 1.25  # a pair with a smaller bound, in floors, is rarely tested anyway
_R2_MARGIN = 0.9  # multiplies an estimate of 1 - R²
_BATCH_PAIRS = 2048
_MAX_EXPLAINED_PAIRS = 200


def compute_variant_r2(
    screen: PairScreen, outcome: Outcome, variants: IntArray, runner: Runner
) -> pd.Series:
    """Return the proportion of each variant's variance that the covariates explain.

    Args:
        screen: Supplies the genotypes.
        outcome: Supplies the samples and the covariates.
        variants: Distinct variant indices, ascending. They are the result's index.
        runner: Runs the blocks on local threads.
    """
    blocks = iter_variant_calls(screen.source, variants)
    r2 = np.concatenate(list(runner.map_stream(partial(_compute_block_r2, outcome), blocks)))
    return pd.Series(r2.clip(0, _MAX_R2), variants)


def _compute_block_r2(outcome: Outcome, calls: Calls) -> FloatArray:
    matrix = DosageMatrix(subset_samples(calls, outcome.samples))
    sums, squares = matrix.multiply(np.ones((len(outcome.samples), 2)), squared_columns=1).T
    means = sums / np.maximum(len(outcome.samples) - np.diff(matrix.missing_offsets), 1)
    projections = matrix.multiply_centred(
        outcome.basis.astype(np.float32), means.astype(np.float32)
    )
    return np.sum(projections**2, axis=1) / np.maximum(squares - sums * means, 1e-3)


def bound_statistics(
    screen: PairScreen,
    outcome: Outcome,
    variant_sets: tuple[IntArray, IntArray],
    candidates: FloatArray,
    run_screen: ScreenFunction,
    runner: Runner,
    *,
    is_prescreened: bool = False,
) -> FloatArray:
    """Add the candidates that the covariates could hide, and a bound on each one's statistic.

    Args:
        screen: The trait's screen.
        outcome: The trait and its covariates.
        variant_sets: The two sets of variant indices whose pairs were screened.
        candidates: The screen's rows of two variant indices and a statistic, strongest first.
        run_screen: Runs a further screen.
        runner: Runs the blocks of genotypes.
        is_prescreened: Whether `candidates` passed a prescreen, which leaves a smaller margin.

    Returns:
        Rows of two variant indices, the statistic and its bound, by descending statistic.
    """
    if outcome.basis.shape[1] == 1:
        return np.column_stack([candidates, candidates[:, 2]])
    # Traits with the same samples and covariates share both passes over the genotypes.
    inputs = outcome.samples, outcome.basis, *variant_sets, *screen.model.options[:2], screen.floor
    r2, explained = runner.run_shared(
        lambda: (
            compute_variant_r2(screen, outcome, np.union1d(*variant_sets), runner),
            _find_explained_products(screen, outcome, variant_sets, run_screen, runner),
        ),
        "pair covariates",
        *inputs,
    )
    min_r2 = _MIN_RESCREENED_R2_AFTER_PRESCREEN if is_prescreened else _MIN_RESCREENED_R2
    first, second = (np.intersect1d(r2.index[r2 > min_r2], v) for v in variant_sets)
    if len(first) and len(second):
        floor = screen.floor * min((1 - r2.max()) / (1 - _MIN_RESCREENED_R2), 1)
        rescreened = run_screen(replace(screen, floor=floor), first, second, "explained")
        candidates = np.vstack([candidates, rescreened])
    pair_r2 = np.minimum(*(r2[side.astype(np.int64)].to_numpy() for side in candidates.T[:2]))
    # Strong ancestry would otherwise send a large part of all pairs to the exact tests.
    is_measured = (pair_r2 > _MIN_PRODUCT_R2) & (
        candidates[:, 2] >= _MIN_MEASURED_FLOORS * screen.floor * (1 - pair_r2)
    )
    if is_measured.any():
        pairs = candidates[is_measured, :2].astype(np.int64)
        batches = np.array_split(pairs, math.ceil(len(pairs) / _BATCH_PAIRS))
        work = partial(_estimate_product_r2, screen.source, outcome)
        measured = np.concatenate(list(runner.map_stream(work, batches)))
        pair_r2[is_measured] = np.fmin(pair_r2[is_measured], 1 - _R2_MARGIN * (1 - measured))
    rows = np.column_stack(
        [np.sort(candidates[:, :2]), candidates[:, 2], candidates[:, 2] / (1 - pair_r2)]
    )
    unbounded = np.column_stack([explained, np.tile([0, np.inf], (len(explained), 1))])
    merged = pd.DataFrame(np.vstack([rows, unbounded])).groupby([0, 1], as_index=False).max()
    return merged.sort_values(2, ascending=False, kind="stable").to_numpy()


def _thin_covariates(outcome: Outcome) -> tuple[IntArray, FloatArray]:
    """Return some rows of `outcome`, and an orthonormal basis of their centred covariates."""
    rows = thin_evenly(np.ones(len(outcome.samples), bool), _COVARIATE_SCREEN_SAMPLES)
    centred = outcome.basis[rows] - outcome.basis[rows].mean(axis=0)
    axes, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    return rows, axes[:, singular_values > 1e-6]


def _estimate_product_r2(source: GenotypeSource, outcome: Outcome, pairs: IntArray) -> FloatArray:
    """Return the covariates' partial R² of each pair's product, given both dosages."""
    rows, axes = _thin_covariates(outcome)
    variants, indices = np.unique(pairs, return_inverse=True)
    centred = encode_additive(read_dosages(source, variants, outcome.samples[rows]))
    terms = np.empty((len(pairs), 3, len(rows)), np.float32)
    terms[:, :2] = centred.astype(np.float32)[indices.reshape(-1, 2)]
    terms[:, 2] = terms[:, 0] * terms[:, 1]
    terms[:, 2] -= terms[:, 2].mean(axis=1, keepdims=True)
    projections = (terms.reshape(-1, len(rows)) @ axes.astype(np.float32)).reshape(
        len(pairs), 3, -1
    )
    gram = np.vecdot(terms[:, :, None], terms[:, None]).astype(float) + 0.01 * np.eye(3)
    unadjusted, adjusted = (
        np.linalg.inv(matrices)[:, 2, 2] for matrices in (gram, gram - projections @ projections.mT)
    )
    return 1 - unadjusted / adjusted


def _find_variance_hits(
    source: GenotypeSource, outcome: Outcome, variants: IntArray, runner: Runner
) -> IntArray:
    """Return those of `variants` on which each covariate's variance depends most, if it does."""
    squares = outcome.basis[:, 1:] ** 2
    squares -= squares.mean(axis=0)
    weights = np.zeros((source.n_samples, squares.shape[1] + 1), np.float32)
    # The square of a balanced two-valued covariate is constant, apart from rounding errors.
    weights[outcome.samples, :-1] = squares / np.maximum(squares.std(axis=0), 1e-3 / len(squares))
    weights[outcome.samples, -1] = 1
    work = partial(_compute_class_chi2, weights)
    chi2 = np.concatenate(list(runner.map_stream(work, iter_variant_calls(source, variants))))
    rows = np.argsort(-chi2, axis=0)[:_MAX_VARIANCE_HITS]
    min_chi2 = special.chdtri(2, _VARIANCE_HIT_ERROR_RATE / chi2.size)
    return variants[np.unique(rows[np.take_along_axis(chi2, rows, 0) >= min_chi2])]


def _compute_class_chi2(weights: Float32Array, calls: Calls) -> FloatArray:
    """Return the sum of squares between each variant's genotypes, for each column of `weights`.

    The last column marks the samples, and has no result. The others are standardized.
    """
    sums = sum_by_genotype(calls, weights)[:3]
    # Squares are skewed, so a class of a few samples counts as if it had more.
    return np.sum(sums[:, :, :-1] ** 2 / np.maximum(sums[:, :, -1:], 100), axis=0)


def _find_explained_products(
    screen: PairScreen,
    outcome: Outcome,
    variant_sets: tuple[IntArray, IntArray],
    run_screen: ScreenFunction,
    runner: Runner,
) -> FloatArray:
    """Return the pairs whose interaction the covariates explain best, shape (n_pairs, 2)."""
    rows, axes = _thin_covariates(outcome)
    screened_sets = [variant_sets]
    if axes.shape[1] * count_pairs(*variant_sets) > MAX_COVARIATE_PAIRS:
        first, second = variant_sets
        hits = _find_variance_hits(screen.source, outcome, np.union1d(first, second), runner)
        screened_sets = [(np.intersect1d(hits, first), second)]
        if not np.array_equal(first, second):
            screened_sets.append((first, np.intersect1d(hits, second)))
    options = screen.model.options._replace(is_binary=False, curvature=0.0)
    results = [np.empty((0, 3))]
    for index, axis in enumerate(axes.T):
        model = ScreenModel(outcome.samples[rows], round_residuals(axis), options)
        axis_screen = PairScreen(screen.source, model, np.inf, _MAX_EXPLAINED_PAIRS)
        pairs = np.vstack(
            [
                run_screen(axis_screen, *sets, f"covariate-{index}-{side}")
                for side, sets in enumerate(screened_sets)
            ]
        )
        _, distinct_rows = np.unique(np.sort(pairs[:, :2]), axis=0, return_index=True)
        results.append(pairs[distinct_rows])
    found = np.vstack(results)
    found = found[found[:, 2] >= screen.floor]
    frame = pd.DataFrame(np.sort(found[:, :2])).assign(r2=found[:, 2] / (found[:, 2] + len(rows)))
    r2 = frame.groupby([0, 1])["r2"].sum().nlargest(_MAX_EXPLAINED_PAIRS)
    return r2.index[r2 >= _MIN_PRODUCT_R2].to_frame().to_numpy(float)
