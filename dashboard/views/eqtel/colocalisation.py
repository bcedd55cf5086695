"""The table of colocalisations, which both eQTL pages show."""

import pandas as pd
import streamlit as st

from dashboard.components.status import check_analysis_state
from dashboard.components.tables import select_table_row
from dashboard.core.navigation import switch_page


def render_colocalisations(study: str, colocalisations: pd.DataFrame, *, show_gene: bool) -> None:
    """Render colocalisations of eQTLs with GWAS loci. Clicking one opens its locus.

    Args:
        study: The expression study's key.
        colocalisations: The rows of `colocalisations` to show.
        show_gene: Whether the table has a column for the gene.
    """
    st.subheader("Colocalisation with GWAS loci")
    if not check_analysis_state(study, "colocalisation", "colocalisations"):
        return
    if colocalisations.empty:
        st.caption(
            "There are none to show. A locus is compared if it is on this build, lies within a "
            "gene's window, and has 10 variants in common with it."
        )
        return
    directions = colocalisations["direction"].map({1: "higher", -1: "lower"})
    columns = ["gene"] if show_gene else []
    columns += ["other_study", "trait", "lead_variant", "credible_set"]
    columns += ["shared", "distinct", "trait_with_expression", "has_lead"]
    table = colocalisations.assign(trait_with_expression=directions)
    row = select_table_row(table, columns, key="coloc")
    if row is not None:
        switch_page(
            "region", study=row["other_study"], trait=row["trait"], variant=row["lead_variant"]
        )
    st.caption(
        "The posterior probability (PP) that one variant causes both (H4), or that two distinct "
        "variants do (H3), assuming one signal in the locus. A direction is given only if PP.H4 is "
        "at least 0.5. A shared variant does not show that the gene causes the trait."
    )
