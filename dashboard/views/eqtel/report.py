"""The figures, table and methods of expression quantitative trait loci (eQTLs)."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.interactions import plot_genotype_means
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.eqtel.figures import plot_feature_weights, select_plotted_weights
from dashboard.views.eqtel.locus import draw_gene_locus
from dashboard.views.eqtel.validation_figures import label_validations, plot_validations
from warehouse.queries import eqtel as queries

_ANALYSES = ("eqtl", "eqtel")
_OPTIONS = {"gene": "A gene ID; by default, the most significant"}


def _choose_gene(selection: Selection) -> pd.Series:
    genes = selection.query(queries.GENES).set_index("gene", drop=False)
    return genes.loc[selection.choose("gene", genes["symbol"].fillna(genes["gene"]).to_dict())]


def _draw_locus(selection: Selection) -> go.Figure:
    gene = _choose_gene(selection)
    location = {"gene": gene["gene"], "chrom": gene["chrom"], "pos": int(gene["tss"])}
    selection.require_rows(queries.GENE_ASSOCIATIONS, **location)
    return draw_gene_locus(selection.study, gene, selection.query)[0]


def _draw_expression(selection: Selection) -> go.Figure:
    means = selection.query(queries.GENOTYPE_MEANS, gene=_choose_gene(selection)["gene"])
    variant = selection.choose("variant", means["variant"].unique())
    return plot_genotype_means(means[means["variant"] == variant], [variant], "expression")


def _draw_weights(selection: Selection) -> go.Figure:
    weights = select_plotted_weights(selection.query(queries.FEATURE_WEIGHTS))
    return plot_feature_weights(selection.require(weights))


def _draw_validations(selection: Selection) -> go.Figure:
    compared = selection.query(queries.VALIDATIONS).dropna(subset="control")
    return plot_validations(label_validations(selection.require(compared)))


REPORT = ReportSpec(
    title="Expression",
    tables=(
        TableSpec(
            title="Genes with an eQTL",
            sql=queries.GENES,
            columns=("gene", "symbol", "variant", "neglog10p", "fdr", "n_sets", "n_eesnps"),
            analyses=_ANALYSES,
            caption="Each gene's lead variant, and its false discovery rate (FDR). An eeSNP is a "
            "variant with a posterior inclusion probability (PIP) above 0.5.",
            prepare=lambda genes: genes[genes["is_egene"]],
        ),
    ),
    figures=(
        FigureSpec(
            kind="eqtl",
            title="A gene's eQTLs",
            draw=_draw_locus,
            source="eqtl_genes",
            scope="study",
            analyses=_ANALYSES,
            caption="PIP is the posterior inclusion probability, and the dashed line is the "
            "transcription start site. The tracks are those with the largest weights.",
            options=_OPTIONS,
        ),
        FigureSpec(
            kind="expression",
            title="Expression by genotype",
            draw=_draw_expression,
            source="eqtel_cells",
            scope="study",
            analyses=_ANALYSES,
            options=_OPTIONS | {"variant": "One of the gene's fine-mapped variants"},
            is_in_report=False,
        ),
        FigureSpec(
            kind="eqtel-weights",
            title="Weights of the regulatory prior",
            draw=_draw_weights,
            source="eqtel_weights",
            scope="study",
            analyses=("eqtel",),
            caption="Posterior means with 95% intervals, per standard deviation (SD) of a feature.",
        ),
        FigureSpec(
            kind="eqtel-validations",
            title="Fine-mapped variants against their controls",
            draw=_draw_validations,
            source="eqtel_validations",
            scope="study",
            analyses=("eqtel_validation",),
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("eqtl",),
            title="eQTL mapping",
            text="Each gene's expression was tested against the nearby variants, to find "
            "expression quantitative trait loci (eQTLs). A gene's p-value comes from a beta "
            "distribution fitted to permutations.",
            citations=("Ongen et al., Bioinformatics 32:1479 (2016)",),
        ),
        MethodDescription(
            analyses=("eqtel", "eqtel_validation"),
            title="eQTeL",
            text="Genes with an eQTL were fine-mapped by Bayesian variable selection, with a prior "
            "that was learned from the variants' regulatory annotations.",
            citations=("Das et al., Nature Communications 6:8555 (2015)",),
        ),
        MethodDescription(
            analyses=("colocalisation",),
            title="Colocalisation with eQTLs",
            text="The posterior probability that an eQTL and a trait's locus share a causal "
            "variant was computed from their associations.",
            citations=("Giambartolomei et al., PLoS Genetics 10:e1004383 (2014)",),
        ),
    ),
)
