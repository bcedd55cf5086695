"""The figures, tables and methods of a study's samples, traits and quality control (QC)."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.registry import get_analysis_title
from dashboard.figures.distributions import plot_density, plot_histogram
from dashboard.figures.style import escape_label
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.study.labels import (
    QC_AXIS_TITLES,
    format_component_titles,
    tabulate_variant_counts,
)
from warehouse.queries import cohort as queries
from warehouse.queries.studies import CHECKS


def _draw_trait_histogram(selection: Selection) -> go.Figure:
    bins = selection.require_rows(queries.TRAIT_HISTOGRAM)
    return plot_histogram(bins, escape_label(selection.trait), "Samples")


def _draw_qc_histogram(selection: Selection) -> go.Figure:
    bins = selection.require_rows(queries.QC_HISTOGRAMS)
    labels = {measure: titles[0] for measure, titles in QC_AXIS_TITLES.items()}
    measure = selection.choose("measure", labels)
    bins = selection.require(bins[bins["measure"] == measure])
    return plot_histogram(bins, *QC_AXIS_TITLES[measure])


def _draw_components(selection: Selection) -> go.Figure:
    bins = selection.query(queries.PC_DENSITIES)
    labels = {str(pc): f"PC{pc} and PC{pc + 1}" for pc in sorted(set(bins["pc"]))}
    pc = int(selection.choose("pc", labels))
    titles = format_component_titles(selection.query(queries.PRINCIPAL_COMPONENTS), pc)
    return plot_density(bins[bins["pc"] == pc], *titles)


def _prepare_sample_counts(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.assign(
        input=counts["source"], outcome=counts["outcome"].str.replace("`", ""), samples=counts["n"]
    )


def _prepare_checks(checks: pd.DataFrame) -> pd.DataFrame:
    checks = checks.assign(analysis=checks["analysis"].map(get_analysis_title))
    return checks.sort_values("passed")


REPORT = ReportSpec(
    title="Samples and quality control",
    tables=(
        TableSpec(
            title="Traits",
            sql=queries.TRAITS,
            columns=("trait", "kind", "n", "mean", "sd"),
            analyses=("cohort",),
            caption="Means and standard deviations (SD) are in each trait's own units. A binary "
            "trait's mean is its proportion of cases.",
        ),
        TableSpec(
            title="Matched and dropped samples",
            sql=queries.SAMPLE_COUNTS,
            columns=("input", "outcome", "samples"),
            prepare=_prepare_sample_counts,
        ),
        TableSpec(
            title="Kept and dropped variants",
            sql=queries.VARIANT_COUNTS,
            columns=("input", "outcome", "variants"),
            prepare=tabulate_variant_counts,
        ),
        TableSpec(
            title="Data checks",
            sql=CHECKS,
            columns=("analysis", "passed", "detail"),
            caption="A failed check calls for review, but does not withhold results.",
            prepare=_prepare_checks,
        ),
    ),
    figures=(
        FigureSpec(
            kind="histogram",
            title="Distribution",
            draw=_draw_trait_histogram,
            source="trait_histograms",
            analyses=("cohort",),
            is_in_report=False,
        ),
        FigureSpec(
            kind="qc",
            title="Genotype quality",
            draw=_draw_qc_histogram,
            source="qc_histograms",
            scope="study",
            analyses=("qc",),
            options={"measure": ", ".join(QC_AXIS_TITLES)},
        ),
        FigureSpec(
            kind="pca",
            title="Population structure",
            draw=_draw_components,
            source="pc_densities",
            scope="study",
            analyses=("structure",),
            caption="Separate clusters of principal components (PCs) are separate populations. "
            "Bins with fewer than 5 samples are not drawn.",
            options={"pc": "The number of the first of two principal components"},
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("genotypes", "qc", "phenotypes", "covariates", "cohort"),
            title="Samples and quality control",
            text="Genotypes, traits and covariates were joined by sample ID. Samples and variants "
            "were filtered at the thresholds below, of which 0 means no filter.",
        ),
        MethodDescription(
            analyses=("structure",),
            title="Population structure",
            text="Principal components and pairwise kinship were estimated from the genotypes. "
            "Relatives were reported, and not removed.",
        ),
    ),
)
