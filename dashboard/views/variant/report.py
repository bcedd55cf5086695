"""The figures of one variant in every study."""

from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.effects import assign_effect_units, describe_pooled_unit
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, ReportSpec
from dashboard.views.variant.alleles import (
    align_effect_alleles,
    format_allele_pairs,
    harmonize_strands,
)
from dashboard.views.variant.figures import plot_phewas
from dashboard.views.variant.forest import build_forest_rows, plot_variant_forest
from warehouse.queries.cross_study import VARIANT_ASSOCIATIONS
from warehouse.queries.effects import TRAIT_UNITS
from warehouse.queries.gwas import TOP_HITS
from warehouse.queries.report import TESTED_VARIANT

_MAX_PHEWAS_POINTS = 2000
_OPTIONS = {"variant": "A tested variant; by default, the trait's most significant"}


class _VariantTests(NamedTuple):
    """A variant's SQL parameters, its tests per the selected study's allele, and the trait key."""

    position: dict[str, str | int]
    associations: pd.DataFrame
    trait_key: str


def _query_variant(selection: Selection) -> _VariantTests:
    variant = selection.options.get("variant") or selection.require_rows(TOP_HITS)["variant"][0]
    selection.choose("variant", [variant])
    chromosome, position = selection.require_rows(TESTED_VARIANT, variant=variant).iloc[0]
    build = selection.get_study_row().fillna({"genome": ""})["genome"]
    parameters = {"chrom": chromosome, "pos": int(position), "build": build}
    tests = harmonize_strands(selection.require_rows(VARIANT_ASSOCIATIONS, **parameters))
    is_selected = (tests["study"] == selection.study) & (tests["trait"] == selection.trait)
    selected = selection.require(tests[is_selected & (tests["variant"] == variant)]).iloc[0]
    allele_pairs = format_allele_pairs(tests)
    tests = tests[allele_pairs == allele_pairs[selected.name]]
    tests = align_effect_alleles(tests, selected["effect_allele"])
    tests = assign_effect_units(tests, selection.query(TRAIT_UNITS))
    return _VariantTests(parameters, tests, selected["trait_key"])


def _draw_phewas(selection: Selection) -> go.Figure:
    return plot_phewas(_query_variant(selection).associations[:_MAX_PHEWAS_POINTS])


def _draw_forest(selection: Selection) -> go.Figure:
    position, associations, trait_key = _query_variant(selection)
    rows, _ = build_forest_rows(associations, trait_key, position, selection.query)
    scans = selection.require(rows).dropna(subset="study")
    unit = describe_pooled_unit(scans, selection.query(TRAIT_UNITS))
    return plot_variant_forest(rows, trait_key, associations["effect_allele"].iloc[0], unit)


REPORT = ReportSpec(
    title="Variants",
    figures=tuple(
        FigureSpec(
            kind=kind,
            title=title,
            draw=draw,
            source="scans",
            analyses=("gwas", "sumstats", "comparisons"),
            options=_OPTIONS,
            is_in_report=False,
        )
        for kind, title, draw in (
            ("phewas", "A variant's associations with every trait", _draw_phewas),
            ("forest", "A variant's effect in every study", _draw_forest),
        )
    ),
)
