"""The figures of every study's interactions."""

import plotly.graph_objects as go

from dashboard.core.verdicts import classify_pair_evidence
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, ReportSpec
from dashboard.views.network.figures import plot_evidence_matrix, plot_pair_network
from warehouse.queries.cross_study import PAIRS

_MAX_PLOTTED_PAIRS = 20
_ANALYSES = ("verdicts", "losirf_verdicts", "morphology", "comparisons")


def _draw_network(selection: Selection) -> go.Figure:
    pairs = selection.require_rows(PAIRS).head(_MAX_PLOTTED_PAIRS)
    return plot_pair_network(pairs.assign(status=classify_pair_evidence(pairs)))


def _draw_evidence(selection: Selection) -> go.Figure:
    return plot_evidence_matrix(selection.require_rows(PAIRS).head(_MAX_PLOTTED_PAIRS))


REPORT = ReportSpec(
    title="Interactions",
    figures=(
        FigureSpec(
            kind="network",
            title="Network of interactions",
            draw=_draw_network,
            source="pair_evidence",
            scope="workspace",
            analyses=_ANALYSES,
            caption=f"Lines join the loci of up to {_MAX_PLOTTED_PAIRS} interactions, with the "
            "best supported first.",
        ),
        FigureSpec(
            kind="evidence",
            title="Evidence for each interaction",
            draw=_draw_evidence,
            source="pair_evidence",
            scope="workspace",
            analyses=_ANALYSES,
            caption="Each column counts one kind of evidence. Several methods on the same samples "
            "count as one cohort, and “untestable” is not a failure to replicate.",
        ),
    ),
)
