"""Joint tests of several regression terms given the others, such as a genotypic interaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from compute.core.arrays import BoolArray, FloatArray
from compute.core.errors import UntestableError
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.logistic import fit_logistic
from compute.stats.pvalues import chi2_to_neglog10p, f_to_neglog10p, neglog10p_to_z
from compute.terms.regression import compute_whitening, extend_basis

_MIN_RESIDUAL_DF = 3


@dataclass(frozen=True)
class JointEffect:
    """The test that several coefficients are all zero.

    Attributes:
        df: The number of tested coefficients that are not aliased.
        chi2: The statistic on the chi-square scale, which is `df` times F for least squares.
        neglog10p: -log10 of the p-value.
    """

    df: int
    chi2: float
    neglog10p: float

    @property
    def z(self) -> float:
        """The nonnegative z-score that has this p-value."""
        return float(neglog10p_to_z(self.neglog10p))


def orthogonalize_terms(basis: FloatArray, terms: FloatArray) -> FloatArray:
    """Return an orthonormal basis of what `terms` add to `basis`, shape (n_samples, df).

    Args:
        basis: An orthonormal basis of the other terms, shape (n_samples, rank).
        terms: Shape (n_samples, k).

    Raises:
        UntestableError: If `terms` add nothing, or leave too few residual degrees of freedom.
    """
    extended = extend_basis(basis, terms)
    _require_df(extended.shape[1] - basis.shape[1], len(basis) - extended.shape[1])
    return extended[:, basis.shape[1] :]


def _require_df(tested_df: int, residual_df: int) -> None:
    if tested_df == 0 or residual_df < _MIN_RESIDUAL_DF:
        raise UntestableError("the tested terms are collinear with the other terms")


class JointDesign(NamedTuple):
    """The columns of a joint test.

    Attributes:
        model: The trait's fitted null model.
        columns: An orthonormal basis of what the terms add to the covariates. The tested terms'
            part comes last.
        df: The number of columns in that part.
        weighted: `columns` after `weight_and_residualize`.
        is_called: The samples that inform the tested terms, or None for all.
    """

    model: WholeGenomeNullModel
    columns: FloatArray
    df: int
    weighted: FloatArray
    is_called: BoolArray | None

    @classmethod
    def from_combinations(
        cls,
        model: WholeGenomeNullModel,
        features: FloatArray,
        lower_order: FloatArray,
        terms: FloatArray,
        is_called: BoolArray | None,
    ) -> "JointDesign":
        """Orthogonalize terms that are linear combinations of a few features.

        Args:
            model: The trait's fitted null model.
            features: Shape (n_samples, n_features).
            lower_order: The coefficients of the terms to condition on, shape (n_features, j).
            terms: Those of the tested terms, shape (n_features, k).
            is_called: The samples that inform the tested terms, or None for all.

        Raises:
            UntestableError: If every tested term is aliased.
        """
        null, covariates = model.null_model, model.null_model.outcome.basis
        # Arithmetic on a few long rows is several times faster than on many short ones.
        projections = features.T @ covariates
        rows = features.T - projections @ covariates.T
        gram = rows @ rows.T
        unadjusted_gram, rotation = gram + projections @ projections.T, lower_order[:, :0]
        for coefficients in (lower_order, terms):
            squares = np.diag(coefficients.T @ unadjusted_gram @ coefficients)
            added = coefficients / np.sqrt(np.maximum(squares, 1e-12))
            added -= rotation @ (rotation.T @ gram @ added)
            added = added @ compute_whitening(added.T @ gram @ added)
            rotation = np.hstack([rotation, added])
        _require_df(added.shape[1], len(features) - covariates.shape[1] - rotation.shape[1])
        columns = (rotation.T @ rows).T
        weighted = columns if null.basis is covariates else null.weight_and_residualize(columns)
        return cls(model, columns, added.shape[1], weighted, is_called)

    def build_null_basis(self) -> FloatArray:
        """Return an orthonormal basis of the covariates and the lower-order terms."""
        return np.hstack([self.model.null_model.outcome.basis, self.columns[:, : -self.df]])

    def fit_terms(self) -> JointEffect:
        """Test the terms, as `fit_terms_in_mixed_model` describes."""
        return _fit_design(self, self.model.solve(self.weighted))


def fit_terms_in_mixed_model(
    model: WholeGenomeNullModel,
    lower_order: FloatArray,
    terms: FloatArray,
    is_called: BoolArray | None = None,
) -> JointEffect:
    """Test some terms jointly under a null model, which may have no random effect.

    A quantitative trait gets the F test of generalized least squares. A binary trait gets the
    likelihood ratio test of logistic regression, which stays finite under separation, deflated by
    the mixed model's variance ratio.

    Args:
        model: The trait's fitted null model.
        lower_order: The terms to condition on, shape (n_samples, j).
        terms: The tested terms, shape (n_samples, k). Aliased ones take no degree of freedom.
        is_called: The samples that inform `terms`, by default all. Only they estimate the residual
            variance, which differs between them and the rest under selective genotyping.

    Raises:
        UntestableError: If every one of `terms` is aliased.
    """
    features = np.hstack([lower_order, terms])
    lower, tested = np.hsplit(np.eye(features.shape[1]), [lower_order.shape[1]])
    return JointDesign.from_combinations(model, features, lower, tested, is_called).fit_terms()


def fit_joint_designs(designs: Sequence[JointDesign]) -> list[JointEffect | None]:
    """Return each design's result of `fit_terms_in_mixed_model`, or None if it is untestable.

    The designs share one solve, which fills the vector lanes of the products with the GRM.

    Args:
        designs: At least one. All must have the same model.
    """
    solved = designs[0].model.solve(np.hstack([design.weighted for design in designs]))
    stops = np.cumsum([design.weighted.shape[1] for design in designs])
    effects: list[JointEffect | None] = []
    for design, columns in zip(designs, np.hsplit(solved, stops[:-1]), strict=True):
        try:
            effects.append(_fit_design(design, columns))
        except UntestableError:
            effects.append(None)
    return effects


def _fit_design(design: JointDesign, solved: FloatArray) -> JointEffect:
    """Test `design`, given the product `solved` of the precision matrix and its columns."""
    model, columns, df, weighted, is_called = design
    null, outcome = model.null_model, model.null_model.outcome
    information = weighted.T @ solved
    if outcome.is_binary:
        mixed_variance, independent_variance = (
            np.trace(np.linalg.pinv(matrix, 1e-9)[-df:, -df:])
            for matrix in (information, weighted.T @ weighted)
        )
        basis, tested = design.build_null_basis(), columns[:, -df:]
        chi2 = compute_likelihood_ratio(basis, tested, outcome.values, null.offset)
        chi2 *= min(independent_variance / mixed_variance, 1) / null.dispersion
        return JointEffect(df, chi2, float(chi2_to_neglog10p(chi2, df)))

    factor = np.linalg.cholesky(information)
    scores = linalg.solve_triangular(factor, weighted.T @ model.residuals, lower=True)
    beta = linalg.solve_triangular(factor.T, scores)
    squared_residuals = (null.residuals - weighted @ beta) * (model.residuals - solved @ beta)
    rank = outcome.basis.shape[1] + columns.shape[1] - df
    if is_called is not None and not is_called.all():
        squared_residuals = squared_residuals[is_called]
        called_basis = design.build_null_basis()[is_called]
        rank = int(np.linalg.matrix_rank(called_basis.T @ called_basis, 1e-12, hermitian=True))
    residual_df = len(squared_residuals) - rank - df
    if residual_df < _MIN_RESIDUAL_DF:
        raise UntestableError("too few samples have a call at every variant")
    rss = max(squared_residuals.sum(), 1e-13 * null.rss)
    chi2 = float(scores[-df:] @ scores[-df:] / (rss / residual_df))
    return JointEffect(df, chi2, float(f_to_neglog10p(chi2 / df, df, residual_df)))


def compute_likelihood_ratio(
    basis: FloatArray, tested: FloatArray, cases: FloatArray, offset: FloatArray | float = 0.0
) -> float:
    """Return the chi-square of a logistic regression's likelihood ratio test.

    Args:
        basis: An orthonormal basis of the null model, shape (n_samples, rank).
        tested: Further orthonormal columns, shape (n_samples, df).
        cases: 1 for a case and 0 for a control, shape (n_samples,).
        offset: A fixed term of the log odds.
    """
    null, full = (
        fit_logistic(design * np.sqrt(len(cases)), cases, offset).log_likelihood
        for design in (basis, np.hstack([basis, tested]))
    )
    return max(2 * float(full - null), 0.0)
