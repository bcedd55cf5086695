"""The trait page: one trait's single-variant associations."""

from functools import partial
from io import BytesIO

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart, select_chart_point
from dashboard.components.effects import add_effect_units
from dashboard.components.headers import render_method_links, render_trait_header
from dashboard.components.scans import (
    SCALE_DESCRIPTIONS,
    render_scale_caption,
)
from dashboard.components.status import check_analysis_state, render_provenance, render_trait_notes
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.components.traits import render_trait_distribution
from dashboard.core.data import get_snapshot, run_lookup_query, run_query
from dashboard.core.formatting import format_count, format_p_value
from dashboard.core.navigation import render_page_link, select_option, switch_page
from dashboard.figures.associations import plot_manhattan
from dashboard.figures.quantiles import plot_qq, select_qq_points
from dashboard.views.gwas.scans import check_scan_state, get_position_unit
from warehouse.export.gwas_ssf import METADATA_SUFFIX, build_file_name, prepare_gwas_ssf
from warehouse.queries import gwas as queries
from warehouse.queries.context import HAS_STRATA
from warehouse.storage.snapshots import Snapshot

_HIT_LIST_LABELS = {
    "chromosomes": "The top variant of each chromosome",
    "overall": "The top variants overall",
}
_INFLATION_EXPLANATIONS = {
    "chance": "Simulated null traits reach this λ, because there are few independent tests.",
    "linked_loci": "λ is raised by linkage to the loci: it is normal on the other chromosomes.",
}


def render_trait_page() -> None:
    """Render the selected trait's Manhattan plot, loci, QQ plot and top variants."""
    study, trait = render_trait_header("Associations", priority_sql=queries.TRAIT_PRIORITY)
    if trait is None:
        check_scan_state(study["study"], trait)
        return
    study_key, trait_name = study["study"], trait["trait"]
    render_method_links(study_key, trait_name)
    analysis = check_scan_state(study_key, trait)
    if analysis is None:
        return
    position_unit = get_position_unit(study, trait)
    _render_summary(trait)
    _render_manhattan(study_key, trait, position_unit)
    if not run_lookup_query(HAS_STRATA, study=study_key, trait=trait_name).empty:
        render_page_link("strata", "Associations by stratum", study=study_key, trait=trait_name)
    _render_loci(study_key, trait_name, position_unit)
    left, right = st.columns(2, gap="large")
    with left:
        _render_qq(study_key, trait_name)
    with right:
        if analysis == "sumstats":
            st.subheader("The imported file")
        else:
            st.subheader("Distribution")
            render_trait_distribution(study_key, trait, height=320)
            st.caption("Bins hold at least 5 samples, and the outer ones include the extremes.")
        render_trait_notes(study_key, analysis, trait_name)
    _render_top_hits(study_key, trait_name, position_unit)
    render_scale_caption(trait["scale"])
    _render_coding_hits(study_key, trait_name, position_unit)
    _render_gwas_ssf_download(study, trait_name)
    render_provenance(study_key, analysis)


def _render_summary(trait: pd.Series) -> None:
    metrics = {
        "Samples": format_count(trait["n"]),
        "Variants tested": format_count(trait["n_tests"]),
        "Significant variants": format_count(trait["n_significant"]),
        "Smallest p": format_p_value(trait["max_neglog10p"]),
        "Genomic inflation λ": f"{trait['inflation']:.2f}",
    }
    if pd.notna(trait["h2"]):
        metrics["Heritability h²"] = f"{trait['h2']:.2f}"
    render_metrics(metrics)
    st.caption(_describe_scan(trait))
    if not trait["n_significant"]:
        message = f"The scan ran, and no variant reached p < {format_p_value(trait['threshold'])}."
        render_callout("Nothing found.", message, "info")


def _describe_scan(trait: pd.Series) -> str:
    """Return the model, test and scale of a row of `TRAITS`, and what explains its inflation."""
    description = f"Model: {trait['model']}."
    if pd.notna(trait["scale"]):
        test = trait["test"].replace("wald", "Wald")
        description += f" Test: {test}. Scale: {SCALE_DESCRIPTIONS[trait['scale']]}."
    return f"{description} {_INFLATION_EXPLANATIONS.get(trait['inflation_status'], '')}".strip()


def _render_manhattan(study: str, trait: pd.Series, position_unit: str | None) -> None:
    points = run_query(queries.MANHATTAN_POINTS, study=study, trait=trait["trait"])
    if (points["chrom"] == "0").all():  # Chromosome 0 holds the unplaced variants.
        return
    figure = plot_manhattan(points, trait["threshold"], position_unit)
    variant_id = select_chart_point(figure, "manhattan", points)
    if variant_id:
        switch_page("region", study=study, trait=trait["trait"], variant=variant_id)
    st.caption(
        "Variants above the dashed line "
        f"(p < {format_p_value(trait['threshold'])}) are significant. Overplotted points are "
        "thinned, and every peak is kept. Click one for its region."
    )


