"""Findings from the methods' papers, marked as distinct from computed results."""

from collections.abc import Iterable

import pandas as pd
import streamlit as st

from dashboard.components.downloads import render_download_menu
from dashboard.components.text import Badge, ChecklistItem, render_callout, render_checklist
from dashboard.core.data import run_query
from warehouse.queries.cross_study import PUBLISHED_FINDINGS

_MAX_RELATED_FINDINGS = 8


def render_related_findings(
    column: str, names: Iterable[str], *, require_all: bool = False
) -> None:
    """Render a section with the published findings that mention some names, if there are any.

    Args:
        column: The list column to search: `genes`, `variants` or `trait_names`.
        names: The names to look for.
        require_all: Whether a finding must mention every name, rather than at least one.
    """
    findings = run_query(PUBLISHED_FINDINGS)
    requested_names = set(names)

    def is_related(mentioned_names: Iterable[str]) -> bool:
        if require_all:
            return requested_names.issubset(mentioned_names)
        return not requested_names.isdisjoint(mentioned_names)

    related = findings[findings[column].map(is_related).astype(bool)]
    if not related.empty:
        st.header("In the papers")
        render_published_findings(related, _MAX_RELATED_FINDINGS)


def render_published_findings(findings: pd.DataFrame, visible_count: int) -> None:
    """Render published findings with their citations.

    Args:
        findings: Rows of `published`.
        visible_count: The number to show. The rest go in an expander.
    """
    render_callout(
        "Published, and not computed here.", "Values are as the authors report them.", "info"
    )
    items = []
    for _, finding in findings.iterrows():
        source = " · ".join(finding[["trait", "citation"]].dropna())
        items.append(ChecklistItem(Badge(finding["table"], "plain"), finding["finding"], source))
    render_checklist(items[:visible_count])
    if len(items) > visible_count:
        with st.expander(f"{len(items) - visible_count} more"):
            render_checklist(items[visible_count:])
    render_download_menu(findings, "published")
