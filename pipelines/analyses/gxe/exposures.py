"""Resolve the names in `gxe.exposures`."""

from dataclasses import dataclass

import pandas as pd

from pipelines.analyses.cohort.data import Cohort
from warehouse.common.errors import InterlociError

ENVIRONMENT = "environment"  # the exposure that stands for the environments of repeated records
MAX_LEVELS = 50  # each level of a category, and each environment, is a scan of its own
MIN_LEVEL_SAMPLES = 10  # a rarer level is not scanned, and its name is not published


@dataclass(frozen=True)
class Exposures:
    """The exposures of a study.

    Attributes:
        values: One column per numeric exposure or tested level, and one row per sample.
        variables: By column of `values`, the variable that it comes from.
        has_environments: Whether the environments of repeated records are tested too.
    """

    values: pd.DataFrame
    variables: dict[str, str]
    has_environments: bool


def resolve_exposures(cohort: Cohort, requested: list[str] | None) -> Exposures:
    """Find the `requested` exposures among all the covariates and traits of `cohort`.

    The default is the environments of repeated records.

    Raises:
        InterlociError: If an exposure does not exist, or is a category with unusable levels.
    """
    has_environments = any(rows[ENVIRONMENT].nunique() > 1 for rows in cohort.records.values())
    if requested is None and not has_environments:
        raise InterlociError(
            "`gxe.exposures` is needed, since no trait has records in several environments. List "
            "covariates or traits, as in `exposures: [smoking]`."
        )
    names = list(dict.fromkeys(requested or [ENVIRONMENT]))
    has_environments = has_environments and ENVIRONMENT in names
    columns, variables = dict[str, pd.Series](), dict[str, str]()
    for name in names:
        if not (has_environments and name == ENVIRONMENT):
            encoded = _encode_exposure(name, cohort)
            columns |= encoded
            variables |= dict.fromkeys(encoded, name)
    return Exposures(pd.DataFrame(columns, cohort.traits.index), variables, has_environments)


def _encode_exposure(name: str, cohort: Cohort) -> dict[str, pd.Series]:
    """Return a number as it is, and a category as one indicator per level that is tested."""
    values = cohort.get_variable("gxe.exposures", name)
    if pd.api.types.is_numeric_dtype(values):
        return {name: values}
    counts = values.value_counts().sort_index()
    levels = counts.index[counts >= MIN_LEVEL_SAMPLES]
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InterlociError(
            f"`gxe.exposures`: `{name}` has {len(levels)} level(s) with {MIN_LEVEL_SAMPLES} or "
            f"more samples, and needs 2 to {MAX_LEVELS}. Merge levels, or make it a number."
        )
    tested_levels = levels[1:] if len(counts) == 2 else levels
    return {
        f"{name}={level}": (values == level).astype(float).mask(values.isna())
        for level in tested_levels
    }
