"""The figures and methods of the interpretation of loci, and of co-expression networks."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import format_chromosome_axis
from dashboard.core.registry import get_method_name
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec
from dashboard.views.interpret import figures
from dashboard.views.interpret.circular_figures import plot_coexpression_network, plot_genome_links
from warehouse.queries import interpret as queries

_MAX_PLOTTED_ROWS = 12
_OPTIONS = {"analysis": "The method whose loci were interpreted, such as gwas"}
_CITATION = "Wang et al., Nature Cardiovascular Research 4:740 (2025)"


def _query_analysis(selection: Selection, sql: str) -> pd.DataFrame:
    """Return the rows of `sql` for the loci of the chosen method."""
    analyses = sorted(set(selection.query(queries.LEAD_VARIANTS)["analysis"]))
    analysis = selection.choose("analysis", {key: get_method_name(key) for key in analyses})
    return selection.require_rows(sql, analysis=analysis)


def _draw_candidates(selection: Selection) -> go.Figure:
    leads = selection.query(queries.LEAD_VARIANTS).drop_duplicates("lead_variant")
    leads = leads.set_index("lead_variant")
    lead = selection.choose("variant", leads.index)
    analysis, chromosome = leads.loc[lead, ["analysis", "chrom"]]
    candidates = selection.require_rows(queries.CANDIDATE_VARIANTS, analysis=analysis, lead=lead)
    annotations = selection.query(queries.CANDIDATE_ANNOTATIONS, analysis=analysis, lead=lead)
    genes = selection.query(queries.MAPPED_GENES, analysis=analysis, lead=lead)
    genes = genes.assign(name=genes["gene"])[genes["chrom"] == chromosome].drop_duplicates("gene")
    axis_title = format_chromosome_axis(chromosome)
    return figures.plot_candidate_variants(candidates, annotations, genes, axis_title)


def _draw_gene_sets(selection: Selection) -> go.Figure:
    rows = _query_analysis(selection, queries.GENE_SET_ENRICHMENT).head(_MAX_PLOTTED_ROWS)
    return figures.plot_enrichment(rows, "gene_set", "Fisher, by gene")


def _draw_annotations(selection: Selection) -> go.Figure:
    rows = _query_analysis(selection, queries.ANNOTATION_ENRICHMENT).head(_MAX_PLOTTED_ROWS)
    return figures.plot_enrichment(rows, "annotation", "Fisher, by variant")


def _draw_tissues(selection: Selection) -> go.Figure:
    return figures.plot_tissue_expression(_query_analysis(selection, queries.TISSUE_EXPRESSION))


def _draw_links(selection: Selection) -> go.Figure:
    return plot_genome_links(_query_analysis(selection, queries.GENOME_LINKS))


def _draw_shared_sets(selection: Selection) -> go.Figure:
    pairs = _query_analysis(selection, queries.COASSOCIATIONS).query("score > 0")
    return figures.plot_shared_gene_sets(selection.require(pairs).head(_MAX_PLOTTED_ROWS))


def _draw_coexpression(selection: Selection) -> go.Figure:
    edges = selection.require_rows(queries.COEXPRESSION_EDGES)
    genes = selection.query(queries.COEXPRESSION_GENES)
    conditions = selection.query(queries.COEXPRESSION_MODULES)["condition"].unique()
    condition = selection.choose("condition", conditions)
    return plot_coexpression_network(
        edges[edges["condition"] == condition],
        genes[genes["condition"] == condition],
        edges["weight"].max(),
    )


REPORT = ReportSpec(
    title="Genes and pathways",
    figures=(
        FigureSpec(
            kind="gene-sets",
            title="Enriched gene sets",
            draw=_draw_gene_sets,
            source="enrichment",
            analyses=("interpret",),
            caption="Bars count each locus once, against matched loci, and are green at a false "
            "discovery rate of 5%. Fisher's exact test counts a locus many times, so it is "
            "anti-conservative.",
            options=_OPTIONS,
        ),
        *(
            FigureSpec(
                kind=kind,
                title=title,
                draw=draw,
                source="interpreted_leads",
                analyses=("interpret",),
                options=_OPTIONS,
                is_in_report=False,
            )
            for kind, title, draw in (
                ("annotations", "Enriched annotations", _draw_annotations),
                ("tissues", "Mapped genes' expression by tissue", _draw_tissues),
                ("links", "Links across the genome", _draw_links),
                ("shared-gene-sets", "Terms that interacting genes share", _draw_shared_sets),
            )
        ),
        FigureSpec(
            kind="candidates",
            title="A locus's candidate variants and genes",
            draw=_draw_candidates,
            source="interpreted_leads",
            analyses=("interpret",),
            options={"variant": "An interpreted lead variant"},
            is_in_report=False,
        ),
        FigureSpec(
            kind="coexpression",
            title="Co-expression network",
            draw=_draw_coexpression,
            source="coexpression_edges",
            scope="study",
            analyses=("coexpression",),
            options={"condition": "The name of an expression file"},
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("interpret",),
            title="Interpretation of loci",
            text="Variants in linkage disequilibrium with each lead variant were annotated and "
            "mapped to genes. Enrichment was tested by locus, against matched loci.",
            citations=(_CITATION,),
        ),
        MethodDescription(
            analyses=("coexpression",),
            title="Co-expression",
            text="A weighted co-expression network was built for each condition, and divided into "
            "modules of genes.",
            citations=(_CITATION,),
        ),
    ),
)
