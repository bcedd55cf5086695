"""The reported test of a pair: the product of its dosages, given both and the covariates."""

from dataclasses import astuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from compute.core.arrays import BoolArray, DosageArray, FloatArray, IntArray
from compute.core.errors import UntestableError
from compute.genotypes.blocks import read_dosages
from compute.genotypes.coding import dichotomize_genotypes, encode_additive
from compute.genotypes.source import GenotypeSource
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import WholeGenomeNullModel
from compute.terms.regression import (
    Effect,
    ResidualizedTerm,
    compute_whitening,
    extend_basis,
    fit_last_predictor,
    fit_term_in_mixed_model,
)

MAX_LIMITED_SAMPLES = 60


def fit_pairs(source: GenotypeSource, model: WholeGenomeNullModel, pairs: IntArray) -> pd.DataFrame:
    """Test each pair's interaction exactly, among the samples that have both calls.

    Args:
        source: The genotypes.
        model: The trait's null model.
        pairs: Variant indices, shape (n_pairs, 2).

    Returns:
        One row per pair, with `beta`, `se`, `neglog10p` (NaN if it is untestable), `a`, `b`, `n`
        (the samples with both calls) and `carriers` (as `count_smallest_cell` defines it).
    """
    outcome = model.null_model.outcome
    variants, rows = np.unique(pairs, return_inverse=True)
    rows_a, rows_b = rows.reshape(-1, 2).T
    dosages = read_dosages(source, variants, outcome.samples)
    centred, is_missing = encode_additive(dosages), np.isnan(dosages)
    products = centred[rows_a] * centred[rows_b]
    is_incomplete = is_missing[rows_a] | is_missing[rows_b]
    sample_counts = len(outcome.samples) - is_incomplete.sum(axis=1)

    if model.apply_inverse is None and not outcome.is_binary:
        predictors = [centred[rows_a], centred[rows_b], products]
        effects = _fit_least_squares(model, predictors, is_incomplete, sample_counts)
    else:
        stacked = np.vstack([centred, products])
        pair_terms = np.column_stack([rows_a, rows_b, len(centred) + np.arange(len(pairs))])
        lacks_calls = is_incomplete.any(axis=1)
        effects = np.empty((len(pairs), 3))
        if lacks_calls.any():
            effects[lacks_calls] = _fit_weighted_subsets(
                model, stacked[pair_terms[lacks_calls]], ~is_incomplete[lacks_calls]
            )
        if not lacks_calls.all():
            used_rows, terms = np.unique(pair_terms[~lacks_calls], return_inverse=True)
            effects[~lacks_calls] = _fit_weighted(model, stacked[used_rows], terms.reshape(-1, 3))
    effects[:, 2] = limit_small_sample_evidence(effects[:, 2], 1.0, sample_counts, outcome)
    return pd.DataFrame(effects, columns=["beta", "se", "neglog10p"]).assign(
        a=pairs[:, 0],
        b=pairs[:, 1],
        n=sample_counts,
        carriers=_count_smallest_cells(dosages, rows_a, rows_b, ~is_incomplete),
    )


def limit_small_sample_evidence(
    neglog10p: FloatArray, df: FloatArray | float, sample_counts: IntArray, outcome: Outcome
) -> FloatArray:
    """Limit F tests in few samples to the significance that two-valued residuals would allow.

    Selective genotyping leaves bimodal residuals. A term then fits their signs by chance far more
    often than the F distribution implies. The limit is the large-deviation rate of the correlation
    between a term and random signs. Weak correlations keep their p-value.

    Args:
        neglog10p: Each pair's -log10 p. Only pairs with up to `MAX_LIMITED_SAMPLES` are changed.
        df: The degrees of freedom of the tested terms.
        sample_counts: Each pair's number of samples with both calls.
        outcome: The trait. A binary trait's tests are not changed.
    """
    is_small = (sample_counts <= MAX_LIMITED_SAMPLES) & np.isfinite(neglog10p)
    if outcome.is_binary or not is_small.any():
        return neglog10p
    df = np.broadcast_to(df, neglog10p.shape)[is_small]
    main_effect_count = np.where(df > 1, 4, 2)
    null_df = np.maximum(
        sample_counts[is_small] - outcome.basis.shape[1] - main_effect_count, df + 1
    )
    r = np.sqrt(1 - special.betaincinv((null_df - df) / 2, df / 2, 10 ** -neglog10p[is_small]))
    chi2 = null_df * (special.xlog1py(1 + r, r) + special.xlog1py(1 - r, -r))
    limited = neglog10p.copy()
    limited[is_small] = np.minimum(neglog10p[is_small], -np.log10(special.chdtrc(df, chi2)))
    return limited


def _fit_least_squares(
    model: WholeGenomeNullModel,
    predictors: list[FloatArray],
    is_incomplete: BoolArray,
    sample_counts: IntArray,
) -> FloatArray:
    """Fit the last of three (n_pairs, n_samples) predictors, on each pair's complete samples."""
    basis = model.null_model.basis
    n_pairs, (n_samples, rank) = len(sample_counts), basis.shape
    trait = np.broadcast_to(model.residuals, is_incomplete.shape)
    columns = np.stack([*predictors, trait], axis=1)
    covariate_gram = np.tile(np.eye(rank), (n_pairs, 1, 1))
    if is_incomplete.any():
        columns *= ~is_incomplete[:, None]
        dropped = sparse.csr_array(is_incomplete.astype(float))
        for covariate in range(rank):
            covariate_gram[:, covariate] -= dropped @ (basis * basis[:, [covariate]])
    cross_products = (columns.reshape(-1, n_samples) @ basis).reshape(n_pairs, -1, rank)
    gram = np.block([[covariate_gram, cross_products.mT], [cross_products, columns @ columns.mT]])
    return fit_last_predictor(gram, sample_counts)


