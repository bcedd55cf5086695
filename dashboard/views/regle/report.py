"""The figures, table and methods of REGLE."""

import plotly.graph_objects as go

from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.regle import figures
from warehouse.queries import regle as queries
from warehouse.queries.studies import STUDIES

_SHIFTS = ("2", *(f"{half_steps / 2:g}" for half_steps in range(-6, 7)))


def _draw_decoded_curves(selection: Selection) -> go.Figure:
    models = selection.query(queries.COORDINATES).set_index("trait")["model"]
    coordinate = selection.choose("coordinate", models.index)
    shift = selection.choose("shift", {value: f"shifted by {value} SD" for value in _SHIFTS})
    curves = selection.require_rows(queries.DECODED_CURVES, model=models[coordinate])
    points = figures.combine_shifted_curves(curves, {coordinate: float(shift)})
    return figures.plot_decoded_curves(points)


def _draw_correlations(selection: Selection) -> go.Figure:
    return figures.plot_feature_correlations(selection.require_rows(queries.FEATURE_CORRELATIONS))


def _draw_risk_scores(selection: Selection) -> go.Figure:
    scores = selection.query(queries.SCORE_ACCURACY)
    scores = scores[scores["disease"] == selection.choose("disease", scores["disease"].unique())]
    metrics = {
        name: label
        for name, label in figures.METRIC_LABELS.items()
        if name in set(scores["metric"])
    }
    scores = scores[scores["metric"] == selection.choose("metric", metrics)]
    titles = selection.query(STUDIES).set_index("study")["title"].to_dict()
    return figures.plot_risk_scores(scores, selection.study, titles)


def _draw_survival(selection: Selection) -> go.Figure:
    coordinate = selection.choose("coordinate", selection.query(queries.HAZARD_RATIOS)["trait"])
    return figures.plot_survival(selection.require_rows(queries.SURVIVAL_CURVES, trait=coordinate))


REPORT = ReportSpec(
    title="REGLE",
    tables=(
        TableSpec(
            title="Loci found by each set of traits",
            sql=queries.SCAN_SUMMARIES,
            columns=("set", "n_traits", "n_loci", "n_novel", "beyond_features", "beyond_pca"),
            analyses=("regle", "regle_loci"),
            caption="Each set's threshold is corrected for its traits and its joint test.",
            prepare=lambda scans: scans.assign(set=scans["model"].map(figures.TRAIT_SET_LABELS)),
        ),
    ),
    figures=(
        FigureSpec(
            kind="regle-curves",
            title="Decoded curves",
            draw=_draw_decoded_curves,
            source="regle_curves",
            scope="study",
            analyses=("regle",),
            caption="These curves are decoded, and belong to no individual.",
            options={"coordinate": "A learned trait", "shift": "From -3 to 3, in steps of 0.5"},
        ),
        FigureSpec(
            kind="regle-correlations",
            title="Correlation with the expert features",
            draw=_draw_correlations,
            source="regle_correlations",
            scope="study",
            analyses=("regle",),
            caption="A coordinate that correlates with no feature carries new information.",
        ),
        FigureSpec(
            kind="regle-scores",
            title="Disease risk scores",
            draw=_draw_risk_scores,
            source="regle_scores",
            scope="study",
            analyses=("regle_scores", "regle_transfer"),
            caption="On held-out samples, with 95% confidence intervals. The line is the value "
            "expected by chance.",
            options={"disease": "A binary trait", "metric": "Such as auc_roc"},
        ),
        FigureSpec(
            kind="regle-survival",
            title="Survival by quartile",
            draw=_draw_survival,
            source="regle_survival",
            scope="study",
            analyses=("regle_outcomes",),
            caption="Not adjusted for covariates.",
            options={"coordinate": "A learned trait"},
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("regle", "regle_loci", "regle_scores", "regle_outcomes", "regle_causality"),
            title="REGLE",
            text="A variational autoencoder embedded each sample's curves in a few coordinates, "
            "which were analysed as traits, and compared with principal components and with any "
            "expert-defined features.",
            citations=("Yun et al., medRxiv 2023.04.28.23289285 (2023)",),
        ),
    ),
)
