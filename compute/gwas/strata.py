"""Null models within strata of the samples, and the test of a difference between strata."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.gwas.traits import TraitScanModels
from compute.stats.pvalues import chi2_to_neglog10p


def split_traits_by_stratum(
    models: TraitScanModels, trait_indices: Sequence[int], strata: IntArray, stratum_count: int
) -> FloatArray:
    """Return each trait within each stratum, on the scale that all its samples were tested on.

    Separate transforms would make equal effects differ between the strata.

    Args:
        models: The traits' models in all samples.
        trait_indices: The keys of those models that are to be split.
        strata: Each sample's stratum, or -1 if it is unknown.
        stratum_count: The number of strata.

    Returns:
        Shape (n_samples, len(trait_indices) * stratum_count), by trait and then by stratum.
    """
    columns = np.full((len(strata), len(trait_indices)), np.nan)
    for column, trait_index in enumerate(trait_indices):
        outcome = models.autosomal.models.fitted[trait_index].outcome
        columns[outcome.samples, column] = outcome.values
    is_member = strata[:, None] == np.arange(stratum_count)
    return np.where(is_member[:, None], columns[..., None], np.nan).reshape(len(strata), -1)


def enable_residual_corrections(models: TraitScanModels) -> TraitScanModels:
    """Return untransformed `models` with the corrections for non-normal and unequal residuals."""
    sex_linked = models.sex_linked and replace(models.sex_linked, corrects_residuals=True)
    return TraitScanModels(replace(models.autosomal, corrects_residuals=True), sex_linked)


def compare_strata(rows: pd.DataFrame, is_pair: Mapping[int, bool]) -> pd.DataFrame:
    """Test whether each variant has one effect in all strata, by Cochran's Q.

    The strata's estimates are taken to be independent. Relatives in different strata correlate
    them positively, which makes the test conservative.

    Args:
        rows: Estimates with `variant`, `trait` and `stratum` (indices), `eaf`, `n`, `beta`, `se`.
        is_pair: By trait, whether it has exactly two strata.

    Returns:
        One row per variant and trait with several strata: `eaf`, `n`, `n_strata`, `neglog10p` and,
        for a pair, the `beta` and `se` of the later stratum minus the earlier.
    """
    keys = ["variant", "trait"]
    rows = rows[rows.duplicated(keys, keep=False)].sort_values([*keys, "stratum"])
    is_first = ~rows.duplicated(keys).to_numpy()
    starts, groups = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    beta, se, eaf, n = (rows[name].to_numpy(float) for name in ("beta", "se", "eaf", "n"))
    pooled = np.bincount(groups, beta / se**2) / np.bincount(groups, se**-2)
    q, stratum_counts = (
        np.bincount(groups, ((beta - pooled[groups]) / se) ** 2),
        np.bincount(groups),
    )
    neglog10p = np.zeros(len(q))
    for count in np.unique(stratum_counts):
        neglog10p[stratum_counts == count] = chi2_to_neglog10p(
            q[stratum_counts == count], count - 1
        )
    results = rows.iloc[starts][keys].reset_index(drop=True)
    has_difference = results["trait"].map(is_pair).to_numpy(bool)
    return results.assign(
        eaf=np.bincount(groups, eaf * n) / np.bincount(groups, n),
        n=np.bincount(groups, n).astype(int),
        n_strata=stratum_counts,
        beta=np.where(has_difference, beta[starts + 1] - beta[starts], np.nan),
        se=np.where(has_difference, np.hypot(se[starts + 1], se[starts]), np.nan),
        neglog10p=neglog10p,
    )
