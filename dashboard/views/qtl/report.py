"""The figures, tables and methods of quantitative trait locus (QTL) mapping."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.peaks import label_peaks
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.qtl.figures import plot_effects, plot_lod_curves, plot_pair_lod
from warehouse.queries import qtl as queries

_SIGNIFICANT_PEAKS = "FROM qtl_peaks WHERE study = $study AND significant ORDER BY lod DESC"


def _name_peaks(peaks: pd.DataFrame) -> list[str]:
    return list(map("{}:{:.1f}cM".format, peaks["chrom"], peaks["position_cm"]))


def _draw_lod_curves(selection: Selection) -> go.Figure:
    curve, axis = map(selection.require_rows, (queries.LOD_CURVE, queries.CHROMOSOME_AXIS))
    peaks = selection.query(queries.PEAKS).query("significant")
    if "chromosome" in selection.options:
        chromosome = selection.choose("chromosome", axis["chrom"])
        curve, axis, peaks = (rows[rows["chrom"] == chromosome] for rows in (curve, axis, peaks))
    threshold = selection.require_rows(queries.SCAN_SUMMARY)["threshold"].iloc[0]
    shifts = peaks["chrom"].map(axis.set_index("chrom")["shift"]) * (len(axis) > 1)
    labels = peaks.assign(x=peaks["position_cm"] + shifts, y=peaks["lod"], label=_name_peaks(peaks))
    return label_peaks(
        plot_lod_curves(curve, axis, peaks, threshold), labels, selection.width_pixels
    )


def _draw_peak_effects(selection: Selection) -> go.Figure:
    peaks = selection.query(queries.PEAKS)
    peaks = peaks[peaks["significant"] | (peaks.index == 0)]
    names = _name_peaks(peaks)
    peak = peaks.iloc[names.index(selection.choose("peak", names))]
    effects = selection.query(queries.PEAK_EFFECTS, chrom=peak["chrom"])
    effects = selection.require(effects[effects["position_cm"] == peak["position_cm"]])
    is_ranked = selection.query(queries.SCAN_SUMMARY)["transform"].iloc[0] == "rank_normal"
    return plot_effects(effects, f"Mean {selection.trait}" + " (normal scores)" * is_ranked)


def _draw_pair_lod(selection: Selection) -> go.Figure:
    cells = selection.require_rows(queries.PAIR_LOD)
    return plot_pair_lod(cells, selection.query(queries.CHROMOSOME_AXIS))


def _add_support_intervals(peaks: pd.DataFrame) -> pd.DataFrame:
    intervals = map("{:.1f}–{:.1f}".format, peaks["ci_low_cm"], peaks["ci_high_cm"])
    return peaks.assign(support_interval=list(intervals))


REPORT = ReportSpec(
    title="QTL mapping",
    tables=(
        TableSpec(
            title="Significant QTL",
            sql=_SIGNIFICANT_PEAKS,
            columns=("trait", "chrom", "position_cm", "marker", "lod", "p", "support_interval"),
            analyses=("qtl",),
            caption="Peaks of quantitative trait loci (QTL), with genome-wide p-values from "
            "permutations. Positions are in centimorgans (cM).",
            prepare=_add_support_intervals,
        ),
    ),
    figures=(
        FigureSpec(
            kind="lod",
            title="LOD curve",
            draw=_draw_lod_curves,
            source="qtl_scans",
            analyses=("qtl",),
            caption="The dashed line is the genome-wide threshold from permutations, and the "
            "bands are LOD support intervals.",
            options={"chromosome": "One chromosome, in place of the whole genome"},
        ),
        FigureSpec(
            kind="qtl-effects",
            title="Trait by QTL genotype",
            draw=_draw_peak_effects,
            source="qtl_effects",
            analyses=("qtl",),
            caption="Means at the average covariates, with 95% confidence intervals. Effects at a "
            "selected peak are biased upward (winner's curse).",
            options={"peak": "A peak, such as 4:29.5cM"},
        ),
        FigureSpec(
            kind="two-qtl",
            title="Two-QTL scan",
            draw=_draw_pair_lod,
            source="qtl_pair_scans",
            analyses=("qtl",),
            caption="LOD scores of the interaction above the diagonal, and of the full model "
            "below it.",
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("qtl", "qtl_loci"),
            title="QTL mapping",
            text="Genotype probabilities were computed along the genetic map with a hidden Markov "
            "model that allows for genotyping errors, and each trait was regressed on them. "
            "Genome-wide thresholds and p-values come from permutations.",
            citations=(
                "Haley and Knott, Heredity 69:315 (1992)",
                "Churchill and Doerge, Genetics 138:963 (1994)",
            ),
        ),
    ),
)
