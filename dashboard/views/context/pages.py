"""The pages of the gene-by-environment, variance and stratified scans."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.effects import get_effect_unit
from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    format_owner_advice,
    render_provenance,
    render_skipped_trait,
    render_trait_notes,
)
from dashboard.components.tables import render_table
from dashboard.components.text import render_callout
from dashboard.core.data import run_query
from dashboard.core.navigation import select_option
from dashboard.figures.estimates import plot_forest
from dashboard.views.context.figures import plot_effect_by_exposure
from dashboard.views.context.scan_parts import ScanView, query_selected_lead
from warehouse.queries import context as queries

_TEST_LABELS = {"gxe": "Interaction", "gxe_joint": "Main effect and interaction jointly"}


def _load_scans(title: str, analysis: str, kinds: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    """Render the header, and return the trait's scans of these `kinds` and its study."""
    priority_sql = queries.build_trait_priority_query(kinds[0])
    study, trait = render_trait_header(title, priority_sql=priority_sql)
    study_key = study["study"]
    if not check_analysis_state(study_key, analysis, "this scan") or trait is None:
        return pd.DataFrame(), study
    scans = run_query(queries.SCANS, study=study_key, trait=trait["trait"])
    scans = scans[scans["scan"].isin(kinds)]
    if scans.empty and analysis != "gwas":
        render_skipped_trait(study_key, analysis, trait["trait"])
        return scans, study
    if scans.empty:
        advice = format_owner_advice("To get them, set `gwas.strata`, for example to `sex`.")
        render_callout("Not run.", f"This trait has no scans by stratum.{advice}")
    render_trait_notes(study_key, analysis, trait["trait"])
    return scans, study


def _get_unit(scan: pd.Series) -> str:
    return get_effect_unit(scan["study"], scan["trait"], scan["scale"])


def render_gxe_page() -> None:
    """Render one exposure's scan, and a lead variant's effect along the exposures."""
    scans, study = _load_scans("Gene by environment", "gxe", list(_TEST_LABELS))
    if scans.empty:
        return
    scan = _select_gxe_scan(scans)
    view, unit = ScanView(scan, study), _get_unit(scan)
    view.render_overview()
    leads = view.render_leads(f"{unit}, per unit of {scan['term']}")
    st.caption(
        "Beta is the change in the effect allele's effect per unit of the exposure. `name=level` "
        "compares one level with the others, and `environment` is the environments' mean of the "
        "trait. An interaction depends on the trait's scale, and need not be causal."
    )
    effect_column, qq_column = st.columns([3, 2], gap="large")
    with effect_column:
        _render_variant_interactions(leads, scan, unit)
    with qq_column:
        view.render_qq()
    render_provenance(scan["study"], "gxe")


def _select_gxe_scan(scans: pd.DataFrame) -> pd.Series:
    interactions = scans[scans["scan"] == "gxe"]
    exposure_column, test_column = st.columns(2)
    with exposure_column:
        exposure = select_option(
            "exposure",
            "Exposure",
            list(interactions["term"]),
            default=interactions.set_index("term")["max_neglog10p"].idxmax(),
            dependent_parameters=("test", "lead"),
        )
    scans = scans[scans["term"] == exposure]
    with test_column:
        kind = select_option(
            "test",
            "Test",
            list(scans["scan"]),
            format_option=_TEST_LABELS.get,
            dependent_parameters=("lead",),
        )
    return scans[scans["scan"] == kind].iloc[0]


def _render_variant_interactions(leads: pd.DataFrame, scan: pd.Series, unit: str) -> None:
    st.subheader("One variant")
    tests = query_selected_lead(queries.VARIANT_INTERACTIONS, leads)
    test = tests[tests["exposure"] == scan["term"]].iloc[0]
    effect_title = f"Effect per {test['effect_allele']} allele ({unit})"
    environments = tests[tests["main_beta"].isna() & tests["exposure"].str.contains("=")]
    if pd.notna(test["main_beta"]) and pd.notna(scan["mean"]):
        render_chart(plot_effect_by_exposure(test, scan, effect_title), "effect", tests)
    elif not environments.empty:
        rows = environments.assign(label=environments["exposure"].str.partition("=")[2])
        figure = plot_forest(rows.assign(kind="study"), f"{effect_title}, less that elsewhere")
        render_chart(figure, "effect", environments)
    st.caption(
        "With 95% confidence intervals. Effects of selected variants are biased upward (winner's "
        "curse)."
    )
    columns = ["exposure", "beta", "se", "neglog10p", "main_beta", "main_se", "joint_neglog10p"]
    render_table(tests, columns)


def render_vqtl_page() -> None:
    """Render the scan for effects on the variance."""
    scans, study = _load_scans("Variance effects", "vqtl", ["vqtl"])
    if scans.empty:
        return
    view = ScanView(scans.iloc[0], study)
    view.render_overview()
    view.render_leads("proportion of the residual variance")
    st.caption(
        "Beta is the change in the variance per effect allele, beyond what its effect on the mean "
        "implies. A variance quantitative trait locus (vQTL) can mark an interaction with another "
        "variant or an exposure, or linkage to a variant with a large effect on the mean."
    )
    with st.columns(2)[0]:
        view.render_qq()
    render_provenance(view.scan["study"], "vqtl")


def render_strata_page() -> None:
    """Render the difference between strata or one stratum's scan, and a lead variant's effects."""
    kinds = ["stratum_difference", "stratum"]
    scans, study = _load_scans("Associations by stratum", "gwas", kinds)
    if scans.empty:
        return
    scans = scans.sort_values(["scan", "term"], ascending=[False, True]).set_index(
        "term", drop=False
    )
    term = select_option(
        "stratum",
        "Scan",
        list(scans.index),
        format_option=lambda term: term if "=" in term else f"Difference by {term}",
        dependent_parameters=("lead",),
    )
    view = ScanView(scans.loc[term], study)
    unit, strata = _get_unit(view.scan), scans.index[scans["scan"] == "stratum"]
    view.render_overview()
    leads = view.render_leads(unit if term in strata else f"{unit}, {strata[-1]} less {strata[0]}")
    effect_column, qq_column = st.columns([3, 2], gap="large")
    with effect_column:
        st.subheader("One variant")
        effects = query_selected_lead(queries.VARIANT_STRATA, leads)
        title = f"Effect per {effects['effect_allele'].iloc[0]} allele ({unit})"
        figure = plot_forest(effects.assign(label=effects["stratum"], kind="study"), title)
        render_chart(figure, "effect", effects)
        st.caption(
            "With 95% confidence intervals. Significance in only one stratum is no evidence of a "
            "difference: read the scan of the difference."
        )
    with qq_column:
        view.render_qq()
    render_provenance(view.scan["study"], "gwas")
