"""The eQTL sections of the cross-study gene and variant pages."""

import streamlit as st

from dashboard.components.effects import align_to_selected_allele
from dashboard.components.headers import get_study_titles
from dashboard.components.tables import select_table_row
from dashboard.core.data import run_query
from dashboard.core.formatting import escape_markdown
from dashboard.core.navigation import render_page_link, switch_page
from dashboard.core.regions import GenomicRegion
from warehouse.queries import eqtel as queries

_MAX_STUDY_LINKS = 10


def render_gene_links(gene: str) -> None:
    """Render a link to a gene's eQTLs in each study that measured its expression.

    Args:
        gene: The gene's upper-case symbol.
    """
    for row in run_query(queries.STUDIES_WITH_GENE, gene=gene).head(_MAX_STUDY_LINKS).itertuples():
        label = escape_markdown(f"Its eQTLs in {get_study_titles()[row.study]}")
        render_page_link("eqtl", label, study=row.study, gene=row.gene)


def render_variant_eqtls(position: GenomicRegion) -> None:
    """Render a variant's associations with gene expression, if it has any.

    Args:
        position: The variant's position and build.
    """
    eqtls = run_query(queries.VARIANT_EQTLS, **position.position_parameters)
    if eqtls.empty:
        return
    st.header("Expression")
    eqtls = align_to_selected_allele(eqtls)
    columns = ["gene", "study", "variant", "effect_allele", "beta", "se", "neglog10p", "pip"]
    eqtl = select_table_row(eqtls, columns, key="eqtls")
    if eqtl is not None:
        switch_page("gene", gene=eqtl["gene"])
    st.caption(
        "Every nearby gene that was tested. Beta is the change in rank-normalised expression, in "
        "standard deviations, per copy of the effect allele. The posterior inclusion probability "
        "(PIP) is the probability that the variant is causal."
    )
