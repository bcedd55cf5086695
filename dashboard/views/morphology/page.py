"""The knock-down page: the effects of knock-downs on cells, and how the cells were measured."""

import base64

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_study_header
from dashboard.components.status import check_analysis_state, render_provenance, render_study_notes
from dashboard.components.tables import render_table
from dashboard.components.text import render_label, render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count
from dashboard.core.navigation import select_option
from dashboard.views.morphology.figures import (
    plot_additivity,
    plot_feature_distributions,
    plot_gates,
    plot_quantile_effects,
)
from dashboard.views.morphology.sections import label_additivity
from warehouse.queries import morphology as queries

_STATISTIC_LABELS = {
    "median": "Median, in the feature's units",
    "relative_change": "Change from the control, as a proportion",
}


def render_morphology_page() -> None:
    """Render the statistics of one cell line and feature, then the gates and example images."""
    study = render_study_header("Cells", "Knock-downs")["study"]
    if not check_analysis_state(study, "cells", "cell measurements", study_key="morphology"):
        return
    if check_analysis_state(study, "morphology", "their statistics"):
        render_study_notes(study, "cells", "morphology", tone="warn")
        _render_statistics(_select_line_and_feature(study))
    _render_gates(study)
    _render_gallery(study)
    render_provenance(study, "cells")


def _select_line_and_feature(study: str) -> dict[str, str]:
    options = run_query(queries.LINES_AND_FEATURES, study=study)
    with st.sidebar:
        cell_line = select_option("line", "Cell line", sorted(set(options["cell_line"])))
        feature = select_option("feature", "Feature", list(options["feature"].unique()))
    return {"study": study, "line": cell_line, "feature": feature}


def _render_statistics(selection: dict[str, str]) -> None:
    effects = run_query(queries.EFFECTS, **selection)
    knockdowns = list(effects["condition"])
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Distributions")
        bins = run_query(queries.DISTRIBUTIONS, **selection)
        render_chart(
            plot_feature_distributions(bins, knockdowns, selection["feature"]),
            "distributions",
            bins,
        )
        st.caption("A curve to the left of the control's means lower values.")
    if effects.empty:
        _render_line_contrasts(run_query(queries.LINE_CONTRASTS, **selection))
        return
    with right:
        st.subheader("Effects by quantile")
        quantile_effects = run_query(queries.QUANTILE_EFFECTS, **selection)
        render_chart(
            plot_quantile_effects(quantile_effects, knockdowns), "quantiles", quantile_effects
        )
        st.caption("A flat line means that small and large cells change by the same proportion.")
    _render_effects(effects)
    _render_interactions(selection, knockdowns)
    _render_outlets(selection)
    _render_line_contrasts(run_query(queries.LINE_CONTRASTS, **selection))
    _render_posteriors(run_query(queries.POSTERIORS, **selection))
    _render_knockdown_efficiency(selection["study"], selection["line"])


def _render_effect_table(effects: pd.DataFrame, labels: list[str]) -> None:
    table = effects.assign(change_low=effects["ci_low"], change_high=effects["ci_high"])
    columns = [*labels, "n_batches", "n_cells", "relative_change", "change_low", "change_high"]
    render_table(table, [*columns, "p", "cell_rank_sum_p", "cell_quantile_p"])


def _render_effects(effects: pd.DataFrame) -> None:
    _render_effect_table(effects, ["condition"])
    st.caption(
        "Changes relative to the control. The 95% confidence intervals (CIs) and p take the batch "
        "as the replicate. The p-values by cell are the paper's: they detect any difference "
        "between two pools, whatever its cause. A bootstrap p-value is at least 1 / resamples."
    )


def _render_interactions(selection: dict[str, str], knockdowns: list[str]) -> None:
    interactions = run_query(queries.INTERACTIONS, **selection)
    if interactions.empty:
        return
    st.subheader("Interactions in double knock-downs")
    columns = ["condition", "additivity", "batch_estimate", "ci_low", "ci_high"]
    render_table(
        label_additivity(interactions), [*columns, "p", "log_p", "cell_p", "separate_experiments"]
    )
    st.caption(
        "The deviation is the double knock-down's effect minus the sum of the single effects, in "
        "the feature's units. A pair is non-additive if the batches agree on the raw and the log "
        "scale, after correction for the number of pairs. With few batches, only a large deviation "
        "is detectable."
    )
    pools = run_query(queries.POOL_MEDIANS, **selection).dropna(subset="expected")
    if not pools.empty:  # no batch of separate experiments has an additive expectation
        render_chart(plot_additivity(pools, knockdowns), "additivity", pools)
        st.caption("Each point is a batch's median.")


