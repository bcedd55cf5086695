"""The genes and pathways page: candidate variants, mapped genes and enrichment for one trait."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import get_study_titles, render_trait_header
from dashboard.components.status import check_analysis_state, render_provenance, render_study_notes
from dashboard.components.tables import render_table
from dashboard.components.text import render_callout, render_label
from dashboard.core.data import run_query
from dashboard.core.formatting import format_chromosome_axis
from dashboard.core.navigation import select_option
from dashboard.core.registry import get_method_name, get_methods
from dashboard.views.interpret.circular_figures import plot_genome_links
from dashboard.views.interpret.figures import (
    plot_candidate_variants,
    plot_enrichment,
    plot_shared_gene_sets,
    plot_tissue_expression,
)
from warehouse.queries import interpret as queries

_MAX_PLOTTED_ROWS = 15


def render_loci_page() -> None:
    """Render the interpretation of the loci that one analysis found for the selected trait."""
    study, trait = render_trait_header("From loci to genes", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "interpret", "the genes and pathways of its loci"):
        return
    trait_name = "" if trait is None else trait["trait"]
    leads = run_query(queries.LEAD_VARIANTS, study=study_key, trait=trait_name)
    if leads.empty:
        render_callout("Nothing to interpret.", "No locus of this trait was interpreted.", "info")
    else:
        analysis = _select_analysis(set(leads["analysis"]))
        selection = {"study": study_key, "trait": trait_name, "analysis": analysis}
        _render_locus(selection, leads[leads["analysis"] == analysis].set_index("lead_variant"))
        _render_links_and_tissues(selection)
        _render_enrichment(selection)
        _render_regulators(selection)
        _render_shared_gene_sets(selection)
    render_study_notes(study_key, "interpret")
    render_provenance(study_key, "interpret")


def _select_analysis(analyses: set[str]) -> str:
    """Offer analyses in reverse menu order, which puts interaction methods before the GWAS."""
    options = [key for key in reversed(get_methods()) if key in analyses]
    options += sorted(analyses.difference(options))
    with st.sidebar:
        return select_option(
            "analysis",
            "Found by",
            options,
            format_option=get_method_name,
            dependent_parameters=("variant",),
        )


def _render_locus(selection: dict[str, str], leads: pd.DataFrame) -> None:
    with st.sidebar:
        lead = select_option("variant", "Lead variant", list(leads.index))
    candidates = run_query(queries.CANDIDATE_VARIANTS, **selection, lead=lead)
    annotations = run_query(queries.CANDIDATE_ANNOTATIONS, **selection, lead=lead)
    genes = run_query(queries.MAPPED_GENES, **selection, lead=lead)
    render_label(
        lead, f"Candidate variants: {len(candidates):,}. Mapped genes: {genes['gene'].nunique()}."
    )

    chromosome = leads.loc[lead, "chrom"]
    local_genes = genes.assign(name=genes["gene"])[genes["chrom"] == chromosome].drop_duplicates(
        "gene"
    )
    figure = plot_candidate_variants(
        candidates, annotations, local_genes, format_chromosome_axis(chromosome)
    )
    render_chart(figure, "locus", candidates)
    st.caption(
        "Higher variants are in stronger linkage disequilibrium (LD) with the lead variant. Below "
        "them are their annotations and the mapped genes."
    )
    columns = ["gene", "evidence", "source", "n_variants", "variant", "distance", "neglog10p"]
    render_table(genes.assign(source=genes["source"].replace(get_study_titles())), columns)
    st.caption(
        "An eQTL in LD with a lead variant need not share its causal variant. A gene's page has "
        "its colocalisations."
    )
    with st.expander("Candidate variants"):
        render_table(candidates, ["variant", "pos", "r2", "region", "annotations"])


def _render_links_and_tissues(selection: dict[str, str]) -> None:
    links = run_query(queries.GENOME_LINKS, **selection)
    expression = run_query(queries.TISSUE_EXPRESSION, **selection)
    left, right = st.columns(2, gap="large")
    if not links.empty:
        with left:
            st.subheader("Links across the genome")
            render_chart(plot_genome_links(links), "links", links)
            st.caption(
                "Up to 300 links, in genome order and not to scale. Interactions are drawn "
                "regardless of their verdict."
            )
    if not expression.empty:
        with right:
            st.subheader("Expression by tissue")
            render_chart(plot_tissue_expression(expression), "tissues", expression)
            st.caption("Each gene is darkest in the tissue with its highest expression.")


def _render_enrichment(selection: dict[str, str]) -> None:
    gene_sets = run_query(queries.GENE_SET_ENRICHMENT, **selection)
    annotations = run_query(queries.ANNOTATION_ENRICHMENT, **selection)
    st.subheader("Enrichment")
    st.caption(
        f"Loci tested: {annotations['n_loci'].max()}. Bars count each locus once, against matched "
        "loci, and are green at a false discovery rate (FDR) of 5%. Fisher's exact test counts a "
        "locus many times, so it is anti-conservative."
    )
    left, right = st.columns(2, gap="large")
    with left:
        plotted = annotations[:_MAX_PLOTTED_ROWS]
        render_chart(
            plot_enrichment(plotted, "annotation", "Fisher, by variant"), "annotations", plotted
        )
    if gene_sets.empty:
        return
    with right:
        plotted = gene_sets[:_MAX_PLOTTED_ROWS]
        render_chart(plot_enrichment(plotted, "gene_set", "Fisher, by gene"), "sets", plotted)
    main_columns = ["gene_set", "library", "overlap", "expected_loci", "neglog10p", "fdr"]
    other_tests = ["fisher_neglog10p", "versus_neglog10p", "domain_neglog10p"]
    table = gene_sets.assign(genes=gene_sets["genes"].map(", ".join))
    render_table(table, [*main_columns, *other_tests, "genes"])


def _render_regulators(selection: dict[str, str]) -> None:
    regulators = run_query(queries.REGULATORS, **selection)
    if not regulators.empty:
        st.subheader("Transcription factors")
        columns = ["rank", "regulator", "n_significant", "n_libraries", "mean_scaled_rank"]
        render_table(regulators, [*columns, "deprioritised_rank"])


def _render_shared_gene_sets(selection: dict[str, str]) -> None:
    pairs = run_query(queries.COASSOCIATIONS, **selection)
    if pairs.empty:
        return
    st.subheader("Terms and regulators that candidate gene pairs share")
    pairs = pairs[pairs["score"] > 0]
    if pairs.empty:
        st.caption("No term or regulator is shared.")
        return
    plotted = pairs[:_MAX_PLOTTED_ROWS]
    render_chart(plot_shared_gene_sets(plotted), "coassociation", plotted)
    table = pairs.assign(sets=pairs["shared"].map(", ".join))
    render_table(table, ["gene_a", "gene_b", "kind", "score", "rank_p", "sets"])
    st.caption(
        "A candidate pair maps to the variants of a reported interaction, whatever its verdict. It "
        "is ranked among all pairs of screened genes. This is not a test of the interaction."
    )
