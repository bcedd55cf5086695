"""The table and figure of every method's interactions, and the method of their verdicts."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import format_term
from dashboard.core.registry import get_method_name
from dashboard.core.verdicts import label_interactions, label_verdicts
from dashboard.figures.interactions import MAX_PLOTTED_VARIANTS, plot_genotype_means
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from warehouse.queries import verdicts as queries
from warehouse.queries.report import STUDY_INTERACTIONS

_ANALYSES = ("verdicts", "losirf_verdicts")


def _draw_genotype_means(selection: Selection) -> go.Figure:
    interactions = selection.query(queries.INTERACTIONS)
    interactions = interactions[interactions["degree"] <= MAX_PLOTTED_VARIANTS]
    interaction_id = selection.choose("id", label_interactions(interactions))
    variants = interactions.set_index("interaction_id").loc[interaction_id, "variants"]
    means = selection.require_rows(queries.GENOTYPE_MEANS, id=interaction_id)
    selection.require(means.dropna(subset="mean"))
    return plot_genotype_means(means, list(variants), selection.trait)


def _prepare_interactions(interactions: pd.DataFrame) -> pd.DataFrame:
    return label_verdicts(interactions).assign(
        term=list(map(format_term, interactions["variants"], interactions["coding"])),
        method=interactions["method"].map(get_method_name),
        replications=interactions["n_replicated"],
        failed_replications=interactions["n_failed"],
    )


REPORT = ReportSpec(
    title="Interactions",
    tables=(
        TableSpec(
            title="Interactions and their verdicts",
            sql=STUDY_INTERACTIONS,
            columns=(
                *("trait", "term", "effect_alleles", "method", "verdict", "n", "beta", "se"),
                *("effect_unit", "neglog10p", "replications", "failed_replications"),
            ),
            analyses=_ANALYSES,
            caption="One row for each method that found an interaction. Beta is per unit of the "
            "product of the effect alleles' dosages, and SE is its standard error. A verdict other "
            "than Supported names the first check that failed.",
            prepare=_prepare_interactions,
        ),
    ),
    figures=(
        FigureSpec(
            kind="interaction",
            title="Trait by genotype",
            draw=_draw_genotype_means,
            source="interactions",
            analyses=_ANALYSES,
            caption="Means with 95% confidence intervals, not adjusted for covariates. Dotted "
            "lines are the expectation without the interaction. Groups of fewer than 5 samples "
            "are suppressed.",
            options={"id": "An `interaction_id` of the table `interactions`"},
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("verdicts", "losirf_verdicts"),
            title="Verdicts on interactions",
            text="Each interaction was refitted in a mixed model with all its lower-order terms. "
            "It is supported if it is significant after correction for its search and for the "
            "study's other searches, and is not explained by rare genotype combinations, missing "
            "calls, outliers, linked or additive effects, relatedness, covariates, unequal "
            "variance or the trait's scale.",
        ),
    ),
)
