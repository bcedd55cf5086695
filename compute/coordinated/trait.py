"""The inputs of the tests: a trait on each of its scales, and the PRS of each chromosome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.mixed.null import Outcome
from compute.stats.covariates import build_covariate_projection, residualize
from compute.stats.transforms import apply_inverse_normal_transform
from compute.terms.regression import extend_basis

TUKEY_FENCE_IQR = 1.5  # the distance of the fences from the quartiles, in interquartile ranges
_MIN_SCORE_SD = 1e-9


@dataclass(frozen=True)
class CoordinatedTrait:
    """A trait prepared for the coordinated-epistasis tests.

    Attributes:
        outcome: The trait and its covariates, which include any principal components (PCs).
        pcs: The PCs of the outcome's samples, shape (n_samples, n_pcs).
        families: Each sample's family index, for clustered SEs. None if samples are unrelated.
    """

    outcome: Outcome
    pcs: FloatArray
    families: IntArray | None = None

    @property
    def n_samples(self) -> int:
        """The number of samples that have the trait and every covariate."""
        return len(self.outcome.samples)

    def standardize_values(self, values: FloatArray) -> FloatArray:
        """Centre values, and scale them so that their residuals on the covariates have variance 1.

        Args:
            values: Shape (n_samples,).
        """
        residuals = residualize(values - values[0], self.outcome.basis)
        return (values - values.mean()) / (residuals.std() or 1)

    @cached_property
    def standardized_values(self) -> FloatArray:
        """The trait on its raw scale, standardised by `standardize_values`."""
        return self.standardize_values(self.outcome.values)

    @cached_property
    def normal_scores(self) -> FloatArray:
        """The rank-based inverse normal transform of the trait."""
        return apply_inverse_normal_transform(self.outcome.values)

    @cached_property
    def is_inlier(self) -> BoolArray:
        """Whether each sample is within Tukey's fences, as the paper requires.

        Every sample is an inlier if the trait is binary or its quartiles are equal.
        """
        values = self.outcome.values
        lower, upper = np.quantile(values, [0.25, 0.75])
        if self.outcome.is_binary or lower == upper:
            margin = np.inf
        else:
            margin = TUKEY_FENCE_IQR * (upper - lower)
        return (lower - margin <= values) & (values <= upper + margin)

    @cached_property
    def trimmed_outcome(self) -> Outcome:
        """The paper's outcome: the inliers, rank-normalised and standardised.

        Its `samples` are indices into this trait's samples.
        """
        outcome, inliers = self.outcome, np.flatnonzero(self.is_inlier)
        if outcome.is_binary:
            return Outcome(inliers, outcome.values, outcome.basis, True)
        values = apply_inverse_normal_transform(outcome.values[inliers])
        basis = build_covariate_projection(outcome.basis[inliers, 1:], min_df=1).basis
        return Outcome(inliers, values / values.std(), basis, False)


@dataclass(frozen=True)
class ChromosomeScores:
    """The PRS of each chromosome whose score is not constant, at one p-value threshold.

    Attributes:
        values: The centred scores, shape (n_samples, n_chromosomes).
        chromosomes: The index of each column among all chromosomes.
        is_even: Whether each column belongs to the even score.
    """

    values: FloatArray
    chromosomes: IntArray
    is_even: BoolArray

    @classmethod
    def from_sums(
        cls, sums: FloatArray, is_even: BoolArray, folds: IntArray | None = None
    ) -> "ChromosomeScores":
        """Centre the scores within each fold, and scale them so that their total has variance 1.

        Args:
            sums: The weighted allele sums of all chromosomes, shape (n_samples, n_chromosomes).
            is_even: Whether each chromosome belongs to the even score.
            folds: Each sample's cross-validation fold. None means a single fold.
        """
        values = sums.copy()
        if folds is None:
            folds = np.zeros(len(values), int)
        for fold in np.unique(folds):
            in_fold = folds == fold
            fold_values = values[in_fold]
            fold_values = fold_values - fold_values[0]  # makes a constant score exactly zero
            total_sd = fold_values.sum(axis=1).std() or 1
            values[in_fold] = (fold_values - fold_values.mean(axis=0)) / total_sd
        chromosomes = np.flatnonzero(values.std(axis=0) > _MIN_SCORE_SD)
        return cls(values[:, chromosomes], chromosomes, is_even[chromosomes])

    def __len__(self) -> int:
        return len(self.chromosomes)

    def subset_samples(self, sample_indices: IntArray) -> "ChromosomeScores":
        """Return the scores of some samples, centred again.

        Args:
            sample_indices: The rows to keep.
        """
        values = self.values[sample_indices]
        return ChromosomeScores(values - values.mean(axis=0), self.chromosomes, self.is_even)

    def residualize(self, basis: FloatArray) -> "ChromosomeScores":
        """Return the residuals of the scores on some covariates.

        Args:
            basis: An orthonormal basis of the covariates, shape (n_samples, rank).
        """
        return ChromosomeScores(residualize(self.values, basis), self.chromosomes, self.is_even)

    @cached_property
    def total(self) -> FloatArray:
        """The standardised genome-wide PRS, shape (n_samples,)."""
        return _scale_to_unit_variance(self.values.sum(axis=1))

    @cached_property
    def even_odd(self) -> FloatArray:
        """The standardised PRS of the even and of the odd chromosomes, shape (n_samples, 2)."""
        return _scale_to_unit_variance(self.values @ np.column_stack([self.is_even, ~self.is_even]))

    @cached_property
    def standardized(self) -> FloatArray:
        """Each chromosome's standardised PRS, shape (n_samples, n_chromosomes)."""
        return _scale_to_unit_variance(self.values)

    @cached_property
    def pair_product_sum(self) -> FloatArray:
        """The sum of the products of all chromosome pairs; its variance is 1 under independence."""
        variances = self.values.var(axis=0)
        doubled_sum = self.values.sum(axis=1) ** 2 - np.vecdot(self.values, self.values)
        doubled_sd = 2 * np.sqrt(np.triu(np.outer(variances, variances), 1).sum())
        return doubled_sum / float(doubled_sd or 1)

    def compute_partial_correlation(self, trait: FloatArray, basis: FloatArray) -> float:
        """Return the correlation of the genome-wide PRS with a trait, given the covariates.

        Args:
            trait: Shape (n_samples,).
            basis: An orthonormal basis of the covariates, shape (n_samples, rank).
        """
        score_residuals, trait_residuals = residualize(self.total, basis), residualize(trait, basis)
        norm_product = float(np.linalg.norm(score_residuals) * np.linalg.norm(trait_residuals))
        return float(score_residuals @ trait_residuals / max(norm_product, _MIN_SCORE_SD))

    def add_main_effects(self, basis: FloatArray) -> FloatArray:
        """Return an orthonormal basis that also spans each chromosome's score.

        Args:
            basis: The orthonormal basis to extend, shape (n_samples, rank).
        """
        return extend_basis(basis, self.standardized)


def _scale_to_unit_variance(values: FloatArray) -> FloatArray:
    """Divide each column by its SD. A constant column becomes zero."""
    sd = values.std(axis=0)
    return values / np.where(sd > _MIN_SCORE_SD, sd, np.inf)
