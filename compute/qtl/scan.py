"""The single-QTL genome scan: Haley-Knott regression, with or without a polygenic effect.

Permutations shuffle the null model's residuals, after decorrelating them under a mixed model. A
position's predictors are therefore orthonormalized once, and one matrix product gives its LOD score
under every permutation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.mixed.null import Outcome
from compute.qtl.kinship import AlleleSharing, estimate_heritability
from compute.qtl.logistic import compute_logistic_lod
from compute.qtl.probabilities import GenotypeProbabilities
from compute.qtl.projection import (
    Float32Array,
    build_unit_responses,
    convert_to_lod,
    extend_basis,
    orthonormalize_positions,
    permute_residuals,
)
from compute.stats.covariates import COLLINEARITY_TOLERANCE, residualize

_ROWS_PER_BLOCK = 1024  # predictors in one matrix product
_REFITTED_CASES = 1.5  # over the number of cases, it is the proportion of positions to refit


@dataclass(frozen=True)
class ChromosomeScan:
    """One trait's scan of one chromosome.

    Attributes:
        lod: The LOD score at each position.
        permuted_maxima: The chromosome's highest LOD score under each permutation.
        heritability: The proportion of variance due to the other chromosomes, or NaN.
    """

    lod: FloatArray
    permuted_maxima: FloatArray
    heritability: float


def scan_genome(
    chromosomes: list[GenotypeProbabilities],
    outcomes: list[Outcome],
    permutations: IntArray,
    *,
    sharing: AlleleSharing | None,
    runner: Runner,
    stage: str = "scan",
) -> list[list[ChromosomeScan]]:
    """Scan every chromosome for each trait, and return the results by trait and chromosome.

    A binary trait is fitted by logistic regression if `sharing` is None, and otherwise as a number.

    Args:
        chromosomes: The genotype probabilities.
        outcomes: Traits that have the same samples and covariates.
        permutations: Indices into those samples, shape (n_samples, n_permutations).
        sharing: The allele sharing over all `chromosomes`, for a mixed model with LOCO kinship.
        runner: Runs one chunk per chromosome.
        stage: The name of the chunks' checkpoints.
    """
    work = partial(_scan_chromosome, outcomes, permutations, sharing)
    chunk_bytes = 0 if sharing is None else 6 * sharing.sums.nbytes
    by_chromosome = runner.map(stage, work, chromosomes, chunk_bytes=chunk_bytes)
    return [list(scans) for scans in zip(*by_chromosome, strict=True)]


@dataclass(frozen=True)
class _NullFit:
    """A trait's null model, in coordinates in which the residuals are independent.

    Attributes:
        root_weights: Scales rotated predictors to those coordinates.
        basis: An orthonormal basis of the covariates, shape (n_samples, rank).
        response: The residuals, at length 1, or all zero if the covariates explain the trait.
        permuted_responses: The same under each permutation, shape (n_samples, n_permutations).
        heritability: NaN without a polygenic effect.
    """

    root_weights: FloatArray | float
    basis: FloatArray
    response: FloatArray
    permuted_responses: Float32Array
    heritability: float = np.nan


def _scan_chromosome(
    outcomes: list[Outcome],
    permutations: IntArray,
    sharing: AlleleSharing | None,
    chromosome: GenotypeProbabilities,
) -> list[ChromosomeScan]:
    samples = outcomes[0].samples
    basis = extend_basis(outcomes[0].basis, chromosome.build_group_indicators(samples))
    predictors = chromosome.build_predictors(samples)
    spectrum = None if sharing is None else sharing.decompose_without(chromosome, samples)
    if spectrum is not None:
        predictors = (predictors.reshape(-1, len(samples)) @ spectrum[1]).reshape(predictors.shape)
    scans = []
    for outcome in outcomes:
        centered = outcome.values - outcome.values.mean()
        residuals = residualize(centered, basis)
        if residuals @ residuals <= COLLINEARITY_TOLERANCE * (centered @ centered):
            # The trait is a function of sex or direction, which X is adjusted for.
            no_evidence = np.zeros(len(predictors)), np.zeros(permutations.shape[1])
            scans.append(ChromosomeScan(*no_evidence, np.nan))
        elif spectrum is not None:
            null = _fit_mixed_null(residuals, basis, permutations, *spectrum)
            scans.append(_scan_linear(predictors, null))
        else:
            permuted = build_unit_responses(permute_residuals(residuals, permutations), basis)
            null = _NullFit(1.0, basis, residuals / np.linalg.norm(residuals), permuted)
            if outcome.is_binary:
                scans.append(_scan_logistic(predictors, null, outcome.values, permutations))
            else:
                scans.append(_scan_linear(predictors, null))
    return scans


def _fit_mixed_null(
    trait: FloatArray,
    basis: FloatArray,
    permutations: IntArray,
    eigenvalues: FloatArray,
    eigenvectors: FloatArray,
) -> _NullFit:
    rotated_trait, rotated_basis = trait @ eigenvectors, eigenvectors.T @ basis
    heritability = estimate_heritability(eigenvalues, rotated_trait, rotated_basis)
    root_weights = (heritability * eigenvalues + 1 - heritability) ** -0.5
    weighted_basis = np.linalg.qr(root_weights[:, None] * rotated_basis)[0]
    residuals = residualize(root_weights * rotated_trait, weighted_basis)
    # Rotating back gives each sample its own decorrelated residual, so that strata keep their
    # meaning.
    permuted = permute_residuals(eigenvectors @ residuals, permutations)
    responses = build_unit_responses(eigenvectors.T.astype(np.float32) @ permuted, weighted_basis)
    unit_residuals = residuals / np.linalg.norm(residuals)
    return _NullFit(root_weights, weighted_basis, unit_residuals, responses, heritability)


def _iter_explained(
    predictors: FloatArray, null: _NullFit
) -> Iterator[tuple[FloatArray, Float32Array]]:
    """Yield the proportions of variance that blocks of positions explain, and those permuted."""
    position_count, df, sample_count = predictors.shape
    block_size = max(_ROWS_PER_BLOCK // df, 1)
    for start in range(0, position_count, block_size):
        bases = _orthonormalize(
            predictors[start : start + block_size] * null.root_weights, null.basis
        )
        scores = bases.reshape(-1, sample_count).astype(np.float32) @ null.permuted_responses
        scores = scores.reshape(len(bases), df, scores.shape[1])
        yield np.sum((bases @ null.response) ** 2, axis=1), np.einsum("qdp,qdp->qp", scores, scores)


def _scan_linear(predictors: FloatArray, null: _NullFit) -> ChromosomeScan:
    blocks = [(data, permuted.max(axis=0)) for data, permuted in _iter_explained(predictors, null)]
    explained, maxima = zip(*blocks, strict=True)
    lod = convert_to_lod(np.concatenate(explained), predictors.shape[2])
    permuted_lod = convert_to_lod(np.max(maxima, axis=0), predictors.shape[2])
    return ChromosomeScan(lod, permuted_lod, null.heritability)


def _scan_logistic(
    predictors: FloatArray, null: _NullFit, cases: FloatArray, permutations: IntArray
) -> ChromosomeScan:
    """Fit every position, and under the permutations those that least squares ranks highest.

    Those are each permutation's best position and the top proportion of all, which is larger with
    fewer cases, since the two models then agree less.
    """
    basis = null.basis
    block_size = max(_ROWS_PER_BLOCK // (predictors.shape[1] + basis.shape[1]), 1)

    def fit_block(block: FloatArray) -> FloatArray:
        return compute_logistic_lod(_orthonormalize(block.copy(), basis), basis, cases)

    lod = [
        fit_block(predictors[start : start + block_size])
        for start in range(0, len(predictors), block_size)
    ]
    maxima = np.zeros(permutations.shape[1])
    if len(maxima):
        explained = np.concatenate([permuted for _, permuted in _iter_explained(predictors, null)])
        proportion = min(_REFITTED_CASES / min(cases.sum(), len(cases) - cases.sum()), 1)
        is_refitted = explained > np.quantile(explained, 1 - proportion)
        is_refitted[explained.argmax(axis=0), np.arange(len(maxima))] = True
        # Moving the genotypes the opposite way keeps each sample's trait with its covariates.
        inverses = np.argsort(permutations, axis=0).T[:, None]
        refits = np.argwhere(is_refitted)
        for start in range(0, len(refits), block_size):
            positions, columns = refits[start : start + block_size].T
            permuted = np.take_along_axis(predictors[positions], inverses[columns], axis=2)
            np.maximum.at(maxima, columns, fit_block(permuted))
    return ChromosomeScan(np.concatenate(lod), maxima, np.nan)


def _orthonormalize(predictors: FloatArray, basis: FloatArray) -> FloatArray:
    bases = np.ascontiguousarray(predictors)
    orthonormalize_positions(bases, np.ascontiguousarray(basis.T))
    return bases
