"""Low-signal signed iterative random forests (lo-siRF)."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec
from warehouse.queries.losirf import TRAIT_FINDINGS

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="losirf",
            title="lo-siRF forests",
            icon="forest",
            renderer=f"{__name__}.page:render_losirf_page",
            analyses=("losirf",),
            menu_order=170,
        ),
    ),
    methods=(
        MethodSpec(
            key="losirf",
            display_name="lo-siRF",
            url_path="losirf",
            interaction_caption="The checks and estimates use only the {n:,} test samples, which "
            "were held out from the search. The plot shows all samples.",
        ),
    ),
    column_labels={
        "signed_loci": ColumnLabel("Loci"),
        "mean_p": ColumnLabel("Mean p", "%.2g"),
        "nonadditive": ColumnLabel("Non-additive"),
        "nonadditive_p": ColumnLabel("Non-additivity p", "%.2g"),
        "path_share": ColumnLabel("Proportion of paths", "percent"),
        "n_prioritised": ColumnLabel("Prioritised variants", "%d"),
        "n_partners": ColumnLabel("Partner variants", "%d"),
        "prevalence": ColumnLabel("Prevalence", "%.3f"),
        "precision": ColumnLabel("Precision", "%.3f"),
        "stability": ColumnLabel("Stability", "%.2f"),
        "cpe": ColumnLabel("CPE", "%.3f"),
        "fsd": ColumnLabel("FSD", "%.3f"),
        "mip": ColumnLabel("MIP", "%.3f"),
        "cpe_stability": ColumnLabel("Bootstraps with CPE > 0", "%.2f"),
        "fsd_stability": ColumnLabel("Bootstraps with FSD > 0", "%.2f"),
        "mip_stability": ColumnLabel("Bootstraps with MIP > 0", "%.2f"),
        "is_stable": ColumnLabel("Tested"),
        "accuracy": ColumnLabel("Balanced accuracy", "percent"),
        "auroc": ColumnLabel("AUROC", "%.3f"),
        "auprc": ColumnLabel("AUPRC", "%.3f"),
        "screen": ColumnLabel("Top variants per scan", "localized"),
    },
    trait_findings_sql=TRAIT_FINDINGS,
)
