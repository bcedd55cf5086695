"""Tests of one regression term given the others, for a quantitative or a binary trait."""

from dataclasses import dataclass

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.mixed.null import NullModel, Outcome
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.stats.covariates import residualize
from compute.stats.logistic import fit_firth_effect
from compute.stats.pvalues import neglog10p_to_z, t_to_neglog10p, z_to_neglog10p
from compute.stats.saddlepoint import SPA_Z_THRESHOLD, SaddlepointTest

# A term is aliased if the other terms leave less than this proportion of its sum of squares.
ALIASING_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Effect:
    """One term's estimate and test. Every field is NaN if the term is aliased.

    Attributes:
        beta: The coefficient, which is a log odds ratio for a binary trait.
        se: Its standard error.
        neglog10p: -log10 of the two-sided p-value.
    """

    beta: float = np.nan
    se: float = np.nan
    neglog10p: float = np.nan

    @property
    def z(self) -> float:
        """The z-score that has this p-value and the sign of `beta`."""
        return float(np.sign(self.beta) * neglog10p_to_z(self.neglog10p))


def fit_last_predictor(gram: FloatArray, n_observations: IntArray | int) -> FloatArray:
    """Fit least-squares models from their Gram matrices, and test the last predictor of each.

    An aliased earlier predictor is dropped, and takes no degree of freedom.

    Args:
        gram: The cross products of the predictors followed by the trait, shape (..., k, k).
        n_observations: The number of independent observations, broadcast over the models.

    Returns:
        beta, SE and -log10 p, shape (..., 3). They are NaN where the last predictor is aliased.
    """
    initial_ss = np.diagonal(gram, axis1=-2, axis2=-1)
    gram = gram.copy()
    df = n_observations - np.ones(gram.shape[:-2])
    for column in range(gram.shape[-1] - 2):  # sweep out the earlier predictors
        is_estimable = gram[..., column, column] > ALIASING_TOLERANCE * initial_ss[..., column]
        pivot = np.where(is_estimable, gram[..., column, column], np.inf)
        df = np.where(is_estimable, df - 1, df)
        gram -= gram[..., :, column, None] * gram[..., None, column, :] / pivot[..., None, None]
    is_testable = (
        (gram[..., -2, -2] > ALIASING_TOLERANCE * initial_ss[..., -2])
        & (initial_ss[..., -2] > 1e-9)
        & (df >= 1)
    )
    predictor_ss = np.where(is_testable, gram[..., -2, -2], np.nan)
    beta = gram[..., -2, -1] / predictor_ss
    rss = np.maximum(gram[..., -1, -1] - beta**2 * predictor_ss, 1e-13 * initial_ss[..., -1])
    se = np.sqrt(rss / np.maximum(df, 1) / predictor_ss)
    return np.stack([beta, se, t_to_neglog10p(beta / se, df)], axis=-1)


def extend_basis(basis: FloatArray, columns: FloatArray) -> FloatArray:
    """Append orthonormal columns to a basis, so that it also spans `columns`.

    Args:
        basis: Orthonormal columns, shape (n_samples, rank).
        columns: Shape (n_samples, k). Aliased columns add nothing.
    """
    normalized = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-6)
    residuals = residualize(normalized, basis)
    return np.hstack([basis, residuals @ compute_whitening(residuals.T @ residuals)])


def compute_whitening(gram: FloatArray) -> FloatArray:
    """Return the coefficients that make some columns orthonormal, shape (k, rank).

    Args:
        gram: The cross products of columns that had unit length before any residualization.
    """
    eigenvalues, rotation = np.linalg.eigh(gram)
    is_kept = eigenvalues > ALIASING_TOLERANCE
    return rotation[:, is_kept] / np.sqrt(eigenvalues[is_kept])


