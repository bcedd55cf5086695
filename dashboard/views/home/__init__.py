"""The home page."""

from dashboard.core.specs import PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="",
            title="Findings and studies",
            icon="search",
            renderer=f"{__name__}.page:render_home_page",
            menu_order=10,
        ),
    ),
)
