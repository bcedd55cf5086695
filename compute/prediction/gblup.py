"""Genomic best linear unbiased prediction (GBLUP), cross-validated within and across families."""

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.core.chunks import Runner
from compute.kinship.matrix import Kinship
from compute.mixed.krylov import solve_conjugate_gradients
from compute.mixed.null import Outcome
from compute.robust.scores import restrict_basis
from compute.stats.covariates import MIN_DF, residualize


def assign_folds_within_families(
    families: IntArray, fold_count: int, rng: np.random.Generator
) -> IntArray:
    """Deal each family's samples at random into `fold_count` folds of nearly equal size.

    Args:
        families: Each sample's family index.
        fold_count: The number of folds.
        rng: The random generator.
    """
    order = np.lexsort((rng.random(len(families)), families))
    return np.argsort(order) % fold_count


def assign_folds_across_families(
    families: IntArray, fold_count: int, rng: np.random.Generator
) -> IntArray:
    """Deal whole `families` at random into `fold_count` folds, using the generator `rng`."""
    return (rng.permutation(families.max() + 1) % fold_count)[families]


def predict_held_out(
    outcome: Outcome, kinship: Kinship, variance_ratio: float, folds: IntArray, runner: Runner
) -> FloatArray:
    """Predict each sample's genetic value from the trait values of the other folds.

    Args:
        outcome: The trait and its covariates, which are fitted in the training samples only.
        kinship: The genetic relationship matrix (GRM).
        variance_ratio: The ratio of genetic to residual variance.
        folds: The fold of each sample of `outcome`.
        runner: Runs the products with the GRM.

    Returns:
        One value per sample of `outcome`, up to the factor `variance_ratio`.
    """
    fold_values, fold_indices = np.unique(folds, return_inverse=True)
    is_training = fold_values[:, None] != folds
    bases = [restrict_basis(outcome.basis, mask) for mask in is_training]

    def project_columns(columns: FloatArray, column_folds: IntArray) -> FloatArray:
        projected = np.zeros_like(columns)
        for column, fold in enumerate(column_folds):
            mask = is_training[fold]
            projected[mask, column] = residualize(columns[mask, column], bases[fold])
        return projected

    def multiply_covariance(columns: FloatArray, column_folds: IntArray) -> FloatArray:
        products = kinship.multiply_vectors(outcome.samples, columns, runner)
        return columns + variance_ratio * project_columns(products, column_folds)

    values = np.tile(outcome.values[:, None], len(bases))
    weights = solve_conjugate_gradients(
        multiply_covariance, project_columns(values, np.arange(len(bases)))
    )
    predictions = kinship.multiply_vectors(outcome.samples, weights, runner)
    return predictions[np.arange(len(folds)), fold_indices]


def correlate_within_families(
    outcome: Outcome, predictions: FloatArray, families: IntArray
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Correlate the predictions with the trait, given the covariates, within each family.

    Args:
        outcome: The trait, with the families among its covariates.
        predictions: From `predict_held_out`.
        families: The family index of each sample of `outcome`.

    Returns:
        The `family`, `n`, `r` and `se` of each family with more than `MIN_DF` samples; and the same
        for their size-weighted mean, whose `se` reflects the differences between families too.
    """
    columns = residualize(np.column_stack([outcome.values, predictions]), outcome.basis)
    grouped = pd.DataFrame(columns).groupby(families)
    r = grouped.corr(min_periods=MIN_DF + 1)[1].xs(0, level=1).dropna()
    n = grouped.size()[r.index]
    rows = pd.DataFrame({"family": r.index, "n": n, "r": r, "se": (1 - r**2) / np.sqrt(n - 1)})
    weights = n / n.sum()
    mean = float(weights @ r)
    variance = np.sum((weights * rows["se"]) ** 2)
    if len(r) > 1:
        variance = max(variance, np.sum((weights * (r - mean)) ** 2) * len(r) / (len(r) - 1))
    return rows, {"n": n.sum(), "n_families": len(r), "r": mean, "se": np.sqrt(variance)}
