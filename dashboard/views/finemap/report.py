"""The figures, tables and methods of fine-mapping and colocalisation."""

import plotly.graph_objects as go

from dashboard.core.formatting import format_chromosome_axis
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, MethodDescription, ReportSpec, TableSpec
from dashboard.views.finemap import labels
from dashboard.views.finemap.figures import plot_pips
from warehouse.queries import finemap as queries

_POSITION_UNIT = "SELECT position_unit FROM studies WHERE study = $study"


def _draw_pips(selection: Selection) -> go.Figure:
    leads = selection.require_rows(queries.TRAIT_SETS)["lead_variant"].drop_duplicates()
    variants = selection.query(queries.LOCUS_VARIANTS, lead=selection.choose("locus", leads))
    unit = selection.query(_POSITION_UNIT)["position_unit"].iloc[0]
    return plot_pips(variants, format_chromosome_axis(variants["chrom"].iloc[0], unit))


REPORT = ReportSpec(
    title="Fine-mapping",
    tables=(
        TableSpec(
            title="Credible sets",
            sql=queries.STUDY_SETS,
            columns=("trait", "lead_variant", *labels.SET_COLUMNS),
            analyses=("finemap",),
            caption=labels.SET_CAPTION,
            prepare=labels.label_sets,
        ),
        TableSpec(
            title="Colocalised signals",
            sql=queries.STUDY_COLOCALISATIONS,
            columns=("trait", "lead_variant", "credible_set", *labels.COLOCALISATION_COLUMNS),
            analyses=("finemap",),
            caption=labels.COLOCALISATION_CAPTION,
            prepare=labels.label_colocalisations,
        ),
    ),
    figures=(
        FigureSpec(
            kind="finemap",
            title="Credible sets of a locus",
            draw=_draw_pips,
            source="finemap_sets",
            analyses=("finemap",),
            caption="Each variant's posterior inclusion probability (PIP), coloured by its set.",
            options={"locus": "A locus, by its lead variant"},
        ),
    ),
    methods=(
        MethodDescription(
            analyses=("finemap",),
            title="Fine-mapping and colocalisation",
            text="Unless its credible sets were imported, each locus was fine-mapped with a sum of "
            "single effects, from the genotypes or from summary statistics and a reference panel. "
            "Sets have 95% coverage and a purity of at least 0.5. Signals were colocalised in "
            "pairs from their Bayes factors, with prior probabilities of 1e-4 for one trait and "
            "5e-6 for both.",
            citations=(
                "Wang et al., J R Stat Soc B 82:1273 (2020)",
                "Wallace, PLoS Genet 17:e1009440 (2021)",
            ),
        ),
    ),
)
