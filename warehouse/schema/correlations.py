"""Genetic correlations between the traits of different studies."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import TRAIT


class CrossStudyCorrelations(ResultTable, table=True):
    """One row per trait of a study with `ldsc` and scanned trait of another study of its species.

    The estimates come from cross-trait LD-score regression on this study's LD scores.
    """

    __tablename__ = "cross_study_correlations"

    trait: str = key(TRAIT)
    other_study: str = key("Key of the other study.")
    other_trait: str = key("Trait name in the other study.")
    rg: float | None = column(
        "Genetic correlation; NULL unless both heritabilities are clearly above 0."
    )
    se: float | None = column("Standard error (SE) of `rg`.")
    covariance: float | None = column("Genetic covariance of the standardised traits.")
    neglog10p: float | None = column("-log10 p for a genetic covariance of 0.")
    intercept: float | None = column(
        "Regression intercept, which differs from 0 when the studies share samples."
    )
    n_variants: int | None = column("Number of variants in the regression.")
    reason: str | None = column("Reason why `rg` is NULL.")
