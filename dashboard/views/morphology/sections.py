"""The knock-down section of the cross-study pair page."""

import pandas as pd
import streamlit as st

from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout
from dashboard.core.data import run_query
from dashboard.core.navigation import switch_page
from warehouse.queries import morphology as queries

_ADDITIVITY_LABELS = {
    "supported": "Non-additive",
    "scale_dependent": "Non-additive on one scale only",
    "underpowered": "Inconclusive",
    "not_significant": "No significant deviation",
    "not_testable": "Not testable",
}


def label_additivity(interactions: pd.DataFrame) -> pd.DataFrame:
    """Add the column `additivity`, which says what each verdict means for a double knock-down.

    Args:
        interactions: Rows of `cell_interactions`.
    """
    return interactions.assign(additivity=interactions["verdict"].map(_ADDITIVITY_LABELS))


def render_pair_knockdowns(pair: str) -> None:
    """Render every study's double knock-downs of one gene pair.

    Args:
        pair: The pair's name, as in `pair_evidence`.
    """
    st.header("In cells")
    knockdowns = run_query(queries.PAIR_KNOCKDOWNS, pair=pair)
    if knockdowns.empty:
        render_callout("Not tested.", "No study has knocked down these genes together.")
        return
    estimate_columns = ["batch_estimate", "ci_low", "ci_high", "p"]
    columns = ["study", "cell_line", "feature", "additivity", *estimate_columns]
    row = select_table_row(label_additivity(knockdowns), columns, key="cells")
    st.caption(
        "How far the double knock-down deviates from the sum of the single knock-downs, in the "
        "feature's units. Click a row for its study."
    )
    if row is not None:
        switch_page("cells", study=row["study"], line=row["cell_line"], feature=row["feature"])