@dataclass(frozen=True)
class ResidualizedTerm:
    """A predictor residualized on all the other terms of a model.

    Attributes:
        basis: An orthonormal basis of the other terms, shape (n_samples, rank).
        values: The predictor's residuals, shape (n_samples,).
    """

    basis: FloatArray
    values: FloatArray

    @classmethod
    def from_predictor(cls, basis: FloatArray, predictor: FloatArray) -> "ResidualizedTerm":
        """Residualize a predictor.

        Args:
            basis: An orthonormal basis of the other terms, shape (n_samples, rank).
            predictor: Shape (n_samples,), without missing values.

        Raises:
            UntestableError: If the predictor is aliased, or the basis leaves fewer than three
                degrees of freedom.
        """
        residuals = residualize(predictor, basis)
        min_ss = max(ALIASING_TOLERANCE * float(predictor @ predictor), 1e-9)
        if not residuals @ residuals > min_ss or len(residuals) - basis.shape[1] < 3:
            raise UntestableError("the tested term is collinear with the other terms")
        return cls(basis, residuals)

    def _regress_trait(self, trait: FloatArray) -> tuple[float, FloatArray]:
        """Return the term's least-squares coefficient, and the residuals of the full model."""
        adjusted_trait = residualize(trait, self.basis)
        beta = float(self.values @ adjusted_trait / (self.values @ self.values))
        return beta, adjusted_trait - beta * self.values

    def fit_least_squares(self, trait: FloatArray) -> Effect:
        """Test the term by ordinary least squares, assuming independent, homoscedastic residuals.

        Args:
            trait: Shape (n_samples,), without missing values.
        """
        beta, residuals = self._regress_trait(trait)
        df = len(trait) - self.basis.shape[1] - 1
        rss = max(residuals @ residuals, 1e-13 * trait.var())
        se = np.sqrt(rss / df / (self.values @ self.values))
        return Effect(beta, se, float(t_to_neglog10p(beta / se, df)))

    def fit_robust(self, trait: FloatArray, clusters: IntArray | None = None) -> Effect:
        """Test the term with the heteroscedasticity-consistent HC3 sandwich SE.

        The degrees of freedom are the effective number of clusters that carry the term.

        Args:
            trait: Shape (n_samples,), without missing values.
            clusters: A label per sample, such as its family. Samples with the same label may be
                correlated. By default each sample is its own cluster.
        """
        beta, residuals = self._regress_trait(trait)
        term_ss = self.values @ self.values
        if clusters is None:
            cluster_indices = np.arange(len(trait))
        else:
            _, cluster_indices = np.unique(clusters, return_inverse=True)
        cluster_weights = np.bincount(cluster_indices, self.values**2) / term_ss
        basis_leverage = np.vecdot(self.basis, self.basis)
        leverage = np.minimum(basis_leverage + cluster_weights[cluster_indices], 0.99)
        cluster_scores = np.bincount(cluster_indices, self.values * residuals / (1 - leverage))
        se = np.sqrt(max(cluster_scores @ cluster_scores, 1e-13 * trait.var() * term_ss)) / term_ss
        df = min(1 / (cluster_weights @ cluster_weights), len(trait) - self.basis.shape[1] - 1)
        return Effect(beta, se, float(t_to_neglog10p(beta / se, df)))

    def fit_logistic(
        self, cases: FloatArray, offset: FloatArray | float = 0.0, variance_ratio: float = 1.0
    ) -> Effect:
        """Return Firth's estimate, with the p-value of a saddlepoint (SPA) score test.

        Args:
            cases: 1 for a case and 0 for a control, shape (n_samples,).
            offset: A fixed term of the log odds, such as a predicted polygenic effect.
            variance_ratio: The score's variance among independent samples, divided by its variance
                under the mixed model.
        """
        outcome = Outcome(np.arange(len(cases)), cases, self.basis, is_binary=True)
        null = NullModel.fit_independent(outcome, offset)
        weighted = null.weight_and_residualize(self.values[:, None])[:, 0]
        score = np.array([self.values @ null.residuals])
        score_scale = np.sqrt([variance_ratio])
        z = (score * score_scale)[0] / np.linalg.norm(weighted)
        neglog10p = z_to_neglog10p(z)
        if abs(z) > SPA_Z_THRESHOLD and null.log_odds is not None:
            adjusted = (weighted / null.root_weights).astype(np.float32)[None]
            spa_neglog10p, _ = SaddlepointTest(null.log_odds).test_scores(
                adjusted, score, score_scale / np.sqrt(null.dispersion)
            )
            neglog10p = spa_neglog10p[0]
        beta, se = fit_firth_effect(self.basis, self.values, cases, offset)
        correction = variance_ratio / null.dispersion
        return Effect(beta * correction, se * np.sqrt(correction), float(neglog10p))


def fit_term_in_mixed_model(
    model: WholeGenomeNullModel, columns: FloatArray, solved_columns: FloatArray | None = None
) -> tuple[Effect, FloatArray]:
    """Test the last of some predictors given the others, under a whole-genome null model.

    Args:
        model: The trait's fitted null model.
        columns: The predictors, shape (n_samples, k).
        solved_columns: The model's inverse covariance times the weighted predictors, if the caller
            has already computed it.

    Returns:
        The effect of the last predictor, and the information matrix of all, shape (k, k).
    """
    null, outcome = model.null_model, model.null_model.outcome
    weighted = null.weight_and_residualize(columns)
    if solved_columns is None:
        solved_columns = model.solve(weighted)
    information = weighted.T @ solved_columns
    if not outcome.is_binary:
        scores = columns.T @ model.residuals
        rss = null.residuals @ model.residuals
        gram = np.block([[information, scores[:, None]], [scores, rss]])
        return Effect(*fit_last_predictor(gram, outcome.df)), information
    try:
        basis = extend_basis(outcome.basis, columns[:, :-1])
        term = ResidualizedTerm.from_predictor(basis, columns[:, -1])
        mixed_variance = np.linalg.pinv(information, 1e-9)[-1, -1]
        independent_variance = np.linalg.pinv(weighted.T @ weighted, 1e-9)[-1, -1]
        variance_ratio = max(mixed_variance / independent_variance, 1)
        return term.fit_logistic(outcome.values, null.offset, variance_ratio), information
    except UntestableError:
        return Effect(), information