def _render_outlets(selection: dict[str, str]) -> None:
    effects = run_query(queries.OUTLET_EFFECTS, **selection)
    if effects.empty:
        return
    st.subheader("By outlet")
    _render_effect_table(effects, ["condition", "outlet"])
    interactions = run_query(queries.OUTLET_INTERACTIONS, **selection)
    if not interactions.empty:
        columns = ["condition", "outlet", "additivity", "batch_estimate", "ci_low", "ci_high", "p"]
        render_table(label_additivity(interactions), columns)
    st.caption(
        "Outlets sort cells by size, and a knock-down can move cells from one to another. A change "
        "within an outlet can therefore be smaller than the change over all cells."
    )


def _render_line_contrasts(contrasts: pd.DataFrame) -> None:
    if contrasts.empty:
        return
    st.subheader("Between cell lines")
    statistic = select_option(
        "statistic",
        "Statistic",
        sorted(set(contrasts["statistic"])),
        format_option=_STATISTIC_LABELS.get,
    )
    rows = contrasts[contrasts["statistic"] == statistic].replace({"flow_rate": {"": None}})
    labels = ["condition", "flow_rate", "cell_line", "reference_line"]
    render_table(
        rows, [*labels, "line_value", "reference_value", "difference", "ci_low", "ci_high", "p"]
    )
    st.caption(
        "The batch is the replicate, so a difference describes these two lines, and not every line "
        "with their genotypes."
    )


def _render_posteriors(posteriors: pd.DataFrame) -> None:
    if posteriors.empty:
        return
    st.subheader("Hierarchical model")
    terms = posteriors["is_interaction"].map({True: "interaction", False: "effect"})
    columns = ["condition", "term", "mean", "ci_low", "ci_high", "above_zero", "rhat", "ess"]
    render_table(posteriors.assign(term=terms), columns)
    st.caption(
        "Estimates are in the feature's units, with 95% credible intervals, and ESS is the "
        "effective sample size. The model "
        "assumes equal variance in all of a line's pools, so its intervals can be narrower than "
        f"those above. Divergences: {posteriors['divergences'].max()}."
    )


def _render_knockdown_efficiency(study: str, cell_line: str) -> None:
    efficiency = run_query(queries.KNOCKDOWN_EFFICIENCY, study=study, line=cell_line)
    if efficiency.empty:
        return
    st.subheader("Knock-down efficiency")
    render_table(efficiency, ["condition", "gene", "efficiency", "sd", "n_batches"])
    st.caption(
        "Measured by quantitative PCR. A gene that is knocked down less in a double than in a "
        "single knock-down can mimic an interaction."
    )


def _render_gates(study: str) -> None:
    counts = run_query(queries.GATE_COUNTS, study=study)
    if counts.empty:
        return
    st.subheader("Gates")
    totals = counts.groupby("outcome", sort=False)["n"].sum()
    render_metrics({outcome.capitalize(): format_count(total) for outcome, total in totals.items()})
    points = run_query(queries.GATE_POINTS, study=study)
    render_chart(plot_gates(points), "gates", points)
    with st.expander("Exclusions by recording"):
        table = counts.pivot(index="recording", columns="outcome", values="n").fillna(0).astype(int)
        render_table(table.reset_index(), ["recording", *table])
    st.caption(
        "Gates on size and shape truncate the compared distributions. Check that the conditions "
        "have similar exclusion rates."
    )


def _render_gallery(study: str) -> None:
    recordings = list(run_query(queries.RECORDINGS, study=study)["recording"])
    if not recordings:
        return
    st.subheader("Gallery")
    recording = select_option("recording", "Recording", recordings)
    gallery = run_query(queries.GALLERY, study=study, recording=recording)
    for outcome, cells in gallery.groupby("outcome", sort=False):
        render_label("Kept" if outcome == "kept" else f"Rejected: {outcome}")
        captions = [f"{cell.diameter:.1f} µm, frame {cell.frame}" for cell in cells.itertuples()]
        st.image([base64.b64decode(png) for png in cells["png"]], captions, width=130)
