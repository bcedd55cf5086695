"""The accuracy of genomic prediction within and across families."""

from warehouse.schema.base import ResultTable, column, key
from warehouse.schema.descriptions import TRAIT


class _AccuracyColumns(ResultTable):
    """The columns of one estimate of predictive ability."""

    trait: str = key(TRAIT)
    scheme: str = key(
        "`within_families` if training includes other members of a sample's family, or "
        "`across_families` if its whole family is held out."
    )
    n: int = column("Number of predicted samples.")
    r: float | None = column(
        "Predictive ability: the correlation of held-out predictions with the trait within a "
        "family, given the covariates."
    )
    se: float | None = column("Standard error (SE) of `r`.")


class PredictionAccuracy(_AccuracyColumns, table=True):
    """The cross-validated accuracy of genomic best linear unbiased prediction (GBLUP).

    `r` is the mean over the families, weighted by their size.
    """

    __tablename__ = "prediction_accuracy"

    n_families: int = column("Number of families with more than 10 predicted samples.")
    accuracy: float | None = column(
        "Estimated correlation with the true genetic value: `r` divided by the square root of the "
        "adjusted means' reliability within families. NULL without repeated records."
    )


class PredictionFamilies(_AccuracyColumns, table=True):
    """The same predictive ability in each family with more than 10 predicted samples."""

    __tablename__ = "prediction_families"

    family: str = key("The family's level of `prediction.families`, or `all` without that key.")
