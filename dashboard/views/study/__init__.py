"""The overview of one study."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="study",
            title="Overview and QC",
            icon="fact_check",
            renderer=f"{__name__}.page:render_study_page",
            analyses=("study",),
            menu_order=100,
            is_per_trait=False,
        ),
    ),
    column_labels={
        "n_findings": ColumnLabel("Interactions", "%d"),
        "seconds": ColumnLabel("Seconds", "%.1f"),
    },
)
