"""The associations of several studies in one region, stacked above a gene track."""

import streamlit as st

from dashboard.components.charts import select_chart_point
from dashboard.components.effects import get_trait_key, open_variant_page
from dashboard.components.headers import get_cross_study_simulation_badges, get_study_titles
from dashboard.components.text import render_callout
from dashboard.core.data import run_query
from dashboard.core.formatting import format_chromosome_axis
from dashboard.core.navigation import select_option
from dashboard.core.regions import GenomicRegion
from dashboard.figures.association_tracks import plot_association_tracks
from dashboard.figures.genes import MAX_PLOTTED_GENES
from warehouse.queries import cross_study as queries


def render_association_tracks(region: GenomicRegion) -> None:
    """Render the most significant scans in a region. Clicking a point opens its variant.

    Args:
        region: The region, whose build selects the studies.
    """
    genes = run_query(queries.REGION_GENES, **region.interval_parameters)
    points = run_query(queries.REGION_ASSOCIATIONS, **region.interval_parameters)
    if points.empty:
        render_callout("No associations.", "No study on this build has tested a variant here.")
        return
    studies = list(points["study"].unique())
    if not region.build and len(studies) > 1:
        study = select_option("track_study", "Study", studies, format_option=get_study_titles().get)
        st.caption("These studies state no genome build, so their positions are not comparable.")
        points, genes = points[points["study"] == study], genes[:0]
    position_unit = "cM" if points["position_unit"].eq("cM").all() else None
    figure = plot_association_tracks(
        points,
        genes.head(MAX_PLOTTED_GENES),
        (region.start, region.end),
        format_chromosome_axis(region.chromosome, position_unit),
    )
    clicked_label = select_chart_point(figure, "tracks", points)
    if clicked_label is not None:
        point = points.loc[int(clicked_label)]
        open_variant_page(point, region.build, get_trait_key(point["study"], point["trait"]))

    caption = "Points above a dashed line are significant in that scan. Click one for its variant."
    scan_count = points["n_scans"].iloc[0]
    if scan_count > queries.MAX_TRACKS:
        caption += f" These are the {queries.MAX_TRACKS} most significant of {scan_count:,} scans."
    for badge in get_cross_study_simulation_badges(points["study"]):
        caption += f" They are {badge.text}."
    if len(genes) > MAX_PLOTTED_GENES:
        caption += f" {MAX_PLOTTED_GENES} of {len(genes):,} genes are drawn; zoom in for the rest."
    st.caption(caption)
