"""The eQTL page: one gene's associations, credible sets and colocalisations."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_study_header
from dashboard.components.status import check_analysis_state, render_provenance
from dashboard.components.tables import render_table
from dashboard.components.text import render_callout, render_label, render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import (
    format_count,
    format_p_value,
    format_position,
)
from dashboard.core.navigation import render_page_link, select_option
from dashboard.figures.interactions import plot_genotype_means
from dashboard.views.eqtel.colocalisation import render_colocalisations
from dashboard.views.eqtel.locus import draw_gene_locus
from warehouse.queries import eqtel as queries


def render_eqtl_page() -> None:
    """Render the eQTLs of the selected gene in the selected study."""
    study = render_study_header("eQTLs", "One gene")["study"]
    if not check_analysis_state(study, "eqtl", "eQTLs", study_key="eqtel"):
        return
    gene = _select_gene(study)
    _render_summary(gene)
    is_fine_mapped = pd.notna(gene["rhat"])
    if not gene["is_egene"]:
        message = f"Its false discovery rate is {gene['fdr']:.2g}, so it is not fine-mapped."
        render_callout("No eQTL found.", message, "info")
    else:
        has_fine_mapping = check_analysis_state(study, "eqtel", "fine-mapping")
        if has_fine_mapping and is_fine_mapped and not gene["converged"]:
            message = f"Its probabilities may be in error by {2 * gene['pip_error']:.2f} or more."
            render_callout("Not converged.", message, "warn")
    _render_locus(study, gene)
    if is_fine_mapped:
        left, right = st.columns([3, 2], gap="large")
        with left:
            _render_credible_sets(study, gene)
        with right:
            _render_expression_by_genotype(study, gene["gene"])
        colocalisations = run_query(queries.COLOCALISATIONS, study=study)
        is_this_gene = colocalisations["gene"] == gene["gene"]
        render_colocalisations(study, colocalisations[is_this_gene], show_gene=False)
    render_provenance(study, "eqtl")


def _select_gene(study: str) -> pd.Series:
    """Return the selected row of `GENES`, with a `label`. A missing symbol becomes the ID."""
    genes = run_query(queries.GENES, study=study).set_index("gene", drop=False)
    symbols = genes["symbol"].fillna(genes["gene"])
    labels = (symbols + " (" + genes["gene"] + ")").where(symbols != genes["gene"], genes["gene"])
    with st.sidebar:
        gene_id = select_option(
            "gene",
            "Gene",
            list(genes.index),
            format_option=labels.get,
            dependent_parameters=("variant",),
        )
    return genes.assign(symbol=symbols, label=labels).loc[gene_id]


def _render_summary(gene: pd.Series) -> None:
    tss = format_position(gene["chrom"], gene["tss"], None)
    render_label(gene["label"], f"Transcription start site: {tss}.")
    render_page_link("gene", "This gene in every study", gene=gene["symbol"].upper())
    r2 = gene["posterior_r2"]
    render_metrics(
        {
            "Variants tested": format_count(gene["n_variants"]),
            "Gene-level p": format_p_value(gene["gene_neglog10p"]),
            "Credible sets": format_count(gene["n_sets"]),
            "Variants with PIP > 0.5": format_count(gene["n_eesnps"]),
            **({"Variance explained": f"{r2:.1%}"} if pd.notna(r2) else {}),
        }
    )


def _render_locus(study: str, gene: pd.Series) -> None:
    figure, points = draw_gene_locus(study, gene, run_query)
    render_chart(figure, "locus", points)
    st.caption(
        "PIP is the posterior inclusion probability, and the dashed line is the transcription "
        "start site. The tracks are those with the largest weights. Drag to zoom."
    )


def _render_credible_sets(study: str, gene: pd.Series) -> None:
    st.subheader("Credible sets and likely variants")
    variants = run_query(
        queries.FINE_MAPPED_VARIANTS, study=study, gene=gene["gene"], chrom=gene["chrom"]
    )
    potentials = ["regulatory_potential", "interaction_potential"]
    effect = ["effect_allele", "posterior_beta"]
    render_table(variants, ["credible_set", "variant", "pos", "pip", *effect, *potentials])
    st.caption(
        "Each set contains a causal variant with 95% probability. The effect is in standard "
        "deviations of rank-normalised expression per copy of the effect allele. "
        "The regulatory and interaction potentials are what a variant's annotations, and its "
        "relation to the gene, add to its prior log odds."
    )


def _render_expression_by_genotype(study: str, gene_id: str) -> None:
    st.subheader("Expression by genotype")
    means = run_query(queries.GENOTYPE_MEANS, study=study, gene=gene_id)
    variant = select_option("variant", "Variant", list(means["variant"].unique()))
    means = means[means["variant"] == variant]
    render_chart(plot_genotype_means(means, [variant], "expression"), "means", means)
    st.caption(
        "Rank-normalised and adjusted for the covariates, with 95% confidence intervals. Small "
        "groups are suppressed."
    )
