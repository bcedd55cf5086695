"""The figures and methods of iFORM and of growth curves."""

import plotly.graph_objects as go

from dashboard.core.effects import assign_effect_units
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec
from dashboard.views.iform.figures import (
    plot_growth_curves,
    plot_growth_effects,
    plot_model_network,
    plot_selection_path,
)
from warehouse.queries import iform as queries
from warehouse.queries.effects import TRAIT_UNITS


def _draw_path(selection: Selection) -> go.Figure:
    path = selection.require_rows(queries.SELECTION_PATH)
    return plot_selection_path(path, len(selection.query(queries.TERMS)))


def _draw_network(selection: Selection) -> go.Figure:
    terms = selection.require_rows(queries.TERMS)
    selection.require(terms[terms["variants"].map(len) > 1])
    scale = str(selection.query(queries.MODEL)["scale"].iloc[0])
    return plot_model_network(assign_effect_units(terms, selection.query(TRAIT_UNITS), scale))


def _draw_growth_curves(selection: Selection) -> go.Figure:
    curves = selection.require_rows(queries.GROWTH_CURVES)
    selection.choices["variants"] = ", ".join(curves["variants"].iloc[0])
    return plot_growth_curves(curves)


def _draw_growth_effects(selection: Selection) -> go.Figure:
    variants = list(selection.require_rows(queries.GROWTH_CURVES)["variants"].iloc[0])
    selection.choices["variants"] = ", ".join(variants)
    return plot_growth_effects(selection.require_rows(queries.GROWTH_EFFECTS), variants)


REPORT = ReportSpec(
    title="iFORM",
    figures=(
        FigureSpec(
            kind="iform-network",
            title="Selected terms",
            draw=_draw_network,
            source="iform_terms",
            analyses=("iform",),
            caption="Filled variants have a main effect. A large diamond joins three or more.",
        ),
        FigureSpec(
            kind="iform-path",
            title="Selection path",
            draw=_draw_path,
            source="iform_path",
            analyses=("iform",),
            is_in_report=False,
        ),
        FigureSpec(
            kind="growth-curves",
            title="Growth by genotype",
            draw=_draw_growth_curves,
            source="growth_curves",
            analyses=("iform", "growth"),
            caption="The mean fitted curve of each genotype combination. The search selected these "
            "variants, so their effects are biased upward.",
        ),
        FigureSpec(
            kind="growth-effects",
            title="Effects over time",
            draw=_draw_growth_effects,
            source="growth_effects",
            analyses=("iform", "growth"),
            is_in_report=False,
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("iform",),
            title="iFORM",
            text="Main effects and interactions were added to a linear model one at a time, under "
            "a heredity rule, and an information criterion chose the model's size.",
            citations=("Gosik, Sun, Chinchilli and Wu, Current Genomics 19(5) (2018)",),
        ),
        MethodDescription(
            analyses=("growth",),
            title="Growth curves",
            text="A growth curve was fitted to each sample's measurements over time, and its "
            "parameters were analysed as traits.",
        ),
    ),
)
