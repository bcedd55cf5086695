"""Traits as the units of an analysis that models each one given the genotypes and covariates."""

from collections.abc import Iterable

import pandas as pd

from compute.core.digests import digest_values
from pipelines.analyses.cohort.data import Cohort
from pipelines.framework.analysis import Dependency, UnitScope
from pipelines.framework.kinds import TRAITS


def declare_trait_units(section: str, *dependencies: Dependency) -> UnitScope:
    """Return the scope that `digest_traits` covers.

    Args:
        section: The study key whose `traits` are the units.
        *dependencies: Further ancestors that the analysis digests by trait itself.
    """
    return UnitScope(
        settings=(f"{section}.traits",), dependencies=("cohort", TRAITS, *dependencies)
    )


def digest_traits(cohort: Cohort, traits: Iterable[str], *shared_digests: str) -> dict[str, str]:
    """Return, for each of `traits`, a digest of its values and kind and `cohort`'s covariates.

    Every digest also covers `shared_digests`, which stand for further inputs in the `UnitScope`.
    """
    covariate_digests = [_digest_frame(cohort.covariates), _digest_frame(cohort.sex_covariates)]
    return {
        trait: digest_values(
            cohort.traits[trait].to_numpy(float),
            cohort.kinds[trait],
            *covariate_digests,
            *shared_digests,
        )
        for trait in traits
    }


def _digest_frame(frame: pd.DataFrame) -> str:
    return digest_values(frame.to_numpy(float), *map(str, frame.columns))
