"""The fine-mapping sections of the region, gene, variant and pair pages."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.status import check_analysis_state
from dashboard.components.tables import render_table, select_table_row
from dashboard.components.text import render_callout
from dashboard.core.data import run_query
from dashboard.core.formatting import format_chromosome_axis
from dashboard.core.regions import GenomicRegion
from dashboard.views.finemap.figures import plot_pips
from dashboard.views.finemap.labels import SET_CAPTION, SET_COLUMNS, label_sets
from dashboard.views.finemap.tables import open_locus, open_partner, select_colocalisation
from warehouse.queries import finemap as queries

_NOTABLE_OMITTED_PROBABILITY = 0.05


def render_locus_sets(locus: pd.Series) -> None:
    """Render a locus's credible sets, and their comparisons with other traits and genes.

    Args:
        locus: Its `study`, `trait`, `lead_variant` and `position_unit`.
    """
    st.subheader("Credible sets")
    if not check_analysis_state(locus["study"], "finemap", "credible sets"):
        return
    selection = {"study": locus["study"], "trait": locus["trait"]}
    loci = run_query(queries.LOCI, **selection).set_index("lead_variant")
    if locus["lead_variant"] not in loci.index:
        render_callout("Not analysed.", "This trait is not among the fine-mapped ones.")
        return
    summary = loci.loc[locus["lead_variant"]]
    if pd.notna(summary["reason"]):
        render_callout("Withheld.", f"There are no sets, because {summary['reason']}.", "warn")
        return
    if summary["omitted_probability"] >= _NOTABLE_OMITTED_PROBABILITY:
        message = (
            f"With a probability of {summary['omitted_probability']:.0%}, the causal variant is "
            "one that could not be modelled, and so is in no set."
        )
        render_callout("Incomplete.", message, "warn")
    selection["lead"] = locus["lead_variant"]
    variants = run_query(queries.LOCUS_VARIANTS, **selection)
    x_title = format_chromosome_axis(summary["chrom"], locus["position_unit"])
    render_chart(plot_pips(variants, x_title), "pips", variants)
    sets = run_query(queries.LOCUS_SETS, **selection)
    if sets.empty:
        st.caption("No credible set is both pure and well supported.")
        return
    render_table(label_sets(sets), list(SET_COLUMNS))
    source = "Imported" if summary["basis"] == "imported" else f"Fitted to {summary['basis']}"
    st.caption(f"{source}. {SET_CAPTION}")
    colocalisations = run_query(queries.LOCUS_COLOCALISATIONS, **selection)
    if not colocalisations.empty:
        st.subheader("Colocalisation")
        open_partner(select_colocalisation(colocalisations, "credible_set"))


def render_gene_colocalisations(gene: str) -> None:
    """Render what is compared with the expression of `gene`, or colocalises at its loci."""
    colocalisations = run_query(queries.GENE_COLOCALISATIONS, gene=gene)
    if not colocalisations.empty:
        st.header("Colocalisation")
        open_locus(select_colocalisation(colocalisations, "study", "trait", "lead_variant"))


def render_variant_sets(position: GenomicRegion) -> None:
    """Render the credible sets that hold the variant at `position`, and what colocalises there."""
    sets = run_query(queries.VARIANT_SETS, **position.position_parameters)
    if sets.empty:
        return
    st.header("Credible sets")
    columns = ["study", "trait", "variant", "pip", "set_size"]
    open_locus(select_table_row(sets.assign(set_size=sets["n_variants"]), columns, key="sets"))
    st.caption("The posterior inclusion probability (PIP) is the probability that it is causal.")
    colocalisations = run_query(queries.VARIANT_COLOCALISATIONS, **position.position_parameters)
    if not colocalisations.empty:
        st.subheader("Colocalisation")
        open_partner(select_colocalisation(colocalisations, "study", "trait"))


def render_pair_sets(pair_name: str) -> None:
    """Render whether the variants of the pair `pair_name` lie in their traits' credible sets."""
    variants = run_query(queries.PAIR_VARIANTS, pair=pair_name)
    if variants.empty:
        return
    st.header("Credible sets")
    columns = ["study", "trait", "variant", "membership", "pip"]
    open_locus(select_table_row(variants, columns, key="pair-sets"))
    st.caption(
        "The sets and posterior inclusion probabilities (PIPs) are those of the trait's additive "
        "effects. A variant in a locus but in no set may only tag the causal one, so the verdict "
        "retests the interaction given the most probable variants of the sets."
    )
