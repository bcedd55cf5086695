"""Coordinated epistasis between polygenic scores."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec
from warehouse.queries.coordinated import TRAIT_FINDINGS

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="coordinated",
            title="Coordinated epistasis",
            icon="join_inner",
            renderer=f"{__name__}.page:render_coordinated_page",
            analyses=("coordinated",),
            menu_order=180,
        ),
    ),
    methods=(
        MethodSpec(key="coordinated", display_name="Coordinated epistasis", url_path="coordinated"),
    ),
    column_labels={
        "r": ColumnLabel("Score accuracy r", "%.2f"),
        "gamma": ColumnLabel("γ", "%.3f"),
        "theta": ColumnLabel("θ", "%.3f"),
        "single_index_p": ColumnLabel("Single-index p", "%.2g"),
        "verdict_fdr": ColumnLabel("Verdict FDR", "%.2g"),
        "fdr_across_traits": ColumnLabel("FDR, all traits", "%.2g"),
        "permuted_neglog10p": ColumnLabel("Largest permuted −log₁₀ p", "%.2f"),
        "enrichment_z": ColumnLabel("Enrichment z", "%.1f"),
    },
    trait_findings_sql=TRAIT_FINDINGS,
)
