"""Repeated records of traits, such as plots, replicates or visits."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import SAMPLE, TRAIT

_ENVIRONMENT = "Environment: the record's values in the columns that `environment` names."


class TraitRepeatability(ResultTable, table=True):
    """The variance components of each trait that has repeated records, by the method of moments.

    A component with fewer than 10 degrees of freedom is NULL.
    """

    __tablename__ = "trait_repeatability"

    trait: str = key(TRAIT)
    n: int = column("Number of matched samples with a record.")
    n_records: int = column("Number of their records.")
    n_environments: int = column("Number of environments.")
    sample_variance: float | None = column("Variance between samples, in squared trait units.")
    residual_variance: float | None = column(
        "Variance between a sample's records, given the environments' effects. It is the sum of "
        "the gene-by-environment variance and `error_variance`."
    )
    error_variance: float | None = column("Variance between a sample's records in one environment.")
    reliability: float | None = column(
        "Proportion of the adjusted means' variance that is between samples. For inbred lines it "
        "is the broad-sense heritability on an entry-mean basis."
    )


class TraitEnvironments(ResultTable, table=True):
    """One row per trait and environment that has at least 5 matched samples."""

    __tablename__ = "trait_environments"

    trait: str = key(TRAIT)
    environment: str = key(_ENVIRONMENT)
    n: int = column("Number of samples with a record in the environment.")
    mean: float | None = column("Mean over those samples, in the trait's units.")
    sd: float | None = column("Standard deviation (SD) among them.")
    correlation: float | None = column(
        "Correlation of their values here with their adjusted means in the other environments; "
        "NULL for fewer than 10 samples."
    )


class Records(PrivateTable, table=True):
    """Every repeated record of a trait. `private.phenotypes` has the samples' adjusted means."""

    trait: str = key(TRAIT)
    record: int = key("Index of the record's row in the file, from 0.")
    sample: str = column(SAMPLE)
    environment: str = column(_ENVIRONMENT)
    value: float = column("Recorded value.")
