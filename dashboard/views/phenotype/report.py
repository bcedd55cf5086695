"""The figures and the table that compare one trait between studies."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.core.formatting import describe_effect_unit
from dashboard.figures.associations import plot_miami
from dashboard.figures.peaks import label_peaks
from dashboard.report.scans import find_locus_peaks
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, ReportSpec, TableSpec
from dashboard.views.phenotype.figures import (
    pair_effects,
    plot_correlation_forest,
    plot_effect_comparison,
)
from warehouse.queries.cross_study import META_EFFECTS, TRAIT_CORRELATIONS, TRAIT_STUDIES
from warehouse.queries.effects import TRAIT_UNITS
from warehouse.queries.gwas import MANHATTAN_POINTS
from warehouse.queries.report import STUDY_META_HITS

_OPTIONS = {"against": "Another study with the trait, on the same genome build"}


def _get_trait_key(selection: Selection) -> str:
    """Return the name of the selected trait across studies."""
    trait_keys = selection.query(TRAIT_UNITS).set_index(["study", "trait"])["trait_key"]
    return trait_keys[selection.study, selection.trait]


def _select_scans(selection: Selection) -> tuple[str, pd.DataFrame]:
    """Return the trait's name across studies, and the rows of `TRAIT_STUDIES` to compare."""
    trait_key = _get_trait_key(selection)
    scans = selection.query(TRAIT_STUDIES, trait=trait_key).dropna(subset="model")
    is_selected = (scans["study"] == selection.study) & (scans["trait"] == selection.trait)
    first = selection.require(scans[is_selected]).iloc[0]
    is_comparable = (scans["build"] == first["build"]) & (scans["build"] != "")
    is_comparable &= scans["position_unit"].eq("cM") == (first["position_unit"] == "cM")
    others = scans[is_comparable & (scans["study"] != selection.study)].drop_duplicates("study")
    other = selection.choose("against", others.set_index("study")["title"].to_dict())
    compared = others[others["study"] == other]
    selection.compared_scans.add((other, compared["trait"].iloc[0]))
    return trait_key, pd.concat([scans[is_selected], compared])


def _draw_miami(selection: Selection) -> go.Figure:
    _, scans = _select_scans(selection)
    sides = {
        side: Selection(selection.reader, scan.study, scan.trait)
        for side, scan in zip((1, -1), scans.itertuples(), strict=True)
    }
    points = pd.concat(
        [scan.require_rows(MANHATTAN_POINTS).assign(side=side) for side, scan in sides.items()],
        ignore_index=True,
    )
    thresholds, titles = list(scans["threshold"]), list(scans["title"])
    figure = plot_miami(points, thresholds, titles, scans["position_unit"].iloc[0])
    peaks = [find_locus_peaks(figure, scan, side) for side, scan in sides.items()]
    return label_peaks(figure, pd.concat(peaks), selection.width_pixels)


def _draw_effect_comparison(selection: Selection) -> go.Figure:
    trait_key, scans = _select_scans(selection)
    study_a, study_b = scans["study"]
    effects = selection.query(META_EFFECTS, trait=trait_key, a=study_a, b=study_b)
    paired = selection.require(pair_effects(effects, study_a, study_b))
    return plot_effect_comparison(paired, *"Beta in " + scans["title"])


def _draw_correlations(selection: Selection) -> go.Figure:
    correlations = selection.query(TRAIT_CORRELATIONS, trait=_get_trait_key(selection))
    correlations = selection.require(correlations[correlations["study"] == selection.study])
    return plot_correlation_forest(correlations, correlations["other"])


def _label_units(hits: pd.DataFrame) -> pd.DataFrame:
    units = [
        " or ".join(
            sorted({describe_effect_unit(hit.kind, scale, hit.unit) for scale in hit.scales})
        )
        for hit in hits.itertuples()
    ]
    return hits.assign(effect_unit=units)


REPORT = ReportSpec(
    title="Comparisons",
    tables=(
        TableSpec(
            title="Meta-analysis",
            sql=STUDY_META_HITS,
            columns=(
                *("trait", "variant", "effect_allele", "other_allele", "beta", "se"),
                *("effect_unit", "neglog10p", "random_neglog10p", "i2", "studies"),
            ),
            analyses=("comparisons",),
            caption="Lead variants with p < 5e-8, at least 1 Mb apart. Beta is the fixed-effect "
            "estimate per copy of the effect allele, and I² measures heterogeneity. Only the "
            "listed studies are pooled.",
            prepare=_label_units,
        ),
    ),
    figures=(
        *(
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
                ("miami", "Miami plot of two studies", _draw_miami),
                ("effect-comparison", "Top effects in two studies", _draw_effect_comparison),
            )
        ),
        FigureSpec(
            kind="trait-correlations",
            title="One trait's genetic correlations",
            draw=_draw_correlations,
            source="scans",
            analyses=("ldsc",),
            is_in_report=False,
        ),
    ),
)
