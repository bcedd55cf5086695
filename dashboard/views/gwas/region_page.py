"""The region page: the associations around one variant, usually the lead variant of a locus."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import select_chart_point
from dashboard.components.effects import (
    add_effect_units,
    build_effect_url_parameters,
    get_trait_key,
)
from dashboard.components.headers import render_trait_header
from dashboard.components.scans import render_scale_caption
from dashboard.components.status import check_analysis_state, format_owner_advice, render_provenance
from dashboard.components.tables import select_table_row
from dashboard.components.text import Badge, render_callout, render_label, render_metrics
from dashboard.core.data import QueryParameters, run_query
from dashboard.core.formatting import (
    escape_markdown,
    format_chromosome_axis,
    format_count,
    format_p_value,
    format_position,
)
from dashboard.core.navigation import (
    redirect_page,
    render_page_link,
    render_registered_sections,
    select_option,
    switch_page,
)
from dashboard.figures.genes import MAX_PLOTTED_GENES
from dashboard.views.gwas.figures import plot_regional_associations
from dashboard.views.gwas.scans import check_scan_state, get_position_unit
from warehouse.common.errors import InterlociError
from warehouse.queries import gwas as queries
from warehouse.queries.cohort import GENES_IN_REGION


def render_region_page() -> None:
    """Render the regional plot, and the independent signals, around the selected variant."""
    study, trait = render_trait_header("Regional associations", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if trait is not None and pd.isna(trait["n_tests"]) and "qtl" in study["analyses"]:
        redirect_page("qtl", study=study_key, trait=trait["trait"])  # its loci are QTL
    if check_scan_state(study_key, trait) is None or trait is None:
        return
    if not check_analysis_state(study_key, "loci", "loci", study_key="gwas"):
        return
    selection = {"study": study_key, "trait": trait["trait"]}
    position_unit = get_position_unit(study, trait)
    loci = run_query(queries.LOCI, **selection)
    variant = _select_variant(selection, loci, position_unit)
    if variant["chrom"] == "0":
        render_callout("No position.", "This variant is not mapped to a chromosome.")
        return

    locus = _find_enclosing_locus(loci, variant)
    position: QueryParameters = {"chrom": variant["chrom"], "pos": int(variant["pos"])}
    if locus is None:
        lead_variant = variant["variant"]
        points = run_query(queries.NEARBY_ASSOCIATIONS, **selection, **position)
        message = f"{lead_variant} is not in a significant region, so LD was not computed."
        render_callout("Not a locus.", message, "info")
    else:
        lead_variant = locus["lead_variant"]
        points = run_query(queries.LOCUS_POINTS, **selection, lead=lead_variant)
    tests = run_query(
        queries.VARIANT_ASSOCIATION, **selection, **position, variant=variant["variant"]
    )
    if tests.empty:
        raise InterlociError(f"The variant “{variant['variant']}” was not tested in this scan.")
    if not points["variant"].eq(variant["variant"]).any():  # a locus's points are thinned
        points = pd.concat([points, tests[["variant", "pos", "neglog10p"]]], ignore_index=True)
    test = _orient_effect(add_effect_units(tests).iloc[0])
    _render_variant_summary(test, locus, position_unit)
    render_scale_caption(trait["scale"])
    parameters = build_effect_url_parameters(test, study["genome"], get_trait_key(**selection))
    render_page_link("variant", escape_markdown(f"{test['variant']} in every study"), **parameters)

    signals = run_query(queries.LOCUS_SIGNALS, **selection, lead=lead_variant)
    genes = _query_genes(study_key, variant, points)
    figure = plot_regional_associations(
        points,
        genes.head(MAX_PLOTTED_GENES),
        lead_variant=lead_variant,
        signal_variants=list(signals["variant"]) if len(signals) > 1 else [],
        threshold=trait["threshold"],
        x_title=format_chromosome_axis(variant["chrom"], position_unit),
        selected_variant=variant["variant"],
    )
    if clicked_variant := select_chart_point(figure, "region", points):
        switch_page("region", **selection, variant=clicked_variant)
    st.caption(_build_caption(points, len(genes), is_locus=locus is not None))
    if locus is not None:
        subject = selection | {"lead_variant": lead_variant, "position_unit": position_unit}
        render_registered_sections(pd.Series(subject))
        _render_signals(signals, test, position_unit)
    render_provenance(study_key, "loci")


def _orient_effect(test: pd.Series) -> pd.Series:
    """Express a test per copy of the query parameter `allele`, if that is its other allele."""
    if st.query_params.get("allele", "") != test["other_allele"]:
        return test
    oriented = test.copy()
    oriented["effect_allele"], oriented["other_allele"] = (
        test["other_allele"],
        test["effect_allele"],
    )
    oriented["beta"], oriented["raw_beta"] = -test["beta"], -test["raw_beta"]
    return oriented


def _select_variant(
    selection: dict[str, str], loci: pd.DataFrame, position_unit: str | None
) -> pd.Series:
    """Offer the lead variants, or else the top hits, and any tested variant that the URL names."""
    variants = loci.rename(columns={"lead_variant": "variant"})
    if variants.empty:
        variants = run_query(queries.TOP_HITS, **selection).query("leads_chromosome")
    requested_id = st.query_params.get("variant")
    if requested_id and requested_id not in set(variants["variant"]):
        variants = pd.concat([_find_tested_variant(selection, requested_id), variants])
    labels = {
        row.variant: f"{format_position(row.chrom, row.pos, position_unit)} {row.variant}"
        for row in variants.itertuples()
    }
    with st.sidebar:
        variant_id = select_option(
            "variant", "Variant", list(labels), format_option=labels.get, dependent_parameters=None
        )
    return variants.set_index("variant", drop=False).loc[variant_id]


def _find_tested_variant(selection: dict[str, str], variant_id: str) -> pd.DataFrame:
    for sql in queries.VARIANT_POSITION_LOOKUPS:
        rows = run_query(sql, **selection, variant=variant_id)
        if not rows.empty:
            return rows
    raise InterlociError(f"The variant “{variant_id[:100]}” was not tested for this trait.")


def _find_enclosing_locus(loci: pd.DataFrame, variant: pd.Series) -> pd.Series | None:
    spans_position = (loci["first_pos"] <= variant["pos"]) & (loci["last_pos"] >= variant["pos"])
    enclosing = loci[(loci["chrom"] == variant["chrom"]) & spans_position]
    return None if enclosing.empty else enclosing.iloc[0]


def _query_genes(study: str, variant: pd.Series, points: pd.DataFrame) -> pd.DataFrame:
    return run_query(
        GENES_IN_REGION,
        study=study,
        chrom=variant["chrom"],
        pos=int(variant["pos"]),
        first=int(points["pos"].min()),
        last=int(points["pos"].max()),
    )


def _render_variant_summary(
    test: pd.Series, locus: pd.Series | None, position_unit: str | None
) -> None:
    position = format_position(test["chrom"], test["pos"], position_unit)
    if locus is None:
        render_label(test["variant"], f"At {position}.")
    elif locus["lead_variant"] != test["variant"]:
        lead = f"{locus['lead_variant']} (p = {format_p_value(locus['neglog10p'])})"
        render_label(test["variant"], f"At {position}, in the locus whose lead variant is {lead}.")
    else:
        _render_lead_label(locus, position)
    per_allele = escape_markdown(f"± SE per {test['effect_allele'][:20]}")
    metrics = {"p": format_p_value(test["neglog10p"])}
    if pd.notna(test["se"]):
        label = f"Beta {per_allele} ({escape_markdown(test['effect_unit'])})"
        metrics[label] = f"{test['beta']:.3g} ± {test['se']:.2g}"
    if pd.notna(test["raw_se"]):
        label = f"Untransformed beta {per_allele}"
        metrics[label] = f"{test['raw_beta']:.3g} ± {test['raw_se']:.2g}"
    if locus is not None:
        metrics["Significant variants"] = format_count(locus["n_significant"])
        metrics["LD clumps"] = format_count(locus["n_clumps"])
    render_metrics(metrics)


def _render_lead_label(locus: pd.Series, position: str) -> None:
    description = f"Lead variant, at {position}."
    gene, distance = locus["nearest_gene"], locus["gene_distance"]
    if pd.notna(gene) and distance:
        description += f" It is {distance / 1000:,.1f} kb from {gene}."
    elif pd.notna(gene):
        description += f" It is in {gene}."
    badges = []
    if pd.notna(locus["known"]):
        badges.append(Badge("known", "plain") if locus["known"] else Badge("novel", "good"))
        if locus["known"]:
            description += f" The catalogue lists {locus['known_as']}."
    render_label(locus["lead_variant"], description, badges=badges)


def _build_caption(points: pd.DataFrame, gene_count: int, *, is_locus: bool) -> str:
    caption = "The dashed line is the scan's significance threshold. Click a point to select it."
    if points["r2"].notna().any():
        caption += (
            " Colours show r² with the lead variant (the diamond), in the study's genotypes or its "
            "linkage disequilibrium (LD) reference."
        )
    elif is_locus:
        caption += " No genotypes give its LD."
        caption += format_owner_advice("Add an `ld_reference` that has the lead variant.")
    if gene_count > MAX_PLOTTED_GENES:
        caption += (
            f" Of {gene_count} genes, {MAX_PLOTTED_GENES} are drawn: protein-coding and "
            "nearest first."
        )
    return caption


def _render_signals(signals: pd.DataFrame, test: pd.Series, position_unit: str | None) -> None:
    st.subheader("Independent signals")
    if not check_analysis_state(test["study"], "joint", "each locus's independent signals"):
        return
    if signals.empty:
        reason = "The lead variant has no effect size, or no unambiguous match in the LD reference."
        render_callout("Not analysed.", reason)
        return
    columns = ["variant", "pos", "effect_allele", "beta", "se", "effect_unit", "neglog10p"]
    is_selected = signals["variant"] == test["variant"]
    is_swapped = is_selected & (signals["effect_allele"] != test["effect_allele"])
    table = add_effect_units(signals).assign(
        effect_allele=signals["effect_allele"].mask(is_swapped, test["effect_allele"]),
        beta=signals["beta"].mask(is_swapped, -signals["beta"]),
    )
    signal = select_table_row(
        table, [*columns, "marginal_neglog10p"], key="signals", position_unit=position_unit
    )
    if signal is not None:
        switch_page("region", **signal[["study", "trait", "variant"]])
    st.caption(
        f"Fitted jointly, from {signals['basis'].iloc[0]}: each effect and p-value is conditional "
        "on the other signals."
    )
