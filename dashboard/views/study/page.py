"""The study page: its findings, its traits, the quality of its inputs and its analyses."""

import pandas as pd
import streamlit as st

from dashboard.components.findings import get_findings, render_findings_table, render_report_button
from dashboard.components.headers import get_study_badges, render_method_links, select_study
from dashboard.components.status import check_analysis_state, get_analyses, render_analysis_problem
from dashboard.components.tables import render_table
from dashboard.components.text import render_label, render_metrics, render_title
from dashboard.components.traits import render_trait_distribution
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_timestamp
from dashboard.core.navigation import render_page_link, render_registered_sections, select_option
from dashboard.core.registry import get_analysis_title
from dashboard.core.viewer import is_owner
from dashboard.report.findings import format_sentence, summarize_findings
from dashboard.views.study.quality_control import (
    render_genotype_quality,
    render_population_structure,
    render_sample_counts,
    render_variant_counts,
)
from warehouse.queries.cohort import SAMPLE_COUNTS, TRAITS
from warehouse.queries.studies import ANALYSES, CHECKS, NOTES, RUNS


def render_study_page() -> None:
    """Render the overview of the selected study."""
    study = select_study()
    study_key = study["study"]
    render_title(study["title"], study["description"], badges=get_study_badges(study))
    render_method_links(study_key)
    _render_findings(study_key)
    sample_counts = run_query(SAMPLE_COUNTS, study=study_key)
    _render_study_size(study, sample_counts)

    analyses = set(get_analyses(study_key).index)
    _render_traits(study_key, analyses)
    if "qc" in analyses or "sumstats" not in analyses:
        render_genotype_quality(study_key)
    if "qc" in analyses:
        render_population_structure(study_key)
    render_registered_sections(study_key)
    render_sample_counts(sample_counts)
    render_variant_counts(study_key)
    _render_analyses(study_key)
    _render_notes_and_runs(study_key)


def _render_findings(study: str) -> None:
    findings = get_findings()
    findings = findings[findings["study"] == study]
    render_label(format_sentence(summarize_findings(findings)))
    if not findings.empty:
        render_findings_table(findings, study)
    render_report_button([study])


def _render_study_size(study: pd.Series, sample_counts: pd.DataFrame) -> None:
    counts = {
        "Samples": study["n_samples"],
        "Matched in every input": sample_counts["n"][sample_counts["outcome"] == "matched"].max(),
        "Variants": study["n_variants"],
        "Traits": study["n_traits"],
    }
    metrics = {label: format_count(count) for label, count in counts.items() if pd.notna(count)}
    if metrics:
        render_metrics(metrics)


def _render_traits(study: str, analyses: set[str]) -> None:
    st.header("Traits")
    trait_sources = [name for name in ("cohort", "sumstats") if name in analyses] or ["cohort"]
    has_results = [  # A list, so that every source renders its notice.
        check_analysis_state(study, analysis, "traits", study_key="phenotypes")
        for analysis in trait_sources
    ]
    if not any(has_results):
        return
    traits = run_query(TRAITS, study=study)
    table_column, plot_column = st.columns([5, 3], gap="medium")
    with table_column:
        columns = ["trait", "n", "mean", "sd", "n_significant", "n_findings", "n_supported"]
        render_table(traits, columns, height="auto" if len(traits) <= 9 else 353)
    with plot_column:
        trait = select_option("trait", "Distribution of", list(traits["trait"]))
        render_trait_distribution(study, traits[traits["trait"] == trait].iloc[0], height=220)
        render_page_link("trait", "See its associations", study=study, trait=trait)


def _render_analyses(study: str) -> None:
    st.header("Analyses")
    analyses = run_query(ANALYSES, study=study)
    for _, analysis in analyses[analyses["state"] != "fresh"].drop_duplicates("reason").iterrows():
        render_analysis_problem(analysis)
    checks = run_query(CHECKS, study=study)
    check_texts = checks["passed"].map({True: "✓ ", False: "⚠ "}).astype(str) + checks["detail"]
    table = analyses.assign(
        computed=analyses["refreshed_at"].map(format_timestamp),
        checks=analyses["analysis"].map(check_texts.groupby(checks["analysis"]).agg(" ".join)),
        description=analyses["analysis"].map(get_analysis_title),
    )
    render_table(table, ["analysis", "description", "state", "computed", "seconds", "checks"])


def _render_notes_and_runs(study: str) -> None:
    notes = run_query(NOTES, study=study)
    if not notes.empty:
        label = f"What was repaired, dropped or skipped ({len(notes)})"
        with st.expander(label, expanded=len(notes) < 6):
            render_table(notes, list(notes))
    with st.expander("Recent runs"):
        runs = run_query(RUNS, study=study)
        columns = [name for name in runs if name != "error" or is_owner()]
        render_table(runs.assign(started_at=runs["started_at"].map(format_timestamp)), columns)
