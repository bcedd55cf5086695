"""The gene page: the evidence for one gene from every study and method."""

import pandas as pd
import streamlit as st

from dashboard.components.headers import get_cross_study_simulation_badges
from dashboard.components.interactions import classify_pair_evidence, extract_gene_names
from dashboard.components.published import render_related_findings
from dashboard.components.status import render_empty_page
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_metrics, render_title
from dashboard.components.tracks import render_association_tracks
from dashboard.components.verdicts import label_verdicts
from dashboard.core.data import run_query
from dashboard.core.formatting import escape_markdown, format_count
from dashboard.core.navigation import (
    render_page_link,
    render_registered_sections,
    select_option,
    switch_page,
)
from dashboard.core.regions import MAX_REGION_WIDTH_BP, GenomicRegion
from dashboard.core.registry import get_method
from dashboard.core.specs import PageLink
from warehouse.queries import cross_study as queries

_GENE_FLANK_BP = 300_000
_MAX_PAIR_LINKS = 8
_COUNT_LABELS = {
    "n_cohorts": "Cohorts with a finding",
    "n_supported": "Supported interactions",
    "n_replicated": "Replicated",
    "n_eqtls": "Studies with an eQTL",
    "n_knockdowns": "Knock-down effects",
}


def render_gene_page() -> None:
    """Render the gene that the query parameter `gene` names, or else a list of the top genes."""
    gene = st.query_params.get("gene", "")[:200].upper()
    if not gene:
        _render_top_genes()
        return
    evidence = run_query(queries.GENE_EVIDENCE, gene=gene)
    badges = get_cross_study_simulation_badges(evidence["study"])
    render_title(gene, "A gene, in every study", badges=badges)
    summaries = run_query(queries.GENE_SUMMARY, gene=gene)
    if summaries.empty:
        render_callout("No finding.", "No result of any study names this gene.")
    else:
        summary = summaries.iloc[0]
        render_metrics(
            {label: format_count(summary[name]) for name, label in _COUNT_LABELS.items()}
        )
        _render_pair_links(gene)
    _render_nearby_associations(gene)
    if not summaries.empty:
        _render_evidence(evidence)
    render_registered_sections(gene)
    render_related_findings("genes", [gene])


def _render_top_genes() -> None:
    genes = run_query(queries.TOP_GENES)
    if genes.empty:
        render_empty_page("Genes")
        return
    render_title("Genes", "The genes with the most evidence. Click one, or search for any other.")
    columns = ["gene", "methods", "traits", *_COUNT_LABELS]
    height = "auto" if len(genes) < 17 else 630
    selected = select_table_row(genes, columns, key="genes", height=height)
    if selected is not None:
        switch_page("gene", gene=selected["gene"])


def _render_pair_links(gene: str) -> None:
    pairs = run_query(queries.PAIRS)
    has_gene = pairs["loci"].map(lambda loci: gene in extract_gene_names(loci)).astype(bool)
    pairs = pairs[has_gene].head(_MAX_PAIR_LINKS)
    if pairs.empty:
        return
    st.header("Interactions")
    for pair, status in zip(pairs["pair"], classify_pair_evidence(pairs), strict=True):
        render_page_link("pair", escape_markdown(f"{pair} · {status.lower()}"), pair=pair)


def _render_nearby_associations(gene: str) -> None:
    intervals = run_query(queries.GENE_POSITIONS, gene=gene).set_index("build")
    if intervals.empty:
        return
    st.header("Associations nearby")
    build = intervals.index[0]
    if len(intervals) > 1:
        with st.container(width=240):
            build = select_option("build", "Build", list(intervals.index))
    chromosome, start, end = intervals.loc[build]
    end = min(end, start + MAX_REGION_WIDTH_BP)
    region = GenomicRegion(chromosome, int(start), int(end), build)
    render_association_tracks(region.add_flanks(_GENE_FLANK_BP))


def _render_evidence(evidence: pd.DataFrame) -> None:
    st.header("Every result that names it")
    columns = ["kind", "study", "method", "trait", "subject", "verdict", "neglog10p"]
    evidence_kinds = evidence["kind"].replace("eqtl", "eQTL")
    selected = select_table_row(
        label_verdicts(evidence).assign(kind=evidence_kinds), columns, key="results"
    )
    st.caption(
        "A locus is assigned its nearest gene, which need not be causal. Methods that ran on the "
        "same samples count as one cohort above. Click a row for its page."
    )
    if selected is not None:
        link = _build_evidence_link(selected)
        switch_page(link.url_path, **link.parameters)


def _build_evidence_link(evidence: pd.Series) -> PageLink:
    parameters = {"study": evidence["study"], "trait": evidence["trait"]}
    if evidence["kind"] == "interaction":
        return PageLink("interaction", parameters | {"id": evidence["interaction_id"]})
    method = get_method(evidence["method"])
    if method.build_evidence_link is not None:
        return method.build_evidence_link(evidence)
    if method.url_path is not None:
        return PageLink(method.url_path, parameters)
    return PageLink("study", {"study": evidence["study"]})
