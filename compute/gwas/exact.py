"""The exact mixed model for quantitative traits.

As in GEMMA's Wald test, the variance ratio is estimated by REML for each variant. A missing call
counts as the variant's mean, with the corrections of `compute.gwas.missing`.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.genotypes.products import DosageMatrix
from compute.genotypes.subsetting import subset_samples
from compute.gwas.estimates import (
    MIN_UNEXPLAINED,
    TESTED,
    VariantEstimates,
    VariantSums,
    find_failure_reasons,
)
from compute.gwas.kernels import GenotypeBlock
from compute.gwas.missing import AxisLoader, MissingCallCorrector
from compute.mixed.models import RotatedModel
from compute.mixed.null import Outcome
from compute.mixed.reml import (
    RATIO_NODES,
    compute_reml_log_likelihood,
    find_best_ratio,
    get_interpolation_weights,
)
from compute.mixed.rotation import GlsFits, KinshipEigenbasis
from compute.stats.pvalues import t_to_neglog10p

# Most variants move the log of the variance ratio so little that three nodes around the null
# model's value suffice. The weights interpolate quadratically from those nodes to a finer grid.
_LOCAL_OFFSETS = np.array([-0.15, 0, 0.15])
_LOCAL_GRID = np.linspace(-0.2, 0.2, 81)
_LOCAL_WEIGHTS = np.vander(_LOCAL_GRID, 3) @ np.linalg.inv(np.vander(_LOCAL_OFFSETS))
_NULL_NODE = 1  # the index of the null model's ratio among the local nodes


@dataclass(frozen=True)
class _TraitNodes:
    """One trait's generalized least squares at two sets of variance ratios."""

    outcome: Outcome
    local_nodes: GlsFits  # around the null model's ratio
    global_nodes: GlsFits  # over the whole range
    df: int  # with the variant in the model
    inflation: float  # multiplies the variance of each estimate


class ExactTest:
    """Tests traits that share the eigendecomposition of one genetic relationship matrix."""

    def __init__(
        self,
        rotation: KinshipEigenbasis,
        models: list[RotatedModel],
        compute_ancestry_axes: AxisLoader,
    ) -> None:
        """Fit each trait at the interpolation nodes.

        Args:
            rotation: The eigendecomposition, among a superset of each trait's samples.
            models: The traits' models.
            compute_ancestry_axes: Returns the leading axes of the same matrix.
        """
        self._rotation = rotation
        sample_masks = [np.isin(rotation.samples, model.outcome.samples) for model in models]
        self._sample_indicators = np.array(sample_masks, float).T
        self._compute_ancestry_axes = compute_ancestry_axes
        self._traits = []
        for model in models:
            outcome = model.outcome
            trait = rotation.rotate_trait(outcome)
            global_nodes = trait.fit_gls(RATIO_NODES)
            null_ratio = find_best_ratio(trait.compute_profile_likelihood(global_nodes))
            local_nodes = trait.fit_gls(null_ratio * np.exp(_LOCAL_OFFSETS))
            self._traits.append(
                _TraitNodes(outcome, local_nodes, global_nodes, outcome.df - 1, model.inflation)
            )

    @cached_property
    def _correctors(self) -> list[MissingCallCorrector]:
        """Each trait's corrections for missing calls, which complete genotypes never need."""
        eigenvectors, correctors = self._rotation.eigenvectors, []
        squared_eigenvectors = eigenvectors**2
        for trait, indicator in zip(self._traits, self._sample_indicators.T, strict=True):
            fits, columns = trait.local_nodes, np.flatnonzero(indicator)
            precision = fits.precision[_NULL_NODE]
            fixed_effects = precision[:, None] * fits.design @ fits.inverse_factors[_NULL_NODE].T
            fixed_effects = (eigenvectors @ fixed_effects)[columns]
            correctors.append(
                MissingCallCorrector(
                    trait.outcome,
                    columns,
                    (eigenvectors @ fits.residuals[_NULL_NODE])[columns],
                    (squared_eigenvectors @ precision)[columns] - np.sum(fixed_effects**2, axis=1),
                    partial(_multiply_covariance, eigenvectors, columns, precision, fixed_effects),
                    self._compute_ancestry_axes,
                )
            )
        return correctors

    def __call__(self, block: GenotypeBlock) -> list[VariantEstimates]:
        """Test a block of variants, and return one result per trait.

        Args:
            block: Genotypes of all samples.
        """
        eigenvectors, indicators = self._rotation.eigenvectors, self._sample_indicators
        matrix = DosageMatrix(subset_samples(block.calls, self._rotation.samples))
        rotated_calls = matrix.multiply(eigenvectors)
        has_missing_calls = len(matrix.missing_samples) > 0
        rotated_missing = matrix.sum_over_missing(eigenvectors) if has_missing_calls else None
        sample_counts = indicators.sum(axis=0) - matrix.sum_over_missing(indicators)
        moments = matrix.multiply(np.tile(indicators, 2), squared_columns=len(self._traits))
        dosage_sums, dosage_squares = np.split(moments.T, 2)

        estimates = []
        for index, trait in enumerate(self._traits):
            n, dosage_sum, squares = (
                sample_counts[:, index],
                dosage_sums[index],
                dosage_squares[index],
            )
            mean_dosage = dosage_sum / np.maximum(n, 1)
            rotated = rotated_calls
            if rotated_missing is not None:
                rotated = rotated_calls + mean_dosage[:, None] * rotated_missing
            variance, score = trait.local_nodes.compute_score_sums(rotated)
            centred_squares = squares - dosage_sum * mean_dosage
            sums = VariantSums(
                n, dosage_sum, squares, centred_squares, variance[_NULL_NODE], score[_NULL_NODE]
            )
            trait_estimates = _estimate_effects(trait, rotated, sums, variance, score)
            if has_missing_calls:
                correction = self._correctors[index].compute_correction(matrix)
                trait_estimates = correction.correct_least_squares(sums, trait_estimates)
            estimates.append(trait_estimates)
        return estimates


