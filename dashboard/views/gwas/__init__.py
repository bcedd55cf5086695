"""The genome-wide association study (GWAS) pages, which also show imported summary statistics."""

import pandas as pd

from dashboard.core.specs import ColumnLabel, MethodSpec, PageLink, PageSpec, ViewSpec
from warehouse.queries.gwas import TRAIT_FINDINGS

_SCAN_ANALYSES = ("gwas", "sumstats")


def _build_evidence_link(evidence: pd.Series) -> PageLink:
    parameters = {"study": evidence["study"], "trait": evidence["trait"]}
    return PageLink("region", parameters | {"variant": evidence["subject"]})


VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="trait",
            title="Associations",
            icon="scatter_plot",
            renderer=f"{__name__}.trait_page:render_trait_page",
            analyses=_SCAN_ANALYSES,
            menu_order=110,
        ),
        PageSpec(
            url_path="region",
            title="Regional plots",
            icon="zoom_in",
            renderer=f"{__name__}.region_page:render_region_page",
            analyses=_SCAN_ANALYSES,
            menu_order=120,
            is_on_study_card=False,
        ),
    ),
    methods=(
        MethodSpec(
            key="gwas",
            display_name="GWAS",
            url_path="trait",
            build_evidence_link=_build_evidence_link,
        ),
        MethodSpec(key="sumstats", display_name="Imported GWAS", url_path="trait"),
    ),
    column_labels={
        "marginal_neglog10p": ColumnLabel("Marginal −log₁₀ p", "%.2f"),
        "n_signals": ColumnLabel("Signals", "localized"),
        "novelty": ColumnLabel("Catalogue"),
    },
    trait_findings_sql=TRAIT_FINDINGS,
)
