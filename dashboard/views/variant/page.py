"""The variant page: one variant's associations and interactions in every trait and study."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart, select_chart_point
from dashboard.components.effects import (
    add_effect_units,
    describe_compared_unit,
    describe_conversions,
    render_excluded_studies,
)
from dashboard.components.headers import get_cross_study_simulation_badges
from dashboard.components.published import render_related_findings
from dashboard.components.status import render_empty_page
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_title
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import escape_markdown, format_p_value, format_term
from dashboard.core.navigation import (
    get_page_state,
    redirect_page,
    render_page_link,
    render_registered_sections,
    select_option,
    switch_page,
)
from dashboard.core.regions import GenomicRegion, get_requested_region
from dashboard.views.variant.alleles import (
    align_effect_alleles,
    format_allele_pairs,
    harmonize_strands,
    is_palindromic,
    match_allele,
)
from dashboard.views.variant.figures import plot_phewas
from dashboard.views.variant.forest import build_forest_rows, plot_variant_forest
from warehouse.queries import cross_study as queries

_MAX_PHEWAS_POINTS = 2000


def render_variant_page() -> None:
    """Render the variant that the query parameter `at` or `variant` names."""
    position = get_requested_region()
    if position is None:
        render_empty_page("Variant")
        return
    associations = run_query(queries.VARIANT_ASSOCIATIONS, **position.position_parameters)
    variant_ids = list(associations["variant"].unique())
    if not variant_ids:
        variant_ids = list(
            run_query(queries.VARIANT_IDS, **position.position_parameters)["variant"]
        )
    render_title(
        variant_ids[0] if variant_ids else position.coordinates,
        f"A variant at {position.label}, in every study",
        badges=get_cross_study_simulation_badges(associations["study"]),
    )
    render_page_link("window", "Its region", **position.add_flanks().url_parameters)
    if associations.empty:
        render_callout("Not tested.", "No study on this build has an association here.")
    else:
        associations = _select_effect_allele(_select_allele_pair(harmonize_strands(associations)))
        _render_phewas(associations)
        _render_study_comparison(associations, position)
    _render_interactions(run_query(queries.VARIANT_INTERACTIONS, **position.position_parameters))
    render_registered_sections(position)
    render_related_findings("variants", variant_ids)


def _select_allele_pair(associations: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of one pair of alleles, with a selector if the site is multi-allelic."""
    allele_pairs = format_allele_pairs(associations)
    if allele_pairs.nunique() == 1:
        return associations
    requested = st.query_params
    has_trait = associations["trait_key"] == requested.get("trait")
    requested_alleles = [requested.get("allele"), requested.get("other")]
    has_alleles = (
        associations[["effect_allele", "other_allele"]].isin(requested_alleles).all(axis=1)
    )
    with st.container(width=240):
        selected_pair = select_option(
            "alleles",
            "Alleles",
            list(allele_pairs.unique()),
            default=allele_pairs[(2 * has_trait + has_alleles).idxmax()],
            dependent_parameters=None,
        )
    return associations[allele_pairs == selected_pair]


def _select_effect_allele(associations: pd.DataFrame) -> pd.DataFrame:
    """Render the choice of allele, and return the effects per copy of it."""
    first = associations.iloc[0]
    alleles = [allele for allele in first[["effect_allele", "other_allele"]] if allele != "?"]
    requested = st.query_params.get("allele", alleles[0])
    if requested not in alleles:  # a link from a study on the other strand
        matched = {"allele": match_allele(requested, alleles)}
        redirect_page("variant", **st.query_params.to_dict() | matched)
    with st.container(width=240):
        allele = select_option("allele", "Effect allele", alleles)
    aligned = align_effect_alleles(associations, allele)
    get_page_state().alleles = (allele, aligned["other_allele"].iloc[0])
    return add_effect_units(aligned)


def _render_phewas(associations: pd.DataFrame) -> None:
    figure = plot_phewas(associations[:_MAX_PHEWAS_POINTS])
    clicked_index = select_chart_point(figure, "phewas", associations)
    st.caption(
        "Each point is one study's test, and points up if the effect allele increases the trait. "
        "Click a point or a row for its region. Beta is per copy of the effect allele, EAF is that "
        "allele's frequency, and SE is the standard error."
    )
    columns = ["trait", "study", "effect_allele", "eaf", "n", "beta", "se", "effect_unit"]
    columns += ["raw_beta", "neglog10p"]
    height = "auto" if len(associations) < 7 else 250
    selected = select_table_row(associations, columns, key="tests", height=height)
    if clicked_index is not None:
        selected = associations.iloc[int(clicked_index)]
    if selected is not None:
        selection = selected[["study", "trait", "variant"]]
        switch_page("region", **selection, allele=selected["effect_allele"])


def _render_study_comparison(associations: pd.DataFrame, position: GenomicRegion) -> None:
    st.header("Study by study")
    with st.container(width=340):
        trait = select_option("trait", "Trait", list(associations["trait_key"].unique()))
    effect_allele = associations["effect_allele"].iloc[0]
    alleles = {effect_allele, associations["other_allele"].iloc[0]}
    rows, pooled = build_forest_rows(associations, trait, position.position_parameters, run_query)
    caption = "Bars are 95% confidence intervals."
    if associations["study"][associations["trait_key"] == trait].nunique() > 1:
        render_excluded_studies(trait)

    if pooled is not None:
        caption += (
            f" Pooled p = {format_p_value(pooled['neglog10p'])}, with I² = {pooled['i2']:.0%}."
        )
    if is_palindromic(alleles):
        caption += " The strand is ambiguous, so alleles are compared as written."
    if not rows.empty:
        rows.attrs = associations.attrs
        scans = rows.dropna(subset="study")
        figure = plot_variant_forest(rows, trait, effect_allele, describe_compared_unit(scans))
        render_chart(figure, "forest", rows.assign(effect_allele=effect_allele))
        st.caption(f"{caption} {escape_markdown(describe_conversions(scans))}")
    render_page_link("phenotype", "This trait in every study", trait=trait)


def _render_interactions(interactions: pd.DataFrame) -> None:
    if interactions.empty:
        return
    st.header("Interactions")
    terms = list(map(format_term, interactions["variants"], interactions["coding"]))
    table = add_effect_units(label_verdicts(interactions)).assign(term=terms)
    columns = ["term", "trait", "study", "method", "verdict", "effect_alleles", "beta"]
    columns += ["effect_unit", "neglog10p"]
    selected = select_table_row(table, columns, key="interactions")
    if selected is not None:
        switch_page("pair", pair=selected["pair"], id=selected["interaction_id"])
    st.caption(
        "Beta is per unit of the product of the dosages of the listed alleles, which are its "
        "study's. Click a row for its evidence."
    )
