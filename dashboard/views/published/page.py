"""The published page: the main results of each method's paper."""

import streamlit as st

from dashboard.components.published import render_published_findings
from dashboard.components.text import render_title
from dashboard.core.data import run_query
from dashboard.core.navigation import select_option
from warehouse.queries.cross_study import PUBLISHED_FINDINGS


def render_published_page() -> None:
    """Render every finding of the selected paper."""
    render_title("Published findings", "The main results of the papers whose methods run here.")
    findings = run_query(PUBLISHED_FINDINGS)
    with st.container(width=340):
        paper = select_option("paper", "Paper", list(findings["paper"].unique()))
    render_published_findings(findings[findings["paper"] == paper], len(findings))
