"""Notices about analyses: their state, their notes and their provenance."""

import json

import pandas as pd
import streamlit as st

from dashboard.components.text import Tone, render_callout, render_title
from dashboard.core.data import run_lookup_query
from dashboard.core.formatting import format_timestamp
from dashboard.core.page_state import get_page_state
from dashboard.core.registry import get_analysis_title
from dashboard.core.viewer import is_owner
from warehouse.queries.studies import ANALYSES, NOTES


def format_owner_advice(advice: str) -> str:
    """Return `advice` on study files or commands after a space, or nothing for a collaborator."""
    return f" {advice}" if is_owner() else ""


def get_analyses(study: str) -> pd.DataFrame:
    """Return a study's rows of `ANALYSES`, indexed by analysis name.

    Args:
        study: The study key.
    """
    return run_lookup_query(ANALYSES, study=study).set_index("analysis")


def check_analysis_state(
    study: str, analysis: str, description: str, *, study_key: str | None = None
) -> bool:
    """Render a notice if an analysis was not run or failed. The shell reports a stale one.

    Args:
        study: The study's key.
        analysis: The analysis name.
        description: What the analysis produces, as the object of "To get".
        study_key: The study-file key that enables the analysis, if it is not `analysis`.

    Returns:
        Whether the analysis has results to show, fresh or stale.
    """
    analyses = get_analyses(study)
    if analysis not in analyses.index:
        if analyses.loc["study", "state"] == "fresh":
            message = (
                f"To get {description}, add `{study_key or analysis}:` and its inputs to the "
                "study file."
                if is_owner()
                else "The study does not have this analysis, or it rests on a study that you may "
                "not see."
            )
            render_callout("Not run.", message)
        else:
            render_callout("Failed.", _describe_problem(analyses.loc["study"]), "bad")
        return False
    row = analyses.loc[analysis]
    if row["state"] == "failed":
        render_callout("Failed.", _describe_problem(row), "bad")
        return False
    get_page_state().sources.analyses.add((study, analysis))
    return True


def render_analysis_problem(analysis: pd.Series) -> None:
    """Render the reason that an analysis failed or is stale.

    Args:
        analysis: A row with `analysis`, `state` and `reason`.
    """
    tone: Tone = "bad" if analysis["state"] == "failed" else "warn"
    heading = f"{get_analysis_title(analysis['analysis'])} ({analysis['state']})."
    render_callout(heading, _describe_problem(analysis), tone)


def _describe_problem(analysis: pd.Series) -> str:
    """Return the reason, which is about study files, or for a collaborator its consequence."""
    if is_owner():
        return analysis["reason"]
    if analysis["state"] == "stale":
        return "These are its last good results. A later refresh could not update them."
    return "The last refresh could not compute these results."


def render_comparison_state(name_prefix: str) -> None:
    """Have the shell report the matching cross-study comparisons that are not fresh.

    A comparison that has never succeeded has no tables, so the shell cannot infer its relevance.

    Args:
        name_prefix: The start of the comparison's name.
    """
    get_page_state().sources.comparison_prefixes.add(name_prefix)


def render_study_notes(study: str, *analyses: str, tone: Tone = "plain") -> bool:
    """Render the notes that concern no single trait, and return whether there are any.

    Args:
        study: The study key.
        *analyses: The analyses whose notes to render.
        tone: The colour of the notes.
    """
    notes = run_lookup_query(NOTES, study=study)
    messages = notes["note"][notes["analysis"].isin(analyses) & notes["trait"].isna()]
    for message in messages:
        render_callout("", message, tone)
    return not messages.empty


def _get_trait_notes(study: str, analysis: str, trait: str) -> list[str]:
    notes = run_lookup_query(NOTES, study=study)
    return list(notes["note"][(notes["analysis"] == analysis) & (notes["trait"] == trait)])


def render_trait_notes(study: str, analysis: str, trait: str) -> None:
    """Render an analysis's notes about one trait.

    Args:
        study: The study key.
        analysis: The analysis name.
        trait: The trait name.
    """
    for message in _get_trait_notes(study, analysis, trait):
        render_callout("", message)


def render_skipped_trait(study: str, analysis: str, trait: str) -> None:
    """Render the reason that an analysis has no results for one trait.

    Args:
        study: The study key.
        analysis: The analysis name.
        trait: The trait name.
    """
    reasons = " ".join(_get_trait_notes(study, analysis, trait))
    advice = format_owner_advice(f"Add it to `{analysis}.traits`.")
    render_callout(
        "Not run for this trait.",
        reasons or f"This trait was not selected for the analysis.{advice}",
    )


def render_provenance(study: str, analysis: str) -> None:
    """Render an expander with an analysis's run, settings and input hashes.

    Args:
        study: The study key.
        analysis: The analysis name.
    """
    row = get_analyses(study).loc[analysis]
    with st.expander("Provenance of these results"):
        refreshed_at = format_timestamp(row["refreshed_at"])
        st.text(f"Run {row['run_id']}, {refreshed_at}, Interloci {row['version']}")
        st.json({name: json.loads(row[name]) for name in ("settings", "input_hashes")})


def render_empty_page(title: str) -> None:
    """Render a cross-study page for which no study has results.

    Args:
        title: The page's title.
    """
    render_title(title)
    render_callout("No results yet.", "No study has published results for this page.")
