"""The REGLE page: the coordinates learned from a study's curves, their loci and their outcomes."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import get_study_titles, render_study_header
from dashboard.components.status import (
    check_analysis_state,
    get_analyses,
    render_provenance,
    render_study_notes,
)
from dashboard.components.tables import render_table, select_table_row
from dashboard.components.text import render_callout
from dashboard.core.data import run_query
from dashboard.core.formatting import escape_markdown
from dashboard.core.navigation import render_page_link, select_number, select_option, switch_page
from dashboard.core.regions import build_variant_url_parameters
from dashboard.views.regle.figures import (
    METRIC_LABELS,
    TRAIT_SET_LABELS,
    combine_shifted_curves,
    plot_decoded_curves,
    plot_feature_correlations,
    plot_risk_scores,
    plot_survival,
)
from warehouse.queries import regle as queries


def render_regle_page() -> None:
    """Render the selected study's embedding, its loci, its risk scores and its outcomes."""
    study = render_study_header("Curves", "Traits learned by REGLE")
    study_key = study["study"]
    analyses = get_analyses(study_key).index
    if "regle_transfer" in analyses:
        _render_risk_scores(study_key, "regle_transfer")
        if "regle" not in analyses:
            return
    if not check_analysis_state(study_key, "regle", "traits from curves"):
        return
    models = run_query(queries.MODELS, study=study_key)
    with st.sidebar:
        model = select_option(
            "model", "Network", list(models["model"]), format_option=TRAIT_SET_LABELS.get
        )
    _render_curve_explorer(study_key, model)
    render_study_notes(study_key, "regle")
    _render_model_fit(study_key, models)
    _render_diagnostics(study_key, model)
    if "regle_loci" in analyses and check_analysis_state(study_key, "regle_loci", "loci"):
        _render_loci(study, model)
    if "regle_scores" in analyses and "regle_transfer" not in analyses:
        _render_risk_scores(study_key, "regle_scores")
    _render_phewas(study_key)
    _render_survival(study_key)
    _render_causal_proportions(study_key)
    render_provenance(study_key, "regle")


def _render_curve_explorer(study: str, model: str) -> None:
    curves = run_query(queries.DECODED_CURVES, study=study, model=model)
    coordinates = run_query(queries.COORDINATES, study=study)
    slider_column, plot_column = st.columns([1, 3], gap="large")
    with slider_column:
        shifts = {
            trait: select_number(
                trait, escape_markdown(trait), minimum=-3, maximum=3, step=0.5, default=0
            )
            for trait in coordinates["trait"][coordinates["model"] == model]
        }
    points = combine_shifted_curves(curves, shifts)
    with plot_column:
        render_chart(plot_decoded_curves(points), "decoded", points)
        st.caption(
            "Shift a coordinate, in standard deviations, to see its effect. These curves are "
            "decoded, and belong to no individual. The effects of several shifts are added."
        )


def _render_model_fit(study: str, models: pd.DataFrame) -> None:
    st.subheader("Reconstruction error")
    table = models.assign(ratio=models["reconstruction_mse"] / models["pca_mse"])
    table["model"] = table["model"].map(TRAIT_SET_LABELS)
    render_table(
        table,
        ["model", "network", "latent", "reconstruction_mse", "pca_mse", "ratio", "n_held_out"],
    )
    st.caption(
        "Mean squared error (MSE) on held-out curves. With a ratio below 1, the network is more "
        "accurate than principal component analysis (PCA)."
    )
    correlations = run_query(queries.FEATURE_CORRELATIONS, study=study)
    if not correlations.empty:
        st.subheader("Correlation with the expert features")
        render_chart(plot_feature_correlations(correlations), "correlations", correlations)
        st.caption("A coordinate that correlates with no feature carries new information.")


def _render_diagnostics(study: str, model: str) -> None:
    sizes = run_query(queries.LATENT_SIZES, study=study, model=model)
    if len(sizes) > 1:
        st.subheader("Error by latent size")
        table = sizes.assign(ratio=sizes["reconstruction_mse"] / sizes["pca_mse"])
        render_table(table, ["size", "reconstruction_mse", "pca_mse", "ratio"])
    coordinates = run_query(queries.COORDINATES, study=study).dropna(subset="seed_correlation")
    if not coordinates.empty:
        st.subheader("Stability over seeds")
        render_table(
            coordinates, ["trait", "nats", "seed_correlation", "seed_multiple_correlation"]
        )
        st.caption(
            "The lowest correlation with the coordinates of another training. If only the multiple "
            "correlation is high, trust the joint test of the set rather than this coordinate."
        )


