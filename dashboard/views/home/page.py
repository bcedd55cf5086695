"""The home page: the search box, every study's findings, and a card for each study."""

import pandas as pd
import streamlit as st

from dashboard.components.findings import get_findings, render_findings_table, render_report_button
from dashboard.components.search import open_submitted_search, render_search_box
from dashboard.components.status import format_owner_advice
from dashboard.components.text import render_callout, render_label, render_title
from dashboard.core.data import get_snapshot, run_lookup_query
from dashboard.core.formatting import escape_markdown, format_list, format_timestamp
from dashboard.core.navigation import enter_text, get_page_state, select_option
from dashboard.report.findings import format_sentence, summarize_findings
from dashboard.views.home.cards import render_study_cards
from dashboard.views.home.ordering import (
    SORT_LABELS,
    filter_by_text,
    sort_findings,
    sort_studies,
)
from warehouse.access.sharing import find_restricted_studies
from warehouse.queries.studies import STUDIES
from warehouse.storage.snapshots import find_latest_snapshot
from warehouse.workspace.layout import Workspace

_POLL_SECONDS = 5
_KIND_LABELS = {
    "all": "All findings",
    "new": "New in the last refresh",
    "interaction": "Interactions",
    "replicated": "Replicated interactions",
    "coordinated": "Coordinated epistasis",
    "gxe": "Gene-by-environment interactions",
    "stratum_difference": "Differences between strata",
    "vqtl": "Variance effects",
    "locus": "Loci",
    "eqtl": "eQTLs",
}


def render_home_page() -> None:
    """Render the search box, the findings and the study cards."""
    open_submitted_search()
    studies = run_lookup_query(STUDIES)
    published_at = format_timestamp(pd.Timestamp(get_snapshot().published_at))
    render_title("What was found", f"Every study's results, as published on {published_at}.")
    render_search_box(is_in_sidebar=False)
    _rerun_after_publishing()
    if studies.empty:
        advice = "Describe one in `studies/NAME.yaml`, then run `interloci refresh`."
        message = "Each appears here as soon as its refresh finishes."
        render_callout("No studies yet.", message + format_owner_advice(advice))
        return
    findings = get_findings()
    _render_summary(findings, studies)

    text, kind, order = _select_filters()
    matching_studies, matching_findings = filter_by_text(studies, findings, text)
    if kind != "all":
        is_kind = (matching_findings["kind"] == kind) | (matching_findings["status"] == kind)
        matching_findings = matching_findings[
            matching_findings["is_new"] if kind == "new" else is_kind
        ]
        matching_studies = matching_studies[
            matching_studies["study"].isin(matching_findings["study"])
        ]
    matching_studies = sort_studies(matching_studies, matching_findings, order)
    if not matching_findings.empty:
        render_findings_table(sort_findings(matching_findings, matching_studies, order))
    elif not findings.empty:
        render_callout("No match.", "No finding passes these filters.")
    get_page_state().notice_container = st.container()  # The page leads with its findings.
    if matching_studies.empty:
        return

    st.header("Studies")
    _render_report_offer(matching_studies)
    render_study_cards(matching_studies, findings, matching_findings)


def _render_report_offer(studies: pd.DataFrame) -> None:
    """Offer a report of those `studies` that have no `access` list, as the command does."""
    is_restricted = studies["study"].isin(find_restricted_studies(get_snapshot()))
    if not is_restricted.all():
        render_report_button(list(studies["study"][~is_restricted]))
    if is_restricted.any():
        titles = escape_markdown(format_list(studies["title"][is_restricted]))
        st.caption(f"A study with restricted access has a report only on its own page: {titles}.")


@st.fragment(run_every=_POLL_SECONDS)
def _rerun_after_publishing() -> None:
    """Render the page again when a refresh has published newer results."""
    latest = find_latest_snapshot(Workspace.open_from_environment())
    if latest and latest.published_at > get_snapshot().published_at:
        st.rerun()


def _render_summary(findings: pd.DataFrame, studies: pd.DataFrame) -> None:
    details = ["1 study." if len(studies) == 1 else f"{len(studies):,} studies."]
    for count, state in (
        (studies["simulated"].sum(), "Simulated"),
        ((studies["n_failed"] + studies["n_stale"] > 0).sum(), "Stale or failed"),
    ):
        if count:
            details.append(f"{state}: {'all' if count == len(studies) else format(count, ',')}.")
    new_findings = findings[findings["is_new"]]
    if not new_findings.empty:
        is_all = len(new_findings) == len(findings)
        summary = "all of them" if is_all else summarize_findings(new_findings)
        details.append(f"Findings that are new in the last refresh: {summary}.")
    render_label(format_sentence(summarize_findings(findings)), " ".join(details))


def _select_filters() -> tuple[str, str, str]:
    """Render the choosers, and return the filter's text, the kind of finding and the order."""
    text_column, kind_column, order_column = st.columns(3)
    with text_column:
        text = enter_text(
            "find",
            "Filter",
            dependent_parameters=("page",),
            placeholder="A study, trait, gene or variant",
        )
    with kind_column:
        kind = select_option(
            "show",
            "Show",
            list(_KIND_LABELS),
            format_option=_KIND_LABELS.get,
            dependent_parameters=("page",),
        )
    with order_column:
        order = select_option(
            "sort",
            "Sort by",
            list(SORT_LABELS),
            format_option=SORT_LABELS.get,
            dependent_parameters=("page",),
        )
    return text, kind, order
