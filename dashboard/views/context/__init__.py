"""Effects in context: gene-by-environment, variance and stratified scans, and repeated records."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="gxe",
            title="Gene by environment",
            icon="partly_cloudy_day",
            renderer=f"{__name__}.pages:render_gxe_page",
            analyses=("gxe",),
            menu_order=140,
            is_on_study_card=False,
        ),
        PageSpec(
            url_path="vqtl",
            title="Variance effects",
            icon="expand",
            renderer=f"{__name__}.pages:render_vqtl_page",
            analyses=("vqtl",),
            menu_order=145,
            is_on_study_card=False,
        ),
        PageSpec(
            url_path="strata",
            title="Associations by stratum",
            icon="splitscreen",
            renderer=f"{__name__}.pages:render_strata_page",
            analyses=("gwas",),
            is_in_menu=False,
            is_on_study_card=False,
        ),
    ),
    column_labels={
        "joint_neglog10p": ColumnLabel("Joint −log₁₀ p", "%.2f"),
        "main_beta": ColumnLabel("Main effect", "%.3g"),
        "main_se": ColumnLabel("Main effect's SE", "%.2g"),
        "max_neglog10p": ColumnLabel("Largest −log₁₀ p", "%.2f"),
        "inflation": ColumnLabel("λ", "%.2f"),
        "n_records": ColumnLabel("Records", "localized"),
        "n_environments": ColumnLabel("Environments", "%d"),
        "sample_variance": ColumnLabel("Variance between samples", "%.3g"),
        "residual_variance": ColumnLabel("Variance within samples", "%.3g"),
        "error_variance": ColumnLabel("Of which between replicates", "%.3g"),
        "reliability": ColumnLabel("Reliability", "%.2f"),
        "correlation": ColumnLabel("Correlation with the others", "%.2f"),
    },
    sections={"study": f"{__name__}.records:render_records_section"},
)
