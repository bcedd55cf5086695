"""The iFORM page: one trait's selected model, and growth curves at its variants."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.effects import add_effect_units
from dashboard.components.headers import render_trait_header
from dashboard.components.interactions import render_genotype_means
from dashboard.components.scans import render_scale_caption
from dashboard.components.status import (
    check_analysis_state,
    format_owner_advice,
    render_provenance,
    render_skipped_trait,
)
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_term, format_term_positions
from dashboard.core.navigation import select_option, switch_page
from dashboard.views.iform.figures import (
    plot_growth_curves,
    plot_growth_effects,
    plot_model_network,
    plot_selection_path,
)
from warehouse.queries import iform as queries


def render_iform_page() -> None:
    """Render the selected trait's model: its summary, selection path, terms and network."""
    study, trait = render_trait_header("iFORM model", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "iform", "an iFORM model") or trait is None:
        return
    selection = {"study": study_key, "trait": trait["trait"]}
    models = run_query(queries.MODEL, **selection)
    if models.empty:
        render_skipped_trait(study_key, "iform", trait["trait"])
        return
    model = models.iloc[0]
    terms = run_query(queries.TERMS, **selection)
    terms = add_effect_units(terms, str(model["scale"]))
    terms["term"] = list(map(format_term, terms["variants"], terms["coding"]))

    _render_summary(model)
    if terms.empty:
        render_callout(
            "Nothing found.", "The search ran, and no term improved on the empty model.", "info"
        )
        _render_selection_path(selection, model, 0)
    else:
        if not model["n_interactions"]:
            render_callout(
                "No interaction found.", "The selected model has only main effects.", "info"
            )
        means_column, path_column = st.columns([3, 2], gap="large")
        with means_column:
            _render_term_means(selection, terms)
        with path_column:
            _render_selection_path(selection, model, len(terms))
        _render_terms(selection, terms, study["position_unit"])
    if model["n_interactions"]:
        _render_network(terms)
    _render_growth(selection, terms)
    render_provenance(study_key, "iform")


def _render_summary(model: pd.Series) -> None:
    metrics = {
        "Samples": format_count(model["n"]),
        "Variants": format_count(model["n_markers"]),
        "Main effects": format_count(model["n_terms"] - model["n_interactions"]),
        "Interactions": format_count(model["n_interactions"]),
        "Fitted R²": f"{model['r2']:.2f}",
    }
    if pd.notna(model["cv_r2"]):
        metrics["Held-out R²"] = f"{model['cv_r2']:.2f}"
    render_metrics(metrics)
    render_scale_caption(model["scale"])
    if pd.notna(model["permutation_p"]):
        st.caption(
            f"A permutation test of the whole search gives p = {model['permutation_p']:.2g}. The "
            f"95th percentile of R² under permutation is {model['permuted_r2']:.2f}."
        )
    elif pd.isna(model["cv_r2"]):
        advice = format_owner_advice("`resampling: {}` estimates that bias.")
        st.caption(f"The fitted R² is biased upward.{advice}")


def _render_term_means(selection: dict[str, str], terms: pd.DataFrame) -> None:
    """Render the genotype means of one term, by default the most significant of highest degree."""
    st.subheader("Trait by genotype")
    terms = terms.set_index(terms["step"].astype(str))
    default_step = terms.sort_values(["degree", "neglog10p"]).index[-1]
    with st.sidebar:
        step = select_option(
            "step", "Term", list(terms.index), default=default_step, format_option=terms["term"].get
        )
    means = run_query(queries.GENOTYPE_MEANS, **selection)
    variants = list(terms.loc[step, "variants"])
    render_genotype_means(means[means["step"] == int(step)], variants, selection["trait"])


def _render_selection_path(selection: dict[str, str], model: pd.Series, term_count: int) -> None:
    st.subheader("Selection path")
    path = run_query(queries.SELECTION_PATH, **selection)
    render_chart(plot_selection_path(path, term_count), "path", path)
    st.caption(
        f"Terms enter one at a time, under {model['heredity']} heredity and up to order "
        f"{model['max_degree']}. The shaded steps, up to the lowest extended Bayesian information "
        "criterion (EBIC), form the model."
    )


def _render_terms(
    selection: dict[str, str], terms: pd.DataFrame, position_unit: str | None
) -> None:
    st.subheader("Terms")
    table = label_verdicts(terms).assign(
        positions=[
            format_term_positions(positions, position_unit) for positions in terms["positions"]
        ],
        effect_alleles=terms["effect_alleles"].map(", ".join),
    )
    columns = [
        "step",
        "term",
        "positions",
        "effect_alleles",
        "beta",
        "se",
        "effect_unit",
        "raw_beta",
        "frequency",
        "verdict",
    ]
    term = select_table_row(table, columns, key="terms")
    if term is not None and pd.notna(term["interaction_id"]):
        switch_page("interaction", **selection, id=term["interaction_id"])
    if term is not None:
        switch_page("iform", **selection, step=str(term["step"]))
    st.caption(
        "Beta is per copy of each effect allele. The same samples selected and estimated these "
        "terms, so effects are biased upward (winner's curse). Click an interaction for the checks "
        "behind its verdict."
    )


def _render_network(terms: pd.DataFrame) -> None:
    st.subheader("Network")
    render_chart(plot_model_network(terms), "network", terms)
    st.caption("Filled variants have a main effect. A large diamond joins three or more.")


def _render_growth(selection: dict[str, str], terms: pd.DataFrame) -> None:
    curves = run_query(queries.GROWTH_CURVES, **selection)
    if curves.empty:
        return
    st.subheader("Growth by genotype")
    variants = list(curves["variants"].iloc[0])
    model_variants = set(terms["variants"].explode())
    labels = []
    for number, variant in enumerate(variants, start=1):
        suffix = "" if variant in model_variants else " (not in the model)"
        labels.append(f"({number}) {variant}{suffix}")
    render_callout(
        "", f"At {', '.join(labels)}. The search selected them, so their effects are biased upward."
    )
    left, right = st.columns(2, gap="large")
    with left:
        render_chart(plot_growth_curves(curves), "curves", curves)
    with right:
        effects = run_query(queries.GROWTH_EFFECTS, **selection)
        render_chart(plot_growth_effects(effects, variants), "effects", effects)
    st.caption(
        "Left: growth in each genotype combination. Right: each main effect and interaction over "
        "time, in the curves' units. A main effect is the genotype class with more effect alleles "
        "minus that with fewer, averaged over the other variants. An interaction is the difference "
        "of those differences."
    )