def _render_loci(study: pd.Series, model: str) -> None:
    st.header("Loci")
    scans = run_query(queries.SCAN_SUMMARIES, study=study["study"])
    comparison_columns = ["beyond_features", "beyond_pca"]
    columns = [
        "set",
        "n_traits",
        "threshold",
        "n_loci",
        "n_novel",
        "n_novel_conditional",
        *comparison_columns,
    ]
    render_table(scans.assign(set=scans["model"].map(TRAIT_SET_LABELS)), columns)
    st.caption("Each set's threshold is corrected for its number of traits and its joint test.")
    loci = run_query(queries.LOCI, study=study["study"], model=model)
    if not loci.empty:
        columns = [
            "lead_variant",
            "chrom",
            "pos",
            "nearest_gene",
            "trait",
            "neglog10p",
            "known",
            "conditional_neglog10p",
        ]
        locus = select_table_row(loci, [*columns, *comparison_columns], key="loci")
        if locus is not None:
            switch_page("variant", **build_variant_url_parameters(locus, study["genome"]))
        st.caption("The loci of this network's set of traits. Click one for its variant.")
    render_page_link("polygenic", "Heritability and genetic correlations", study=study["study"])


def _render_risk_scores(study: str, analysis: str) -> None:
    st.header("Disease risk scores")
    if not check_analysis_state(study, analysis, "disease risk scores"):
        return
    scores = run_query(queries.SCORE_ACCURACY, study=study)
    if scores.empty:
        render_callout("No scores.", "They need a binary trait with about 100 cases or more.")
        return
    left, right = st.columns(2)
    with left:
        disease = select_option("disease", "Disease", list(scores["disease"].unique()))
    with right:
        metrics = [name for name in METRIC_LABELS if name in set(scores["metric"])]
        metric = select_option("metric", "Metric", metrics, format_option=METRIC_LABELS.get)
    _render_score_accuracy(
        study, scores[(scores["disease"] == disease) & (scores["metric"] == metric)]
    )
    gains = run_query(queries.SCORE_GAINS, study=study)
    _render_score_gains(gains[(gains["disease"] == disease) & (gains["metric"] == metric)])


def _render_score_accuracy(study: str, scores: pd.DataFrame) -> None:
    sample_count = scores["n"].iloc[0]
    render_chart(plot_risk_scores(scores, study, get_study_titles()), "scores", scores)
    st.caption(
        f"On {sample_count:,} samples held out from every scan and fit, with 95% confidence "
        "intervals. The line is the value expected by chance."
    )


def _render_score_gains(gains: pd.DataFrame) -> None:
    table = gains.assign(
        set=gains["model"].map(TRAIT_SET_LABELS),
        baseline=gains["baseline"].map(TRAIT_SET_LABELS),
        gain=gains["estimate"],
    )
    render_table(table, ["set", "baseline", "gain", "ci_low", "ci_high", "p"])
    st.caption(
        "Gains come from a paired bootstrap, so they are more precise than the bars suggest."
    )


def _render_phewas(study: str) -> None:
    associations = run_query(queries.PHEWAS, study=study)
    if associations.empty:
        return
    st.header("Associations with other traits")
    targets = associations["target"].mask(
        associations["target_is_score"], associations["target"] + " (score)"
    )
    columns = ["trait", "predictor", "target", "n", "beta", "se", "neglog10p", "fdr"]
    render_table(associations.assign(target=targets), columns)
    st.caption(
        "Beta is the change in the target trait, in its standard deviations or in log odds, per "
        "standard deviation of the coordinate or of its polygenic score. A residual is the "
        "part of a coordinate that the expert features do not explain."
    )


def _render_survival(study: str) -> None:
    hazard_ratios = run_query(queries.HAZARD_RATIOS, study=study)
    if hazard_ratios.empty:
        return
    st.header("Survival")
    table_column, plot_column = st.columns([3, 2], gap="large")
    with table_column:
        columns = ["trait", "hazard_ratio", "ci_low", "ci_high", "neglog10p"]
        render_table(hazard_ratios, [*columns, "proportional_neglog10p"])
        st.caption(
            "Hazard ratios are per standard deviation of the coordinate. A high value in the last "
            "column means that the hazard ratio changes over time."
        )
    with plot_column:
        trait = select_option("trait", "By quartile of", list(hazard_ratios["trait"]))
        survival = run_query(queries.SURVIVAL_CURVES, study=study, trait=trait)
        render_chart(plot_survival(survival), "survival", survival)
        st.caption(
            "Diverging curves show an association with the event, unadjusted for covariates."
        )


def _render_causal_proportions(study: str) -> None:
    proportions = run_query(queries.CAUSAL_PROPORTIONS, study=study)
    if proportions.empty:
        return
    st.header("Genetic causality")
    render_table(proportions, ["trait", "target", "gcp", "se", "neglog10p", "rg", "reason"])
    st.caption(
        "A genetic causality proportion (GCP) near 1 suggests that the coordinate causes the "
        "target trait, and one near −1 suggests the reverse."
    )
