"""The QTL page: one trait's LOD curves, peaks, effects and two-QTL scan."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    format_owner_advice,
    render_provenance,
    render_skipped_trait,
    render_trait_notes,
)
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_number
from dashboard.core.navigation import select_option, switch_page
from dashboard.views.qtl.figures import plot_effects, plot_lod_curves, plot_pair_lod
from warehouse.queries import qtl as queries


def render_qtl_page() -> None:
    """Render the selected trait's genome scan, its selected peak, and its two-QTL scan."""
    study, trait = render_trait_header("QTL mapping", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "qtl", "QTL mapping") or trait is None:
        return
    selection = {"study": study_key, "trait": trait["trait"]}
    scans = run_query(queries.SCAN_SUMMARY, **selection)
    if scans.empty:
        render_skipped_trait(study_key, "qtl", trait["trait"])
        return
    scan, peaks = scans.iloc[0], run_query(queries.PEAKS, **selection)
    chromosomes = run_query(queries.CHROMOSOME_AXIS, **selection)
    curve = run_query(queries.LOD_CURVE, **selection)
    if curve.empty:  # An export of significant results has only the peaks.
        if not peaks.empty:
            _render_peaks(selection, peaks)
        return
    _render_genome_scan(scan, curve, chromosomes, peaks[peaks["significant"]])
    render_trait_notes(study_key, "qtl", trait["trait"])
    listed_peaks = peaks[peaks["significant"] | (peaks.index == 0)]
    _render_peaks(selection, listed_peaks)
    _render_selected_peak(selection, scan, curve, chromosomes, listed_peaks)
    _render_pair_scan(selection, chromosomes)
    render_provenance(study_key, "qtl")


def _render_genome_scan(
    scan: pd.Series, curve: pd.DataFrame, chromosomes: pd.DataFrame, significant: pd.DataFrame
) -> None:
    render_metrics(
        {
            "Samples": format_count(scan["n"]),
            "Cross": scan["cross_type"],
            "Highest LOD": format_number(curve["lod"].max(), ".1f"),
            "LOD threshold": format_number(scan["threshold"], ".2f"),
            "Significant QTL": format_count(len(significant)),
        }
    )
    if significant.empty and pd.notna(scan["threshold"]):
        render_callout("Nothing found.", "The scan ran, and no peak reached the threshold.", "info")
    render_chart(plot_lod_curves(curve, chromosomes, significant, scan["threshold"]), "lod", curve)
    strata = f" within {scan['n_strata']} strata" if scan["n_strata"] > 1 else ""
    st.caption(
        f"Evidence for a quantitative trait locus (QTL), under a {scan['model']} model. The dashed "
        f"line is the {100 * scan['alpha']:g}% genome-wide threshold, from "
        f"{scan['n_permutations']:,} permutations{strata}. Bands are {scan['lod_drop']:g}-LOD "
        "support intervals."
    )


def _render_peaks(selection: dict[str, str], peaks: pd.DataFrame) -> None:
    st.subheader("Significant peaks" if peaks["significant"].any() else "Highest peak")
    format_interval = "{:.1f}–{:.1f}".format
    table = peaks.assign(
        support_interval=list(map(format_interval, peaks["ci_low_cm"], peaks["ci_high_cm"])),
        bayes_interval=list(map(format_interval, peaks["bayes_low_cm"], peaks["bayes_high_cm"])),
    )
    columns = ["chrom", "position_cm", "marker", "lod", "p", "support_interval", "bayes_interval"]
    table["peak"] = _format_positions(peaks["chrom"], peaks["position_cm"])
    peak = select_table_row(table, columns, key="peaks")
    if peak is not None:
        switch_page("qtl", **selection, peak=peak["peak"])


def _render_selected_peak(
    selection: dict[str, str],
    scan: pd.Series,
    curve: pd.DataFrame,
    chromosomes: pd.DataFrame,
    peaks: pd.DataFrame,
) -> None:
    labels = _format_positions(peaks["chrom"], peaks["position_cm"])
    selected = peaks.iloc[[labels.index(select_option("peak", "Peak", labels))]]
    chromosome, position = selected["chrom"].iloc[0], selected["position_cm"].iloc[0]
    left, right = st.columns(2, gap="large")
    with left:
        points = curve[curve["chrom"] == chromosome]
        axis = chromosomes[chromosomes["chrom"] == chromosome]
        render_chart(plot_lod_curves(points, axis, selected, scan["threshold"]), "peak-lod", points)
        st.caption("Ticks are markers.")
    with right:
        effects = run_query(queries.PEAK_EFFECTS, **selection, chrom=chromosome)
        effects = effects[effects["position_cm"] == position]
        scale = " (normal scores)" if scan["transform"] == "rank_normal" else ""
        render_chart(plot_effects(effects, f"Mean {selection['trait']}{scale}"), "effects", effects)
        st.caption(
            "Means at the average covariates, with 95% confidence intervals. Effects at a "
            "selected peak are biased upward (winner's curse). Very small groups have no mean."
        )


def _render_pair_scan(selection: dict[str, str], chromosomes: pd.DataFrame) -> None:
    st.subheader("Two-QTL scan")
    scans = run_query(queries.PAIR_SCAN_SUMMARY, **selection)
    if scans.empty:
        advice = format_owner_advice("`pairs: true` adds it.")
        render_callout("Not run.", f"It tests every pair of positions for an interaction.{advice}")
        return
    scan, cells = scans.iloc[0], run_query(queries.PAIR_LOD, **selection)
    render_chart(plot_pair_lod(cells, chromosomes), "two-qtl", cells)
    st.caption(
        f"The highest LOD score in each {scan['bin_cm']:g} cM square: of the interaction above the "
        f"diagonal, and of the full model below it. From {scan['n_permutations']:,} permutations, "
        f"the thresholds are {format_number(scan['threshold_full'], '.2f')} for the full model, "
        f"{format_number(scan['threshold_add'], '.2f')} for the additive one and "
        f"{format_number(scan['threshold_int'], '.2f')} for their difference. Click a significant "
        "pair in the table for its verdict."
    )
    pairs = label_verdicts(run_query(queries.TOP_PAIRS, **selection))
    pairs = pairs.assign(
        first_qtl=_format_positions(pairs["chrom_a"], pairs["position_a_cm"]),
        second_qtl=_format_positions(pairs["chrom_b"], pairs["position_b_cm"]),
    )
    columns = ["first_qtl", "second_qtl", "lod_full", "lod_add", "lod_int", "p_full", "p_int"]
    pair = select_table_row(pairs, [*columns, "verdict"], key="qtl-pairs")
    if pair is not None and pd.notna(pair["interaction_id"]):
        switch_page("interaction", **selection, id=pair["interaction_id"])


def _format_positions(chromosomes: pd.Series, positions: pd.Series) -> list[str]:
    return list(map("{}: {:.1f} cM".format, chromosomes, positions))
