"""iFORM's forward selection of main effects and interactions."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="iform",
            title="iFORM models",
            icon="hub",
            renderer=f"{__name__}.page:render_iform_page",
            analyses=("iform",),
            menu_order=160,
        ),
    ),
    methods=(MethodSpec(key="iform", display_name="iFORM", url_path="iform"),),
    column_labels={
        "step": ColumnLabel("Step", "%d"),
        "frequency": ColumnLabel("Selection frequency", "percent"),
    },
)
