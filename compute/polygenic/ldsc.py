"""LD score regression (LDSC), with SEs from a block jackknife over the genome.

It estimates heritability, its enrichment in annotations, and genetic correlation (Bulik-Sullivan
et al., Nat Genet 47:291 and 47:1236; Finucane et al., Nat Genet 47:1228; all 2015).

A jackknife array has the estimate from all blocks in its first row, and then one row for the
estimate without each block.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from compute.core.errors import UntestableError
from compute.stats.pvalues import z_to_neglog10p

JACKKNIFE_BLOCKS = 200
MIN_VARIANTS = 1000
_REWEIGHTING_ITERATIONS = 3


@dataclass(frozen=True)
class TraitZScores:
    """One trait's statistics for every variant that has an LD score, in genome order.

    Attributes:
        z: The signed z-scores, or NaN for a variant that was not tested.
        n: The sample size of each variant.
    """

    z: FloatArray
    n: FloatArray

    @property
    def is_usable(self) -> BoolArray:
        """Whether each variant was tested and is not an outlier that would dominate the fit."""
        return (self.z**2 < np.maximum(80, self.n / 1000)) & (self.n > 0)


def summarize_jackknife(estimates: FloatArray) -> tuple[float, float]:
    """Return the estimate from all blocks, and its jackknife SE.

    Args:
        estimates: A jackknife array, shape (1 + n_blocks,).
    """
    n_blocks = len(estimates) - 1
    return float(estimates[0]), float(np.sqrt((n_blocks - 1) * estimates[1:].var()))


def compute_jackknife_sums(block_sums: FloatArray) -> FloatArray:
    """Return the sum over all blocks, followed by the sum without each block.

    Args:
        block_sums: Shape (n_blocks, ...). The result has shape (1 + n_blocks, ...).
    """
    omitted = np.concatenate([np.zeros_like(block_sums[:1]), block_sums])
    return block_sums.sum(axis=0) - omitted


def _fit_jackknife_regression(x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """Return a jackknife array of weighted least-squares coefficients, with the intercept last."""
    weighted_rows = np.column_stack([x, np.ones(len(y)), y]) * np.sqrt(weights)[:, None]
    blocks = np.array_split(weighted_rows, JACKKNIFE_BLOCKS)
    cross_products = compute_jackknife_sums(np.array([block.T @ block for block in blocks]))
    column_norms = np.sqrt(cross_products[0].diagonal()[:-1]).clip(1e-300)
    gram = cross_products[:, :-1, :-1] / np.outer(column_norms, column_norms)
    if np.linalg.eigvalsh(gram[0])[0] < 1e-10:
        raise UntestableError(
            "the LD scores are nearly constant, or an annotation is collinear with the others"
        )
    scaled_xy = cross_products[:, :-1, -1] / column_norms
    return np.matvec(np.linalg.pinv(gram, hermitian=True), scaled_xy) / column_norms


def _regress_on_ld_scores(
    ld_scores: FloatArray,
    z_products: FloatArray,
    n: FloatArray,
    variance_product: FloatArray | None = None,
) -> tuple[FloatArray, FloatArray]:
    """Regress products of z-scores on n * LD score, by iteratively reweighted least squares.

    Args:
        ld_scores: Shape (n_variants, n_annotations). The first column is the total LD score.
        z_products: One trait's chi-square statistics, or the products of two traits' z-scores.
        n: The sample sizes, or their geometric mean for two traits.
        variance_product: For two traits, the product of their expected chi-square statistics.

    Returns:
        A jackknife array of coefficients with the intercept last, and each product's expectation.
    """
    if len(z_products) < MIN_VARIANTS:
        raise UntestableError(
            f"only {len(z_products):,} variants have an LD score, an effect and a sample size, and "
            f"at least {MIN_VARIANTS:,} are needed"
        )
    total_ld = ld_scores[:, 0].clip(1)
    predictors = n[:, None] * ld_scores
    null_mean = 1.0 if variance_product is None else 0.0
    excess_mean = max(z_products.mean() - null_mean, 0)
    expected = null_mean + excess_mean * (n * total_ld) / np.mean(n * total_ld)
    for _ in range(_REWEIGHTING_ITERATIONS):
        variance = expected**2 + (expected**2 if variance_product is None else variance_product)
        # Dividing by the LD score corrects for the repeated counting of correlated variants.
        coefficients = _fit_jackknife_regression(predictors, z_products, 1 / (total_ld * variance))
        intercept = coefficients[0, -1]
        slope = np.mean(predictors @ coefficients[0, :-1]) / np.mean(n * total_ld)
        if variance_product is None:
            expected = max(intercept, 0.5) + max(slope, 0) * n * total_ld
        else:
            expected = intercept + slope * n * total_ld
    return coefficients, expected


def _regress_chi_squares(
    ld_scores: FloatArray, trait: TraitZScores, is_used: BoolArray
) -> tuple[FloatArray, FloatArray]:
    return _regress_on_ld_scores(ld_scores[is_used], trait.z[is_used] ** 2, trait.n[is_used])


def estimate_heritability(ld_scores: FloatArray, trait: TraitZScores) -> dict[str, float]:
    """Estimate the observed-scale heritability of all the variants that have an LD score.

    Args:
        ld_scores: Shape (n_variants,).
        trait: The statistics of the same variants.

    Returns:
        `h2`, its `se`, `intercept`, `intercept_se`, and the `n_variants` in the regression.

    Raises:
        UntestableError: If too few variants are usable, or the LD scores are nearly constant.
    """
    coefficients, _ = _regress_chi_squares(ld_scores[:, None], trait, trait.is_usable)
    h2, se = summarize_jackknife(coefficients[:, 0] * len(ld_scores))
    intercept, intercept_se = summarize_jackknife(coefficients[:, 1])
    return {
        "h2": h2,
        "se": se,
        "intercept": intercept,
        "intercept_se": intercept_se,
        "n_variants": trait.is_usable.sum(),
    }


def estimate_stratified_heritability(
    ld_scores: FloatArray, annotations: BoolArray, trait: TraitZScores
) -> pd.DataFrame:
    """Partition heritability among annotations, which may overlap.

    Args:
        ld_scores: Shape (n_variants, n_annotations).
        annotations: Whether each variant is in each annotation. The first must contain them all.
        trait: The statistics of the same variants.

    Returns:
        One row per annotation after the first: `variant_share`, `h2_share`, `h2_share_se`,
        `enrichment`, `enrichment_se`, and the `neglog10p` of a difference in heritability per
        variant between the annotation and the rest of the genome.

    Raises:
        UntestableError: If too few variants are usable, or the annotations are collinear.
    """
    coefficients, _ = _regress_chi_squares(ld_scores, trait, trait.is_usable)
    overlap_counts = annotations.T.astype(float) @ annotations
    h2 = coefficients[:, :-1] @ overlap_counts
    variant_counts = overlap_counts[0]
    rows = []
    for annotation in range(1, len(variant_counts)):
        h2_share, h2_share_se = summarize_jackknife(h2[:, annotation] / h2[:, 0])
        n_inside = variant_counts[annotation]
        per_variant_inside = h2[:, annotation] / n_inside
        per_variant_outside = (h2[:, 0] - h2[:, annotation]) / (variant_counts[0] - n_inside)
        difference, difference_se = summarize_jackknife(per_variant_inside - per_variant_outside)
        variant_share = n_inside / variant_counts[0]
        enrichment, enrichment_se = h2_share / variant_share, h2_share_se / variant_share
        neglog10p = float(z_to_neglog10p(difference / difference_se))
        rows.append((variant_share, h2_share, h2_share_se, enrichment, enrichment_se, neglog10p))
    names = ["variant_share", "h2_share", "h2_share_se", "enrichment", "enrichment_se", "neglog10p"]
    return pd.DataFrame(rows, columns=names)


def _fit_trait_pair(
    ld_scores: FloatArray, trait_a: TraitZScores, trait_b: TraitZScores
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return jackknife arrays of slope and intercept for each trait, and for their product."""
    is_used = trait_a.is_usable & trait_b.is_usable
    ld_column = ld_scores[:, None]
    coefficients_a, expected_a = _regress_chi_squares(ld_column, trait_a, is_used)
    coefficients_b, expected_b = _regress_chi_squares(ld_column, trait_b, is_used)
    cross_coefficients, _ = _regress_on_ld_scores(
        ld_column[is_used],
        (trait_a.z * trait_b.z)[is_used],
        np.sqrt(trait_a.n * trait_b.n)[is_used],
        expected_a * expected_b,
    )
    return coefficients_a, coefficients_b, cross_coefficients


