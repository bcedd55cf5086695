"""The figure of several studies' associations in one region."""

import plotly.graph_objects as go

from dashboard.core.formatting import format_chromosome_axis
from dashboard.figures.association_tracks import plot_association_tracks
from dashboard.figures.genes import MAX_PLOTTED_GENES
from dashboard.report.scans import get_position_unit
from dashboard.report.selection import Selection
from dashboard.report.specs import FigureSpec, ReportSpec
from warehouse.queries.cross_study import REGION_ASSOCIATIONS, REGION_GENES
from warehouse.queries.gwas import LOCI, LOCUS_POINTS


def _draw_tracks(selection: Selection) -> go.Figure:
    loci = selection.query(LOCI).set_index("lead_variant")
    lead = selection.choose("variant", loci.index)
    positions = selection.require_rows(LOCUS_POINTS, lead=lead)["pos"]
    first, last = int(positions.min()), int(positions.max()) + 1
    chromosome = loci.loc[lead, "chrom"]
    build = selection.get_study_row().fillna({"genome": ""})["genome"]
    region = {"chrom": chromosome, "first": first, "last": last, "build": build}
    points, genes = (selection.query(sql, **region) for sql in (REGION_ASSOCIATIONS, REGION_GENES))
    if not build:  # Without a build, positions are not comparable between studies.
        points, genes = points[points["study"] == selection.study], genes[:0]
    selection.compared_scans.update(zip(points["study"], points["trait"], strict=True))
    return plot_association_tracks(
        selection.require(points),
        genes.head(MAX_PLOTTED_GENES),
        (first, last),
        format_chromosome_axis(chromosome, get_position_unit(selection)),
    )


REPORT = ReportSpec(
    title="Regions",
    figures=(
        FigureSpec(
            kind="tracks",
            title="Every study's strongest scans around a locus",
            draw=_draw_tracks,
            source="locus_points",
            analyses=("gwas", "sumstats", "loci", "comparisons"),
            options={"variant": "The lead variant of a locus"},
            is_in_report=False,
        ),
    ),
)
