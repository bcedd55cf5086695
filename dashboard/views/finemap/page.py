"""The fine-mapping page: one trait's credible sets, and what they colocalise with."""

import streamlit as st

from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    render_comparison_state,
    render_provenance,
    render_skipped_trait,
)
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count
from dashboard.views.finemap.labels import SET_CAPTION, SET_COLUMNS, label_sets
from dashboard.views.finemap.tables import open_locus, open_partner, select_colocalisation
from warehouse.queries import finemap as queries

_NO_SET_REASON = "no set is both pure and well supported"


def render_finemap_page() -> None:
    """Render the selected trait's credible sets, its loci without one, and its colocalisations."""
    study, trait = render_trait_header("Fine-mapping", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "finemap", "credible sets") or trait is None:
        return
    selection = {"study": study_key, "trait": trait["trait"]}
    loci = run_query(queries.LOCI, **selection)
    if loci.empty:
        render_skipped_trait(study_key, "finemap", trait["trait"])
        return
    sets = run_query(queries.TRAIT_SETS, **selection)
    render_metrics(
        {
            "Loci": format_count(len(loci)),
            "Credible sets": format_count(len(sets)),
            "Sets of one variant": format_count((sets["n_variants"] == 1).sum()),
            "Loci withheld": format_count(loci["reason"].count()),
        }
    )
    if not sets.empty:
        st.header("Credible sets")
        columns = ["lead_variant", "nearest_gene", *SET_COLUMNS]
        open_locus(select_table_row(label_sets(sets), columns, key="sets"))
        st.caption(f"{SET_CAPTION} Click a set to see its locus.")
    unresolved = loci[loci["n_sets"] == 0].fillna({"reason": _NO_SET_REASON})
    if not unresolved.empty:
        st.header("Loci without a set")
        open_locus(select_table_row(unresolved, ["lead_variant", "chrom", "reason"], key="loci"))

    st.header("Colocalisation")
    render_comparison_state(f"colocalisation: {study_key}")
    colocalisations = run_query(queries.TRAIT_COLOCALISATIONS, **selection)
    if colocalisations.empty:
        st.caption("No set probably shares its variant with another fine-mapped trait or a gene.")
    else:
        open_partner(select_colocalisation(colocalisations, "lead_variant", "credible_set"))
    render_provenance(study_key, "finemap")
