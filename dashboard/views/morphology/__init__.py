"""Cell morphology under gene knock-downs."""

import pandas as pd

from dashboard.core.specs import ColumnLabel, MethodSpec, PageLink, PageSpec, ViewSpec


def _build_evidence_link(evidence: pd.Series) -> PageLink:
    return PageLink("cells", {"study": evidence["study"], "feature": evidence["trait"]})


VIEW = ViewSpec(
    pages=(
        PageSpec(
            url_path="cells",
            title="Knock-downs",
            icon="biotech",
            renderer=f"{__name__}.page:render_morphology_page",
            analyses=("cells",),
            menu_order=230,
            is_per_trait=False,
        ),
    ),
    methods=(
        MethodSpec(
            key="morphology",
            display_name="Cell morphology",
            url_path="cells",
            interaction_link_label="Gene pairs tested in cells",
            build_evidence_link=_build_evidence_link,
        ),
    ),
    sections={"pair": f"{__name__}.sections:render_pair_knockdowns"},
    column_labels={
        "n_batches": ColumnLabel("Batches", "%d"),
        "n_cells": ColumnLabel("Cells, with controls", "localized"),
        "relative_change": ColumnLabel("Change in median", "percent"),
        "change_low": ColumnLabel("95% CI, lower", "percent"),
        "change_high": ColumnLabel("95% CI, upper", "percent"),
        "batch_estimate": ColumnLabel("Deviation from additivity", "%.3g"),
        "separate_experiments": ColumnLabel("Separate experiments"),
        "line_value": ColumnLabel("In the line", "%.3g"),
        "reference_value": ColumnLabel("In the reference", "%.3g"),
        "difference": ColumnLabel("Difference", "%.3g"),
        "additivity": ColumnLabel("Result"),
        "log_p": ColumnLabel("p, log scale", "%.2g"),
        "cell_p": ColumnLabel("p by cell", "%.2g"),
        "cell_rank_sum_p": ColumnLabel("p by cell, rank sum", "%.2g"),
        "cell_quantile_p": ColumnLabel("p by cell, median", "%.2g"),
        "above_zero": ColumnLabel("P(> 0)", "percent"),
        "ess": ColumnLabel("ESS", "%.0f"),
        "efficiency": ColumnLabel("Efficiency", "percent"),
    },
)
