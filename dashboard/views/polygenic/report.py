"""The figures and methods of heritability, genetic correlations and polygenic scores."""

import plotly.graph_objects as go

from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.polygenic import figures
from warehouse.queries import polygenic as queries


def _draw_heritability(selection: Selection) -> go.Figure:
    estimates = selection.require_rows(queries.HERITABILITY)
    return figures.plot_heritability(figures.label_estimators(estimates))


def _draw_enrichment(selection: Selection) -> go.Figure:
    annotations = selection.require_rows(queries.STRATIFIED_HERITABILITY)
    return figures.plot_heritability_enrichment(annotations)


def _draw_correlations(selection: Selection) -> go.Figure:
    pairs = selection.query(queries.GENETIC_CORRELATIONS)
    selection.require(pairs.dropna(subset="rg"))
    return figures.plot_genetic_correlations(pairs)


def _draw_accuracy(selection: Selection) -> go.Figure:
    accuracy = selection.require_rows(queries.SCORE_ACCURACY)
    return figures.plot_score_accuracy(figures.label_scores(accuracy))


REPORT = ReportSpec(
    title="Polygenic effects",
    tables=(
        TableSpec(
            title="Heritability",
            sql=queries.HERITABILITY,
            columns=("trait", "method", "scale", "h2", "se", "h2_liability", "h2_liability_se"),
            analyses=("ldsc",),
            caption="Heritability (h²) with its standard error (SE).",
            prepare=figures.label_estimators,
        ),
        TableSpec(
            title="Genetic correlations with other studies",
            sql=queries.CROSS_STUDY_CORRELATIONS,
            columns=("trait", "other_study", "other_trait", "rg", "se", "neglog10p"),
            analyses=("ldsc", "correlations"),
            caption="P-values are not corrected for the number of pairs.",
            prepare=lambda pairs: pairs.dropna(subset="rg"),
        ),
    ),
    figures=(
        FigureSpec(
            kind="heritability",
            title="Heritability",
            draw=_draw_heritability,
            source="heritability",
            scope="study",
            analyses=("ldsc",),
            caption="The proportion of covariate-adjusted variance that common variants explain, "
            "with 95% confidence intervals. Estimates on the logistic scale are biased downward.",
        ),
        FigureSpec(
            kind="heritability-enrichment",
            title="Heritability by annotation",
            draw=_draw_enrichment,
            source="stratified_heritability",
            analyses=("ldsc",),
            caption="Above 1, an annotation's proportion of heritability exceeds its proportion "
            "of variants.",
        ),
        FigureSpec(
            kind="genetic-correlations",
            title="Genetic correlations",
            draw=_draw_correlations,
            source="genetic_correlations",
            scope="study",
            analyses=("ldsc",),
            caption="A pair is blank unless both of its heritabilities are clearly above 0.",
        ),
        FigureSpec(
            kind="scores",
            title="Accuracy of polygenic scores",
            draw=_draw_accuracy,
            source="score_accuracy",
            analyses=("scores",),
            caption="Adjusted for the covariates, with 95% confidence intervals. The accuracy at "
            "the best threshold is biased upward.",
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("ldsc",),
            title="LD score regression",
            text="Heritability, its enrichment in annotations and genetic correlations were "
            "estimated by regressing test statistics on linkage disequilibrium (LD) scores.",
            citations=(
                "Bulik-Sullivan et al., Nature Genetics 47:291 (2015)",
                "Bulik-Sullivan et al., Nature Genetics 47:1236 (2015)",
                "Finucane et al., Nature Genetics 47:1228 (2015)",
            ),
        ),
        MethodDescription(
            analyses=("scores",),
            title="Polygenic scores",
            text="Scores were computed from external weights, or from weights that were trained "
            "without the scored sample and its relatives. Their accuracy is adjusted for the "
            "covariates.",
        ),
    ),
)
