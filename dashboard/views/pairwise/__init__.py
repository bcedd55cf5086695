"""The exhaustive scan of variant pairs."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="pairs",
            title="Pairwise scan",
            icon="grid_on",
            renderer=f"{__name__}.page:render_pairwise_page",
            analyses=("pairwise",),
            menu_order=150,
            is_on_study_card=False,
        ),
    ),
    methods=(MethodSpec(key="pairwise", display_name="Pairwise scan", url_path="pairs"),),
    column_labels={
        "variant_a": ColumnLabel("First variant"),
        "variant_b": ColumnLabel("Second variant"),
        "additive_neglog10p": ColumnLabel("Additive −log₁₀ p", "%.2f"),
        "genotypic_df": ColumnLabel("Genotypic df", "%d"),
        "genotypic_neglog10p": ColumnLabel("Genotypic −log₁₀ p", "%.2f"),
    },
)
