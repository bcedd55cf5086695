"""Expression quantitative trait loci (eQTLs), and their fine-mapping by eQTeL."""

import pandas as pd

from dashboard.core.specs import ColumnLabel, MethodSpec, PageLink, PageSpec, ViewSpec
from warehouse.queries.eqtel import STUDIES_WITH_GENE, TRAIT_FINDINGS


def _build_evidence_link(evidence: pd.Series) -> PageLink:
    """Link to the gene's eQTL page, which takes the study's gene ID and not the symbol."""
    from dashboard.core.data import run_query  # The report imports this module without Streamlit.

    genes = run_query(STUDIES_WITH_GENE, gene=evidence["gene"])
    gene_id = genes["gene"][genes["study"] == evidence["study"]].iloc[0]
    return PageLink("eqtl", {"study": evidence["study"], "gene": gene_id})


VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="expression",
            title="Expression",
            icon="genetics",
            renderer=f"{__name__}.study_page:render_expression_page",
            analyses=("eqtl",),
            menu_order=210,
            is_per_trait=False,
        ),
        PageSpec(
            url_path="eqtl",
            title="One gene's eQTLs",
            icon="my_location",
            renderer=f"{__name__}.gene_page:render_eqtl_page",
            analyses=("eqtl",),
            menu_order=220,
            is_per_trait=False,
            is_in_menu=False,
            is_on_study_card=False,
        ),
    ),
    methods=(
        MethodSpec(
            key="eqtel",
            display_name="eQTeL",
            url_path="expression",
            build_evidence_link=_build_evidence_link,
        ),
    ),
    sections={
        "gene": f"{__name__}.sections:render_gene_links",
        "variant": f"{__name__}.sections:render_variant_eqtls",
    },
    column_labels={
        "n_sets": ColumnLabel("Credible sets", "%d"),
        "n_eesnps": ColumnLabel("Variants with PIP > 0.5", "%d"),
        "credible_set": ColumnLabel("Credible set", "%d"),
        "pip": ColumnLabel("PIP", "%.3f"),
        "posterior_beta": ColumnLabel("Effect if causal", "%.2f"),
        "regulatory_potential": ColumnLabel("Regulatory potential", "%.1f"),
        "interaction_potential": ColumnLabel("Interaction potential", "%.1f"),
        "value": ColumnLabel("Variants with PIP > 0.5", "%.3g"),
        "control": ColumnLabel("Controls", "%.3g"),
        "also_feature": ColumnLabel("Also a feature"),
        "causal_fraction": ColumnLabel("Causal fraction", "%.2f"),
        "n_sweeps": ColumnLabel("MCMC sweeps", "localized"),
        "pip_error": ColumnLabel("Largest PIP error", "%.3f"),
        "shared": ColumnLabel("PP.H4, shared", "%.2f"),
        "distinct": ColumnLabel("PP.H3, distinct", "%.2f"),
        "trait_with_expression": ColumnLabel("Trait at higher expression"),
        "has_lead": ColumnLabel("Lead variant in both"),
    },
    trait_findings_sql=TRAIT_FINDINGS,
)
