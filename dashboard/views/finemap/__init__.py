"""Fine-mapping and colocalisation: a page of their own, and sections of four others."""

from dashboard.core.specs import ColumnLabel, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="finemap",
            title="Fine-mapping",
            icon="target",
            renderer=f"{__name__}.page:render_finemap_page",
            analyses=("finemap",),
            menu_order=125,
        ),
    ),
    sections={
        "region": f"{__name__}.sections:render_locus_sets",
        "gene": f"{__name__}.sections:render_gene_colocalisations",
        "variant": f"{__name__}.sections:render_variant_sets",
        "pair": f"{__name__}.sections:render_pair_sets",
    },
    column_labels={
        "top_variant": ColumnLabel("Top variant"),
        "allele_effect": ColumnLabel("Its effect on the trait"),
        "set_size": ColumnLabel("Variants in the set", "%d"),
        "purity": ColumnLabel("Purity", "%.2f"),
        "log10_bf": ColumnLabel("log₁₀ Bayes factor", "%.1f"),
        "partner": ColumnLabel("Compared with"),
        "partner_study": ColumnLabel("Its study"),
        "partner_effect": ColumnLabel("With the trait-raising allele"),
        "pp_h3": ColumnLabel("PP.H3, distinct", "%.2f"),
        "pp_h4": ColumnLabel("PP.H4, shared", "%.2f"),
        "membership": ColumnLabel("Fine-mapping"),
    },
)
