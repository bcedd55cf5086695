"""Interactions that were named in advance, or imported from another program."""

from warehouse.schema.base import TEXT_LIST, ResultTable, column, key
from warehouse.schema.descriptions import TRAIT


class Hypotheses(ResultTable, table=True):
    """One row per distinct entry of `hypotheses` and of `imported_interactions`.

    Its test is in `interactions`, and its tests in other studies are in `replications`.
    """

    method: str = key("`hypotheses` or `imported_interactions`.")
    number: int = key("Position in that list, from 1.")
    trait: str = column(TRAIT)
    loci: list[str] = column("Variants, positions or genes, as they were named.", type=TEXT_LIST)
    coding: list[str] = column("Coding of each, as in `interactions`.", type=TEXT_LIST)
    effect_alleles: list[str] | None = column(
        "Alleles to which the claim refers; NULL if it does not state them.", type=TEXT_LIST
    )
    allele_sign: int | None = column(
        "Factor, 1 or -1, that converts `interactions.beta` to `effect_alleles`; NULL if untested."
    )
    direction: int | None = column("Expected sign of the effect, 1 or -1; NULL for either.")
    claimed_beta: float | None = column("Effect, or log odds ratio, that the claim states.")
    claimed_neglog10p: float | None = column("-log10 p that the claim states.")
    interaction_id: str | None = column("ID in `interactions`; NULL if it could not be tested.")
    power: float | None = column(
        "Power of the test at the corrected threshold: for `claimed_beta`, or else for an "
        "interaction that explains 1% of the residual variance."
    )
    detectable_beta: float | None = column("Absolute effect at which the test has 80% power.")
    detectable_variance: float | None = column(
        "Proportion of the residual variance, explained by the interaction, at which the test has "
        "80% power."
    )
    reason: str | None = column("Reason why it is not tested in this study.")
