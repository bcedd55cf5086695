"""The polygenic page: polygenic scores, heritability and genetic correlations."""

import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    render_skipped_trait,
    render_study_notes,
    render_trait_notes,
)
from dashboard.components.tables import render_table
from dashboard.core.data import run_query
from dashboard.views.polygenic.figures import (
    label_estimators,
    label_scores,
    plot_genetic_correlations,
    plot_heritability,
    plot_heritability_enrichment,
    plot_score_accuracy,
)
from warehouse.queries import polygenic as queries
from warehouse.queries.gwas import TRAIT_PRIORITY


def render_polygenic_page() -> None:
    """Render the selected trait's scores and enrichment, and every trait's heritability."""
    study, trait = render_trait_header("Polygenic effects", priority_sql=TRAIT_PRIORITY)
    study_key = study["study"]
    trait_name = "" if trait is None else trait["trait"]
    st.header("Polygenic scores")
    if check_analysis_state(study_key, "scores", "polygenic scores"):
        _render_score_accuracy(study_key, trait_name)
        _render_score_matches(study_key)
    st.header("Heritability")
    has_ldsc = check_analysis_state(study_key, "ldsc", "LD score regression")
    render_trait_notes(study_key, "ldsc", trait_name)
    if has_ldsc:
        _render_stratified_heritability(study_key, trait_name)
    _render_heritability(study_key)
    if has_ldsc:
        _render_genetic_correlations(study_key)
        _render_cross_study_correlations(study_key)


def _render_score_accuracy(study: str, trait: str) -> None:
    accuracy = label_scores(run_query(queries.SCORE_ACCURACY, study=study, trait=trait))
    if accuracy.empty:
        render_skipped_trait(study, "scores", trait)
        return
    plot_column, table_column = st.columns(2, gap="large")
    with plot_column:
        render_chart(plot_score_accuracy(accuracy), "accuracy", accuracy)
    with table_column:
        render_table(accuracy, ["label", "threshold", "n_variants", "r2", "auc"], height=320)
    st.caption(
        "Adjusted for the covariates, with 95% confidence intervals. Cross-validated weights are "
        "trained without the scored sample and its relatives. The accuracy at the best threshold "
        "is biased upward."
    )


def _render_score_matches(study: str) -> None:
    matches = run_query(queries.SCORE_MATCHES, study=study)
    if not matches.empty:
        st.subheader("External variants that match")
        render_table(matches, ["score", "outcome", "n_variants", "share"])


def _render_stratified_heritability(study: str, trait: str) -> None:
    annotations = run_query(queries.STRATIFIED_HERITABILITY, study=study, trait=trait)
    if annotations.empty:
        return
    st.subheader("This trait, by annotation")
    plot_column, table_column = st.columns([2, 3], gap="large")
    with plot_column:
        render_chart(plot_heritability_enrichment(annotations), "enrichment", annotations)
    with table_column:
        render_table(
            annotations, ["annotation", "variant_share", "h2_share", "enrichment", "neglog10p"]
        )
    st.caption(
        "Above 1, an annotation's proportion of heritability exceeds its proportion of variants."
    )


def _render_heritability(study: str) -> None:
    estimates = label_estimators(run_query(queries.HERITABILITY, study=study))
    if estimates.empty:
        return
    st.subheader("Every trait of the study")
    plot_column, table_column = st.columns([2, 3], gap="large")
    with plot_column:
        render_chart(plot_heritability(estimates), "heritability", estimates)
    with table_column:
        columns = ["trait", "method", "scale", "h2", "se", "intercept", "intercept_se"]
        render_table(estimates, [*columns, "prevalence", "h2_liability", "h2_liability_se"])
    st.caption(
        "The proportion of covariate-adjusted variance that common variants explain, with 95% "
        "confidence intervals. An intercept above 1 indicates confounding. Estimates on the "
        "logistic scale are biased downward."
    )


def _render_genetic_correlations(study: str) -> None:
    pairs = run_query(queries.GENETIC_CORRELATIONS, study=study)
    st.header("Genetic correlations")
    render_study_notes(study, "ldsc", "correlations")
    if not pairs.empty:
        render_chart(plot_genetic_correlations(pairs), "correlations", pairs)
        st.caption("A pair is blank unless both of its heritabilities are clearly above 0.")


def _render_cross_study_correlations(study: str) -> None:
    pairs = run_query(queries.CROSS_STUDY_CORRELATIONS, study=study)
    if pairs.empty:
        return
    st.subheader("With other studies")
    columns = ["trait", "other_study", "other_trait", "rg", "se", "neglog10p", "intercept"]
    render_table(pairs, [*columns, "n_variants", "reason"])
    st.caption(
        "Cross-trait LD score regression on this study's LD scores, which assumes that both "
        "studies have similar ancestry. Shared samples change the intercept, and not the "
        "correlation. P-values are not corrected for the number of pairs."
    )
