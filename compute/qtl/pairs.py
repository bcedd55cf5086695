"""The two-QTL scan: Haley-Knott regression of the additive and the full model at every pair.

Each pair's predictors are orthonormalized once, and one matrix product then gives its fit to the
trait and to every permutation. Linked pairs use joint genotype probabilities.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.compiled import kernel
from compute.mixed.null import Outcome
from compute.qtl.probabilities import GenotypeProbabilities
from compute.qtl.projection import (
    Float32Array,
    build_unit_responses,
    convert_to_lod,
    extend_basis,
    orthonormalize_positions,
    orthonormalize_rows,
    permute_residuals,
)
from compute.stats.covariates import COLLINEARITY_TOLERANCE, residualize

STATISTICS = ("full", "add", "int", "fv1", "av1")


@dataclass(frozen=True)
class ChromosomePairScan:
    """The scan of two chromosomes, or of one with itself.

    Attributes:
        first: The index of the first chromosome.
        second: The index of the second, which is not smaller.
        full: The LOD score of two interacting QTL, shape (n_first, n_second). Within a chromosome,
            it is NaN unless the first position precedes the second.
        additive: The same for two additive QTL.
        maxima: Each of `STATISTICS` in the data and then under each permutation, shape
            (5, 1 + n_permutations). They are the best full and additive models, the difference
            between those, and the gain of each over the best single QTL on either chromosome.
    """

    first: int
    second: int
    full: Float32Array
    additive: Float32Array
    maxima: FloatArray


def scan_qtl_pairs(
    chromosomes: list[GenotypeProbabilities],
    outcome: Outcome,
    permutations: IntArray,
    *,
    runner: Runner,
    stage: str = "pairs",
) -> list[ChromosomePairScan]:
    """Fit two-QTL models by least squares, at every pair of positions.

    Args:
        chromosomes: The genotype probabilities, with their transitions.
        outcome: The trait and its covariates. A binary trait is fitted on the risk scale.
        permutations: Indices into its samples, shape (n_samples, n_permutations).
        runner: Runs one chunk per chromosome, which pairs it with itself and each earlier one.
        stage: The name of the chunks' checkpoints.
    """
    orders = np.c_[np.arange(len(outcome.samples)), permutations]
    work = partial(_scan_with_earlier_chromosomes, chromosomes, outcome, orders)
    chunks = runner.map(stage, work, range(len(chromosomes) - 1, -1, -1))
    scans = [scan for chunk in chunks for scan in chunk]
    return sorted(scans, key=lambda scan: (scan.first, scan.second))


def _scan_with_earlier_chromosomes(
    chromosomes: list[GenotypeProbabilities], outcome: Outcome, orders: IntArray, second: int
) -> list[ChromosomePairScan]:
    samples, centered = outcome.samples, outcome.values - outcome.values.mean()
    # X is last in genome order, so only the second chromosome can need covariates of its own.
    basis = extend_basis(outcome.basis, chromosomes[second].build_group_indicators(samples))
    residuals = residualize(centered, basis)
    if residuals @ residuals <= COLLINEARITY_TOLERANCE * (centered @ centered):
        return []
    responses = build_unit_responses(permute_residuals(residuals, orders), basis)
    covariates = np.ascontiguousarray(basis.T)
    second_fits = _fit_single_qtl(chromosomes[second], samples, covariates, responses)
    scans = []
    for first in range(second + (len(chromosomes[second].positions) > 1)):
        first_fits = _fit_single_qtl(chromosomes[first], samples, covariates, responses)
        joint = _iter_joint_predictors(chromosomes[first], samples) if first == second else None
        observed, maxima = _scan_position_pairs(
            first_fits, second_fits, covariates, responses, joint
        )
        single = np.maximum(first_fits.explained.max(axis=0), second_fits.explained.max(axis=0))
        add, full, one = convert_to_lod(np.vstack([maxima, single]), len(samples))
        additive_lod, full_lod = convert_to_lod(observed, len(samples)).astype(np.float32)
        statistics = np.array([full, add, full - add, full - one, add - one])
        scans.append(ChromosomePairScan(first, second, full_lod, additive_lod, statistics))
    return scans


@dataclass(frozen=True)
class _SingleQtlFits:
    """The one-QTL models of a chromosome.

    Attributes:
        predictors: Shape (n_positions, df, n_samples).
        bases: The same, orthonormalized after the covariates.
        explained: The proportion of each response that they explain: (n_positions, n_responses).
    """

    predictors: FloatArray
    bases: FloatArray
    explained: Float32Array


def _fit_single_qtl(
    chromosome: GenotypeProbabilities,
    samples: IntArray,
    covariates: FloatArray,
    responses: Float32Array,
) -> _SingleQtlFits:
    predictors = np.ascontiguousarray(chromosome.build_predictors(samples))
    bases = predictors.copy()
    orthonormalize_positions(bases, covariates)
    scores = bases.reshape(-1, len(samples)).astype(np.float32) @ responses
    explained = np.sum(scores.reshape(*bases.shape[:2], -1) ** 2, axis=1)
    return _SingleQtlFits(predictors, bases, explained)


def _iter_joint_predictors(
    chromosome: GenotypeProbabilities, samples: IntArray
) -> Iterator[FloatArray]:
    """Yield, for each position, the expected products of its predictors and each earlier one's.

    The shape is (n_earlier_positions, df², n_samples).
    """
    if chromosome.transitions is None:
        raise ValueError("A two-QTL scan needs probabilities computed `with_transitions`.")
    contrasts = chromosome.classes.contrasts
    class_count, df = contrasts.shape
    # By sample, earlier predictor and current class: E[predictor x indicator of the class].
    moments = np.empty((len(samples), 0, class_count))
    for position, probabilities in enumerate(chromosome.values):
        products = (moments @ contrasts).reshape(len(samples), position, df * df)
        yield np.ascontiguousarray(products.transpose(1, 2, 0))
        if position < len(chromosome.transitions):
            added = probabilities[samples, None] * contrasts.T
            moments = np.hstack([moments, added]) @ chromosome.transitions[position][samples]


def _scan_position_pairs(
    first: _SingleQtlFits,
    second: _SingleQtlFits,
    covariates: FloatArray,
    responses: Float32Array,
    joint_predictors: Iterator[FloatArray] | None,
) -> tuple[Float32Array, Float32Array]:
    """Return the proportions that the additive and the full model explain.

    Returns:
        Those of the first response, shape (2, n_first, n_second); and the largest of each
        response, shape (2, n_responses).
    """
    first_count, first_df, sample_count = first.predictors.shape
    row_count = first_df * (1 + second.predictors.shape[1])
    observed = np.full((len(second.predictors), 2, first_count), np.nan, np.float32)
    maxima = np.zeros((2, responses.shape[1]), np.float32)
    bases = np.empty((first_count * row_count, sample_count), np.float32)
    scores = np.empty((len(bases), responses.shape[1]), np.float32)
    no_joint = np.empty((0, 0, 0))
    for position, predictors in enumerate(second.predictors):
        joint = no_joint if joint_predictors is None else next(joint_predictors)
        pair_count = first_count if joint_predictors is None else position
        used = slice(pair_count * row_count)
        fixed_rows = np.concatenate((covariates, second.bases[position]))
        _build_pair_bases(first.predictors[:pair_count], predictors, joint, fixed_rows, bases)
        np.matmul(bases[used], responses, out=scores[used])
        explained = second.explained[position]
        _update_maxima(scores[used], first_df, row_count, explained, observed[position], maxima)
    return observed.transpose(1, 2, 0), maxima


@kernel
def _build_pair_bases(
    first: FloatArray,
    second: FloatArray,
    joint: FloatArray,
    fixed_rows: FloatArray,
    bases: Float32Array,
) -> None:
    """Fill `bases` with each pair's rows: the first QTL's predictors, and then the products.

    Args:
        first: The first QTL's predictors at each position, shape (n_pairs, df, n_samples).
        second: The second QTL's predictors at one position.
        joint: The expected products, or an empty array if the two QTL are independent.
        fixed_rows: An orthonormal basis of the covariates and `second`.
        bases: Receives rows that are orthonormal, and orthogonal to `fixed_rows`.
    """
    pair_count, first_df, sample_count = first.shape
    rows = np.empty((first_df * (1 + len(second)), sample_count))
    for pair in range(pair_count):
        for left in range(first_df):
            for sample in range(sample_count):
                rows[left, sample] = first[pair, left, sample]
            for right in range(len(second)):
                product = left * len(second) + right
                row = rows[first_df + product]
                if len(joint):
                    for sample in range(sample_count):
                        row[sample] = joint[pair, product, sample]
                else:
                    for sample in range(sample_count):
                        row[sample] = first[pair, left, sample] * second[right, sample]
        orthonormalize_rows(rows, fixed_rows)
        for index in range(len(rows)):
            target = bases[pair * len(rows) + index]
            for sample in range(sample_count):
                target[sample] = rows[index, sample]


@kernel
def _update_maxima(
    scores: Float32Array,
    additive_row_count: int,
    row_count: int,
    second_explained: Float32Array,
    observed: Float32Array,
    maxima: Float32Array,
) -> None:
    """Sum each pair's squared `scores`, and record the additive and the full model's totals."""
    response_count = scores.shape[1]
    totals = np.empty(response_count, np.float32)
    for pair in range(len(scores) // row_count):
        for response in range(response_count):
            totals[response] = second_explained[response]
        for row in range(row_count):
            row_scores = scores[pair * row_count + row]
            for response in range(response_count):
                totals[response] += row_scores[response] * row_scores[response]
            if row in (additive_row_count - 1, row_count - 1):
                model = 1 if row == row_count - 1 else 0
                observed[model, pair] = totals[0]
                best = maxima[model]
                for response in range(response_count):
                    best[response] = max(best[response], totals[response])
