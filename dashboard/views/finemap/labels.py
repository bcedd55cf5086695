"""Directions of effect in words, for the tables of credible sets and colocalisations."""

import pandas as pd

SET_COLUMNS = (
    *("credible_set", "top_variant", "allele_effect", "pip"),
    *("set_size", "purity", "log10_bf"),
)
SET_CAPTION = (
    "A credible set holds one causal variant with a probability of at least 95%. The posterior "
    "inclusion probability (PIP) is the probability that the top variant is causal. Purity is the "
    "smallest absolute correlation between two variants of the set."
)
COLOCALISATION_COLUMNS = ("partner", "partner_study", "pp_h4", "pp_h3", "partner_effect")
COLOCALISATION_CAPTION = (
    "The posterior probability (PP) that two signals share one causal variant (H4), or have "
    "distinct ones (H3). A direction is given only if PP.H4 is at least 0.5. A shared variant does "
    "not show that one trait or gene causes the other."
)


def label_sets(sets: pd.DataFrame) -> pd.DataFrame:
    """Return `sets`, rows of `finemap_sets`, with the `SET_COLUMNS`."""
    verbs = sets["direction"].map({1: " raises it", -1: " lowers it"}).astype("str")
    return sets.assign(
        top_variant=sets["variant"],
        set_size=sets["n_variants"],
        allele_effect=sets["effect_allele"].astype("str") + verbs,
    )


def label_colocalisations(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows`, from a query of colocalisations, with the `COLOCALISATION_COLUMNS`."""
    directions = rows["direction"].map({1: "higher", -1: "lower"}).astype("str")
    subjects = rows["partner"].mask(rows["partner_kind"] == "gene", "expression").astype("str")
    return rows.assign(partner_effect=directions + " " + subjects)
