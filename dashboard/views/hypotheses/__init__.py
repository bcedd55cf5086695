"""Interactions that were named in advance, or imported from another program."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

_CAPTION = "It was named before this test, and is corrected for {n_tests:,} test(s)."

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="hypotheses",
            title="Hypotheses",
            icon="fact_check",
            renderer=f"{__name__}.page:render_hypotheses_page",
            analyses=("hypotheses", "imported_interactions"),
            menu_order=145,
            is_per_trait=False,
        ),
    ),
    methods=(
        MethodSpec(
            key="hypotheses",
            display_name="Hypotheses",
            url_path="hypotheses",
            interaction_caption=_CAPTION,
        ),
        MethodSpec(
            key="imported_interactions",
            display_name="Imported interactions",
            url_path="hypotheses",
            interaction_caption=_CAPTION,
        ),
    ),
    column_labels={
        "term": ColumnLabel("Interaction"),
        "tested": ColumnLabel("Variants tested"),
        "title": ColumnLabel("Study"),
        "direction": ColumnLabel("Expected sign", "%+d"),
        "claimed_beta": ColumnLabel("Claimed beta", "%.3g"),
        "claimed_neglog10p": ColumnLabel("Claimed −log₁₀ p", "%.2f"),
        "detectable_variance": ColumnLabel("Detectable variance", "percent"),
        "n_replicated": ColumnLabel("Replicated in", "%d"),
        "n_failed": ColumnLabel("Failed in", "%d"),
    },
)
