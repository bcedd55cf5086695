"""A trait's null model with every chromosome in the GRM, for tests of interactions.

Products of variants are not part of an additive GRM, so no chromosome needs to be left out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.kinship.matrix import NO_CHROMOSOME, DenseKinship, Kinship
from compute.mixed.blocked_factor import (
    BlockedFactor,
    RowBlocks,
    compute_grm_blocks,
    is_factorization_faster,
)
from compute.mixed.models import MAX_AUTO_EXACT_SAMPLES
from compute.mixed.null import NullModel, Outcome
from compute.mixed.polygenic import find_sparse_effects, fit_variance_ratio
from compute.mixed.solvers import ExactSolver, IterativeSolver

# Up to this size, one factorization is cheaper than iterating for hundreds of columns.
MAX_DENSE_SAMPLES = 6000
_SPAN_TOLERANCE = 1e-8


@dataclass(frozen=True)
class WholeGenomeNullModel:
    """A trait's null model with a whole-genome random effect, or with none.

    Attributes:
        null_model: The independent fit, given any genetic offset.
        apply_inverse: Multiplies columns by the inverse of I + variance ratio * the weighted GRM.
            It is None if samples are assumed unrelated.
        sparse_effects: The large additive effects that were subtracted from the trait before
            `null_model` was fitted, if any. Its `outcome` still holds the whole trait.
    """

    null_model: NullModel
    apply_inverse: Callable[[FloatArray], FloatArray] | None = None
    sparse_effects: FloatArray | None = None

    @classmethod
    def fit_independent(cls, outcome: Outcome) -> "WholeGenomeNullModel":
        """Fit the model of `outcome` without a random effect."""
        return cls(NullModel.fit_independent(outcome))

    def solve(self, columns: FloatArray) -> FloatArray:
        """Multiply columns by the inverse of the model's covariance matrix.

        Args:
            columns: Shape (n_samples, n_columns), from `NullModel.weight_and_residualize`.
        """
        return self.apply_inverse(columns) if self.apply_inverse else columns

    def presolve_columns(self, columns: FloatArray) -> "WholeGenomeNullModel":
        """Return this model, with no further solve needed for any combination of `columns`.

        A pass over the genotypes takes as long for one column as for 16, so several tests that
        share columns are faster with one solve.

        Args:
            columns: Predictors, shape (n_samples, n_columns).
        """
        if self.apply_inverse is None:
            return self
        weighted = self.null_model.weight_and_residualize(columns)
        basis = linalg.orth(weighted / np.linalg.norm(columns, axis=0).clip(1e-6), _SPAN_TOLERANCE)
        solved_basis = self.solve(basis)

        def apply_inverse(columns: FloatArray) -> FloatArray:
            coefficients = basis.T @ columns
            errors = np.linalg.norm(columns - basis @ coefficients, axis=0)
            if (errors > _SPAN_TOLERANCE * np.linalg.norm(columns, axis=0).clip(1)).any():
                return self.solve(columns)
            return solved_basis @ coefficients

        model = replace(self, apply_inverse=apply_inverse)
        vars(model)["residuals"] = self.residuals  # fills the cached property
        return model

    @cached_property
    def residuals(self) -> FloatArray:
        """The trait minus its covariate effects and its predicted polygenic effect."""
        if self.null_model.outcome.is_binary:
            return self.null_model.residuals
        return self.solve(self.null_model.residuals[:, None])[:, 0]


@dataclass(frozen=True)
class WholeGenomeNullFitter:
    """Fits whole-genome null models for any number of traits, which share one dense GRM.

    Attributes:
        kinship: The GRM, or None if samples are assumed unrelated.
        seed: Seeds the iterative solver.
        runner: Runs the products with the GRM.
        tries_sparse_prior: Whether a quantitative trait of over `MAX_AUTO_EXACT_SAMPLES` samples
            has its large effects subtracted first, where a sparse prior predicts it better.
        expected_column_count: The number of columns that each model will solve, if it is large.
            It decides whether a factorization in single precision replaces the iterative solver.
    """

    kinship: Kinship | None
    seed: int
    runner: Runner
    tries_sparse_prior: bool = False
    expected_column_count: int = 0

    @cached_property
    def _grm_blocks(self) -> RowBlocks:
        return compute_grm_blocks(self.kinship) if self.kinship else []

    @cached_property
    def _shared_dense_kinship(self) -> DenseKinship | None:
        kinship = self.kinship
        if kinship is None or len(kinship.samples) > MAX_DENSE_SAMPLES:
            return None
        cross_products = self.runner.run_shared(
            lambda: kinship.to_dense(kinship.samples).cross_products, "dense GRM", kinship.digest
        )
        return DenseKinship(kinship, kinship.samples, cross_products)

    def get_dense_kinship(self, kinship: Kinship, samples: IntArray) -> DenseKinship:
        """Return the dense GRM among some samples, from the shared one if there is one.

        Args:
            kinship: This fitter's GRM.
            samples: A subset of `kinship.samples`.
        """
        shared = self._shared_dense_kinship
        return shared.subset_samples(samples) if shared else kinship.to_dense(samples)

    def fit(
        self, outcome: Outcome, *, dense_up_to: int = MAX_DENSE_SAMPLES
    ) -> WholeGenomeNullModel:
        """Fit one trait's null model.

        Args:
            outcome: The trait and its covariates.
            dense_up_to: The largest sample size at which the dense GRM is factorized.
        """
        if self.kinship is None:
            return WholeGenomeNullModel.fit_independent(outcome)
        n_samples = len(outcome.samples)
        iterative = IterativeSolver(self.kinship, {}, self.seed, self.runner)
        if self.tries_sparse_prior and not outcome.is_binary and n_samples > MAX_AUTO_EXACT_SAMPLES:
            effects = find_sparse_effects(outcome, iterative)
            if effects is not None:
                return self._fit_remainder(outcome, effects.sum_offsets(), iterative, dense_up_to)
        return self._fit_infinitesimal(outcome, iterative, dense_up_to)

    def _fit_remainder(
        self, outcome: Outcome, effects: FloatArray, iterative: IterativeSolver, dense_up_to: int
    ) -> WholeGenomeNullModel:
        remainder = replace(outcome, values=outcome.values - effects)
        model = self._fit_infinitesimal(remainder, iterative, dense_up_to)
        null_model = replace(model.null_model, outcome=outcome)
        return replace(model, null_model=null_model, sparse_effects=effects)

    def _fit_infinitesimal(
        self, outcome: Outcome, iterative: IterativeSolver, dense_up_to: int
    ) -> WholeGenomeNullModel:
        n_samples = len(outcome.samples)
        if n_samples > dense_up_to:
            null_model, ratio, _ = fit_variance_ratio(outcome, iterative, self.runner)
            if is_factorization_faster(iterative.kinship, ratio, self.expected_column_count):
                indices = np.searchsorted(iterative.kinship.samples, outcome.samples)
                factor = BlockedFactor.from_grm(self._grm_blocks, indices, null_model, ratio)
                return WholeGenomeNullModel(null_model, factor.solve_columns)
            return WholeGenomeNullModel(
                null_model, partial(iterative.solve_columns, null_model, ratio)
            )
        exact = ExactSolver(self.get_dense_kinship(iterative.kinship, outcome.samples))
        ratio_solver = exact if n_samples <= MAX_AUTO_EXACT_SAMPLES else iterative
        null_model, ratio, _ = fit_variance_ratio(outcome, ratio_solver, self.runner)
        cholesky = exact.compute_cholesky_factor(null_model, ratio, NO_CHROMOSOME)
        return WholeGenomeNullModel(
            null_model, partial(linalg.cho_solve, (cholesky, True), check_finite=False)
        )