def _render_loci(study: str, trait: str, position_unit: str | None) -> None:
    loci = run_query(queries.LOCI, study=study, trait=trait)
    if not check_analysis_state(study, "loci", "loci") or loci.empty:
        return
    st.subheader("Loci")
    table = add_effect_units(loci).assign(
        novelty=loci["known"].map({True: "known", False: "novel"})
    )
    variant_columns = ["lead_variant", "chrom", "pos", "nearest_gene", "effect_allele"]
    columns = [
        *variant_columns,
        "beta",
        "se",
        "effect_unit",
        "raw_beta",
        "neglog10p",
        "n_significant",
        "n_signals",
        "novelty",
    ]
    locus = select_table_row(table, columns, key="loci", position_unit=position_unit)
    if locus is not None:
        switch_page("region", study=study, trait=trait, variant=locus["lead_variant"])
    st.caption(
        "Significant variants, clumped by linkage disequilibrium (LD) and merged by distance. "
        "Beta is per copy of the effect allele. Click a row for its region."
    )


def _render_qq(study: str, trait: str) -> None:
    st.subheader("QQ plot")
    points_by_maf = run_query(queries.QQ_POINTS_BY_MAF, study=study, trait=trait)
    points = run_query(queries.QQ_POINTS, study=study, trait=trait)
    render_chart(plot_qq(points, points_by_maf), "qq", select_qq_points(points, points_by_maf))
    st.caption(
        "Under the null hypothesis, points stay in the band. An early departure indicates linkage, "
        "polygenicity or confounding. At low minor allele frequency (MAF) only, it indicates a "
        "poorly calibrated test."
    )


def _render_top_hits(study: str, trait: str, position_unit: str | None) -> None:
    st.subheader("Top hits")
    with st.container(width=340):
        hit_list = select_option(
            "hits", "Show", list(_HIT_LIST_LABELS), format_option=_HIT_LIST_LABELS.get
        )
    hits = run_query(queries.TOP_HITS, study=study, trait=trait)
    is_listed = hits["leads_chromosome"] if hit_list == "chromosomes" else hits["rank"].notna()
    variant_columns = ["variant", "chrom", "pos", "effect_allele", "other_allele", "eaf"]
    columns = [*variant_columns, "n", "beta", "se", "effect_unit", "raw_beta", "raw_se"]
    _render_hits(hits[is_listed], [*columns, "z", "neglog10p"], "hits", position_unit)
    st.caption(
        "Beta is per copy of the effect allele, EAF is that allele's frequency, and SE is the "
        "standard error. Click a row for its region."
    )


def _render_hits(
    hits: pd.DataFrame, columns: list[str], key: str, position_unit: str | None
) -> None:
    hit = select_table_row(add_effect_units(hits), columns, key=key, position_unit=position_unit)
    if hit is not None:
        switch_page("region", **hit[["study", "trait", "variant"]])


def _render_coding_hits(study: str, trait: str, position_unit: str | None) -> None:
    hits = run_query(queries.CODING_HITS, study=study, trait=trait)
    if hits.empty:
        return
    st.subheader("Non-additive tests")
    variant_columns = ["test", "variant", "chrom", "pos", "effect_allele", "eaf"]
    columns = [*variant_columns, "n", "beta", "se", "effect_unit", "neglog10p", "significant"]
    _render_hits(hits, columns, "non-additive", position_unit)
    st.caption(
        "The top variant of each test and chromosome. Beta compares carriers of the effect allele "
        "(dominant) or its homozygotes (recessive) with the other samples. The genotypic test has "
        "2 degrees of freedom. These tests have their own threshold, and define no loci."
    )


def _render_gwas_ssf_download(study: pd.Series, trait: str) -> None:
    build = study["build"] if pd.notna(study["build"]) else None
    file_name = build_file_name(study["study"], trait, build)
    serialize = partial(_serialize_gwas_ssf, get_snapshot(), study["study"], trait, file_name)
    with st.container(horizontal=True):
        for label, name in (
            ("All associations, as GWAS-SSF", file_name),
            ("Its metadata file", file_name + METADATA_SUFFIX),
        ):
            st.download_button(
                label,
                partial(serialize, is_metadata=name != file_name),
                file_name=name,
                icon=":material/download:",
                on_click="ignore",
            )


def _serialize_gwas_ssf(
    snapshot: Snapshot, study: str, trait: str, file_name: str, *, is_metadata: bool
) -> bytes:
    """Return the data file, or the metadata file, which has the data file's checksum."""
    with snapshot.connect() as connection, BytesIO() as buffer:
        export = prepare_gwas_ssf(connection, study, trait)
        export.write_data(connection, buffer, compress=True)
        return export.build_metadata(file_name, buffer) if is_metadata else buffer.getvalue()
