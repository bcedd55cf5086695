"""The distribution of one trait."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.text import render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count
from dashboard.figures.distributions import plot_histogram
from dashboard.figures.style import escape_label
from warehouse.queries.cohort import TRAIT_HISTOGRAM


def is_imported_trait(trait: pd.Series) -> bool:
    """Return whether a trait's associations come from imported summary statistics.

    Args:
        trait: A row of `TRAITS`.
    """
    return str(trait["model"]).startswith("imported")


def render_trait_distribution(study: str, trait: pd.Series, *, height: int) -> None:
    """Render a trait's histogram, its case and control counts, or the reason that it has neither.

    Args:
        study: The study key.
        trait: A row of `TRAITS`.
        height: The histogram's height in pixels.
    """
    bins = run_query(TRAIT_HISTOGRAM, study=study, trait=trait["trait"])
    if not bins.empty:
        figure = plot_histogram(bins, escape_label(trait["trait"]), "Samples", height=height)
        render_chart(figure, "trait", bins)
    elif trait["kind"] == "binary" and pd.notna(trait["mean"]):
        case_count = round(trait["mean"] * trait["n"])
        control_count = trait["n"] - case_count
        render_metrics({"Cases": format_count(case_count), "Controls": format_count(control_count)})
        st.caption("In a human study, disclosure control rounds these counts.")
    elif is_imported_trait(trait):
        st.caption("These are imported summary statistics, so the trait's values are unavailable.")
    else:
        st.caption("There are too few values to show their distribution.")
