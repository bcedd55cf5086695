"""Notices that every page gets: stale results, failed checks and failed comparisons."""

import pandas as pd
import streamlit as st

from dashboard.components.status import format_owner_advice
from dashboard.components.text import render_callout
from dashboard.core.data import run_lookup_query
from dashboard.core.formatting import format_list, format_timestamp
from dashboard.core.page_state import PageState
from dashboard.core.registry import get_analysis_title
from dashboard.core.sources import ResultSources
from dashboard.report.findings import SIGNIFICANT_ONLY_NOTICE
from warehouse.queries import notices as queries
from warehouse.queries.cross_study import NON_FRESH_COMPARISONS
from warehouse.queries.gwas import INFLATED_SCANS

_MAX_NOTICES = 3  # of each kind
_MAX_NAMED_SCANS = 5
# Checks of single traits, which are reported with those traits' results.
_TRAIT_CHECKS = ["inflation", "prediction"]
_SCAN_TABLES = {"associations", "manhattan_points", "loci", "top_hits", "meta_hits", "signals"}


def render_result_notices(state: PageState) -> None:
    """Render the notices about the results that a page has shown, below its title.

    Args:
        state: The state of the rerun, after the page has been rendered.
    """
    sources = state.sources
    if state.study:
        sources.analyses.update((state.study, name) for name in state.page.analyses)
    with state.notice_container or st.container():
        if not run_lookup_query(queries.SIGNIFICANT_ONLY).empty:
            render_callout("Incomplete.", SIGNIFICANT_ONLY_NOTICE, "warn")
        _render_stale_analyses(_select_shown(run_lookup_query(queries.STALE_ANALYSES), sources))
        _render_comparisons(run_lookup_query(NON_FRESH_COMPARISONS), sources)
        checks = run_lookup_query(queries.FAILED_CHECKS)
        checks = checks[~checks["name"].isin(_TRAIT_CHECKS)]
        _render_failed_checks(_select_shown(checks, sources, queries.INPUT_ANALYSES))
        if sources.tables & _SCAN_TABLES:
            _render_inflated_scans(run_lookup_query(INFLATED_SCANS), sources)


def _select_shown(
    rows: pd.DataFrame, sources: ResultSources, input_analyses: list[str] | None = None
) -> pd.DataFrame:
    """Return the `rows`, of one analysis each, whose results are among `sources`."""
    if rows.empty:
        return rows
    is_shown = [
        (row.study, row.analysis) in sources.analyses
        or (
            row.study in sources.studies
            and (
                row.analysis in (input_analyses or ()) or not sources.tables.isdisjoint(row.tables)
            )
        )
        for row in rows.itertuples()
    ]
    return rows.loc[is_shown]


def _render_stale_analyses(analyses: pd.DataFrame) -> None:
    if analyses.empty:
        return
    by_study = [rows for _, rows in analyses.groupby("study", sort=False)]
    for rows in by_study[:_MAX_NOTICES]:
        first = rows.iloc[0]  # the most upstream, whose reason is the cause
        names = format_list(rows["analysis"].map(get_analysis_title).drop_duplicates())
        message = (
            f"These are the last good results of {first['title']} ({names}), from "
            f"{format_timestamp(first['refreshed_at'])}. A later refresh could not update them."
            f"{format_owner_advice(first['reason'])}"
        )
        render_callout("Stale.", message, "warn")
    if by_study[_MAX_NOTICES:]:
        titles = pd.Series([rows["title"].iloc[0] for rows in by_study[_MAX_NOTICES:]])
        render_callout("Also stale:", f"{format_list(titles)}.", "warn")


def _render_comparisons(comparisons: pd.DataFrame, sources: ResultSources) -> None:
    """Report the comparisons that the page names, or that wrote its tables for its subjects."""
    if comparisons.empty:
        return
    subjects = sources.studies | {trait.lower() for _, trait in sources.traits}
    is_shown = [
        row.name.startswith(tuple(sources.comparison_prefixes))
        or (
            not sources.tables.isdisjoint(row.tables)
            and row.name.partition(": ")[2].split(" (")[0] in subjects
        )
        for row in comparisons.itertuples()
    ]
    for row in comparisons.loc[is_shown].head(_MAX_NOTICES).itertuples():
        message = f"The comparison of studies “{row.name}” could not be updated."
        message += format_owner_advice(row.reason)
        render_callout(f"{row.state.capitalize()}.", message, "warn")


def _render_failed_checks(checks: pd.DataFrame) -> None:
    if checks.empty:
        return
    lines = [
        f"{check.title}, {get_analysis_title(check.analysis)}: {check.detail}"
        for check in checks.head(_MAX_NOTICES).itertuples()
    ]
    if len(checks) > _MAX_NOTICES:
        titles = format_list(checks["title"][_MAX_NOTICES:].drop_duplicates())
        lines.append(f"{len(checks) - _MAX_NOTICES:,} more are on the overview of {titles}.")
    heading = "A check failed." if len(checks) == 1 else f"{len(checks):,} checks failed."
    render_callout(heading, "\n".join(lines), "warn")


def _render_inflated_scans(scans: pd.DataFrame, sources: ResultSources) -> None:
    scans = scans.loc[[(row.study, row.trait) in sources.traits for row in scans.itertuples()]]
    if scans.empty:
        return
    names = [
        f"{scan.trait} in {scan.title} (λ {scan.inflation:.2f})"
        for scan in scans.head(_MAX_NAMED_SCANS).itertuples()
    ]
    if len(scans) > len(names):
        names.append(f"{len(scans) - len(names):,} more")
    render_callout(
        "The inflation check failed.",
        f"Test statistics are inflated for {', '.join(names)}. Polygenicity can cause that, but so "
        "can confounding and genotyping artefacts, which make loci false.",
        "warn",
    )
