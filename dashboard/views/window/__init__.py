"""The cross-study page of one genomic region."""

from dashboard.core.specs import PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="window",
            title="Look at a region",
            icon="zoom_in",
            renderer=f"{__name__}.page:render_window_page",
            menu_order=60,
        ),
    ),
)
