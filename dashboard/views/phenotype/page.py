"""The phenotype page: one trait's scans, meta-analysis and findings in every study that has it."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart, select_chart_point
from dashboard.components.effects import (
    describe_compared_unit,
    describe_conversions,
    open_variant_page,
    render_excluded_studies,
)
from dashboard.components.headers import get_cross_study_simulation_badges, get_study_titles
from dashboard.components.published import render_related_findings
from dashboard.components.status import render_empty_page
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_title
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import escape_markdown
from dashboard.core.navigation import redirect_page, select_option, switch_page
from dashboard.core.registry import discover_views
from dashboard.figures.associations import plot_manhattan, plot_miami
from dashboard.views.phenotype.figures import (
    pair_effects,
    plot_correlation_forest,
    plot_effect_comparison,
)
from warehouse.queries import cross_study as queries
from warehouse.queries.gwas import MANHATTAN_POINTS


def render_phenotype_page() -> None:
    """Render the trait that the query parameter `trait` names, in any case."""
    trait_keys = list(run_query(queries.TRAIT_KEYS)["trait_key"])
    if not trait_keys:
        render_empty_page("Trait")
        return
    requested_trait = st.query_params.get("trait", "")
    if requested_trait != requested_trait.lower():
        redirect_page("phenotype", **st.query_params.to_dict() | {"trait": requested_trait.lower()})
    with st.sidebar:
        trait = select_option("trait", "Trait", trait_keys, dependent_parameters=("a", "b"))
    studies = run_query(queries.TRAIT_STUDIES, trait=trait)
    badges = get_cross_study_simulation_badges(studies["study"])
    render_title(studies["trait"].iloc[0], "A trait, in every study", badges=badges)
    columns = ["study", "trait", "build", "n", "model", "n_significant", "h2"]
    height = "auto" if len(studies) < 7 else 250
    selected = select_table_row(studies, columns, key="studies", height=height)
    if selected is not None:
        switch_page("trait", study=selected["study"], trait=selected["trait"])

    scans = studies.dropna(subset="model").drop_duplicates("study").set_index("study", drop=False)
    if not scans.empty:
        st.header("Associations")
        selected_scans = _select_scans(scans)
        _render_scans(trait, selected_scans)
        if len(scans) > 1:
            _render_meta_analysis(trait, selected_scans, studies.dropna(subset="model"))
    _render_findings(trait)
    _render_genetic_correlations(trait)
    render_related_findings("trait_names", [trait, *studies["trait"].str.lower()])


def _select_scans(scans: pd.DataFrame) -> pd.DataFrame:
    """Return the selected scan and, if another is on the same build, the one to compare it with."""
    get_title = get_study_titles().get
    left, right = st.columns(2)
    with left:
        study_a = select_option(
            "a", "Study", list(scans.index), format_option=get_title, dependent_parameters=("b",)
        )
    is_comparable = (scans["build"] == scans["build"][study_a]) & (scans["study"] != study_a)
    if not is_comparable.any():
        return scans.loc[[study_a]]
    with right:
        study_b = select_option(
            "b", "Against", list(scans.index[is_comparable]), format_option=get_title
        )
    return scans.loc[[study_a, study_b]]


def _render_scans(trait: str, scans: pd.DataFrame) -> None:
    """Render a Miami plot of two scans on one build, or else a Manhattan plot of the first."""
    build, position_unit = scans["build"].iloc[0], scans["position_unit"].iloc[0]
    if len(scans) == 2 and not (build and scans["position_unit"].eq("cM").nunique() == 1):
        scans = scans[:1]
        st.caption(
            "These studies state no common genome build, so their positions are not comparable. "
            "Only the first is plotted."
        )
    points_by_scan = [
        run_query(MANHATTAN_POINTS, study=scan.study, trait=scan.trait).assign(side=side)
        for scan, side in zip(scans.itertuples(), (1, -1), strict=False)
    ]
    points = pd.concat(points_by_scan, ignore_index=True)
    points.attrs = {"sql": ";\n".join(rows.attrs["sql"] for rows in points_by_scan), "study": None}
    thresholds = list(scans["threshold"])
    if len(scans) == 2:
        figure = plot_miami(points, thresholds, list(scans["title"]), position_unit)
    else:
        figure = plot_manhattan(points, thresholds[0], position_unit)
    variant_id = select_chart_point(figure, "miami", points.assign(build=build))
    if variant_id:
        variant = points[points["variant"] == variant_id].iloc[0]
        open_variant_page(variant, build, trait)
    st.caption(
        "Peaks beyond a dashed line are significant in that study. Click one for its variant."
    )


def _render_meta_analysis(trait: str, scans: pd.DataFrame, all_scans: pd.DataFrame) -> None:
    st.header("Meta-analysis")
    build = scans["build"].iloc[0]
    render_excluded_studies(trait)
    hits = run_query(queries.META_HITS, trait=trait, build=build)
    if hits.empty:
        render_callout(
            "Not run.", "It needs two comparable, independent studies that share variants."
        )
        return
    members = run_query(queries.META_STUDIES, trait=trait, build=build)
    pooled_scans = all_scans[
        all_scans["study"].isin(members["other_study"][members["reason"].isna()])
    ]
    columns = ["variant", "effect_allele", "other_allele", "n_studies", "beta", "se", "z"]
    columns += ["neglog10p", "random_neglog10p", "i2"]
    height = "auto" if len(hits) < 10 else 380
    selected_row = select_table_row(hits.assign(build=build), columns, key="pooled", height=height)
    st.caption(
        "The lead variants, at least 1 Mb apart. Beta is the fixed-effect estimate per copy of the "
        "effect allele, and I² measures heterogeneity. Click a row for its forest plot."
    )
    unit = describe_compared_unit(pooled_scans)
    st.caption(escape_markdown(f"Unit of beta: {unit}. {describe_conversions(pooled_scans)}"))
    clicked_variant = _render_effect_comparison(trait, scans) if len(scans) == 2 else None
    variant = selected_row if clicked_variant is None else clicked_variant
    if variant is not None:
        open_variant_page(variant, build, trait)


def _render_effect_comparison(trait: str, scans: pd.DataFrame) -> pd.Series | None:
    """Plot the two studies' effects at the top variants, and return the clicked variant."""
    study_a, study_b = scans.index
    effects = run_query(queries.META_EFFECTS, trait=trait, a=study_a, b=study_b)
    paired = pair_effects(effects, study_a, study_b)
    if paired.empty:
        return None
    clicked_index = select_chart_point(
        plot_effect_comparison(paired, *"Beta in " + scans["title"]), "effects", paired
    )
    st.caption(
        "Both effects are per copy of the same allele, with 95% confidence intervals. Near the "
        "dotted line, the studies agree. Selecting the top variants overstates that "
        "agreement (winner's curse)."
    )
    return None if clicked_index is None else paired.iloc[int(clicked_index)]


def _render_findings(trait: str) -> None:
    view_queries = [view.trait_findings_sql for view in discover_views() if view.trait_findings_sql]
    findings = run_query(queries.build_trait_findings_query(view_queries), trait=trait)
    if findings.empty:
        return
    st.header("Every method's findings")
    columns = ["finding", "method", "study", "verdict", "neglog10p"]
    finding = select_table_row(label_verdicts(findings), columns, key="findings")
    st.caption("Click a row for its page.")
    if finding is not None:
        parameters = {"study": finding["study"], "trait": finding["trait"]}
        if pd.notna(finding["parameter"]):
            parameters[finding["parameter"]] = finding["target"]
        switch_page(finding["page"], **parameters)


def _render_genetic_correlations(trait: str) -> None:
    correlations = run_query(queries.TRAIT_CORRELATIONS, trait=trait)
    if correlations.empty:
        return
    st.header("Genetic correlations")
    labels = correlations["other"] + " (" + correlations["study"].map(get_study_titles()) + ")"
    render_chart(plot_correlation_forest(correlations, labels), "correlations", correlations)
    st.caption("Above 0, alleles that increase this trait tend to increase the other too.")
