"""The prediction page: cross-validated accuracy within and across families."""

import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    render_provenance,
    render_skipped_trait,
)
from dashboard.components.tables import render_table
from dashboard.core.data import run_query
from dashboard.views.prediction.figures import label_schemes, plot_predictive_ability
from warehouse.queries import prediction as queries

_MAX_PLOTTED_FAMILIES = 60


def render_prediction_page() -> None:
    """Render every trait's predictive ability, and the selected trait's in each family."""
    study, trait = render_trait_header("Genomic prediction", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "prediction", "genomic prediction") or trait is None:
        return
    accuracy = run_query(queries.ACCURACY, study=study_key)
    render_chart(plot_predictive_ability(accuracy, "trait"), "prediction", accuracy)
    columns = ["trait", "scheme", "n", "n_families", "r", "se", "accuracy"]
    render_table(label_schemes(accuracy), columns)
    st.caption(
        "Genomic best linear unbiased prediction (GBLUP), with 95% confidence intervals. Within "
        "families, a sample's relatives are in the training set; across families, its whole family "
        "is held out. Both are correlations within a family, so family means add nothing. Accuracy "
        "divides out the noise of repeated records."
    )
    families = run_query(queries.ACCURACY_BY_FAMILY, study=study_key, trait=trait["trait"])
    if families.empty:
        render_skipped_trait(study_key, "prediction", trait["trait"])
    elif (family_count := families["family"].nunique()) > 1:
        st.subheader("This trait, by family")
        if family_count <= _MAX_PLOTTED_FAMILIES:
            render_chart(plot_predictive_ability(families, "family"), "families", families)
        else:
            render_table(label_schemes(families), ["family", "scheme", "n", "r", "se"])
    render_provenance(study_key, "prediction")
