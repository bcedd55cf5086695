"""The study page's section on cardiac MRI scans."""

import streamlit as st

from dashboard.components.status import check_analysis_state, get_analyses
from dashboard.components.tables import render_table
from dashboard.core.data import run_query
from warehouse.queries import lv_mass as queries


def render_cardiac_scans(study: str) -> None:
    """Render the scan counts and the segmentation network's accuracy, if the study has scans.

    Args:
        study: The study key.
    """
    if "ventricles" not in get_analyses(study).index:
        return
    st.header("Cardiac scans")
    if not check_analysis_state(study, "ventricles", "LV masses", study_key="lv_mass"):
        return
    render_table(run_query(queries.SCAN_COUNTS, study=study), ["outcome", "n"])
    accuracy = run_query(queries.NETWORK_ACCURACY, study=study)
    if not accuracy.empty:
        columns = ["checked_on", "n_training", "n_held_out", "myocardium_dice", "cavity_dice"]
        render_table(accuracy, [*columns, "mass_error", "passed"])
        st.caption(
            "The segmentation network's accuracy on held-out scans. A network that fails this "
            "check produces no masses."
        )
