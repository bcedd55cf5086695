"""The table of colocalisations, which the fine-mapping page and its sections share."""

import pandas as pd
import streamlit as st

from dashboard.components.tables import select_table_row
from dashboard.core.navigation import switch_page
from dashboard.views.finemap.labels import (
    COLOCALISATION_CAPTION,
    COLOCALISATION_COLUMNS,
    label_colocalisations,
)


def open_locus(row: pd.Series | None) -> None:
    """Open the region page of a clicked `row` with `study`, `trait` and `lead_variant`, if any."""
    if row is not None and pd.notna(row["lead_variant"]):
        switch_page("region", study=row["study"], trait=row["trait"], variant=row["lead_variant"])


def select_colocalisation(rows: pd.DataFrame, *leading_columns: str) -> pd.Series | None:
    """Render `rows` of a query of colocalisations, and return the clicked one.

    Args:
        rows: At least one row.
        *leading_columns: The columns that identify each credible set on this page.
    """
    columns = [*leading_columns, *COLOCALISATION_COLUMNS]
    row = select_table_row(label_colocalisations(rows), columns, key="signal-colocalisations")
    st.caption(COLOCALISATION_CAPTION)
    return row


def open_partner(row: pd.Series | None) -> None:
    """Open the gene or the locus that a clicked `row` was compared with, if there is one."""
    if row is None:
        return
    if row["partner_kind"] == "gene":
        switch_page("gene", gene=row["partner"])
    switch_page(
        "region",
        study=row["partner_study"],
        trait=row["partner"],
        variant=row["other_lead_variant"],
    )
