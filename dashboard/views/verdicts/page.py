"""The interaction page: one interaction's verdict, its checks and the trait by genotype."""

import pandas as pd
import streamlit as st

from dashboard.components.effects import add_effect_units
from dashboard.components.headers import render_trait_header
from dashboard.components.interactions import render_interaction
from dashboard.components.status import check_analysis_state, get_analyses, render_provenance
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import format_term
from dashboard.core.navigation import render_page_link, select_option, switch_page
from dashboard.core.registry import get_method_name, get_methods, list_study_pages
from warehouse.queries import verdicts as queries


def render_interaction_page() -> None:
    """Render the selected interaction, and a table of every interaction of its trait."""
    study, trait = render_trait_header("Interactions", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    analyses = get_analyses(study_key).index
    has_other_interactions = _render_links_to_other_interactions(study_key, analyses)
    if has_other_interactions and "verdicts" not in analyses:
        return
    has_verdicts = check_analysis_state(study_key, "verdicts", "interactions", study_key="pairwise")
    if not has_verdicts or trait is None:
        return
    interactions = run_query(queries.INTERACTIONS, study=study_key, trait=trait["trait"])
    if interactions.empty:
        render_callout("Nothing found.", "No method found an interaction for this trait.", "info")
        return
    interactions["term"] = list(map(format_term, interactions["variants"], interactions["coding"]))
    interactions["fdr"] = interactions["q_value"]
    interaction = _select_interaction(interactions)
    render_interaction(interaction, study["position_unit"])
    render_page_link("pair", "Does it replicate?", id=interaction["interaction_id"])

    st.subheader("Every interaction of this trait")
    columns = ["term", "method", "verdict", "patterns", "n", "effect_alleles", "beta", "se"]
    columns += ["effect_unit", "neglog10p", "fdr"]
    table = add_effect_units(label_verdicts(interactions))
    selected = select_table_row(table, columns, key="findings")
    st.caption(
        "Beta is per unit of the product of the effect alleles' dosages, SE is its standard error, "
        "and FDR is the false discovery rate. Click a row for its checklist above."
    )
    if selected is not None:
        switch_page(
            "interaction", study=study_key, trait=trait["trait"], id=selected["interaction_id"]
        )
    render_provenance(study_key, "verdicts")


def _render_links_to_other_interactions(study: str, analyses: pd.Index) -> bool:
    """Link to methods whose interactions are not between genotypes, and return whether any ran."""
    study_paths = {page.url_path for page in list_study_pages(analyses)}
    has_links = False
    for method in get_methods().values():
        if method.interaction_link_label and method.url_path in study_paths:
            render_page_link(method.url_path, method.interaction_link_label, study=study)
            has_links = True
    return has_links


def _select_interaction(interactions: pd.DataFrame) -> pd.Series:
    labels = {
        row.interaction_id: f"{row.term} ({get_method_name(row.method)})"
        for row in interactions.itertuples()
    }
    with st.sidebar:
        interaction_id = select_option("id", "Interaction", list(labels), format_option=labels.get)
    return interactions.set_index("interaction_id", drop=False).loc[interaction_id]
