"""The cross-study network of interactions."""

from dashboard.core.specs import PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="network",
            title="Which interactions hold up?",
            icon="hub",
            renderer=f"{__name__}.page:render_network_page",
            menu_order=20,
        ),
    ),
)
