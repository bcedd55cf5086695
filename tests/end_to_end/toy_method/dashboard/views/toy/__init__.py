"""The toy method's view."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="toy",
            title="Toy pairs",
            icon="toys",
            renderer=f"{__name__}.page:render_toy_page",
            analyses=("toy",),
        ),
    ),
    methods=(MethodSpec(key="toy", display_name="Toy method", url_path="toy"),),
    column_labels={"score": ColumnLabel("Toy score", "%.2f")},
)
