"""Heritability, genetic correlations and polygenic scores."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="polygenic",
            title="Heritability and scores",
            icon="stacked_line_chart",
            renderer=f"{__name__}.page:render_polygenic_page",
            analyses=("gwas", "ldsc", "scores"),
            menu_order=130,
            is_on_study_card=False,
        ),
    ),
    column_labels={
        "label": ColumnLabel("Score"),
        "rg": ColumnLabel("Genetic correlation", "%.2f"),
        "prevalence": ColumnLabel("Prevalence", "%.3g"),
        "h2_liability": ColumnLabel("h² of liability", "%.3f"),
        "h2_liability_se": ColumnLabel("SE, liability", "%.2g"),
        "auc": ColumnLabel("AUC", "%.3f"),
        "share": ColumnLabel("Proportion", "percent"),
        "intercept": ColumnLabel("Intercept", "%.3f"),
        "intercept_se": ColumnLabel("Intercept SE", "%.2g"),
        "variant_share": ColumnLabel("Proportion of variants", "percent"),
        "h2_share": ColumnLabel("Proportion of h²", "percent"),
        "enrichment": ColumnLabel("Enrichment", "%.2f"),
    },
)
