"""Quantitative trait locus (QTL) mapping in crosses."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="qtl",
            title="QTL mapping",
            icon="ssid_chart",
            renderer=f"{__name__}.page:render_qtl_page",
            analyses=("qtl",),
            menu_order=145,
        ),
    ),
    methods=(MethodSpec(key="qtl", display_name="QTL mapping", url_path="qtl"),),
    column_labels={
        "marker": ColumnLabel("Nearest marker"),
        "lod": ColumnLabel("LOD", "%.2f"),
        "support_interval": ColumnLabel("LOD interval (cM)"),
        "bayes_interval": ColumnLabel("95% Bayes interval (cM)"),
        "first_qtl": ColumnLabel("First QTL"),
        "second_qtl": ColumnLabel("Second QTL"),
        "lod_full": ColumnLabel("Full LOD", "%.2f"),
        "lod_add": ColumnLabel("Additive LOD", "%.2f"),
        "lod_int": ColumnLabel("Interaction LOD", "%.2f"),
        "p_full": ColumnLabel("Full p", "%.2g"),
        "p_int": ColumnLabel("Interaction p", "%.2g"),
    },
)
