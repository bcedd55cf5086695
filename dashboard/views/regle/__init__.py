"""Representation learning for genetic discovery on low-dimensional embeddings (REGLE)."""

from dashboard.core.specs import ColumnLabel, MethodSpec, PageSpec, ViewSpec

VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="curves",
            title="REGLE embeddings",
            icon="monitor_heart",
            renderer=f"{__name__}.page:render_regle_page",
            analyses=("regle", "regle_transfer"),
            menu_order=240,
            is_per_trait=False,
        ),
    ),
    methods=(MethodSpec(key="regle", display_name="REGLE", url_path="curves"),),
    column_labels={
        "latent": ColumnLabel("Dimensions", "%d"),
        "reconstruction_mse": ColumnLabel("Network MSE", "%.3g"),
        "pca_mse": ColumnLabel("PCA MSE", "%.3g"),
        "set": ColumnLabel("Set of traits"),
        "ratio": ColumnLabel("MSE ratio", "%.2f"),
        "threshold": ColumnLabel("−log₁₀ p threshold", "%.2f"),
        "n_novel": ColumnLabel("Novel loci", "%d"),
        "n_novel_conditional": ColumnLabel("Novel, given known loci", "%d"),
        "conditional_neglog10p": ColumnLabel("−log₁₀ p, given known loci", "%.2f"),
        "size": ColumnLabel("Dimensions", "%d"),
        "nats": ColumnLabel("Information, nats", "%.2f"),
        "seed_correlation": ColumnLabel("Matched |r|", "%.2f"),
        "seed_multiple_correlation": ColumnLabel("Multiple r", "%.2f"),
        "beyond_features": ColumnLabel("Missed by the features"),
        "beyond_pca": ColumnLabel("Missed by PCA"),
        "gain": ColumnLabel("Gain", "%.3f"),
        "hazard_ratio": ColumnLabel("Hazard ratio", "%.2f"),
        "proportional_neglog10p": ColumnLabel("Non-proportionality, −log₁₀ p", "%.2f"),
        "gcp": ColumnLabel("GCP", "%.2f"),
        "rg": ColumnLabel("Genetic correlation", "%.2f"),
    },
)
