"""The accuracy of genomic prediction."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="prediction",
            title="Genomic prediction",
            icon="target",
            renderer=f"{__name__}.page:render_prediction_page",
            analyses=("prediction",),
            menu_order=135,
            is_on_study_card=False,
        ),
    ),
    column_labels={
        "r": ColumnLabel("Predictive ability", "%.3f"),
        "accuracy": ColumnLabel("Accuracy", "%.3f"),
        "n_families": ColumnLabel("Families", "%d"),
    },
)
