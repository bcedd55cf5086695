"""The exact mixed model for quantitative traits, in the GRM's eigenbasis, where it is diagonal.

Traits that lack a few samples share the eigenvectors of all samples: an indicator covariate for
one sample removes that sample exactly.
"""

from dataclasses import dataclass, replace

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.kinship.matrix import DenseKinship
from compute.mixed.null import NullModel, Outcome
from compute.mixed.reml import RATIO_NODES, compute_reml_log_likelihood

_MAX_BATCH_COLUMNS = 256  # of the weighted designs that share one pass over the predictors


@dataclass(frozen=True)
class KinshipEigenbasis:
    """The eigendecomposition of a GRM.

    Attributes:
        samples: The sample indices, shape (n_samples,).
        eigenvalues: Shape (n_samples,), clipped at 0.
        eigenvectors: Shape (n_samples, n_samples), one per column.
    """

    samples: IntArray
    eigenvalues: FloatArray
    eigenvectors: FloatArray

    @classmethod
    def from_kinship(
        cls, dense_kinship: DenseKinship, excluded_chromosome: int
    ) -> "KinshipEigenbasis":
        """Decompose a GRM.

        Args:
            dense_kinship: The GRM.
            excluded_chromosome: The index of the chromosome to leave out, or `NO_CHROMOSOME`.
        """
        matrix = dense_kinship.compute_loco_matrix(excluded_chromosome)
        eigenvalues, eigenvectors = np.linalg.eigh(matrix)
        return cls(dense_kinship.samples, eigenvalues.clip(0), np.ascontiguousarray(eigenvectors))

    def rotate_trait(self, outcome: Outcome) -> "RotatedTrait":
        """Express a trait and its covariates in the eigenbasis.

        Args:
            outcome: A quantitative trait, whose samples are a subset of `samples`.
        """
        is_present = np.isin(self.samples, outcome.samples)
        columns = np.zeros((len(self.samples), outcome.basis.shape[1] + 1))
        columns[is_present] = np.column_stack(
            [outcome.basis, NullModel.fit_independent(outcome).residuals]
        )
        rotated = self.eigenvectors.T @ columns
        design = np.hstack([rotated[:, :-1], self.eigenvectors[~is_present].T])
        return RotatedTrait(self, outcome, design, rotated[:, -1])


@dataclass(frozen=True)
class GlsFits:
    """A trait's generalized least squares (GLS) fit at each of several variance ratios.

    Attributes:
        precision: The diagonal of the inverse covariance, shape (n_ratios, n_samples).
        design: The rotated fixed effects, shape (n_samples, n_effects).
        inverse_factors: The inverse Cholesky factors that orthonormalize the weighted design,
            shape (n_ratios, n_effects, n_effects).
        residuals: The precision-weighted residuals, shape (n_ratios, n_samples).
        rss: The generalized residual sums of squares, shape (n_ratios,).
        log_determinant: The REML log determinants, shape (n_ratios,).
    """

    precision: FloatArray
    design: FloatArray
    inverse_factors: FloatArray
    residuals: FloatArray
    rss: FloatArray
    log_determinant: FloatArray

    def compute_projection_trace(self) -> float:
        """Compute the trace of the matrix that maps a trait to `residuals`, at the first ratio."""
        weighted_design = self.precision[0, :, None] * self.design @ self.inverse_factors[0].T
        return float(self.precision[0].sum() - np.sum(weighted_design**2))

    def compute_score_sums(self, predictors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute each predictor's score variance and score, both of shape (n_ratios, n_variants).

        Args:
            predictors: In the eigenbasis, shape (n_variants, n_samples).
        """
        variances = self.precision @ (predictors**2).T
        n_samples, n_effects = self.design.shape
        batch_size = max(_MAX_BATCH_COLUMNS // n_effects, 1)
        for start in range(0, len(variances), batch_size):
            ratios = slice(start, start + batch_size)
            bases = self.precision[ratios, :, None] * self.design @ self.inverse_factors[ratios].mT
            projections = bases.mT.reshape(-1, n_samples) @ predictors.T
            variances[ratios] -= np.sum(projections.reshape(len(bases), n_effects, -1) ** 2, axis=1)
        return variances, self.residuals @ predictors.T


@dataclass(frozen=True)
class RotatedTrait:
    """A quantitative trait in the eigenbasis of a GRM.

    Attributes:
        decomposition: The eigenbasis.
        outcome: The trait and its covariates, before rotation.
        design: The rotated covariates and indicators of absent samples.
        values: The rotated least-squares residuals of the trait.
    """

    decomposition: KinshipEigenbasis
    outcome: Outcome
    design: FloatArray
    values: FloatArray

    def fit_gls(self, ratios: FloatArray) -> GlsFits:
        """Fit the fixed effects by generalized least squares.

        Args:
            ratios: Ratios of genetic to residual variance, shape (n_ratios,).
        """
        precision = 1 / (1 + np.outer(ratios, self.decomposition.eigenvalues))
        weighted_designs = (np.sqrt(weights)[:, None] * self.design for weights in precision)
        factors = np.linalg.cholesky([design.T @ design for design in weighted_designs])
        inverse_factors = np.linalg.inv(factors)
        projections = np.matvec(inverse_factors, (precision * self.values) @ self.design)
        coefficients = np.vecmat(projections, inverse_factors)
        residuals = precision * (self.values - coefficients @ self.design.T)
        design_log_determinant = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        log_determinant = design_log_determinant - np.log(precision).sum(axis=1)
        rss = residuals @ self.values
        return GlsFits(precision, self.design, inverse_factors, residuals, rss, log_determinant)

    def compute_profile_likelihood(self, node_fits: GlsFits | None = None) -> FloatArray:
        """Compute the restricted log likelihood at `RATIO_NODES`.

        Args:
            node_fits: The result of `fit_gls(RATIO_NODES)`, if it is already known.
        """
        node_fits = node_fits or self.fit_gls(RATIO_NODES)
        return compute_reml_log_likelihood(
            node_fits.log_determinant, node_fits.rss, self.outcome.df
        )

    def build_null_model(self, ratio: float) -> NullModel:
        """Build the null model in the original sample basis, at the variance ratio `ratio`."""
        fit = self.fit_gls(np.array([ratio]))
        is_present = np.isin(self.decomposition.samples, self.outcome.samples)
        eigenvectors = self.decomposition.eigenvectors[is_present]
        root_precision = np.sqrt(fit.precision[0])
        basis = root_precision[:, None] * self.design @ fit.inverse_factors[0].T
        whitening = eigenvectors * root_precision
        return replace(
            NullModel.fit_independent(self.outcome),
            residuals=eigenvectors @ fit.residuals[0],
            rss=float(fit.rss[0]),
            variance_scale=0.0,
            directions=whitening - whitening @ basis @ basis.T,
            loadings=np.ones(len(root_precision)),
        )
