"""Joint tests of many products of scores: the F, likelihood ratio and score tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.core.arrays import FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.mixed.null import Outcome
from compute.stats.covariates import MIN_DF, residualize
from compute.stats.logistic import LogisticFit, compute_case_probability, fit_logistic
from compute.stats.pvalues import chi2_to_neglog10p, f_to_neglog10p
from compute.terms.regression import ALIASING_TOLERANCE

# Below this, the likelihood ratio test is anti-conservative, so a score test is used.
MIN_EVENTS_PER_TERM = 10

FactorPairs = list[tuple[FloatArray, FloatArray]]  # the two factors of each product term


@dataclass(frozen=True)
class JointEffect:
    """The result of a joint test.

    Attributes:
        df: The rank of the tested columns, given the null model.
        neglog10p: The -log10 p of the joint test.
        beta: The estimate for each tested column.
        se: The SE of each estimate.
        pooled_z: The z of the sum of the tested columns, which gives the test a sign.
    """

    df: int
    neglog10p: float
    beta: FloatArray
    se: FloatArray
    pooled_z: float


@dataclass(frozen=True)
class JointTestDesign:
    """A design matrix whose last columns are tested jointly. Any column may be collinear.

    Attributes:
        columns: Shape (n_columns, n_samples), each with a variance of about 1.
        n_null: The number of leading columns that form the null model.
    """

    columns: FloatArray
    n_null: int

    @classmethod
    def from_products(
        cls,
        basis: FloatArray,
        main_effects: list[FloatArray],
        factor_pairs: FactorPairs,
        n_tested: int,
    ) -> "JointTestDesign":
        """Build the design from covariates, main effects and product terms.

        Args:
            basis: An orthonormal basis of the covariates, shape (n_samples, rank).
            main_effects: Blocks of standardised scores, each of shape (n_samples, k).
            factor_pairs: The two factors of each product, each of shape (n_samples,).
            n_tested: The number of products, counted from the end, that are tested.

        Raises:
            UntestableError: If fewer than `MIN_DF` residual degrees of freedom would remain.
        """
        linear_terms = np.hstack([basis * np.sqrt(len(basis)), *main_effects])
        n_samples, n_linear = linear_terms.shape
        n_columns = n_linear + len(factor_pairs)
        if n_samples < n_columns + MIN_DF:
            raise UntestableError(
                f"a joint test of {len(factor_pairs):,} products needs {n_columns + MIN_DF:,} "
                f"samples, and there are {n_samples:,}"
            )
        columns = np.empty((n_columns, n_samples))
        columns[:n_linear] = linear_terms.T
        for column, (first, second) in zip(columns[n_linear:], factor_pairs, strict=True):
            np.multiply(first, second, out=column)
        return cls(columns, n_columns - n_tested)

    @cached_property
    def _gram(self) -> FloatArray:
        return self.columns @ self.columns.T

    @cached_property
    def _whitening(self) -> tuple[FloatArray, FloatArray]:
        return _compute_whitening(self._gram, self.n_null)

    def run_f_tests(self, traits: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Run the least-squares F test for several traits.

        Args:
            traits: Shape (n_samples, n_traits).

        Returns:
            Each trait's -log10 p and residual variance.
        """
        null_whitening, tested_whitening = self._whitening
        cross_products = self.columns @ traits
        tested_df = tested_whitening.shape[1]
        residual_df = len(traits) - null_whitening.shape[1] - tested_df
        total_ss = np.vecdot(traits.T, traits.T)
        null_ss = np.sum((null_whitening.T @ cross_products) ** 2, axis=0)
        tested_ss = np.sum((tested_whitening.T @ cross_products) ** 2, axis=0)
        variance = np.maximum(total_ss - null_ss - tested_ss, 1e-12 * total_ss) / residual_df
        return f_to_neglog10p(tested_ss / tested_df / variance, tested_df, residual_df), variance

    def run_permuted_tests(self, outcome: Outcome, permutations: IntArray) -> FloatArray:
        """Compute one statistic for each order of the samples, as the -log10 p of an F test.

        A quantitative trait's residuals on the covariates are permuted. For a binary trait they
        are the Pearson residuals of the logistic null model, which makes it a score test.

        Args:
            outcome: The trait of the design's samples.
            permutations: Sample indices, shape (n_permutations, n_samples).
        """
        if outcome.is_binary:
            log_odds = self._fit_logistic_null(outcome.values).log_odds
            probabilities, variances = compute_case_probability(log_odds)
            design = JointTestDesign(self.columns * np.sqrt(variances), self.n_null)
            residuals = (outcome.values - probabilities) / np.sqrt(variances)
        else:
            design, residuals = self, residualize(outcome.values, outcome.basis)
        return design.run_f_tests(residuals[permutations].T)[0]

    def _fit_logistic_null(self, cases: FloatArray) -> LogisticFit:
        return fit_logistic(self.columns.T @ self._whitening[0] * np.sqrt(len(cases)), cases)

    def test_outcome(self, outcome: Outcome) -> JointEffect:
        """Test the columns jointly, by least squares or by logistic regression.

        Args:
            outcome: The trait of the design's samples.

        Raises:
            UntestableError: If the tested columns are collinear with the null model.
        """
        if outcome.is_binary:
            return self._test_binary_trait(outcome.values)
        (neglog10p,), (variance,) = self.run_f_tests(outcome.values[:, None])
        whitening = self._whitening[1]
        coefficients = whitening.T @ (self.columns @ outcome.values)
        covariance = variance * np.eye(len(coefficients))
        return self._build_effect(neglog10p, whitening, coefficients, covariance)

    def _test_binary_trait(self, cases: FloatArray) -> JointEffect:
        scale = np.sqrt(len(cases))
        null_whitening, tested_whitening = (scale * matrix for matrix in self._whitening)
        null_fit = self._fit_logistic_null(cases)
        df = tested_whitening.shape[1]
        n_events = min(cases.sum(), (1 - cases).sum())
        if n_events < MIN_EVENTS_PER_TERM * (null_whitening.shape[1] + df):
            return self._run_score_test(cases, null_fit.log_odds)

        full_design = self.columns.T @ np.hstack([null_whitening, tested_whitening])
        full_fit = fit_logistic(full_design, cases)
        chi2 = 2 * max(full_fit.log_likelihood - null_fit.log_likelihood, 0)
        return self._build_effect(
            float(chi2_to_neglog10p(chi2, df)),
            tested_whitening,
            full_fit.coefficients[-df:],
            full_fit.covariance[-df:, -df:],
        )

    def _run_score_test(self, cases: FloatArray, null_log_odds: FloatArray) -> JointEffect:
        probabilities, variances = compute_case_probability(null_log_odds)
        weighted_columns = self.columns * np.sqrt(variances)
        whitening = _compute_whitening(weighted_columns @ weighted_columns.T, self.n_null)[1]
        scores = whitening.T @ (self.columns @ (cases - probabilities))
        neglog10p = float(chi2_to_neglog10p(scores @ scores, len(scores)))
        return self._build_effect(neglog10p, whitening, scores, np.eye(len(scores)))

    def _build_effect(
        self,
        neglog10p: float,
        whitening: FloatArray,
        coefficients: FloatArray,
        covariance: FloatArray,
    ) -> JointEffect:
        """Transform coefficients of the whitened columns back to those of the tested columns."""
        loadings = whitening[self.n_null :]
        se = np.sqrt(np.vecdot(loadings @ covariance, loadings))
        contrast = whitening.T @ self._gram[:, self.n_null :].sum(axis=1)
        pooled_z = contrast @ coefficients / np.sqrt(max(contrast @ covariance @ contrast, 1e-300))
        beta = loadings @ coefficients
        return JointEffect(len(coefficients), neglog10p, beta, se, float(pooled_z))


def _compute_whitening(gram: FloatArray, n_null: int) -> tuple[FloatArray, FloatArray]:
    """Return the linear combinations of the columns that are orthonormal.

    The first matrix spans the null model. The second spans the other columns, residualised on it.
    """

    def compute_inverse_root(block: FloatArray) -> FloatArray:
        eigenvalues, eigenvectors = np.linalg.eigh(block)
        is_nonzero = eigenvalues > ALIASING_TOLERANCE * gram.diagonal().max()
        return eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])

    null_root = compute_inverse_root(gram[:n_null, :n_null])
    null_whitening = np.pad(null_root, [(0, len(gram) - n_null), (0, 0)])
    projected = null_whitening @ (null_whitening.T @ gram[:, n_null:])
    residualized = np.eye(len(gram))[:, n_null:] - projected
    tested_whitening = residualized @ compute_inverse_root(gram[n_null:] @ residualized)
    if tested_whitening.shape[1] == 0:
        raise UntestableError("the tested products are collinear with the other terms")
    return null_whitening, tested_whitening
