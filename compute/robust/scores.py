"""Scores of the terms dosage x multiplier, with model-based and sandwich variances.

One product of the packed genotypes with a design matrix gives every sum. A sample without a call
is left out of that variant's regression, by downdating the covariates' cross products.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genotypes.products import DosageMatrix
from compute.kinship.matrix import NO_CHROMOSOME
from compute.mixed.models import fit_nulls
from compute.mixed.null import NullModel, Outcome
from compute.robust.estimates import NORMAL_DF, ScoreAdjustment, TermEstimates
from compute.stats.covariates import MIN_DF, residualize

MAX_LEVERAGE = 0.9

_RIDGE = 1e-12  # keeps a system solvable when a whole level of a covariate has no call
_MIN_INFORMATION_SHARE = 1e-8  # of a term's sum of squares; less means that it is collinear
_ELEMENTS_PER_TILE = 1 << 19


def fit_independent_null(
    trait: FloatArray, covariates: FloatArray, *, is_binary: bool = False
) -> NullModel:
    """Fit `trait`, which `is_binary` or quantitative, among the samples with all `covariates`.

    Raises:
        UntestableError: If too few samples remain, or the covariates explain the trait.
    """
    fits = fit_nulls(trait[:, None], covariates, binary=[0] * is_binary)
    if not fits.fitted:
        raise UntestableError(fits.untestable_reasons[0])
    return fits.fitted[0].build_null_model(NO_CHROMOSOME)


def fit_weighted_null(outcome: Outcome, weights: FloatArray) -> NullModel:
    """Fit a quantitative `outcome` on its covariates by least squares with positive `weights`."""
    root_weights = np.sqrt(weights / weights.mean())
    basis = np.linalg.qr(root_weights[:, None] * outcome.basis)[0]
    residuals = residualize(root_weights * (outcome.values - outcome.values[0]), basis)
    rss, no_directions = float(residuals @ residuals), np.empty((len(basis), 0))
    return NullModel(outcome, root_weights, basis, root_weights * residuals, rss, no_directions)


def restrict_basis(basis: FloatArray, is_included: BoolArray) -> FloatArray:
    """Return an orthonormal basis of the span of the rows `is_included` of orthonormal `basis`."""
    if is_included.all():
        return basis
    rows = basis[is_included]
    eigenvalues, eigenvectors = np.linalg.eigh(rows.T @ rows)
    is_nonzero = eigenvalues > 1e-10
    return rows @ (eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]))


@dataclass(frozen=True)
class TermSums:
    """Sums over each variant's called samples, given the covariates.

    Attributes:
        group_sizes: The number of those samples in each group, shape (n_variants, n_groups).
        group_dosages: The sum of their dosages, with the same shape.
        dosage_squares: The sum of all their squared dosages, shape (n_variants,).
        scores: Shape (n_variants, n_terms).
        information: The terms' weighted cross products, shape (n_variants, n_terms, n_terms).
        sandwich: The same, weighted by the null model's squared residuals too.
        residual_variance: That of the model with every term, or 1 for a binary trait. It is NaN
            where the terms cannot be tested.
        df: The degrees of freedom of `residual_variance`.
    """

    group_sizes: FloatArray
    group_dosages: FloatArray
    dosage_squares: FloatArray
    scores: FloatArray
    information: FloatArray
    sandwich: FloatArray
    residual_variance: FloatArray
    df: FloatArray

    @property
    def n(self) -> FloatArray:
        """The number of called samples."""
        return self.group_sizes.sum(axis=1)

    @property
    def mean_dosage(self) -> FloatArray:
        """Their mean dosage, or 0 if there are none."""
        return self.group_dosages.sum(axis=1) / np.maximum(self.n, 1)

    def estimate_contrast(
        self, contrast: FloatArray, adjustment: ScoreAdjustment, *, is_robust: bool = True
    ) -> TermEstimates:
        """Test a linear combination of the terms, as the only predictor beside the covariates.

        The robust variance is the larger of the model-based and the sandwich estimate. If residuals
        are skewed or a genotype is rare, each is too small in one tail, and never the same tail.

        Args:
            contrast: The terms' coefficients, shape (n_terms,) or (n_variants, n_terms).
            adjustment: The correction for relatedness.
            is_robust: If false, the variance is the model-based one.
        """
        information = np.vecdot(contrast, np.matvec(self.information, contrast))
        information = np.where(np.isnan(self.residual_variance), np.nan, information)
        variance = self.residual_variance * information
        if is_robust:
            variance = np.maximum(variance, np.vecdot(contrast, np.matvec(self.sandwich, contrast)))
        return adjustment.estimate_term(
            np.vecdot(self.scores, contrast), information, variance, self.df
        )


class TermScorer:
    """Computes `TermSums` against one null model."""

    def __init__(self, null_model: NullModel, multipliers: FloatArray, groups: BoolArray) -> None:
        """Build the design matrix.

        Args:
            null_model: A least-squares or logistic fit without a random effect.
            multipliers: Each term's multiplier of the dosage, shape (n_samples, n_terms).
            groups: A partition of the samples, shape (n_samples, n_groups).
        """
        basis, self._null_model, self._groups = null_model.basis, null_model, groups.astype(float)
        residuals = null_model.residuals / null_model.root_weights
        squares = residuals**2 / (1 - np.minimum(np.vecdot(basis, basis), MAX_LEVERAGE))
        terms = null_model.root_weights[:, None] * multipliers
        self._n_terms = terms.shape[1]
        self._weighted_gram = basis.T @ (squares[:, None] * basis)
        projections = (basis[:, :, None] * terms[:, None]).reshape(len(basis), -1)
        cross_products = (terms[:, :, None] * terms[:, None]).reshape(len(basis), -1)
        linear = [projections, squares[:, None] * projections, residuals[:, None] * terms, groups]
        squared = [cross_products, squares[:, None] * cross_products, np.ones((len(basis), 1))]
        self._design = np.hstack([*linear, *squared])
        self._squared_column_count = sum(part.shape[1] for part in squared)
        self._boundaries = np.cumsum([part.shape[1] for part in (*linear, *squared)])[:-1]
        # A last row of zeros pads the lists of missing samples to one length.
        self._sample_rows = np.pad(np.column_stack([basis, residuals]), [(0, 1), (0, 0)])
        self._squares = np.append(squares, 0)

    def compute_sums(self, matrix: DosageMatrix) -> TermSums:
        """Return the sums of `matrix`, which has the genotypes of the null model's samples."""
        products = matrix.multiply(self._design, squared_columns=self._squared_column_count)
        parts = np.hsplit(products, self._boundaries)
        projections, weighted_projections, raw_information, raw_sandwich = (
            parts[index].reshape(len(matrix), -1, self._n_terms) for index in (0, 1, 4, 5)
        )
        coefficients, scores = projections.copy(), parts[2].copy()
        rss = np.full(len(matrix), self._null_model.rss)
        for rows, missing_samples in self._iter_missing_samples(matrix):
            missing = self._sample_rows[missing_samples]
            lost = missing.mT @ missing
            gram = (1 + _RIDGE) * np.eye(lost.shape[1] - 1) - lost[:, :-1, :-1]
            right_sides = np.concatenate([projections[rows], -lost[:, :-1, -1:]], axis=2)
            solutions = np.linalg.solve(gram, right_sides)
            coefficients[rows] = solutions[..., :-1]
            explained = np.vecmat(solutions[..., -1], right_sides)
            scores[rows] -= explained[:, :-1]
            rss[rows] -= lost[:, -1, -1] + explained[:, -1]
            fitted = missing[..., :-1] @ solutions[..., :-1]
            raw_sandwich[rows] -= fitted.mT @ (self._squares[missing_samples, None] * fitted)

        information = raw_information - projections.mT @ coefficients
        cross_terms = weighted_projections.mT @ coefficients
        sandwich = raw_sandwich - cross_terms - cross_terms.mT
        sandwich += coefficients.mT @ (self._weighted_gram @ coefficients)
        group_sizes = self._groups.sum(axis=0) - matrix.sum_over_missing(self._groups)
        df = group_sizes.sum(axis=1) - self._null_model.basis.shape[1] - self._n_terms
        is_testable = (df >= MIN_DF) & ~_are_collinear(information, raw_information)
        information[~is_testable] = np.eye(self._n_terms)
        if self._null_model.outcome.is_binary:
            variance, df = np.ones(len(df)), np.full(len(df), NORMAL_DF)
        else:
            effects = np.linalg.solve(information, scores[..., None])[..., 0]
            variance = (rss - np.vecdot(effects, scores)) / np.maximum(df, 1)
        variance[~is_testable | (variance <= 0)] = np.nan
        return TermSums(
            group_sizes, parts[3], parts[6][:, 0], scores, information, sandwich, variance, df
        )

    def _iter_missing_samples(self, matrix: DosageMatrix) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield some variants that lack calls, and a padded row of missing samples for each."""
        counts, width = np.diff(matrix.missing_offsets), self._sample_rows.shape[1]
        remaining = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        while len(remaining):
            offsets = np.arange(counts[remaining[0]])
            tile_size = max(_ELEMENTS_PER_TILE // (width * max(len(offsets), width)), 1)
            rows, remaining = remaining[:tile_size], remaining[tile_size:]
            positions = matrix.missing_offsets[rows, None] + offsets
            samples = matrix.missing_samples.take(positions, mode="clip")
            yield rows, np.where(offsets < counts[rows, None], samples, matrix.calls.n_samples)


def _are_collinear(information: FloatArray, raw_information: FloatArray) -> BoolArray:
    """Return whether the covariates explain nearly all of some combination of the terms."""
    norms = np.sqrt(raw_information.diagonal(axis1=1, axis2=2).clip(1e-300))
    scaled = information / norms[:, None] / norms[..., None]
    return np.linalg.eigvalsh(scaled)[:, 0] < _MIN_INFORMATION_SHARE
