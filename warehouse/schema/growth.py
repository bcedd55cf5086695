"""Logistic growth curves, a / (1 + b exp(-r t)), and their differences between genotypes."""

from warehouse.schema.base import NUMBER_LIST, TEXT_LIST, PrivateTable, ResultTable, column, key
from warehouse.schema.descriptions import SAMPLE, TRAIT

_CURVE = "The `name` of the repeated measurement."
_TIMES = "Evenly spaced time points."
_GROWTH_RATE = "Relative growth rate."
_MIDPOINT = "Time at which the curve reaches half of its asymptote."


class GrowthFits(ResultTable, table=True):
    """One row per repeated measurement, with the curve fitted to its mean at each time."""

    __tablename__ = "growth_fits"

    curve: str = key(_CURVE)
    n: int = column("Number of samples with a fitted curve.")
    first_time: float = column("The 1st percentile of the measurement times.")
    last_time: float = column("The 99th percentile of the measurement times.")
    median_r2: float = column(
        "Median over samples of the proportion of variance that the sample's curve explains."
    )
    a: float | None = column("Asymptote; NULL if growth has not begun to level off.")
    b: float | None = column(
        "The parameter exp(r * midpoint), with time measured from the first time point if 0 is "
        "far from the data."
    )
    r: float | None = column(_GROWTH_RATE)
    midpoint: float | None = column(_MIDPOINT)


class GrowthCurves(ResultTable, table=True):
    """Mean curves by genotype, at up to three variants that iFORM selected for a growth trait."""

    __tablename__ = "growth_curves"

    trait: str = key(TRAIT)
    combination: int = key(
        "Number of the genotype combination, from 1 (the fewest effect alleles) up to 8."
    )
    variants: list[str] = column("Variant IDs.", type=TEXT_LIST)
    genotypes: list[str] = column("Genotypes of each variant in this combination.", type=TEXT_LIST)
    n: int = column("Number of samples, which is at least 5.")
    times: list[float] = column(_TIMES, type=NUMBER_LIST)
    means: list[float] = column(
        "Mean of the samples' fitted curves at each time point.", type=NUMBER_LIST
    )
    errors: list[float] = column("Standard error (SE) of each mean.", type=NUMBER_LIST)


class GrowthEffects(ResultTable, table=True):
    """The curves of `growth_curves`, decomposed into main effects and interactions.

    An effect is the mean over combinations of the curve times one sign per variant in the term. The
    sign is positive for the genotype class with fewer effect alleles.
    """

    __tablename__ = "growth_effects"

    trait: str = key(TRAIT)
    term: int = key("Term number, from 1 up to 7: main effects, then pairs, then the triple.")
    variants: list[str] = column("Variants in the term.", type=TEXT_LIST)
    times: list[float] = column(_TIMES, type=NUMBER_LIST)
    effects: list[float] = column("Effect at each time point.", type=NUMBER_LIST)
    errors: list[float] = column("Standard error (SE) of each effect.", type=NUMBER_LIST)


class GrowthParameters(PrivateTable, table=True):
    """The parameters of each sample's curve, a / (1 + exp(-r (t - midpoint))).

    A fit that stopped at a parameter bound is included.
    """

    __tablename__ = "growth_parameters"

    curve: str = key(_CURVE)
    sample: str = key(SAMPLE)
    a: float = column("Asymptote of the curve.")
    r: float = column(_GROWTH_RATE)
    midpoint: float = column(_MIDPOINT)
    r2: float = column(
        "Proportion of the variance of the sample's measurements that the curve explains."
    )