def estimate_intercepts(
    ld_scores: FloatArray, trait_a: TraitZScores, trait_b: TraitZScores
) -> FloatArray:
    """Estimate the noise variance of each trait's z-scores, and their noise covariance.

    Args:
        ld_scores: Shape (n_variants,).
        trait_a: The first trait's statistics for the same variants.
        trait_b: The second trait's statistics.

    Returns:
        The three intercepts as jackknife arrays, shape (3, 1 + `JACKKNIFE_BLOCKS`).
    """
    return np.array(_fit_trait_pair(ld_scores, trait_a, trait_b))[..., 1]


def estimate_genetic_correlation(
    ld_scores: FloatArray, trait_a: TraitZScores, trait_b: TraitZScores
) -> dict[str, float]:
    """Estimate the genetic correlation of two traits. Sample overlap affects only the intercept.

    Args:
        ld_scores: Shape (n_variants,).
        trait_a: The first trait's statistics for the same variants.
        trait_b: The second trait's statistics, aligned to the same effect alleles.

    Returns:
        `rg` and its `se`, which are NaN unless both heritabilities are positive in every jackknife
        fit; the genetic `covariance` and its `neglog10p`; `intercept`; and `n_variants`.
    """
    coefficients_a, coefficients_b, cross_coefficients = _fit_trait_pair(
        ld_scores, trait_a, trait_b
    )
    slope_a, slope_b = coefficients_a[:, 0], coefficients_b[:, 0]
    cross_slope = cross_coefficients[:, 0]
    rg, se = np.nan, np.nan
    if (slope_a > 0).all() and (slope_b > 0).all():
        rg, se = summarize_jackknife(cross_slope / np.sqrt(slope_a * slope_b))
    covariance, covariance_se = summarize_jackknife(cross_slope * len(ld_scores))
    return {
        "rg": rg,
        "se": se,
        "covariance": covariance,
        "neglog10p": float(z_to_neglog10p(covariance / covariance_se)),
        "intercept": cross_coefficients[0, 1],
        "n_variants": np.sum(trait_a.is_usable & trait_b.is_usable),
    }
