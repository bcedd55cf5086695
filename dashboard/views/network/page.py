"""The network page: every study's interactions, and the evidence for each gene pair."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from dashboard.components.charts import select_chart_point
from dashboard.components.headers import get_cross_study_simulation_badges, get_study_titles
from dashboard.components.interactions import classify_pair_evidence
from dashboard.components.status import render_comparison_state, render_empty_page
from dashboard.components.tables import select_table_row
from dashboard.components.text import render_callout, render_title
from dashboard.components.verdicts import get_verdict_label
from dashboard.core.data import run_query
from dashboard.core.navigation import select_option, switch_page
from dashboard.core.registry import get_method_name
from dashboard.views.network.figures import plot_evidence_matrix, plot_pair_network
from warehouse.queries import cross_study as queries

_MAX_NETWORK_PAIRS = 40
_MAX_MATRIX_PAIRS = 20
_MAX_TABLE_PAIRS = 2000
_FORMATTERS_BY_FILTER: dict[str, Callable[[str], str]] = {
    "trait": str,
    "study": lambda study: get_study_titles()[study],
    "method": get_method_name,
    "verdict": get_verdict_label,
}


def render_network_page() -> None:
    """Render the filters, the network, the evidence matrix and the table of pairs."""
    pairs = run_query(queries.PAIRS)
    filter_options = run_query(queries.PAIR_FILTER_OPTIONS)
    if pairs.empty:
        render_empty_page("Interactions")
        return
    render_title(
        "Interactions",
        "Every study's interactions by gene or position, with the best supported first",
        badges=get_cross_study_simulation_badges(filter_options["study"]),
    )
    render_comparison_state("replication")
    matching_pairs = run_query(queries.FILTERED_PAIRS, **_select_filters(filter_options))
    pairs = pairs[pairs["pair"].isin(matching_pairs["pair"])]
    if pairs.empty:
        render_callout("No match.", "No interaction passes all of these filters.")
        return
    pairs = pairs.assign(status=classify_pair_evidence(pairs))

    network_pair = select_chart_point(
        plot_pair_network(pairs[:_MAX_NETWORK_PAIRS]), "network", pairs
    )
    caption = "Lines join the genes of an interaction. Click its marker for the evidence."
    if len(pairs) > _MAX_NETWORK_PAIRS:
        caption += f" These are the first {_MAX_NETWORK_PAIRS} of {len(pairs):,}."
    st.caption(caption)

    st.header("Evidence")
    matrix_pair = select_chart_point(
        plot_evidence_matrix(pairs[:_MAX_MATRIX_PAIRS]), "matrix", pairs
    )
    st.caption(
        "Each column counts one kind of evidence. Several methods on the same samples count as one "
        "cohort, and “untestable” is not a failure to replicate. Replications are counted for "
        "supported interactions only. Click a marker for its pair."
    )
    columns = ["pair", "status", "traits", "methods", "studies", "neglog10p"]
    selected_row = select_table_row(pairs[:_MAX_TABLE_PAIRS], columns, key="pairs")
    selected_pair = (matrix_pair or network_pair) if selected_row is None else selected_row["pair"]
    if selected_pair:
        switch_page("pair", pair=selected_pair)


def _select_filters(filter_options: pd.DataFrame) -> dict[str, str]:
    """Render one select box per filter, and return their values. An empty value matches all."""
    filters = {}
    columns = st.columns(len(_FORMATTERS_BY_FILTER))
    for column, name in zip(columns, _FORMATTERS_BY_FILTER, strict=True):
        options = ["", *sorted(set(filter_options[name]))]
        with column:
            filters[name] = select_option(
                name, name.capitalize(), options, format_option=partial(_format_filter_option, name)
            )
    return filters


def _format_filter_option(filter_name: str, option: str) -> str:
    return _FORMATTERS_BY_FILTER[filter_name](option) if option else "Any"
