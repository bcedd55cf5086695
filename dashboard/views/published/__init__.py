"""The page of findings from the methods' papers."""

from dashboard.core.specs import PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="published",
            title="What did the papers find?",
            icon="menu_book",
            renderer=f"{__name__}.page:render_published_page",
            menu_order=80,
        ),
    ),
)
