"""Selection and fitting of each trait's null model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.genotypes.products import FloatMatrix
from compute.kinship.matrix import NO_CHROMOSOME, DenseKinship, Kinship
from compute.mixed.null import NullModel, Outcome
from compute.mixed.polygenic import PolygenicModel, solve_polygenic_model
from compute.mixed.reml import HeritabilityEstimate, find_best_ratio
from compute.mixed.rotation import KinshipEigenbasis
from compute.mixed.shared_environment import SharedEnvironment
from compute.mixed.solvers import (
    ExactSolver,
    IterativeSolver,
    LowRankVariance,
    compute_low_rank_factors,
)
from compute.stats.covariates import (
    MIN_DF,
    CovariateProjection,
    build_covariate_projection,
    find_complete_cases,
)
from compute.stats.disclosure import MIN_GROUP_SIZE

SolverName = Literal["auto", "exact", "iterative"]

# The cost of one eigendecomposition per chromosome grows as the cube of the sample size.
MAX_AUTO_EXACT_SAMPLES = 2000
MAX_EXACT_SAMPLES = 20_000
# A trait that has a smaller proportion of a group's samples is cheaper to decompose separately.
_MIN_SAMPLE_OVERLAP = 0.75
# Measured CPU seconds per unit of work.
_SECONDS_PER_CUBED_SAMPLE = 2e-10  # in one eigendecomposition
_SECONDS_PER_ROTATED_CALL = 1e-10  # per genotype and eigenvector
_SECONDS_PER_ITERATED_CALL = 3e-9  # per genotype and right-hand side, over all iterations
_FIXED_RIGHT_HAND_SIDES = 40  # the random probes and the calibration variants
_NEGLIGIBLE_SECONDS = 8
_MAX_EXACT_COST_RATIO = 3  # above 1, because traits share the exact solver's decompositions


@dataclass(frozen=True)
class IndependentModel:
    """A model without a random effect, so one null model serves every chromosome."""

    null_model: NullModel

    @property
    def outcome(self) -> Outcome:
        """The trait and its covariates."""
        return self.null_model.outcome

    def build_null_model(self, chrom: int) -> NullModel:
        """Return the null model, which does not depend on the chromosome index `chrom`."""
        return self.null_model


@dataclass(frozen=True)
class RotatedModel:
    """The exact mixed model of a quantitative trait, with a variance ratio per chromosome.

    Attributes:
        outcome: The trait and its covariates.
        dense_kinship: The GRM among the trait's samples, and possibly a few more.
        inflation: From `SharedEnvironment`. It multiplies the residual variance.
    """

    outcome: Outcome
    dense_kinship: DenseKinship
    inflation: float = 1.0

    def build_null_model(self, chrom: int) -> NullModel:
        """Fit the leave-one-chromosome-out (LOCO) null model for the chromosome index `chrom`."""
        return self.fit_in_eigenbasis(self.decompose_kinship(chrom))

    def decompose_kinship(self, chrom: int) -> KinshipEigenbasis:
        """Return the eigenbasis of the GRM for tests on the chromosome index `chrom`."""
        return KinshipEigenbasis.from_kinship(
            self.dense_kinship, self.dense_kinship.kinship.get_excluded_chromosome(chrom)
        )

    def fit_in_eigenbasis(self, eigenbasis: KinshipEigenbasis) -> NullModel:
        """Fit the null model in an `eigenbasis` from `decompose_kinship`."""
        trait = eigenbasis.rotate_trait(self.outcome)
        null_model = trait.build_null_model(find_best_ratio(trait.compute_profile_likelihood()))
        return replace(null_model, rss=self.inflation * null_model.rss)


TraitModel = IndependentModel | RotatedModel | PolygenicModel


@dataclass(frozen=True)
class AncestryAxes:
    """The leading axes of each leave-one-chromosome-out (LOCO) GRM, which hold its structure.

    Attributes:
        low_rank_factors: The result of `compute_low_rank_factors`. If empty, there are no axes.
        sample_scale: The GRM's `sample_scale`. Missing calls shrink a sample's position on an axis
            by the square of that factor, of which the GRM has restored half.
    """

    low_rank_factors: dict[int, FloatMatrix] = field(default_factory=dict)
    sample_scale: FloatArray = field(default_factory=lambda: np.empty(0))

    def compute_axes(self, chrom: int, samples: IntArray, count: int) -> FloatArray:
        """Return up to `count` axes among `samples`, for tests on the chromosome index `chrom`."""
        if not self.low_rank_factors:
            return np.empty((len(samples), 0))
        factor = self.low_rank_factors.get(chrom, self.low_rank_factors[NO_CHROMOSOME])
        positions = factor[samples] * self.sample_scale[samples, None]
        return np.linalg.svd(positions, full_matrices=False).U[:, :count]


@dataclass
class TraitModels:
    """The null models of several traits. Every dictionary is keyed by trait index.

    Attributes:
        fitted: The model of each testable trait.
        heritability: The estimate for each trait that has a mixed model.
        effective_n: The effective sample size of each quantitative trait with a mixed model.
        sparse_gains: For each trait whose model has a sparse prior, the proportion by which that
            lowers the squared error of prediction.
        redundant_covariates: The indices of the covariates that were dropped as collinear.
        untestable_reasons: Why no variant can be tested, for each trait without a model.
        ancestry: The GRM's leading axes, if the models are mixed.
    """

    fitted: dict[int, TraitModel] = field(default_factory=dict)
    heritability: dict[int, HeritabilityEstimate] = field(default_factory=dict)
    effective_n: dict[int, float] = field(default_factory=dict)
    sparse_gains: dict[int, float] = field(default_factory=dict)
    redundant_covariates: dict[int, tuple[int, ...]] = field(default_factory=dict)
    untestable_reasons: dict[int, str] = field(default_factory=dict)
    ancestry: AncestryAxes = field(default_factory=AncestryAxes)

    def select_traits(self, new_indices: dict[int, int]) -> "TraitModels":
        """Return the traits that are keys of `new_indices`, renumbered by its values."""
        renumbered: dict[str, Any] = {
            name: {new: values[old] for old, new in new_indices.items() if old in values}
            for name, values in vars(self).items()
            if isinstance(values, dict)
        }
        return replace(self, **renumbered)


def fit_nulls(
    traits: FloatArray,
    covariates: FloatArray | None = None,
    *,
    binary: Sequence[int] = (),
    kinship: Kinship | None = None,
    solver: SolverName = "auto",
    seed: int = 1,
    runner: Runner | None = None,
    adjust_outcome: Callable[[Outcome], Outcome] | None = None,
    tries_sparse_prior: bool = False,
    corrects_shared_environment: bool = False,
) -> TraitModels:
    """Fit each trait's null model, on the samples that have the trait and every covariate.

    No trait's model depends on which other traits are given.

    Args:
        traits: Shape (n_samples, n_traits), with NaN for missing values.
        covariates: Shape (n_samples, n_covariates), without an intercept.
        binary: The indices of the traits that are coded 0 or 1.
        kinship: The GRM of the random effect. Without it, samples are assumed unrelated.
        solver: "exact" forms the dense GRM, and "iterative" multiplies by the genotypes instead.
            "auto" chooses by `is_exact_affordable`.
        seed: Seeds the iterative solver.
        runner: Runs the products with the GRM, and checkpoints the fits.
        adjust_outcome: Adds covariates to the traits of mixed models, one trait at a time.
        tries_sparse_prior: Whether the iterative solver gives large effects a sparse prior, where
            that predicts better. The GRM's chromosomes must be whole, because a linked variant
            would take over a tested variant's effect.
        corrects_shared_environment: Whether the tests allow for an environment that relatives
            share. Those with a sparse prior always do, because that environment is a larger part
            of the remainder than of the whole trait.
    """
    covariates = np.empty((len(traits), 0)) if covariates is None else covariates
    models = _fit_independent_models(traits, covariates, binary)
    if kinship is not None:
        outcomes = {
            index: adjust_outcome(model.outcome) if adjust_outcome else model.outcome
            for index, model in models.fitted.items()
        }
        _add_random_effects(
            models,
            outcomes,
            kinship,
            solver,
            seed,
            runner or Runner(),
            tries_sparse_prior=tries_sparse_prior,
            corrects_shared_environment=corrects_shared_environment,
        )
    return models


def is_exact_affordable(kinship: Kinship, sample_count: int) -> bool:
    """Return whether the exact solver is quick, or costs little more than the iterative one.

    The estimate ignores the number of traits, so that no trait's results depend on the others.

    Args:
        kinship: The GRM.
        sample_count: The number of the trait's samples.
    """
    decomposed_count = min(len(kinship.samples), sample_count / _MIN_SAMPLE_OVERLAP)
    grm_count, variant_count = len(kinship.loco_chromosomes) + 1, kinship.count_variants()
    exact_seconds = decomposed_count**2 * (
        _SECONDS_PER_CUBED_SAMPLE * decomposed_count * grm_count
        + _SECONDS_PER_ROTATED_CALL * variant_count
    )
    call_count = kinship.n_samples * variant_count
    iterative_seconds = (
        _SECONDS_PER_ITERATED_CALL * call_count * (grm_count + _FIXED_RIGHT_HAND_SIDES)
    )
    max_seconds = max(_NEGLIGIBLE_SECONDS, _MAX_EXACT_COST_RATIO * iterative_seconds)
    return sample_count <= MAX_AUTO_EXACT_SAMPLES and exact_seconds <= max_seconds


def iter_null_models(models: Sequence[TraitModel], chrom: int) -> Iterator[NullModel]:
    """Yield the null model of each of `models` for the chromosome index `chrom`.

    Exact models that share a GRM share its eigendecomposition, which is most of their cost.
    """
    eigenbases: dict[int, KinshipEigenbasis] = {}  # by the identity of the dense GRM
    for model in models:
        if isinstance(model, RotatedModel):
            if id(model.dense_kinship) not in eigenbases:
                eigenbases[id(model.dense_kinship)] = model.decompose_kinship(chrom)
            yield model.fit_in_eigenbasis(eigenbases[id(model.dense_kinship)])
        else:
            yield model.build_null_model(chrom)


def _fit_independent_models(
    traits: FloatArray, covariates: FloatArray, binary: Sequence[int]
) -> TraitModels:
    @cache
    def get_projection(mask_bytes: bytes) -> CovariateProjection:
        complete_covariates = covariates[np.frombuffer(mask_bytes, bool)]
        return build_covariate_projection(complete_covariates, min_df=MIN_DF)

    models = TraitModels()
    for index, trait in enumerate(traits.T):
        is_complete = find_complete_cases(trait, covariates)
        values, is_binary = trait[is_complete], index in binary
        try:
            projection = get_projection(is_complete.tobytes())
            projection.residualize_trait(values)  # raises if the trait has no residual variance
            if is_binary and min(values.sum(), (1 - values).sum()) < MIN_GROUP_SIZE:
                raise UntestableError(f"it has under {MIN_GROUP_SIZE} cases or controls")
            outcome = Outcome(np.flatnonzero(is_complete), values, projection.basis, is_binary)
            models.fitted[index] = IndependentModel(NullModel.fit_independent(outcome))
            models.redundant_covariates[index] = projection.redundant_columns
        except UntestableError as error:
            models.untestable_reasons[index] = str(error)
    return models


def _add_random_effects(
    models: TraitModels,
    outcomes: dict[int, Outcome],
    kinship: Kinship,
    solver_name: SolverName,
    seed: int,
    runner: Runner,
    *,
    tries_sparse_prior: bool,
    corrects_shared_environment: bool,
) -> None:
    """Replace each independent model in `models` with a mixed model of its `outcomes` entry."""

    @cache
    def get_low_rank_factors() -> dict[int, FloatMatrix]:
        compute_factors = partial(compute_low_rank_factors, kinship, seed, runner)
        return runner.run_shared(compute_factors, "low-rank factors", kinship.digest, seed)

    models.ancestry = AncestryAxes(get_low_rank_factors(), kinship.sample_scale)
    environment = SharedEnvironment(kinship, seed, runner)
    outcomes_to_rotate = {}
    for index, outcome in outcomes.items():
        is_exact = solver_name == "exact" or (
            solver_name == "auto" and is_exact_affordable(kinship, len(outcome.samples))
        )
        try:
            if is_exact and len(outcome.samples) > MAX_EXACT_SAMPLES:
                raise UntestableError(
                    f"`solver: exact` takes up to {MAX_EXACT_SAMPLES:,} samples. "
                    "Use `solver: iterative`"
                )
            if is_exact and not outcome.is_binary:
                outcomes_to_rotate[index] = outcome
                continue
            solver = (
                ExactSolver(kinship.to_dense(outcome.samples))
                if is_exact
                else IterativeSolver(kinship, get_low_rank_factors(), seed, runner)
            )
            model = _fit_polygenic_model(
                models, index, outcome, kinship, solver, runner, tries_sparse_prior
            )
            needs_correction = corrects_shared_environment or index in models.sparse_gains
            if needs_correction and environment.has_relatives:
                inflation = _estimate_inflation(model, solver, environment)
                models.fitted[index] = replace(model, inflation=inflation)
                if not outcome.is_binary:
                    models.effective_n[index] /= inflation
        except UntestableError as error:
            del models.fitted[index]
            models.untestable_reasons[index] = str(error)
    while outcomes_to_rotate:
        outcomes_to_rotate = _fit_rotated_group(
            models,
            outcomes_to_rotate,
            kinship,
            environment if corrects_shared_environment else None,
        )


def _estimate_inflation(
    model: PolygenicModel, solver: ExactSolver | IterativeSolver, environment: SharedEnvironment
) -> float:
    """Return the inflation of `model`, at the variance ratio of its remainder if it has one."""
    ratio = model.solution.remainders.get(NO_CHROMOSOME, model.solution).variance_ratio
    null_model = model.build_null_model(NO_CHROMOSOME)
    multiply_covariance = partial(solver.solve_columns, null_model, ratio)
    return environment.estimate_inflation(null_model, multiply_covariance)


def _fit_polygenic_model(
    models: TraitModels,
    index: int,
    outcome: Outcome,
    kinship: Kinship,
    solver: ExactSolver | IterativeSolver,
    runner: Runner,
    tries_sparse_prior: bool,
) -> PolygenicModel:
    """Fit a model with a whole-genome variance ratio, store it as trait `index`, and return it."""
    solve_model = partial(
        solve_polygenic_model,
        outcome,
        kinship,
        solver,
        runner,
        tries_sparse_prior=tries_sparse_prior,
    )
    solution = runner.run_once(
        f"null-{outcome.digest}",
        lambda: runner.run_shared(
            solve_model, "loco", outcome.digest, solver.digest, tries_sparse_prior
        ),
    )
    variance_model = (
        solver
        if isinstance(solver, ExactSolver)
        else LowRankVariance(solver.low_rank_factors, solution.variance_scale)
    )
    models.fitted[index] = model = PolygenicModel(outcome, variance_model, solution)
    models.heritability[index] = solution.heritability
    information = solution.variance_scale / (1 - solution.heritability.h2)
    if solution.sparse_gain is not None:
        models.sparse_gains[index] = solution.sparse_gain
        precisions = [each.variance_scale / each.rss for each in solution.remainders.values()]
        information = float(np.mean(precisions)) * NullModel.fit_independent(outcome).rss
    if not outcome.is_binary:
        models.effective_n[index] = len(outcome.samples) * information
    return model


def _fit_rotated_group(
    models: TraitModels,
    outcomes: dict[int, Outcome],
    kinship: Kinship,
    environment: SharedEnvironment | None,
) -> dict[int, Outcome]:
    """Fit the most complete trait and those with nearly the same samples; return the others."""
    by_sample_size = sorted(outcomes, key=lambda index: -len(outcomes[index].samples))
    samples, group = outcomes[by_sample_size[0]].samples, []
    for index in by_sample_size:
        union = np.union1d(samples, outcomes[index].samples)
        if len(outcomes[index].samples) >= _MIN_SAMPLE_OVERLAP * len(union):
            samples = union
            group.append(index)
    dense_kinship = kinship.to_dense(samples)
    decomposition = KinshipEigenbasis.from_kinship(dense_kinship, NO_CHROMOSOME)
    for index in group:
        outcome = outcomes[index]
        trait = decomposition.rotate_trait(outcome)
        profile = trait.compute_profile_likelihood()
        heritability = HeritabilityEstimate.from_profile(
            profile, kinship.compute_mean_diagonal(outcome.samples)
        )
        ratio, inflation = find_best_ratio(profile), 1.0
        if environment and environment.has_relatives:
            null_model = trait.build_null_model(ratio)
            inflation = environment.estimate_inflation(null_model, null_model.multiply_covariance)
        best_fit = trait.fit_gls(np.array([ratio]))
        variance_scale = best_fit.compute_projection_trace() / outcome.df / inflation
        models.fitted[index] = RotatedModel(outcome, dense_kinship, inflation)
        models.heritability[index] = heritability
        models.effective_n[index] = len(outcome.samples) * variance_scale / (1 - heritability.h2)
    return {index: outcome for index, outcome in outcomes.items() if index not in group}
