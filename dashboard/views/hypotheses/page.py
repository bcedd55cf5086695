"""The hypotheses page: each claimed interaction's test here, its power and its replication."""

import pandas as pd
import streamlit as st

from dashboard.components.effects import add_effect_units
from dashboard.components.headers import render_study_header
from dashboard.components.status import (
    check_analysis_state,
    get_analyses,
    render_comparison_state,
    render_provenance,
)
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_list, format_term
from dashboard.core.navigation import switch_page
from dashboard.core.registry import get_method_name
from warehouse.queries import hypotheses as queries

_METHODS = ("hypotheses", "imported_interactions")
_MAX_REASONS = 5


def render_hypotheses_page() -> None:
    """Render each list of the selected study, and then the tests in other studies."""
    study = render_study_header("Hypotheses", "Claimed interactions")["study"]
    methods = [method for method in _METHODS if method in get_analyses(study).index]
    hypotheses = run_query(queries.HYPOTHESES, study=study)
    for method in methods or _METHODS[:1]:
        if len(methods) > 1:
            st.header(get_method_name(method))
        if check_analysis_state(study, method, "tests of named interactions"):
            _render_list(method, hypotheses[hypotheses["method"] == method])
            render_provenance(study, method)
    _render_replications(study)


def _render_list(method: str, hypotheses: pd.DataFrame) -> None:
    is_tested = hypotheses["n"].fillna(0) > 0
    render_metrics(
        {
            "Claimed": format_count(len(hypotheses)),
            "Tested here": format_count(is_tested.sum()),
            "Supported": format_count((hypotheses["verdict"] == "supported").sum()),
            "Replicated elsewhere": format_count((hypotheses["n_replicated"] > 0).sum()),
        }
    )
    is_renamed = [
        tested and set(row.loci) != set(row.variants)
        for row, tested in zip(hypotheses.itertuples(), is_tested, strict=True)
    ]
    allele_signs = hypotheses["allele_sign"].astype(float).fillna(1)
    rows = add_effect_units(hypotheses).assign(
        term=list(map(format_term, hypotheses["loci"], hypotheses["coding"])),
        tested=hypotheses["variants"][is_renamed].map(" × ".join),
        verdict=hypotheses["verdict"].where(is_tested),
        claimed_beta=hypotheses["claimed_beta"] * allele_signs,
        direction=hypotheses["direction"].astype(float) * allele_signs,
        n=hypotheses["n"].where(is_tested),
    )
    columns = ["trait", "term", "tested", "verdict", "effect_alleles", "direction", "claimed_beta"]
    columns += ["beta", "se", "effect_unit", "neglog10p"]
    columns += ["power", "detectable_variance", "n_replicated", "n_failed"]
    _open_interaction(select_table_row(label_verdicts(rows), columns, key=method))
    st.caption(
        "Click a row for its checks, genotype means and replication. Power is for the claimed "
        "effect, or else for one that explains 1% of the residual variance. The detectable "
        "variance has 80% power. The expected sign and both betas are for the listed effect "
        "alleles, so a claim about other alleles has been converted."
    )
    _render_reasons(rows["reason"], rows["term"], "Not tested here.")


def _render_replications(study: str) -> None:
    tests = run_query(queries.HYPOTHESIS_REPLICATIONS, study=study)
    st.header("In other studies")
    render_comparison_state("replication")
    if tests.empty:
        render_callout("Not tested.", "No other genotyped study has these traits.")
        return
    columns = ["term", "replication_trait", "title", "replicated", "n", "effect_alleles", "beta"]
    columns += ["se", "neglog10p", "power"]
    rows = tests.assign(term=tests["loci"].map(" × ".join))
    _open_interaction(select_table_row(rows, columns, key="replications"))
    st.caption(
        "Beta is in each study's units of the trait. A failure to replicate at low power is weak "
        "evidence."
    )
    _render_reasons(rows["reason"], rows["term"] + " in " + rows["title"], "Not tested.")


def _render_reasons(reasons: pd.Series, labels: pd.Series, heading: str) -> None:
    """Render the most common `reasons`, each with its rows' `labels`. The download has all."""
    for reason in reasons.value_counts().index[:_MAX_REASONS]:
        render_callout(heading, f"{format_list(labels[reasons == reason])}: {reason}.")


def _open_interaction(row: pd.Series | None) -> None:
    if row is not None and pd.notna(row["interaction_id"]):
        switch_page("pair", id=row["interaction_id"])
