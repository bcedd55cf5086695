"""The cross-study page of one gene."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="gene",
            title="Look up a gene",
            icon="genetics",
            renderer=f"{__name__}.page:render_gene_page",
            menu_order=40,
        ),
    ),
    column_labels={
        "n_cohorts": ColumnLabel("Cohorts", "%d"),
        "n_replicated": ColumnLabel("Replicated", "%d"),
        "n_eqtls": ColumnLabel("eQTL studies", "%d"),
        "n_knockdowns": ColumnLabel("Knock-down effects", "%d"),
    },
)
