"""The quality control (QC) sections of the study page."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.status import check_analysis_state, format_owner_advice
from dashboard.components.tables import render_table
from dashboard.components.text import render_metrics
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count
from dashboard.figures.distributions import plot_density, plot_histogram
from dashboard.views.study.labels import (
    QC_AXIS_TITLES,
    format_component_titles,
    tabulate_variant_counts,
)
from warehouse.queries import cohort as queries

_MAIN_INPUTS = ("genotypes", "phenotypes", "covariates")


def render_genotype_quality(study: str) -> None:
    """Render histograms of minor allele frequency and of call rates.

    Args:
        study: The study key.
    """
    st.header("Genotype quality")
    if not check_analysis_state(study, "qc", "quality control", study_key="genotypes"):
        return
    histograms = run_query(queries.QC_HISTOGRAMS, study=study)
    for column, measure in zip(st.columns(3), QC_AXIS_TITLES, strict=True):
        bins = histograms[histograms["measure"] == measure]
        with column:
            render_chart(plot_histogram(bins, *QC_AXIS_TITLES[measure]), measure, bins)
    advice = format_owner_advice("Filter a left tail with `qc`.")
    st.caption(f"Call rates should be concentrated near 1.{advice}")


def render_population_structure(study: str) -> None:
    """Render the leading principal components (PCs) and the counts of related pairs.

    Args:
        study: The study key.
    """
    st.header("Population structure and relatedness")
    if not check_analysis_state(study, "structure", "principal components and relatedness"):
        return
    components = run_query(queries.PRINCIPAL_COMPONENTS, study=study)
    densities = run_query(queries.PC_DENSITIES, study=study)
    for column, (pc, bins) in zip(st.columns(2), densities.groupby("pc"), strict=False):
        titles = format_component_titles(components, pc)
        with column:
            render_chart(plot_density(bins, *titles), f"pc{pc}", bins)
    if not components.empty:
        st.caption(
            "Separate clusters of principal components (PCs) are separate populations. Bins with "
            "fewer than 5 samples are not drawn."
        )
    for relatedness in run_query(queries.RELATEDNESS, study=study).itertuples():
        render_metrics(
            {
                "Duplicate pairs": format_count(relatedness.n_duplicates),
                "First-degree pairs": format_count(relatedness.n_first_degree),
                "Second-degree pairs": format_count(relatedness.n_second_degree),
                "Largest unrelated set found": format_count(relatedness.n_unrelated),
            }
        )
        st.caption(
            f"A typical pair has a kinship coefficient of {relatedness.baseline:.2f}. With these "
            f"{relatedness.n_variants:,} variants, a pair counts as related above "
            f"{relatedness.threshold:.2f}. Relatives are reported, not dropped."
        )


def render_sample_counts(sample_counts: pd.DataFrame) -> None:
    """Render the number of samples that each input has, matches and drops.

    Args:
        sample_counts: The result of `SAMPLE_COUNTS`.
    """
    if sample_counts.empty:
        return
    st.header("Matched and dropped samples")
    counts = sample_counts.assign(outcome=sample_counts["outcome"].str.replace("`", ""))
    by_input = counts.pivot_table("n", "outcome", "source", aggfunc="sum", fill_value=0)
    main_inputs = [name for name in _MAIN_INPUTS if name in by_input]
    other_inputs = [name for name in by_input if name not in _MAIN_INPUTS]
    by_input = by_input[main_inputs + other_inputs]
    totals = pd.DataFrame({"In the file": by_input.sum(), "Matched": by_input.loc["matched"]}).T
    dropped = by_input.drop(index="matched").rename(index="Dropped: {}".format)
    table = pd.concat([totals, dropped]).rename_axis("samples").reset_index()
    table.attrs = sample_counts.attrs
    render_table(table, list(table))
    advice = format_owner_advice("`interloci check` lists examples of unmatched IDs.")
    st.caption(f"Samples are joined by ID.{advice}")


def render_variant_counts(study: str) -> None:
    """Render the number of variants that each input keeps and drops.

    Args:
        study: The study key.
    """
    counts = run_query(queries.VARIANT_COUNTS, study=study)
    if counts.empty:
        return
    st.header("Kept and dropped variants")
    render_table(tabulate_variant_counts(counts), ["input", "outcome", "variants"])
