"""Tests of a variant's interaction with the environments in which each sample was recorded.

Each sample contributes one slope of its own records, so those may be correlated in any way.
"""

import numpy as np

from compute.core.arrays import FloatArray
from compute.robust.scan import RobustTest
from compute.robust.scores import fit_independent_null, fit_weighted_null
from compute.stats.records import TraitRecords


def list_environment_contrasts(records: TraitRecords) -> dict[str | None, FloatArray]:
    """Return each contrast's score for each environment of `records`.

    Returns:
        By its name, each environment's indicator; and for None, the environmental index, which is
        the environments' effects. Two environments have only one contrast, the second's indicator.
    """
    names = records.environment_names
    indicators: dict[str | None, FloatArray] = dict(zip(names, np.eye(len(names)), strict=True))
    if len(names) <= 2:
        return {name: indicators[name] for name in names[1:]}
    return {None: records.environment_effects} | indicators


def fit_environment_test(
    records: TraitRecords, environment_scores: FloatArray, covariates: FloatArray
) -> RobustTest:
    """Return the test of how a variant's effect changes per unit of an environment's score.

    Args:
        records: A trait's repeated records.
        environment_scores: One value per environment.
        covariates: Shape (n_samples, n_covariates). Their effects may differ by environment.

    Raises:
        UntestableError: If too few samples have records at several scores.
    """
    slopes, precisions = records.compute_slopes(environment_scores)
    outcome = fit_independent_null(slopes, covariates).outcome
    precisions = precisions[outcome.samples]
    # True slopes vary too, which limits the weight of a sample with many records.
    return RobustTest(fit_weighted_null(outcome, precisions / (precisions + precisions.mean())))
