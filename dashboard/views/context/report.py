"""The figures, tables and methods of the gene-by-environment, variance and stratified scans."""

from functools import partial

import plotly.graph_objects as go

from dashboard.figures.associations import plot_manhattan
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.context.labels import REPEATABILITY_CAPTION
from warehouse.queries import context as queries

_COLUMNS = (
    "trait",
    "term",
    "variant",
    "chrom",
    "pos",
    "effect_allele",
    "beta",
    "se",
    "scale",
    "neglog10p",
)
_THRESHOLD_CAPTION = "The dashed line is the significance threshold."


def _draw_manhattan(kind: str, option: str, selection: Selection) -> go.Figure:
    scans = selection.query(queries.SCANS).sort_values("max_neglog10p", ascending=False)
    scans = selection.require(scans[scans["scan"] == kind]).set_index("term")
    term = selection.choose(option, scans.index)
    points = selection.query(queries.MANHATTAN_POINTS, scan=kind, term=term)
    return plot_manhattan(points, scans["threshold"][term], None)


REPORT = ReportSpec(
    title="Effects in context",
    tables=(
        TableSpec(
            title="Gene-by-environment interactions",
            sql=queries.build_significant_leads_query("gxe"),
            columns=_COLUMNS,
            analyses=("gxe",),
            caption="Each chromosome's top significant variant. Beta is the change in the effect "
            "allele's effect per unit of the exposure in `term`.",
        ),
        TableSpec(
            title="Variance effects",
            sql=queries.build_significant_leads_query("vqtl"),
            columns=_COLUMNS,
            analyses=("vqtl",),
            caption="Each chromosome's top significant variant. Beta is the proportional change "
            "in the residual variance per effect allele.",
        ),
        TableSpec(
            title="Differences between strata",
            sql=queries.build_significant_leads_query("stratum_difference"),
            columns=_COLUMNS,
            analyses=("gwas",),
            caption="Each chromosome's top significant variant. For two strata, beta is the effect "
            "in the second minus that in the first, in the order of their names.",
        ),
        TableSpec(
            title="Repeated records",
            sql=queries.REPEATABILITY,
            columns=(
                *("trait", "n", "n_records", "n_environments", "sample_variance"),
                *("residual_variance", "error_variance", "reliability"),
            ),
            analyses=("phenotypes", "cohort"),
            caption=REPEATABILITY_CAPTION,
        ),
    ),
    figures=(
        FigureSpec(
            kind="gxe",
            title="Gene-by-environment scan",
            draw=partial(_draw_manhattan, "gxe", "exposure"),
            source="gxe",
            analyses=("gxe",),
            caption=f"Tests of the interaction. {_THRESHOLD_CAPTION}",
            options={"exposure": "An exposure, in place of that with the smallest p-value"},
        ),
        FigureSpec(
            kind="vqtl",
            title="Variance scan",
            draw=partial(_draw_manhattan, "vqtl", "term"),
            source="vqtl",
            analyses=("vqtl",),
            caption=f"Tests of effects on the variance. {_THRESHOLD_CAPTION}",
        ),
        FigureSpec(
            kind="strata",
            title="Differences between strata",
            draw=partial(_draw_manhattan, "stratum_difference", "term"),
            source="stratum_differences",
            analyses=("gwas",),
            caption=f"Cochran's Q tests of equal effects in all strata. {_THRESHOLD_CAPTION}",
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("gxe",),
            title="Gene-by-environment interaction",
            text="The product of each variant's dosage and the exposure was tested given both main "
            "effects. By default, the model included the exposure's products with the covariates, "
            "used heteroscedasticity-robust standard errors, and was corrected for relatedness.",
            citations=("Keller, Biol Psychiatry 75:18 (2014)",),
        ),
        MethodDescription(
            analyses=("vqtl",),
            title="Variance effects",
            text="Absolute standardized residuals were regressed on each variant's dosage. A "
            "variant that also shifted the mean had to pass Brown and Forsythe's test too.",
            citations=("Brown and Forsythe, J Am Stat Assoc 69:364 (1974)",),
        ),
    ),
)
