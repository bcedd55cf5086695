"""One trait's polygenic effects, and the resulting null model for each chromosome."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from compute.core.arrays import FloatArray
from compute.core.chunks import Runner
from compute.kinship.matrix import NO_CHROMOSOME, Kinship
from compute.mixed.null import NullModel, Outcome
from compute.mixed.reml import LOGISTIC_VARIANCE, HeritabilityEstimate, find_best_ratio
from compute.mixed.solvers import ExactSolver, IterativeSolver, LowRankVariance
from compute.mixed.sparse_effects import SparseEffects, fit_sparse_effects, subtract_offset
from compute.stats.logistic import MAX_LOG_ODDS

# A heritability of 0.98. Above it, the iteration count grows and the tests hardly change.
MAX_VARIANCE_RATIO = 50.0
MAX_BINARY_VARIANCE_RATIO = 10.0
_MAX_LINEAR_RATIO = 0.2  # below it, the calibration factor is interpolated from 1 at a ratio of 0
_MAX_LINEARIZATIONS = 20  # of a binary trait
_LOG_ODDS_TOLERANCE = 0.02  # the root mean square change between two linearizations


@dataclass(frozen=True)
class RemainderModel:
    """The mixed model of a trait less the large effects of all chromosomes but one.

    Attributes:
        variance_scale: The iterative solver's calibration factor for it.
        rss: The generalized residual sum of squares.
        variance_ratio: Its ratio of genetic to residual variance.
    """

    variance_scale: float
    rss: float
    variance_ratio: float


@dataclass(frozen=True)
class PolygenicSolution:
    """A solved mixed model. Only its genetic effects leave one chromosome out (LOCO).

    Attributes:
        variance_ratio: The whole genome's ratio of genetic to residual variance.
        heritability: The estimate that corresponds to that ratio.
        offset: The genetic log odds at which a binary trait was linearized.
        loco_residuals: (I + variance_ratio * GRM)⁻¹ @ the working response, by excluded chromosome.
        variance_scale: The iterative solver's calibration factor, or 0 for the exact solver.
        sparse_gain: The `gain` of the `SparseEffects` that were subtracted from the working
            response, if any were.
        remainders: By excluded chromosome, the model of what they leave.
    """

    variance_ratio: float
    heritability: HeritabilityEstimate
    offset: FloatArray | float
    loco_residuals: dict[int, FloatArray]
    variance_scale: float
    sparse_gain: float | None = None
    remainders: dict[int, RemainderModel] = field(default_factory=dict)


@dataclass(frozen=True)
class PolygenicModel:
    """A trait's mixed model with one variance ratio for all chromosomes.

    It is sent to every worker of a scan, so an iterative fit holds no reference to the GRM.
    `inflation`, from `SharedEnvironment`, multiplies the variance of every score.
    """

    outcome: Outcome
    variance_model: ExactSolver | LowRankVariance
    solution: PolygenicSolution
    inflation: float = 1.0

    def build_null_model(self, chrom: int) -> NullModel:
        """Build the LOCO null model for the chromosome index `chrom`."""
        solution = self.solution
        excluded_chromosome = chrom if chrom in solution.loco_residuals else NO_CHROMOSOME
        residuals = solution.loco_residuals[excluded_chromosome]
        null_model = NullModel.fit_independent(self.outcome, solution.offset)
        variance_model = self.variance_model
        rss = float(null_model.residuals @ residuals)
        if remainder := solution.remainders.get(excluded_chromosome):
            assert isinstance(variance_model, LowRankVariance)
            rss = remainder.rss
            variance_model = replace(variance_model, variance_scale=remainder.variance_scale)
        if self.outcome.is_binary:
            null_model = _relinearize_trait(null_model, residuals)
            null_model = replace(null_model, inflation=self.inflation)
        else:
            null_model = replace(null_model, residuals=residuals, rss=self.inflation * rss)
        return variance_model.add_score_variance(
            null_model, solution.variance_ratio, excluded_chromosome
        )


def fit_variance_ratio(
    outcome: Outcome, solver: ExactSolver | IterativeSolver, runner: Runner | None = None
) -> tuple[NullModel, float, FloatArray]:
    """Estimate the ratio of genetic to residual variance by restricted maximum likelihood (REML).

    Args:
        outcome: The trait and its covariates. A binary trait is relinearized until it converges.
        solver: Holds the GRM.
        runner: Shares the estimate with other analyses of the same trait and GRM.

    Returns:
        The independent fit given any genetic offset, the variance ratio, and the log likelihood
        at `RATIO_NODES`.
    """
    offset, ratio, profile = (runner or Runner()).run_shared(
        partial(_maximize_likelihood, outcome, solver), "reml", outcome.digest, solver.digest
    )
    return NullModel.fit_independent(outcome, offset), ratio, profile


def _maximize_likelihood(
    outcome: Outcome, solver: ExactSolver | IterativeSolver, known_effects: FloatArray | float = 0.0
) -> tuple[FloatArray | float, float, FloatArray]:
    """Return the genetic offset, the variance ratio and the profile log likelihood.

    The offset includes `known_effects`, and the ratio describes the rest.
    """
    null_model = NullModel.fit_independent(outcome, known_effects)
    max_ratio = _get_max_ratio(outcome)
    df = None if outcome.is_binary else outcome.df
    for _ in range(_MAX_LINEARIZATIONS):
        remainder = subtract_offset(null_model, known_effects)
        profile = solver.compute_profile_likelihood(remainder, df, max_ratio)
        ratio = find_best_ratio(profile, max_ratio)
        if not outcome.is_binary:
            break
        previous_offset = null_model.offset
        residuals = solver.solve_loco(remainder, ratio, [NO_CHROMOSOME])[NO_CHROMOSOME]
        null_model = _relinearize_trait(null_model, residuals)
        squared_changes = (null_model.offset - previous_offset) ** 2
        if np.average(squared_changes, weights=null_model.root_weights**2) < _LOG_ODDS_TOLERANCE**2:
            break
    return null_model.offset, ratio, profile


def solve_polygenic_model(
    outcome: Outcome,
    kinship: Kinship,
    solver: ExactSolver | IterativeSolver,
    runner: Runner,
    *,
    tries_sparse_prior: bool = False,
) -> PolygenicSolution:
    """Estimate the variance ratio, then solve the model without each chromosome in turn.

    Args:
        outcome: The trait and its covariates.
        kinship: The GRM.
        solver: A solver for the same GRM.
        runner: Shares the variance ratio with other analyses.
        tries_sparse_prior: Whether the iterative solver subtracts any `SparseEffects` first.
    """
    null_model, ratio, profile = fit_variance_ratio(outcome, solver, runner)
    scale = kinship.compute_mean_diagonal(outcome.samples)
    if outcome.is_binary:
        scale = scale / LOGISTIC_VARIANCE
    heritability = HeritabilityEstimate.from_profile(profile, scale, _get_max_ratio(outcome))
    if tries_sparse_prior and isinstance(solver, IterativeSolver):
        effects = find_sparse_effects(outcome, solver)
        if effects is not None:
            return _solve_remainder(outcome, solver, effects, heritability, ratio)
    residuals = solver.solve_loco(null_model, ratio, [NO_CHROMOSOME, *kinship.loco_chromosomes])
    variance_scale = 0.0
    if isinstance(solver, IterativeSolver):
        variance_scale = solver.calibrate_variance_scale(null_model, ratio)
    return PolygenicSolution(ratio, heritability, null_model.offset, residuals, variance_scale)


def find_sparse_effects(outcome: Outcome, solver: IterativeSolver) -> SparseEffects | None:
    """Return the `SparseEffects` of `outcome`, if any, at the heritability that `solver` finds."""
    null_model, ratio, _ = fit_variance_ratio(outcome, solver, solver.runner)
    genetic_variance = ratio * np.mean(null_model.root_weights**2)
    h2 = genetic_variance / (1 + genetic_variance)
    fit = partial(fit_sparse_effects, outcome, solver.kinship, h2, solver.seed, solver.runner)
    return solver.runner.run_shared(fit, "sparse", outcome.digest, solver.digest)


def _solve_remainder(
    outcome: Outcome,
    solver: IterativeSolver,
    effects: SparseEffects,
    heritability: HeritabilityEstimate,
    whole_ratio: float,
) -> PolygenicSolution:
    """Solve the mixed model of the trait less the `effects` of the other chromosomes."""
    offset, ratio, _ = _maximize_likelihood(outcome, solver, effects.sum_offsets())
    null_model = NullModel.fit_independent(outcome, offset)
    # The tested chromosome's effects stay in the trait, and relatives share them. Without their
    # variance in the ratio, population structure would confound that chromosome's tests.
    residual_variance = 1.0
    if not outcome.is_binary:
        remainder = subtract_offset(null_model, effects.sum_offsets()).working_response
        residual_variance = remainder.var() / (1 + ratio)
    chroms = [NO_CHROMOSOME, *solver.kinship.loco_chromosomes]
    variances = np.array([np.var(effects.by_chromosome.get(chrom, 0)) for chrom in chroms])
    ratios = np.minimum(ratio + variances / residual_variance, _get_max_ratio(outcome))
    responses = np.array(
        [subtract_offset(null_model, effects.sum_offsets(each)).working_response for each in chroms]
    )
    solutions = solver.solve_columns(null_model, ratios, responses.T.copy(), np.array(chroms))
    residuals = solutions.T.copy()
    # The remainder's ratio is too small for the ancestry axes, whose environmental differences the
    # sparse effects leave in place. Those axes keep the whole trait's ratio.
    low_rank = LowRankVariance(solver.low_rank_factors)
    for chrom, response, residual in zip(chroms, responses, residuals, strict=True):
        axes, shrinkage = low_rank.compute_directions(null_model, whole_ratio, chrom)
        residual += axes @ (shrinkage * (response @ axes) - residual @ axes)
    # The reciprocal of the calibration factor is nearly linear in the ratio.
    nodes = [ratios.max()] if ratios.max() < _MAX_LINEAR_RATIO else [ratio, ratios.max()]
    reciprocals = [1 / solver.calibrate_variance_scale(null_model, node) for node in nodes]
    scales = 1 / np.interp(ratios, [0, *nodes], [1, *reciprocals])
    rss = np.vecdot(responses, residuals)
    remainders = map(RemainderModel, scales, rss, ratios)
    return PolygenicSolution(
        whole_ratio,
        heritability,
        offset,
        dict(zip(chroms, residuals, strict=True)),
        float(scales[0]),
        effects.gain,
        dict(zip(chroms, remainders, strict=True)),
    )


def _get_max_ratio(outcome: Outcome) -> float:
    return MAX_BINARY_VARIANCE_RATIO if outcome.is_binary else MAX_VARIANCE_RATIO


def _relinearize_trait(null_model: NullModel, residuals: FloatArray) -> NullModel:
    """Refit a binary trait, given the genetic effects that mixed-model `residuals` imply."""
    offset = (
        null_model.dispersion * (null_model.working_response - residuals) / null_model.root_weights
    )
    return NullModel.fit_independent(null_model.outcome, offset.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))
