"""The pairwise page: one trait's scan of variant pairs, and its marginal epistasis tests."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart, select_chart_point
from dashboard.components.effects import add_effect_units
from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    format_owner_advice,
    render_provenance,
    render_skipped_trait,
    render_trait_notes,
)
from dashboard.components.tables import render_table, select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_p_value
from dashboard.core.navigation import switch_page
from dashboard.figures.associations import plot_manhattan
from dashboard.views.pairwise.figures import plot_pair_heatmap
from warehouse.queries import pairwise as queries
from warehouse.queries.verdicts import TRAIT_PRIORITY


def render_pairwise_page() -> None:
    """Render the selected trait's heat map, top pairs and marginal epistasis."""
    study, trait = render_trait_header("Pairwise scan", priority_sql=TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "pairwise", "a pairwise scan") or trait is None:
        return
    selection = {"study": study_key, "trait": trait["trait"]}
    scans = run_query(queries.SCAN_SUMMARY, **selection)
    if scans.empty:
        render_skipped_trait(study_key, "pairwise", trait["trait"])
        return
    scan = scans.iloc[0]
    pairs = run_query(queries.TOP_PAIRS, **selection)
    _render_summary(scan, pairs)
    render_trait_notes(study_key, "pairwise", trait["trait"])
    _render_heatmap(selection, scan)
    _render_top_pairs(selection, add_effect_units(pairs, str(scan["scale"])))
    _render_marginal_epistasis(selection, study["position_unit"])
    render_provenance(study_key, "pairwise")


def _render_summary(scan: pd.Series, pairs: pd.DataFrame) -> None:
    render_metrics(
        {
            "Samples": format_count(scan["n"]),
            "Tests": format_count(scan["n_tested"]),
            "Significant": format_count(scan["n_significant"]),
            "Distinct interactions": format_count(scan["n_findings"]),
            "Supported": format_count((pairs["verdict"] == "supported").sum()),
        }
    )
    if scan["scale"] == "rank_rescaled":
        st.caption(
            "This trait is skewed or heavy-tailed, so it was scanned by its ranks, rescaled to "
            "about its own units. An interaction's page says so if its estimates use ranks too."
        )
    if not scan["n_significant"]:
        message = f"The scan ran, and no pair reached p < {format_p_value(scan['threshold'])}."
        render_callout("Nothing found.", message, "info")


def _render_heatmap(selection: dict[str, str], scan: pd.Series) -> None:
    bins = run_query(queries.HEATMAP_BINS, **selection)
    chromosomes = run_query(queries.CHROMOSOME_AXIS, study=selection["study"])
    figure = plot_pair_heatmap(bins, chromosomes, scan["threshold"])
    interaction_id = select_chart_point(figure, "pairs", bins)
    if interaction_id:
        switch_page("interaction", **selection, id=interaction_id)
    st.caption(
        f"Model: {scan['model']}. Each square is the most significant stored pair between two "
        f"genomic bins. Large squares are significant (p < {format_p_value(scan['threshold'])}): "
        "click one for its verdict."
    )


def _render_top_pairs(selection: dict[str, str], pairs: pd.DataFrame) -> None:
    st.subheader("Interactions, and the next best pairs")
    columns = ["variant_a", "variant_b", "verdict", "n", "effect_alleles", "beta", "se"]
    columns += ["effect_unit", "additive_neglog10p", "genotypic_df", "genotypic_neglog10p"]
    alleles = pairs["effect_allele_a"] + ", " + pairs["effect_allele_b"]
    table = label_verdicts(pairs).assign(effect_alleles=alleles)
    pair = select_table_row(table, columns, key="pair-table")
    st.caption(
        "Beta and SE are of the product of both dosages (the additive test). The genotypic test "
        "treats each variant as a factor. A pair is ranked by the stronger of the two. Click a "
        "significant pair for its checklist."
    )
    if pair is not None and pd.notna(pair["verdict"]):
        switch_page("interaction", **selection, id=pair["interaction_id"])


def _render_marginal_epistasis(selection: dict[str, str], position_unit: str | None) -> None:
    st.subheader("Marginal epistasis")
    points = run_query(queries.MARGINAL_EPISTASIS, **selection)
    if points.empty:
        advice = format_owner_advice("`marginal: true` adds it.")
        render_callout("Not run.", f"It tests each variant against all others jointly.{advice}")
        return
    render_chart(
        plot_manhattan(points, points["threshold"].iloc[0], position_unit), "marginal", points
    )
    st.caption(
        "Does a variant interact with the other chromosomes as a whole? This test detects effects "
        "that no single pair shows. The trait's scale, unequal variances and population structure "
        "can mimic it, so each significant lead variant gets a verdict."
    )
    leads = run_query(queries.MARGINAL_LEADS, **selection)
    if not leads.empty:
        columns = ["variant", "chrom", "pos", "neglog10p", "verdict", "failed_check"]
        render_table(label_verdicts(leads), columns, position_unit=position_unit)
