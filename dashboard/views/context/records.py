"""The study page's section on repeated records."""

import streamlit as st

from dashboard.components.tables import render_table
from dashboard.core.data import run_query
from dashboard.views.context.labels import REPEATABILITY_CAPTION
from warehouse.queries import context as queries


def render_records_section(study: str) -> None:
    """Render the variance components and environments of any repeated records of `study`."""
    components = run_query(queries.REPEATABILITY, study=study)
    if components.empty:
        return
    st.subheader("Repeated records")
    render_table(components, list(components.columns.drop("study")))
    st.caption(REPEATABILITY_CAPTION)
    environments = run_query(queries.ENVIRONMENTS, study=study)
    if not environments.empty:
        with st.expander("Environments"):
            render_table(environments, list(environments.columns.drop("study")))
            st.caption("A low correlation shows noise or gene-by-environment interaction.")
