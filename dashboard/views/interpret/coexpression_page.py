"""The co-expression page: each condition's network, and the changes between two conditions."""

import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_study_header
from dashboard.components.status import check_analysis_state, render_provenance, render_study_notes
from dashboard.components.tables import render_table
from dashboard.components.text import render_label
from dashboard.core.data import run_query
from dashboard.views.interpret.circular_figures import plot_coexpression_network
from warehouse.queries import interpret as queries


def render_coexpression_page() -> None:
    """Render the selected study's co-expression networks and their differences."""
    study = render_study_header("Co-expression", "Networks")["study"]
    if not check_analysis_state(
        study, "coexpression", "co-expression networks", study_key="interpret"
    ):
        return
    _render_networks(study)
    _render_pair_connectivities(study)
    _render_connectivity_changes(study)
    overlaps = run_query(queries.MODULE_OVERLAPS, study=study)
    if not overlaps.empty:
        st.subheader("Modules that the conditions share")
        render_table(overlaps, ["module_a", "module_b", "n_genes", "neglog10p"])
    render_study_notes(study, "coexpression")
    render_provenance(study, "coexpression")


def _render_networks(study: str) -> None:
    modules = run_query(queries.COEXPRESSION_MODULES, study=study)
    edges = run_query(queries.COEXPRESSION_EDGES, study=study)
    genes = run_query(queries.COEXPRESSION_GENES, study=study)
    columns = st.columns(2, gap="large")
    for index, condition in enumerate(modules["condition"].unique()[: len(columns)]):
        with columns[index]:
            render_label(condition)
            if not edges.empty:
                condition_edges = edges[edges["condition"] == condition]
                condition_genes = genes[genes["condition"] == condition]
                figure = plot_coexpression_network(
                    condition_edges, condition_genes, edges["weight"].max()
                )
                render_chart(figure, f"network-{index}", condition_edges)
            condition_modules = modules[modules["condition"] == condition]
            render_table(condition_modules, ["module", "n_genes", "hub", "label", "fdr"])
    if not modules.empty:
        st.caption(
            "Hub genes and candidate genes, coloured by module. Module 0 holds the unassigned "
            "genes. Orange edges join candidate pairs: genes that the study names, or that map to "
            "the variants of a reported interaction, whatever its verdict. These gene pairs have "
            "not been tested for an interaction."
        )


def _render_pair_connectivities(study: str) -> None:
    pairs = run_query(queries.PAIR_CONNECTIVITIES, study=study)
    if pairs.empty:
        return
    st.subheader("Connectivity of candidate pairs")
    columns = ["gene_a", "gene_b", "condition", "adjacency", "rank_p"]
    render_table(pairs.assign(adjacency=pairs["weight"]), columns)
    st.caption(
        "The rank is the proportion of all gene pairs in that network with at least this "
        "adjacency. It is not corrected for the number of candidate pairs."
    )


def _render_connectivity_changes(study: str) -> None:
    changes = run_query(queries.CONNECTIVITY_CHANGES, study=study)
    if changes.empty:
        return
    st.subheader("Change in connectivity of candidate pairs")
    pair_columns = ["gene_a", "gene_b", "weight_a", "weight_b"]
    render_table(changes, [*pair_columns, "change", "rank_p", "permutation_p", "fdr"])
    st.caption(
        "From the first condition (a) to the second (b), in z-scores. The rank among all pairs is "
        "the paper's statistic. Only the permutation test accounts for sampling error."
    )
