"""The cross-study page of one variant."""

from dashboard.core.specs import PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="variant",
            title="Look up a variant",
            icon="my_location",
            renderer=f"{__name__}.page:render_variant_page",
            menu_order=50,
        ),
    ),
)
