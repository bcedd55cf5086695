"""Tests in which the batch is the unit of replication."""

import numpy as np
from scipy import special

from compute.core.arrays import BoolArray, FloatArray, IntArray


def estimate_batch_contrast(
    values: FloatArray, weights: FloatArray, sampling_variance: FloatArray | float
) -> dict[str, FloatArray]:
    """Test a weighted sum of several terms' means over batches, with Student's t distribution.

    The variance is clustered by batch. This is the paired t test if every batch has every term, and
    Welch's test if no batch has two. Welch's degrees of freedom are too many when a term with few
    batches happens to vary little, so they are capped at their value under equal variances.

    Args:
        values: Shape (n_batches, n_terms, n_statistics), with NaN where a batch lacks a term.
        weights: Shape (n_terms,).
        sampling_variance: The variance of the sum that is due to the sampling of cells. It bounds
            the variance from below, in case the batches agree closely by chance.

    Returns:
        `mean`, `batch_se`, `ci_low`, `ci_high` and `p`, each of shape (n_statistics,). All but the
        first are NaN if a term is in only one batch.
    """
    is_present = np.asarray(~np.isnan(values).all(axis=2))
    counts = is_present.sum(axis=0)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.where(is_present[..., None], values, 0).sum(axis=0) / counts
        deviations = np.where(is_present[..., None], values - means, 0)
        influences = deviations * weights[:, None] / np.sqrt(counts * (counts - 1))
        groups = _group_linked_terms(is_present)
        variances = np.array([(influences[:, terms].sum(1) ** 2).sum(0) for terms in groups])
        group_df = np.array([counts[terms].min() - 1 for terms in groups])[:, None]
        df = np.minimum(
            _compute_satterthwaite_df(variances, group_df),
            _compute_satterthwaite_df(groups @ (weights[:, None] ** 2 / counts), group_df),
        )
    df = np.fmax(df, max(group_df.min(), 1))
    variance = np.maximum(variances.sum(axis=0), sampling_variance)
    se = np.sqrt(np.where((variance > 0) & (counts.min() > 1), variance, np.nan))
    mean, margin = weights @ means, special.stdtrit(df, 0.975) * se
    p = 2 * special.stdtr(df, -np.abs(mean / se))
    return {"mean": mean, "batch_se": se, "ci_low": mean - margin, "ci_high": mean + margin, "p": p}


def _compute_satterthwaite_df(variances: FloatArray, group_df: IntArray) -> FloatArray:
    """Return the degrees of freedom of the sum of `variances` over the groups, on axis 0."""
    return variances.sum(axis=0) ** 2 / (variances**2 / group_df).sum(axis=0)


def _group_linked_terms(is_present: BoolArray) -> BoolArray:
    """Return one mask for each set of terms that shared batches connect."""
    shares_batch = (is_present.T @ is_present) | np.eye(is_present.shape[1], dtype=bool)
    return np.unique(np.linalg.matrix_power(shares_batch, len(shares_batch)), axis=0)
