"""Keep ancestry from predicting the class, by stratification and frequency matching.

A forest has no covariates. Subtracting the effect of ancestry would not suit a binary trait, and
would order a trait's tied values by ancestry.
"""

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.stats.covariates import build_covariate_projection, residualize
from compute.stats.transforms import apply_inverse_normal_transform

MAX_ANCESTRY_GROUPS = 20
_SAMPLES_PER_STRATUM = 100  # on average
_K_MEANS_ITERATIONS = 50


def assign_ancestry_groups(values: FloatArray, pcs: FloatArray, strata: IntArray) -> IntArray:
    """Group the samples by the trait value that their ancestry predicts.

    The groups are one-dimensional k-means clusters. Unlike quantile bins, they do not span the gap
    between two discrete populations.

    Args:
        values: The trait, shape (n_samples,), without missing values.
        pcs: Principal components of the genotypes, shape (n_samples, n_pcs).
        strata: Each sample's stratum index, from 0. The groups will subdivide the strata.
    """
    scores = apply_inverse_normal_transform(values)
    scores -= (np.bincount(strata, scores) / np.bincount(strata).clip(1))[strata]
    predictions = scores - residualize(scores, build_covariate_projection(pcs, min_df=1).basis)

    group_count = len(values) // (_SAMPLES_PER_STRATUM * (strata.max() + 1))
    group_count = int(np.clip(group_count, 2, MAX_ANCESTRY_GROUPS))
    centers = np.quantile(predictions, np.linspace(0, 1, group_count))
    for _ in range(_K_MEANS_ITERATIONS):
        nearest = np.searchsorted((centers[1:] + centers[:-1]) / 2, predictions)
        groups = np.unique(nearest, return_inverse=True)[1]
        centers = np.bincount(groups, predictions) / np.bincount(groups)
    return groups


def select_matched_samples(classes: IntArray, groups: IntArray) -> BoolArray:
    """Mark the largest subset in which every group has the overall ratio of the two classes.

    Args:
        classes: Each sample's class, 0 or 1. The first samples of a group and class are kept, so
            the order should be random.
        groups: Each sample's group index.
    """
    is_kept = np.ones(len(classes), bool)
    if len(np.unique(classes)) < 2:
        return is_kept
    counts = np.bincount(2 * groups + classes, minlength=2 * groups.max() + 2).reshape(-1, 2)
    proportions = counts.sum(axis=0) / len(classes)
    quotas = np.rint(np.outer((counts / proportions).min(axis=1), proportions)).astype(int)
    for (group, label), quota in np.ndenumerate(quotas):
        is_kept[np.flatnonzero((groups == group) & (classes == label))[quota:]] = False
    return is_kept