def _multiply_covariance(
    eigenvectors: FloatArray,
    rows: IntArray,
    precision: FloatArray,
    fixed_effects: FloatArray,
    columns: FloatArray,
) -> FloatArray:
    """Multiply `columns`, whose samples are `rows` of `eigenvectors`, by the REML projection."""
    padded = np.zeros((len(eigenvectors), columns.shape[1]))
    padded[rows] = columns
    weighted = eigenvectors @ (precision[:, None] * (eigenvectors.T @ padded))
    return weighted[rows] - fixed_effects @ (fixed_effects.T @ columns)


def _estimate_effects(
    trait: _TraitNodes,
    rotated: FloatArray,
    sums: VariantSums,
    local_variance: FloatArray,
    local_score: FloatArray,
) -> VariantEstimates:
    """Search the local grid of ratios, and the whole range where the optimum is on its boundary."""
    unexplained = 1 - sums.score**2 / sums.variance / trait.local_nodes.rss[_NULL_NODE]
    reason = find_failure_reasons(sums, trait.df, unexplained)
    beta, se, is_on_boundary = _maximize_likelihood(
        trait.local_nodes, local_variance, local_score, trait.df, _LOCAL_WEIGHTS
    )
    needs_search = is_on_boundary & (reason == TESTED)
    if needs_search.any():
        variance, score = trait.global_nodes.compute_score_sums(rotated[needs_search])
        beta[needs_search], se[needs_search], _ = _maximize_likelihood(
            trait.global_nodes, variance, score, trait.df, get_interpolation_weights()
        )
    se *= np.sqrt(trait.inflation)
    beta[reason != TESTED] = np.nan
    se[reason != TESTED] = np.nan
    neglog10p = t_to_neglog10p(beta / se, trait.df)
    return VariantEstimates.from_sums(sums, trait.df, beta, se, neglog10p, reason)


def _maximize_likelihood(
    nodes: GlsFits, variance: FloatArray, score: FloatArray, df: int, weights: FloatArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Find each variant's REML variance ratio on a grid.

    Args:
        nodes: The null model at each node.
        variance: Of the scores, shape (n_nodes, n_variants).
        score: The same shape.
        df: The residual degrees of freedom with the variant in the model.
        weights: Shape (n_grid, n_nodes); interpolates from the nodes to the grid.

    Returns:
        Each variant's effect and standard error at that ratio, and whether the ratio is the
        grid's first or last.
    """
    variance = variance.clip(1e-100)
    node_beta, null_rss = score / variance, nodes.rss[:, None]
    rss = np.maximum(null_rss - node_beta * score, MIN_UNEXPLAINED * null_rss)
    profile = compute_reml_log_likelihood(
        nodes.log_determinant[:, None] + np.log(variance), rss, df
    )
    best_index = np.argmax(profile.T @ weights.T, axis=1)
    node_values = [node_beta, np.log(rss / df / variance)]
    beta, log_variance = np.sum(weights[best_index].T * node_values, axis=1)
    is_on_boundary = (best_index == 0) | (best_index == len(weights) - 1)
    return beta, np.exp(log_variance / 2), is_on_boundary
