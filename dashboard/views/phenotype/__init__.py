"""The cross-study page of one trait."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="phenotype",
            title="Compare a trait",
            icon="compare_arrows",
            renderer=f"{__name__}.page:render_phenotype_page",
            menu_order=70,
        ),
    ),
    column_labels={
        "n_studies": ColumnLabel("Studies", "%d"),
        "random_neglog10p": ColumnLabel("−log₁₀ p, random effects", "%.2f"),
        "i2": ColumnLabel("I²", "percent"),
    },
)
