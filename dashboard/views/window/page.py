"""The window page: the associations and loci of every study in one region."""

import streamlit as st

from dashboard.components.effects import add_effect_units
from dashboard.components.status import render_empty_page
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_title
from dashboard.components.tracks import render_association_tracks
from dashboard.core.data import run_query
from dashboard.core.navigation import render_page_link, switch_page
from dashboard.core.regions import (
    MAX_GENETIC_REGION_WIDTH,
    MAX_REGION_WIDTH_BP,
    GenomicRegion,
    get_requested_region,
)
from warehouse.common.errors import InterlociError
from warehouse.queries import cross_study as queries

_MIN_ZOOMABLE_WIDTH_BP = 1000


def render_window_page() -> None:
    """Render the region that the URL names. A single position gets flanks on both sides."""
    region = get_requested_region()
    if region is None:
        render_empty_page("Region")
        return
    if region.is_single_position:
        region = region.add_flanks()
    render_title(region.label, "A region, in every study on this build")
    width = region.end - region.start
    unit, max_width = "Mb", MAX_REGION_WIDTH_BP
    if region.is_on_genetic_map:
        unit, max_width = "cM", MAX_GENETIC_REGION_WIDTH
    if width > max_width:
        raise InterlociError(
            f"This region spans {width / 1e6:,.1f} {unit}, but a region can be up to "
            f"{max_width // 10**6} {unit} wide. Search for a narrower one."
        )
    with st.container(horizontal=True):
        if width > _MIN_ZOOMABLE_WIDTH_BP:
            render_page_link("window", "Zoom in", **region.add_flanks(-width // 4).url_parameters)
        if 2 * width <= max_width:
            render_page_link("window", "Zoom out", **region.add_flanks(width // 2).url_parameters)
    render_association_tracks(region)
    _render_loci(region)


def _render_loci(region: GenomicRegion) -> None:
    loci = run_query(queries.REGION_LOCI, **region.interval_parameters)
    if loci.empty:
        return
    st.header("Loci")
    columns = ["study", "trait", "lead_variant", "pos", "nearest_gene", "effect_allele", "beta"]
    table = add_effect_units(loci).assign(build=region.build)
    locus = select_table_row(table, [*columns, "effect_unit", "neglog10p"], key="loci")
    if locus is not None:
        switch_page(
            "region", study=locus["study"], trait=locus["trait"], variant=locus["lead_variant"]
        )
    st.caption("Click a locus for its linkage disequilibrium (LD) and its independent signals.")
