"""The figures, table and methods of lo-siRF."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.losirf.figures import (
    plot_importance_distributions,
    plot_prediction_accuracy,
    plot_selected_sets,
)
from dashboard.views.losirf.labels import add_group_labels, add_signed_loci
from warehouse.queries import losirf as queries

_ANALYSES = ("losirf", "losirf_verdicts")
_SELECTED_SETS = "FROM losirf_interactions WHERE study = $study AND selected ORDER BY trait, rank"


def _draw_prediction(selection: Selection) -> go.Figure:
    accuracy = selection.require_rows(queries.PREDICTION_ACCURACY)
    return plot_prediction_accuracy(add_group_labels(accuracy, selection.get_trait_row()))


def _draw_network(selection: Selection) -> go.Figure:
    sets = selection.require(selection.require_rows(queries.INTERACTIONS).query("selected"))
    loci = selection.query(queries.LOCI).query("selected")
    loci = loci.assign(loci=[[locus] for locus in loci["locus"]])
    return plot_selected_sets(pd.concat([sets, loci]))


def _draw_importance(selection: Selection) -> go.Figure:
    trait = selection.get_trait_row()
    bins = selection.require_rows(queries.IMPORTANCE_HISTOGRAMS)
    bins = add_group_labels(add_signed_loci(bins), trait)
    ranked = add_signed_loci(selection.query(queries.INTERACTIONS))["signed_loci"]
    names = pd.concat([ranked[ranked.isin(bins["signed_loci"])], bins["signed_loci"]]).unique()
    bins = bins[bins["signed_loci"] == selection.choose("loci", names)]
    bins = bins[bins["groups"] == selection.choose("groups", sorted(set(bins["groups"])))]
    labels = ("Controls", "Cases") if trait["kind"] == "binary" else ("Low", "High")
    return plot_importance_distributions(bins, *labels)


REPORT = ReportSpec(
    title="lo-siRF",
    tables=(
        TableSpec(
            title="Selected sets of loci",
            sql=_SELECTED_SETS,
            columns=("trait", "rank", "signed_loci", "mean_p", "nonadditive", "nonadditive_p"),
            analyses=_ANALYSES,
            caption="The forests use these loci together, as they often do loci with additive "
            "effects. Only a non-additive set, which passed every check on held-out samples, is "
            "evidence of epistasis.",
            prepare=add_signed_loci,
        ),
    ),
    figures=(
        FigureSpec(
            kind="losirf-network",
            title="Selected loci and sets",
            draw=_draw_network,
            source="losirf_interactions",
            analyses=_ANALYSES,
            caption="Filled loci are selected individually. A large diamond joins three or more.",
        ),
        FigureSpec(
            kind="losirf-prediction",
            title="Prediction check",
            draw=_draw_prediction,
            source="losirf_prediction",
            analyses=_ANALYSES,
            caption="On the validation samples, lo-siRF must predict better than chance at every "
            "threshold. The other models are baselines.",
        ),
        FigureSpec(
            kind="losirf-importance",
            title="Local stability importance",
            draw=_draw_importance,
            source="losirf_importance",
            analyses=_ANALYSES,
            options={"loci": "A signed locus or set", "groups": "Such as `20% tails`"},
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("losirf",),
            title="lo-siRF",
            text="Screened variants were fitted with low-signal signed iterative random forests "
            "(lo-siRF) on the binarised trait. Loci and stable sets of loci were ranked by their "
            "local stability importance on validation samples, and sets were tested for "
            "non-additivity on held-out test samples.",
            citations=("Wang et al., Nature Cardiovascular Research 4:740 (2025)",),
        ),
    ),
)
