"""Coordinated epistasis, on arrays."""

import numpy as np
from numpy.typing import ArrayLike

from compute import coordinated
from compute.calls import Calls
from compute.genotypes.blocks import InMemoryGenotypes
from interloci.inputs import build_outcome, convert_columns, convert_dosages, require_same_order


def analyse_coordinated_epistasis(
    chromosome_scores: ArrayLike,
    trait: ArrayLike,
    covariates: ArrayLike | None = None,
    *,
    pcs: ArrayLike | None = None,
    dosages: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    ploidy: int = 2,
    seed: int = 1,
) -> coordinated.CoordinatedResult:
    """Test whether the polygenic risk scores (PRS) of different chromosomes interact.

    The method is that of Sheppard et al. (PNAS, 2021). It assumes unrelated samples, and score
    weights that were estimated in other samples.

    Args:
        chromosome_scores: The PRS of the autosomes 1, 2, ..., shape (n_chromosomes, n_samples).
        trait: Shape (n_samples,), with NaN where missing. Values of 0 and 1 make it binary.
        covariates: Numeric, shape (n_samples, n_covariates), without an intercept.
        pcs: Principal components of ancestry, shape (n_samples, n_pcs). They become covariates.
        dosages: The genotypes of the scores' variants, shape (n_variants, n_samples), with NaN
            where missing. The single-index test needs them, and `supported` needs that test.
        weights: Those variants' weights per allele, shape (n_variants,).
        ploidy: 1 or 2.
        seed: Seeds the permutations.

    Returns:
        The `tests`, and a `summary` with the verdict and the other columns of `ce_traits`.

    Raises:
        UntestableError: If the trait cannot be modelled.
    """
    require_same_order(
        chromosome_scores,
        matrix_name="chromosome_scores",
        trait=trait,
        covariates=covariates,
        pcs=pcs,
    )
    scores = np.asarray(chromosome_scores, float)
    if scores.ndim != 2 or len(scores) < 2 or not np.isfinite(scores).all():
        raise ValueError(
            f"`chromosome_scores` has shape {scores.shape}. Give finite values of shape "
            "(n_chromosomes, n_samples), for at least two chromosomes."
        )
    chromosome_count, sample_count = scores.shape
    components = convert_columns("pcs", pcs, sample_count)
    adjustments = np.hstack([convert_columns("covariates", covariates, sample_count), components])
    outcome = build_outcome(trait, adjustments, sample_count)
    variants = None
    if (dosages is None) != (weights is None):
        raise ValueError("Give both `dosages` and `weights`, or neither.")
    if dosages is not None and weights is not None:
        require_same_order(dosages, trait=trait)
        variants = _build_score_variants(dosages, weights, ploidy, sample_count)
    return coordinated.analyse_coordinated_epistasis(
        coordinated.CoordinatedTrait(outcome, components[outcome.samples]),
        scores[:, outcome.samples, None],
        is_even=np.arange(1, chromosome_count + 1) % 2 == 0,
        thresholds=[1.0],
        variants=variants,
        seed=seed,
    )


def _build_score_variants(
    dosages: ArrayLike, weights: ArrayLike, ploidy: int, sample_count: int
) -> coordinated.ScoreVariants:
    matrix, weight_values = convert_dosages(dosages, ploidy), np.asarray(weights, float)
    if matrix.shape[1] != sample_count:
        raise ValueError(
            f"`dosages` has {matrix.shape[1]:,} columns, and there are {sample_count:,} samples."
        )
    if weight_values.shape != (len(matrix),) or not np.isfinite(weight_values).all():
        raise ValueError(
            f"`weights` has shape {weight_values.shape}. Give one finite value for each of the "
            f"{len(matrix):,} rows of `dosages`."
        )
    called_counts = np.maximum(np.isfinite(matrix).sum(axis=1), 1)
    return coordinated.ScoreVariants(
        InMemoryGenotypes(Calls.from_dosages(matrix), ploidy),
        np.nansum(matrix, axis=1, dtype=float) / called_counts,
        np.arange(len(matrix)),
        weight_values[:, None],
    )
