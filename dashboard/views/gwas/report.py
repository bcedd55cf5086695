"""The figures, tables and methods of association scans and their loci."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import format_chromosome_axis
from dashboard.figures.associations import plot_manhattan
from dashboard.figures.genes import MAX_PLOTTED_GENES
from dashboard.figures.peaks import label_peaks
from dashboard.figures.quantiles import plot_qq
from dashboard.report.scans import find_locus_peaks, get_position_unit
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.gwas.figures import plot_regional_associations
from warehouse.queries import gwas as queries
from warehouse.queries.cohort import GENES_IN_REGION, TRAITS
from warehouse.queries.report import STUDY_LOCI

_SCAN_ANALYSES = ("gwas", "sumstats")


def _draw_manhattan(selection: Selection) -> go.Figure:
    points = selection.require_rows(queries.MANHATTAN_POINTS)
    selection.require(points[points["chrom"] != "0"])  # Chromosome 0 holds the unplaced variants.
    threshold = selection.get_trait_row()["threshold"]
    figure = plot_manhattan(points, threshold, get_position_unit(selection))
    return label_peaks(figure, find_locus_peaks(figure, selection), selection.width_pixels)


def _draw_qq(selection: Selection) -> go.Figure:
    points = selection.require_rows(queries.QQ_POINTS)
    return plot_qq(points, selection.query(queries.QQ_POINTS_BY_MAF))


def _draw_region(selection: Selection) -> go.Figure:
    loci = selection.query(queries.LOCI).set_index("lead_variant")
    lead = selection.choose("variant", loci.index)
    chromosome, position = loci.loc[lead, ["chrom", "pos"]]
    points = selection.require_rows(queries.LOCUS_POINTS, lead=lead)
    signals = selection.query(queries.LOCUS_SIGNALS, lead=lead)
    span = {"first": int(points["pos"].min()), "last": int(points["pos"].max())}
    genes = selection.query(GENES_IN_REGION, chrom=chromosome, pos=int(position), **span)
    figure = plot_regional_associations(
        points,
        genes.head(MAX_PLOTTED_GENES),
        lead_variant=lead,
        signal_variants=list(signals["variant"]) if len(signals) > 1 else [],
        threshold=selection.get_trait_row()["threshold"],
        x_title=format_chromosome_axis(chromosome, get_position_unit(selection)),
    )
    peak = {"x": position / 1e6, "y": loci.loc[lead, "neglog10p"], "label": lead}
    return label_peaks(figure, pd.DataFrame([peak]), selection.width_pixels)


def _prepare_scans(traits: pd.DataFrame) -> pd.DataFrame:
    scans = traits.dropna(subset="n_tests").sort_values("max_neglog10p", ascending=False)
    return scans.rename(
        columns={
            "n_tests": "variants_tested",
            "inflation": "genomic_inflation",
            "threshold": "threshold_neglog10p",
            "max_neglog10p": "top_neglog10p",
        }
    )


REPORT = ReportSpec(
    title="Associations",
    tables=(
        TableSpec(
            title="Loci",
            sql=STUDY_LOCI,
            columns=(
                *("trait", "lead_variant", "chrom", "pos", "nearest_gene", "effect_allele"),
                *("other_allele", "eaf", "beta", "se", "effect_unit", "neglog10p", "known"),
            ),
            analyses=(*_SCAN_ANALYSES, "loci"),
            caption="Significant variants, clumped by linkage disequilibrium (LD) and merged by "
            "distance. Beta is per copy of the effect allele, whose frequency is EAF, and SE is "
            "its standard error. Effects of selected variants are biased upward (winner's curse).",
        ),
        TableSpec(
            title="Scans",
            sql=TRAITS,
            columns=(
                *("trait", "model", "n", "variants_tested", "genomic_inflation", "h2"),
                *("threshold_neglog10p", "n_significant", "top_neglog10p"),
            ),
            analyses=_SCAN_ANALYSES,
            caption="Genomic inflation is λ, and h² is the heritability that the variants explain.",
            prepare=_prepare_scans,
        ),
    ),
    figures=(
        FigureSpec(
            kind="manhattan",
            title="Manhattan plot",
            draw=_draw_manhattan,
            source="scans",
            analyses=_SCAN_ANALYSES,
            caption="Variants above the dashed line are significant. The strongest loci are "
            "labelled with their nearest gene, or else their lead variant or its position. "
            "Overplotted points are thinned.",
        ),
        FigureSpec(
            kind="qq",
            title="Quantile-quantile plot",
            draw=_draw_qq,
            source="scans",
            analyses=_SCAN_ANALYSES,
            caption="Under the null hypothesis, points stay in the band. MAF is the minor allele "
            "frequency, and λ the genomic inflation.",
        ),
        FigureSpec(
            kind="region",
            title="Regional plot",
            draw=_draw_region,
            source="locus_points",
            analyses=(*_SCAN_ANALYSES, "loci", "joint"),
            caption="Colours show r² with the lead variant, and the dashed line is the "
            "significance threshold.",
            options={"variant": "The lead variant of a locus"},
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("gwas",),
            title="Genome-wide association",
            text="Each variant's dosage was tested against each trait, given the covariates, "
            "under the model that the table of scans names. A mixed model, if used, accounts for "
            "relatedness through a genetic relationship matrix (GRM) that leaves out the tested "
            "chromosome. The significance threshold is 0.05 divided by the number of tests, and "
            "at least 5e-8.",
        ),
        MethodDescription(
            analyses=("sumstats", "reference"),
            title="Imported summary statistics",
            text="Associations that another program computed were imported, and are significant "
            "at p < 5e-8.",
        ),
        MethodDescription(
            analyses=("loci", "genes"),
            title="Loci",
            text="Significant variants were clumped by linkage disequilibrium (LD) where genotypes "
            "were available, and nearby clumps were merged into loci. A locus is named after its "
            "most significant variant.",
        ),
        MethodDescription(
            analyses=("joint",),
            title="Conditional analysis",
            text="The independent signals of each locus were selected stepwise in a joint model, "
            "from genotypes or from summary statistics with an LD reference.",
            citations=("Yang et al., Nature Genetics 44:369 (2012)",),
        ),
    ),
)
