"""The functional interpretation of loci, and co-expression networks."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="biology",
            title="Genes and pathways",
            icon="account_tree",
            renderer=f"{__name__}.loci_page:render_loci_page",
            analyses=("interpret",),
            menu_order=190,
        ),
        PageSpec(
            url_path="coexpression",
            title="Co-expression",
            icon="share",
            renderer=f"{__name__}.coexpression_page:render_coexpression_page",
            analyses=("coexpression",),
            menu_order=200,
            is_per_trait=False,
            is_on_study_card=False,
        ),
    ),
    methods=(MethodSpec(key="interpret", display_name="Interpretation", url_path="biology"),),
    column_labels={
        "distance": ColumnLabel("Distance (bp)", "localized"),
        "r2": ColumnLabel("LD r²", "%.2f"),
        "overlap": ColumnLabel("Loci", "%d"),
        "expected_loci": ColumnLabel("Expected loci", "%.2g"),
        "fisher_neglog10p": ColumnLabel("−log₁₀ p, Fisher", "%.2f"),
        "versus_neglog10p": ColumnLabel("−log₁₀ p, against deprioritised", "%.2f"),
        "domain_neglog10p": ColumnLabel("−log₁₀ p, by regulatory domain", "%.2f"),
        "n_significant": ColumnLabel("Libraries with p < 0.05", "%d"),
        "n_libraries": ColumnLabel("Libraries", "%d"),
        "mean_scaled_rank": ColumnLabel("Mean scaled rank", "%.3f"),
        "deprioritised_rank": ColumnLabel("Rank for deprioritised genes", "%d"),
        "score": ColumnLabel("Jaccard index", "%.2f"),
        "rank_p": ColumnLabel("Rank among pairs", "%.2g"),
        "label": ColumnLabel("Label"),
        "module": ColumnLabel("Module", "%d"),
        "module_a": ColumnLabel("Module, a", "%d"),
        "module_b": ColumnLabel("Module, b", "%d"),
        "n_genes": ColumnLabel("Genes", "%d"),
        "adjacency": ColumnLabel("Adjacency", "%.2g"),
        "weight_a": ColumnLabel("Adjacency, a", "%.2g"),
        "weight_b": ColumnLabel("Adjacency, b", "%.2g"),
        "change": ColumnLabel("Change in z", "%.2f"),
        "permutation_p": ColumnLabel("Permutation p", "%.2g"),
    },
)
