"""The SQL console."""

from dashboard.core.specs import PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="sql",
            title="Ask in SQL",
            icon="database",
            renderer=f"{__name__}.page:render_console_page",
            menu_order=90,
        ),
    ),
)
