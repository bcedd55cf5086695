"""The expression page: a study's eQTLs, its regulatory prior, validations and convergence."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_study_header
from dashboard.components.status import (
    check_analysis_state,
    format_owner_advice,
    render_provenance,
    render_study_notes,
)
from dashboard.components.tables import render_table, select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count
from dashboard.core.navigation import switch_page
from dashboard.views.eqtel.colocalisation import render_colocalisations
from dashboard.views.eqtel.figures import plot_feature_weights, select_plotted_weights
from dashboard.views.eqtel.validation_figures import (
    label_validations,
    plot_predictions,
    plot_validations,
)
from warehouse.queries import eqtel as queries

_MAX_LISTED_GENES = 1000


def render_expression_page() -> None:
    """Render the selected study's genes and the summaries of its fine-mapping."""
    study = render_study_header("Expression", "Fine-mapped eQTLs")["study"]
    if not check_analysis_state(study, "eqtl", "eQTLs", study_key="eqtel"):
        return
    genes = run_query(queries.GENES, study=study)
    _render_genes(study, genes)
    if not check_analysis_state(study, "eqtel", "fine-mapping"):
        return
    fine_mapped_genes = genes.dropna(subset="rhat")
    if fine_mapped_genes.empty:
        render_callout("Nothing found.", "No gene has an eQTL, so none is fine-mapped.", "info")
        return
    weights = run_query(queries.FEATURE_WEIGHTS, study=study)
    _render_feature_weights(weights)
    st.subheader("Validation")
    _render_prediction_accuracy(fine_mapped_genes)
    _render_validations(study)
    _render_convergence(fine_mapped_genes, weights)
    colocalisations = run_query(queries.COLOCALISATIONS, study=study)
    render_colocalisations(study, colocalisations.query("shared >= 0.5"), show_gene=True)
    render_provenance(study, "eqtel")


def _render_genes(study: str, genes: pd.DataFrame) -> None:
    render_metrics(
        {
            "Genes tested": format_count(len(genes)),
            "Genes with an eQTL": format_count(genes["is_egene"].sum()),
            "Credible sets": format_count(genes["n_sets"].sum()),
            "Variants with PIP > 0.5": format_count(genes["n_eesnps"].sum()),
        }
    )
    columns = ["gene", "symbol", "variant", "effect_allele", "beta", "se", "neglog10p", "fdr"]
    columns += ["n_sets", "n_eesnps"]
    gene = select_table_row(genes, columns, key="genes", max_rows=_MAX_LISTED_GENES)
    if gene is not None:
        switch_page("eqtl", study=study, gene=gene["gene"])
    st.caption(
        "The most significant genes, each with its lead variant. Beta is the change in "
        "rank-normalised expression, in standard deviations, per copy of the effect allele. PIP is "
        "the posterior inclusion probability. Click a gene for its page."
    )


def _render_feature_weights(weights: pd.DataFrame) -> None:
    st.subheader("Feature weights")
    plotted = select_plotted_weights(weights)
    render_chart(plot_feature_weights(plotted), "weights", plotted)
    st.caption(
        "The best-determined features, with 95% credible intervals. They are fitted jointly, so "
        "overlapping annotations share their weight, and a single weight can mislead."
    )


def _render_prediction_accuracy(genes: pd.DataFrame) -> None:
    gene_count = genes["cv_r2"].count()
    if not gene_count:
        return
    render_metrics(
        {
            "Held-out variance explained": f"{genes['cv_r2'].mean():.1%}",
            "By the lasso": f"{genes['lasso_r2'].mean():.1%}",
        }
    )
    st.caption(
        f"Means over {gene_count:,} genes. Those genes were selected with all samples, which "
        "biases both values upward."
    )


def _render_validations(study: str) -> None:
    if not check_analysis_state(study, "eqtel_validation", "validations"):
        return
    validations = run_query(queries.VALIDATIONS, study=study)
    has_notes = render_study_notes(study, "eqtel_validation")
    if not validations.empty:
        table = label_validations(validations)
        compared = table.dropna(subset="control")
        if not compared.empty:
            render_chart(plot_validations(compared), "validations", compared)
        render_table(table, ["validation", "n", "value", "control", "p", "also_feature"])
        st.caption(
            "Variants with a PIP above 0.5 (the paper's eeSNPs), against variants matched for "
            "allele frequency and distance. A validation whose "
            "data is also a feature is circular, because the prior favoured those variants."
        )
    elif not has_notes:
        keys = "`footprints`, `allelic_counts`, `loops`, `motifs` and `replication`"
        advice = format_owner_advice(f"Each of {keys} adds a validation.")
        render_callout("Not run.", f"The study has no data to validate against.{advice}")
    predictions = run_query(queries.PREDICTIONS, study=study)
    if not predictions.empty:
        render_chart(plot_predictions(predictions), "predictions", predictions)
        st.caption(
            "Each point is a gene, with its expression in the other study predicted from this "
            "study's effects. The lasso uses the same number of variants."
        )
    motifs = run_query(queries.DISRUPTED_MOTIFS, study=study)
    if not motifs.empty:
        render_table(motifs, ["motif", "value", "control", "p", "fdr", "causal_fraction"])


def _render_convergence(genes: pd.DataFrame, weights: pd.DataFrame) -> None:
    st.subheader("Convergence")
    unconverged = genes[~genes["converged"].astype(bool)]
    render_metrics(
        {
            "Genes converged": f"{len(genes) - len(unconverged):,} of {len(genes):,}",
            "Largest R-hat of the weights": f"{weights['rhat'].max():.3f}",
            "Smallest ESS of the weights": format_count(weights["ess"].min()),
        }
    )
    if not unconverged.empty:
        render_table(unconverged, ["gene", "symbol", "n_sweeps", "rhat", "pip_error"])
    st.caption(
        "A gene is sampled until its four chains agree: R-hat within 1.05, and every posterior "
        "inclusion probability (PIP) within 0.02, given the prior. The weights need the same "
        "R-hat, and an effective sample size (ESS) of 100."
    )
