"""The figures, table and methods of coordinated epistasis."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.verdicts import label_verdicts
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.coordinated import figures
from warehouse.queries import coordinated as queries

_ANALYSES = ("coordinated",)


def _draw_signed_tests(selection: Selection) -> go.Figure:
    tests = selection.query(queries.TESTS)
    return figures.plot_signed_tests(selection.require(tests[tests["test"] == "signed"]))


def _draw_score_grid(selection: Selection) -> go.Figure:
    return figures.plot_score_grid(selection.require_rows(queries.SCORE_GRID), selection.trait)


def _draw_tissues(selection: Selection) -> go.Figure:
    tissues = selection.require_rows(queries.TISSUE_ENRICHMENT)
    single_tissues = tissues[(tissues["other_tissue"] == "") & ~tissues["external"]]
    return figures.plot_tissue_enrichment(selection.require(single_tissues), "trait")


def _draw_tissue_pairs(selection: Selection) -> go.Figure:
    tissues = selection.query(queries.TISSUE_ENRICHMENT)
    tissues = figures.label_other_tissues(tissues[tissues["trait"] == selection.trait])
    return figures.plot_tissue_enrichment(figures.select_plotted_tissues(tissues), "other_tissue")


def _draw_external_agreement(selection: Selection) -> go.Figure:
    regression = selection.require_rows(queries.EXTERNAL_REPLICATION).iloc[0]
    pairs = selection.query(queries.CHROMOSOME_PAIRS).dropna(subset="external_estimate")
    return figures.plot_external_agreement(pairs, regression)


def _prepare_summaries(summaries: pd.DataFrame) -> pd.DataFrame:
    has_direction = summaries["verdict"].isin(["supported", "suggestive", "scale_dependent"])
    return label_verdicts(summaries).assign(direction=summaries["direction"].where(has_direction))


REPORT = ReportSpec(
    title="Coordinated epistasis",
    tables=(
        TableSpec(
            title="Coordinated epistasis by trait",
            sql=queries.TRAIT_SUMMARIES,
            columns=("trait", "verdict", "direction", "n", "power", "p", "single_index_p"),
            analyses=_ANALYSES,
            caption="The verdict rests on p, from the signed test of all pairs of chromosomes, and "
            "on the test against a curved function of one additive index.",
            prepare=_prepare_summaries,
        ),
    ),
    figures=(
        FigureSpec(
            kind="coordinated",
            title="Interaction of the even and odd chromosomes' scores",
            draw=lambda selection: figures.plot_gammas(
                selection.require_rows(queries.EVEN_ODD_ESTIMATES)
            ),
            source="ce_traits",
            scope="study",
            analyses=_ANALYSES,
            caption="Estimates with 95% confidence intervals, on each scale of the trait.",
        ),
        FigureSpec(
            kind="coordinated-thresholds",
            title="Signed test by p-value threshold",
            draw=_draw_signed_tests,
            source="ce_tests",
            analyses=_ANALYSES,
            is_in_report=False,
        ),
        FigureSpec(
            kind="coordinated-grid",
            title="Trait by score",
            draw=_draw_score_grid,
            source="ce_grid",
            analyses=_ANALYSES,
            caption="Covariate-adjusted means by quantile of each score. Under additivity, every "
            "row would increase by the same amount.",
        ),
        FigureSpec(
            kind="coordinated-pairs",
            title="Interactions of chromosome pairs",
            draw=lambda selection: figures.plot_chromosome_pairs(
                selection.require_rows(queries.CHROMOSOME_PAIRS)
            ),
            source="ce_pairs",
            analyses=_ANALYSES,
            is_in_report=False,
        ),
        FigureSpec(
            kind="coordinated-external",
            title="Internal against external scores",
            draw=_draw_external_agreement,
            source="ce_replication",
            analyses=_ANALYSES,
            is_in_report=False,
        ),
        FigureSpec(
            kind="coordinated-tissues",
            title="Enrichment by tissue",
            draw=_draw_tissues,
            source="ce_tissues",
            scope="study",
            analyses=_ANALYSES,
            caption="Orange: a tissue's variants are more coordinated than the rest. Blue: less.",
        ),
        FigureSpec(
            kind="coordinated-tissue-pairs",
            title="Enrichment by pair of tissues",
            draw=_draw_tissue_pairs,
            source="ce_tissues",
            analyses=_ANALYSES,
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=_ANALYSES,
            title="Coordinated epistasis",
            text="Polygenic scores were built for each chromosome, and tested for interactions of "
            "a consistent sign. A result is supported only if it holds on several scales of the "
            "trait, and a nonlinear function of one additive index does not explain it.",
            citations=("Sheppard, Rappoport et al., PNAS 118:e1922305118 (2021)",),
        ),
    ),
)
