"""The figure and the methods of replication and meta-analysis."""

import plotly.graph_objects as go

from dashboard.core.effects import assign_effect_units
from dashboard.core.verdicts import label_interactions
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.pair.figures import build_replication_rows, label_outcomes, plot_replications
from warehouse.queries.cross_study import REPLICATIONS
from warehouse.queries.effects import TRAIT_UNITS
from warehouse.queries.report import STUDY_REPLICATIONS
from warehouse.queries.verdicts import INTERACTIONS


def _draw_replications(selection: Selection) -> go.Figure:
    interactions = selection.require_rows(INTERACTIONS)
    interactions = assign_effect_units(interactions, selection.query(TRAIT_UNITS))
    interactions = interactions.assign(title=selection.get_study_row()["title"])
    interactions = interactions.set_index("interaction_id", drop=False)
    interaction_id = selection.choose("id", label_interactions(interactions))
    interaction = interactions.loc[interaction_id]
    tests = selection.require_rows(REPLICATIONS, id=interaction_id)
    rows = selection.require(build_replication_rows(interaction, tests, selection.query))
    return plot_replications(rows, interaction, interaction["effect_unit"])


REPORT = ReportSpec(
    title="Replication",
    tables=(
        TableSpec(
            title="Tests of the supported interactions in other studies",
            sql=STUDY_REPLICATIONS,
            columns=(
                "trait",
                "interaction",
                "title",
                "outcome",
                "n",
                "neglog10p",
                "power",
                "reason",
            ),
            analyses=("comparisons",),
            caption="A failure to replicate at low power is weak evidence. Samples of the "
            "discovery study, and their close relatives, are excluded.",
            prepare=lambda tests: tests.assign(outcome=label_outcomes(tests)),
        ),
    ),
    figures=(
        FigureSpec(
            kind="replication",
            title="Replication",
            draw=_draw_replications,
            source="interactions",
            analyses=("verdicts", "losirf_verdicts", "comparisons"),
            caption="Estimates with 95% confidence intervals. The discovery estimate is biased "
            "upward (winner's curse).",
            options={"id": "An `interaction_id` of the table `interactions`"},
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("comparisons",),
            title="Replication and meta-analysis",
            text="Each interaction was tested in every other genotyped study with its trait, "
            "without the discovery samples or their close relatives. It replicates if its "
            "direction is the same, at a one-sided 0.05 divided by the number of the trait's "
            "interactions tested there. The effects of independent, comparable studies were "
            "aligned by allele, and pooled by inverse variance with fixed and random effects. "
            "The random effect had the modified Knapp-Hartung test.",
        ),
    ),
)