def _fit_weighted(
    model: WholeGenomeNullModel, predictors: FloatArray, pair_terms: IntArray
) -> FloatArray:
    """Fit pairs without missing calls under a mixed or a binary model.

    Args:
        model: The trait's null model.
        predictors: Shape (n_predictors, n_samples).
        pair_terms: Shape (n_pairs, 3): the rows of each pair's two variants and their product.
    """
    null_model = model.null_model
    weighted = null_model.weight_and_residualize(predictors.T)
    solved = model.solve(weighted)
    if null_model.outcome.is_binary:
        effects = [
            fit_term_in_mixed_model(model, predictors[terms].T, solved[:, terms])[0]
            for terms in pair_terms
        ]
        return np.array([astuple(effect) for effect in effects])
    terms_and_trait = np.column_stack([pair_terms, np.full(len(pair_terms), -1)])
    left = np.vstack([weighted.T, null_model.residuals])[terms_and_trait]
    right = np.vstack([solved.T, model.residuals])[terms_and_trait]
    return fit_last_predictor(left @ right.mT, null_model.outcome.df)


def _fit_weighted_subsets(
    model: WholeGenomeNullModel, predictors: FloatArray, is_complete: BoolArray
) -> FloatArray:
    """Fit pairs that have missing calls under a mixed or a binary model.

    Which samples are typed can depend on the trait, as in selective genotyping. The covariate
    effects and the residual variance are therefore estimated again among each pair's samples. The
    others inform only the polygenic effect. Without one, this is the complete-case regression.

    Args:
        model: The trait's null model.
        predictors: Shape (n_pairs, 3, n_samples): both variants and their product.
        is_complete: Shape (n_pairs, n_samples): whether a sample has both calls.
    """
    null_model = model.null_model
    n_pairs, n_samples = is_complete.shape
    weighted = np.empty(predictors.shape)
    residuals, residual_dfs = np.empty(is_complete.shape), np.empty(n_pairs, np.int64)
    for pair, is_kept in enumerate(is_complete):
        columns = np.vstack([predictors[pair] * null_model.root_weights, model.residuals]) * is_kept
        dropped = null_model.basis[~is_kept]
        whitening = compute_whitening(np.eye(dropped.shape[1]) - dropped.T @ dropped)
        coefficients = columns @ null_model.basis @ whitening @ whitening.T
        columns -= coefficients @ null_model.basis.T * is_kept
        weighted[pair], residuals[pair] = columns[:3], columns[3]
        residual_dfs[pair] = is_kept.sum() - whitening.shape[1]
    solved = model.solve(weighted.reshape(-1, n_samples).T).T.reshape(weighted.shape)
    information, squares = weighted @ solved.mT, weighted @ weighted.mT

    if null_model.outcome.is_binary:
        mixed_variances, independent_variances = (
            np.linalg.pinv(matrices, 1e-9)[:, -1, -1] for matrices in (information, squares)
        )
        ratios = np.maximum(mixed_variances / np.maximum(independent_variances, 1e-300), 1)
        effects = [
            _fit_logistic_subset(model, *pair)
            for pair in zip(predictors, is_complete, ratios, strict=True)
        ]
        return np.array([astuple(effect) for effect in effects])
    scores = weighted @ model.residuals
    explained, independently_explained = (
        np.vecdot(scores, np.matvec(np.linalg.pinv(matrices, 1e-9), scores))
        for matrices in (information, squares)
    )
    # The subset's part of the generalized sum of squares. The first estimate can be near 0 in a
    # small subset, and the second assumes that all samples have the same leverage.
    residual_squares = np.maximum(np.vecdot(residuals, residuals), 1e-300)
    scale = null_model.residuals @ model.residuals / (model.residuals @ model.residuals)
    total = np.maximum(residuals @ null_model.residuals, scale * residual_squares)
    # Subtracting `explained` from it could leave less than nothing, unlike the proportion.
    rss = explained + total * (1 - independently_explained / residual_squares)
    gram = np.block([[information, scores[:, :, None]], [scores[:, None], rss[:, None, None]]])
    return fit_last_predictor(gram, residual_dfs)


def _fit_logistic_subset(
    model: WholeGenomeNullModel, predictors: FloatArray, is_kept: BoolArray, variance_ratio: float
) -> Effect:
    """Test the last row of `predictors` among the samples in `is_kept`."""
    outcome, kept_count = model.null_model.outcome, is_kept.sum()
    cases = outcome.values[is_kept]
    if kept_count == 0 or np.ptp(cases) == 0:
        return Effect()
    intercept = np.full((kept_count, 1), kept_count**-0.5)
    basis = extend_basis(intercept, np.hstack([outcome.basis, predictors[:-1].T])[is_kept])
    offset = np.broadcast_to(model.null_model.offset, is_kept.shape)[is_kept]
    try:
        term = ResidualizedTerm.from_predictor(basis, predictors[-1, is_kept])
        return term.fit_logistic(cases, offset, variance_ratio)
    except UntestableError:
        return Effect()


def _count_smallest_cells(
    dosages: DosageArray, rows_a: IntArray, rows_b: IntArray, is_complete: BoolArray
) -> IntArray:
    """Count the samples in the smallest cell of each pair's dichotomized 2 x 2 table."""
    is_upper = dichotomize_genotypes(dosages)
    cell_sizes = []
    for class_a in (is_upper[rows_a], ~is_upper[rows_a]):
        for class_b in (is_upper[rows_b], ~is_upper[rows_b]):
            cell_sizes.append((class_a & class_b & is_complete).sum(axis=1))
    return np.min(cell_sizes, axis=0)
