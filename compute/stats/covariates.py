"""Covariate projection, which every regression uses to residualize traits and predictors."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import BoolArray, FloatArray
from compute.core.errors import UntestableError

# A predictor is collinear if residualizing leaves less than this proportion of its sum of squares.
COLLINEARITY_TOLERANCE = 1e-10
# Covariates are orthogonalized directly, which resolves far smaller differences, such as those
# between the powers of a birth year.
COVARIATE_TOLERANCE = 1e-16
MIN_DF = 10  # a fit with fewer residual degrees of freedom would disclose individual values


@dataclass(frozen=True)
class CovariateProjection:
    """An orthonormal basis of the intercept and the covariates.

    Attributes:
        basis: Shape (n_samples, rank). The first column is the intercept.
        redundant_columns: The indices of the covariates that are collinear with earlier ones.
    """

    basis: FloatArray
    redundant_columns: tuple[int, ...]

    @property
    def rank(self) -> int:
        """The number of linearly independent columns, including the intercept."""
        return self.basis.shape[1]

    def residualize_trait(self, trait: FloatArray) -> FloatArray:
        """Return the residuals of a trait's regression on the covariates.

        Args:
            trait: Shape (n_samples,), without missing values.

        Raises:
            UntestableError: If no variance remains.
        """
        residuals = _residualize_unless_collinear(trait, self.basis)
        if residuals is None:
            raise UntestableError("the trait is constant, or the covariates explain all of it")
        return residuals


def find_complete_cases(trait: FloatArray, covariates: FloatArray) -> BoolArray:
    """Return whether each sample has a value for the trait and for every covariate.

    Args:
        trait: Shape (n_samples,). NaN is missing.
        covariates: Shape (n_samples, n_covariates). NaN is missing.
    """
    return ~np.isnan(trait) & ~np.isnan(covariates).any(axis=1)


def residualize(values: FloatArray, basis: FloatArray) -> FloatArray:
    """Subtract the projection of `values` onto an orthonormal basis.

    If that removes most of a column, a second pass removes the rounding error of the first.

    Args:
        values: Shape (n_samples,) or (n_samples, k).
        basis: Orthonormal columns, shape (n_samples, rank).
    """
    coefficients = basis.T @ values
    residuals = values - basis @ coefficients
    explained_ss = np.sum(coefficients**2, axis=0)
    residual_ss = np.einsum("s...,s...->...", residuals, residuals)
    if np.all(explained_ss <= residual_ss):
        return residuals
    return residuals - basis @ (basis.T @ residuals)


def build_covariate_projection(covariates: FloatArray, *, min_df: int) -> CovariateProjection:
    """Orthonormalize an intercept and the covariates by the Gram-Schmidt process.

    Args:
        covariates: Shape (n_samples, n_covariates), in any units, without missing values.
        min_df: The smallest acceptable number of residual degrees of freedom.

    Raises:
        UntestableError: If fewer than `min_df` degrees of freedom remain.
    """
    n_samples, n_covariates = covariates.shape
    too_few_samples = UntestableError(
        f"too few samples ({n_samples}) have the trait and every covariate"
    )
    if n_samples <= min_df:
        raise too_few_samples
    basis = np.empty((n_samples, n_covariates + 1), order="F")
    basis[:, 0] = n_samples**-0.5
    rank = 1
    redundant_columns = []
    for column_index, column in enumerate(covariates.T):
        residuals = _residualize_unless_collinear(column, basis[:, :rank])
        if residuals is None:
            redundant_columns.append(column_index)
            continue
        basis[:, rank] = residuals / np.linalg.norm(residuals)
        rank += 1
    if n_samples - rank < min_df:
        raise too_few_samples
    return CovariateProjection(basis[:, :rank], tuple(redundant_columns))


def _residualize_unless_collinear(values: FloatArray, basis: FloatArray) -> FloatArray | None:
    """Return the residuals, or None if the basis, which includes an intercept, spans `values`."""
    shifted = values - values[0]  # exactly zero for a constant
    residuals = residualize(shifted, basis)
    return residuals if residuals @ residuals > COVARIATE_TOLERANCE * (shifted @ shifted) else None
