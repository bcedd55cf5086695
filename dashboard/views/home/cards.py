"""The study cards of the home page, each led by the study's findings."""

import pandas as pd
import streamlit as st

from dashboard.components.findings import build_finding_link
from dashboard.components.headers import get_study_badges
from dashboard.components.status import render_analysis_problem
from dashboard.components.text import Badge, render_label
from dashboard.core.data import run_lookup_query
from dashboard.core.formatting import escape_markdown, format_timestamp
from dashboard.core.navigation import render_page_link, render_study_page_link, select_option
from dashboard.core.registry import list_study_pages
from dashboard.report.findings import (
    describe_finding,
    describe_study_size,
    format_sentence,
    summarize_findings,
)
from warehouse.queries.studies import NON_FRESH_ANALYSES

CARDS_PER_PAGE = 12
_MAX_FINDINGS_PER_CARD = 3


def render_study_cards(
    studies: pd.DataFrame, findings: pd.DataFrame, matching_findings: pd.DataFrame
) -> None:
    """Render one page of cards, and a chooser of the page if there are several.

    Args:
        studies: Rows of `STUDIES`, in the order to show.
        findings: Every finding, which the cards count.
        matching_findings: The findings that pass the filters, of which the cards link to the first.
    """
    first_index = 0
    if len(studies) > CARDS_PER_PAGE:
        ranges = {
            str(
                number
            ): f"{start + 1}–{min(start + CARDS_PER_PAGE, len(studies))} of {len(studies)}"
            for number, start in enumerate(range(0, len(studies), CARDS_PER_PAGE), start=1)
        }
        with st.container(width=240):
            page = select_option("page", "Studies shown", list(ranges), format_option=ranges.get)
        first_index = (int(page) - 1) * CARDS_PER_PAGE
    problems = run_lookup_query(NON_FRESH_ANALYSES)
    for _, study in studies[first_index : first_index + CARDS_PER_PAGE].iterrows():
        with st.container(border=True, gap="xsmall"):
            _render_card(
                study,
                *(
                    rows[rows["study"] == study["study"]]
                    for rows in (findings, matching_findings, problems)
                ),
            )


def _render_card(
    study: pd.Series, findings: pd.DataFrame, linked_findings: pd.DataFrame, problems: pd.DataFrame
) -> None:
    new_count = findings["is_new"].sum()
    new_badges = [Badge(f"{new_count:,} new", "info")] if new_count else []
    summary = format_sentence(summarize_findings(findings))
    render_label(study["title"], summary, badges=get_study_badges(study) + new_badges)
    for _, finding in linked_findings.head(_MAX_FINDINGS_PER_CARD).iterrows():
        link = build_finding_link(finding)
        notes = f" ({finding['notes']})" if pd.notna(finding["notes"]) else ""
        label = f"**{finding['evidence']}** {escape_markdown(describe_finding(finding) + notes)}"
        render_page_link(link.url_path, label, **link.parameters)
    if not problems.empty:
        render_analysis_problem(problems.iloc[0])
    details = [study["study"], describe_study_size(study)]
    details.append(f"computed {format_timestamp(study['refreshed_at'])}")
    render_label("", study["description"], " · ".join(filter(None, details)))
    with st.container(horizontal=True, gap="xsmall"):
        for page in list_study_pages(study["analyses"]):
            if page.is_on_study_card:
                render_study_page_link(page, study["study"])
