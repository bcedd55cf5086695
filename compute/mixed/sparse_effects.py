"""The large effects that a mixed model would shrink too much, as an offset for each chromosome.

A mixed model gives every effect the same variance. Where a sparse prior predicts held-out samples
better, the effects that it adds are subtracted from the trait, and the random effect models the
rest. Tests therefore gain power, and still account for relatives and population structure.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.chunks import Runner, create_chunk_rng
from compute.genotypes.products import FloatMatrix
from compute.kinship.matrix import NO_CHROMOSOME, GrmBlock, Kinship
from compute.mixed.null import NullModel, Outcome
from compute.sparse.design import GenotypeDesign
from compute.sparse.individual import fit_sparse_regression

# A sparse prior must lower the held-out squared error by this proportion, and by this many SEs.
MIN_GAIN, MIN_GAIN_Z = 0.01, 2
# The fit is not attempted unless the statistics above this could explain `MIN_GAIN`.
_LARGE_CHI_SQUARE = 16


@dataclass(frozen=True)
class SparseEffects:
    """A trait's large genetic effects, in its units or as log odds.

    Attributes:
        by_chromosome: Their sum on each chromosome of the GRM, shape (n_samples,).
        gain: The proportion by which they lower the squared error in held-out samples.
    """

    by_chromosome: dict[int, FloatArray]
    gain: float

    def sum_offsets(self, excluded_chromosome: int = NO_CHROMOSOME) -> FloatArray:
        """Return the sum over every chromosome but `excluded_chromosome`."""
        total = np.sum(list(self.by_chromosome.values()), axis=0)
        return total - self.by_chromosome.get(excluded_chromosome, 0)


def fit_sparse_effects(
    outcome: Outcome, kinship: Kinship, h2: float, seed: int, runner: Runner
) -> SparseEffects | None:
    """Return a trait's large effects, or None if validation does not favour a sparse prior.

    Args:
        outcome: The trait and its covariates. A binary trait is linearized given the covariates.
        kinship: Holds the variants.
        h2: The proportion of the linearized trait's variance that they explain.
        seed: Seeds the choice of the validation samples.
        runner: Gives the threads.
    """
    null_model = NullModel.fit_independent(outcome)
    if not _has_large_effects(null_model, kinship, runner):
        return None
    design = GenotypeDesign.from_calls(
        [block.matrix.calls for block in kinship.blocks],
        outcome.samples,
        null_model.basis,
        root_weights=null_model.root_weights,
        runner=runner,
    )
    rng = create_chunk_rng(seed, "validation")
    fit = fit_sparse_regression(
        design, null_model.working_response, h2=h2, rng=rng, thread_count=runner.threads
    )
    if fit.gain < max(MIN_GAIN, MIN_GAIN_Z * fit.gain_se):
        return None
    stops = np.cumsum([len(block.matrix) for block in kinship.blocks])
    by_chromosome: dict[int, FloatArray] = {}
    for block, weights in zip(kinship.blocks, np.split(fit.sparse_weights, stops), strict=False):
        values = block.matrix.multiply_transposed(weights[:, None])[:, 0]
        values = values + block.matrix.build_missing_matrix(block.mean).T @ weights
        values = values[outcome.samples] - values[outcome.samples].mean()
        by_chromosome[block.chrom] = by_chromosome.get(block.chrom, 0) + values
    return SparseEffects(by_chromosome, fit.gain)


def subtract_offset(null_model: NullModel, offset: FloatArray | float) -> NullModel:
    """Return a copy of `null_model` whose `working_response` lacks the known effects `offset`."""
    return replace(null_model, offset=null_model.offset - offset)


def _has_large_effects(null_model: NullModel, kinship: Kinship, runner: Runner) -> bool:
    """Return whether the variants' statistics have a heavy upper tail."""
    samples = null_model.outcome.samples
    residuals = np.zeros((kinship.n_samples, 1), np.float32)
    residuals[samples, 0] = null_model.residuals / null_model.residuals.std()
    work = partial(_compute_squared_scores, residuals)
    chi_squares = np.concatenate(list(runner.map_stream(work, kinship.blocks))) / len(samples)
    return bool(chi_squares[chi_squares > _LARGE_CHI_SQUARE].sum() > MIN_GAIN * len(samples))


def _compute_squared_scores(residuals: FloatMatrix, block: GrmBlock) -> FloatArray:
    scores = block.matrix.multiply_centred(residuals, block.mean.astype(residuals.dtype))
    return scores[:, 0] ** 2 * block.inverse_variance
