"""The figures and methods of the exhaustive scan of variant pairs."""

import plotly.graph_objects as go

from dashboard.figures.associations import plot_manhattan
from dashboard.figures.peaks import find_variant_peaks, label_peaks
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec
from dashboard.views.pairwise.figures import plot_pair_heatmap
from warehouse.queries import pairwise as queries


def _draw_heatmap(selection: Selection) -> go.Figure:
    bins = selection.require_rows(queries.HEATMAP_BINS)
    threshold = selection.require_rows(queries.SCAN_SUMMARY)["threshold"].iloc[0]
    return plot_pair_heatmap(bins, selection.query(queries.CHROMOSOME_AXIS), threshold)


def _draw_marginal_epistasis(selection: Selection) -> go.Figure:
    points = selection.require_rows(queries.MARGINAL_EPISTASIS)
    threshold = points["threshold"].iloc[0]
    figure = plot_manhattan(points, threshold, selection.get_study_row()["position_unit"])
    significant = points[points["neglog10p"] >= threshold].sort_values("neglog10p")
    leads = significant.drop_duplicates("chrom", keep="last")["variant"]
    return label_peaks(
        figure, find_variant_peaks(figure, {lead: lead for lead in leads}), selection.width_pixels
    )


REPORT = ReportSpec(
    title="Pairwise scan",
    figures=(
        FigureSpec(
            kind="pairs",
            title="Pairwise scan",
            draw=_draw_heatmap,
            source="pair_scans",
            analyses=("pairwise",),
            caption="Each square is the most significant stored pair between two genomic bins. "
            "Large squares are significant.",
        ),
        FigureSpec(
            kind="marginal-epistasis",
            title="Marginal epistasis",
            draw=_draw_marginal_epistasis,
            source="marginal_epistasis",
            analyses=("pairwise",),
            caption="Each variant's interaction with the other chromosomes as a whole. The trait's "
            "scale can mimic it; `marginal_epistasis` has each peak's verdict.",
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("pairwise",),
            title="Pairwise scan",
            text="Pairs of variants were tested for an interaction, given both main effects and "
            "the covariates, with a Bonferroni correction. The additive test is of the product of "
            "dosages, and the genotypic test treats each variant as a factor. If requested, "
            "each variant was also tested against the others jointly, by a variance component.",
            citations=("Crawford et al., PLoS Genetics 13:e1006869 (2017)",),
        ),
    ),
)
