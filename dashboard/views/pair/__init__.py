"""The cross-study page of one interacting gene pair."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="pair",
            title="Gene pair",
            icon="join_inner",
            renderer=f"{__name__}.page:render_pair_page",
            menu_order=30,
            is_in_menu=False,
        ),
    ),
    column_labels={
        "n_left_out": ColumnLabel("Shared or related samples", "localized"),
        "proxy_r2": ColumnLabel("LD proxy r²", "%.2f"),
        "sd_ratio": ColumnLabel("Trait SD ratio", "%.3g"),
        "n_studies": ColumnLabel("Studies", "%d"),
        "df": ColumnLabel("df", "%d"),
        "i2": ColumnLabel("I²", "percent"),
    },
)
