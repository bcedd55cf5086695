"""The pair page: the studies that found an interaction, and whether it replicates."""

import re

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.effects import get_trait_key
from dashboard.components.headers import get_cross_study_simulation_badges
from dashboard.components.interactions import (
    classify_pair_evidence,
    extract_gene_names,
    get_interaction_unit,
    render_interaction,
)
from dashboard.components.published import render_related_findings
from dashboard.components.status import (
    format_owner_advice,
    render_comparison_state,
    render_empty_page,
)
from dashboard.components.tables import render_table
from dashboard.components.text import Badge, Tone, render_callout, render_metrics, render_title
from dashboard.components.verdicts import get_verdict_label
from dashboard.core.data import run_lookup_query, run_query
from dashboard.core.formatting import escape_markdown, format_count, format_list
from dashboard.core.navigation import (
    get_page_state,
    render_page_link,
    render_registered_sections,
    select_option,
)
from dashboard.core.registry import get_method_name
from dashboard.views.pair.figures import (
    OUTCOME_LABELS,
    SCOPE_LABELS,
    build_replication_rows,
    label_outcomes,
    plot_replications,
)
from warehouse.common.errors import InterlociError
from warehouse.queries import cross_study as queries

_COUNT_LABELS = {
    "n_cohorts": "Cohorts that support it",
    "n_eqtl_genes": "Genes with an eQTL",
    "n_cell_lines_supported": "Cell lines that support it",
}
_STATUS_TONES: dict[str, Tone] = {"Replicated": "good", "Failed to replicate": "warn"}


def render_pair_page() -> None:
    """Render the pair that the query parameter `pair` or `id` names, or else the best supported."""
    pairs = run_query(queries.PAIRS).set_index("pair", drop=False)
    if pairs.empty:
        render_empty_page("Pair")
        return
    pair_name = _get_requested_pair(pairs.index)
    pair = pairs.loc[pair_name]
    interactions = run_query(queries.PAIR_INTERACTIONS, pair=pair_name)
    (status,) = classify_pair_evidence(pairs.loc[[pair_name]])
    badges = [Badge(status.lower(), _STATUS_TONES.get(status, "plain"))]
    badges += get_cross_study_simulation_badges(interactions["study"])
    render_title(format_pair_title(pair_name), "An interaction, in every study", badges=badges)
    render_metrics({label: format_count(pair[column]) for column, label in _COUNT_LABELS.items()})
    with st.container(horizontal=True):
        for gene in extract_gene_names(pair["loci"]):
            render_page_link("gene", escape_markdown(gene), gene=gene)

    genotype_interactions = interactions[interactions["cell_line"].isna()]
    if not genotype_interactions.empty:
        get_page_state().selections["pair"] = pair_name
        st.header("By genotype")
        interaction = _select_interaction(genotype_interactions)
        if interaction["n"] == 0 and not any(interaction["other_alleles"]):
            message = "Its study has no genotypes, so the studies that have them test it."
            render_callout("A claim.", message, "info")
        else:
            render_interaction(interaction, interaction["position_unit"])
        _render_replication(interaction)
    render_registered_sections(pair_name)
    render_related_findings("genes", pair["loci"], require_all=True)


def format_pair_title(pair_name: str) -> str:
    """Return `pair_name` with each genetic position rounded to 0.1 cM."""
    return re.sub(r":(\d+\.?\d*)cM\b", lambda match: f":{float(match[1]):.1f} cM", pair_name)


def _get_requested_pair(pair_names: pd.Index) -> str:
    pairs_with_id = run_query(queries.PAIR_BY_INTERACTION_ID, id=st.query_params.get("id", ""))
    pair_name = st.query_params.get("pair", pairs_with_id["pair"].get(0, pair_names[0]))
    if pair_name not in pair_names:
        raise InterlociError(f"No study has found the pair “{pair_name[:100]}”.")
    return pair_name


def _select_interaction(interactions: pd.DataFrame) -> pd.Series:
    labels = {
        row.interaction_id: f"{row.trait} in {row.title}, by {get_method_name(row.method)}: "
        f"{' × '.join(row.variants)} ({get_verdict_label(row.verdict).lower()})"
        for row in interactions.itertuples()
    }
    interaction_id = select_option("id", "Interaction", list(labels), format_option=labels.get)
    return interactions.set_index("interaction_id", drop=False).loc[interaction_id]


def _render_replication(interaction: pd.Series) -> None:
    st.header("Does it replicate?")
    render_comparison_state("replication")
    tests = run_query(queries.REPLICATIONS, id=interaction["interaction_id"])
    study = interaction["study"]
    untested = run_lookup_query(
        queries.UNTESTED_STUDIES,
        study=study,
        trait=get_trait_key(study, interaction["trait"]),
        id=interaction["interaction_id"],
    )
    if not untested.empty:
        message = f"The last comparison has no test in {format_list(untested['title'])}."
        render_callout("Left out.", message, "warn")
    elif tests.empty:
        advice = format_owner_advice("`aliases` matches a trait of another name.")
        render_callout("Not tested.", f"No other genotyped study has this trait.{advice}")
    if tests.empty:
        return
    tests["outcome"] = label_outcomes(tests)
    counts = tests["outcome"].value_counts()
    render_metrics(
        {
            f"{outcome} in": f"{counts.get(outcome, 0):,} of {len(tests):,}"
            for outcome in (*OUTCOME_LABELS.values(), "Untestable")
        }
    )
    is_genotypic = "genotypic" in interaction["coding"]
    if is_genotypic:
        _render_joint_meta_analysis(interaction)
    rows = build_replication_rows(interaction, tests, run_query)
    if not rows.empty:
        rows.attrs = tests.attrs
        figure = plot_replications(rows, interaction, get_interaction_unit(interaction))
        render_chart(figure, "replication", rows)
        st.caption(
            "It replicates where another study's 95% confidence interval lies clearly on the same "
            "side of 0. The discovery estimate is biased upward (winner's curse)."
        )
    sample_columns = ["title", "outcome", "n", "n_left_out", "proxy_r2"]
    table = tests.assign(effect_alleles=", ".join(interaction["effect_alleles"]))
    effect_columns = ["beta", "se"] if is_genotypic else ["effect_alleles", "beta", "se"]
    render_table(table, [*sample_columns, *effect_columns, "neglog10p", "power", "sd_ratio"])
    st.caption(
        "A failure to replicate at low power is weak evidence. Samples of a genotyped discovery "
        "study, and their close relatives, are excluded."
    )
    for heading, column in [("Not tested.", "reason"), ("Not pooled.", "pooling_reason")]:
        for reason, titles in tests.groupby(column)["title"]:
            render_callout(heading, f"{format_list(titles)}: {reason}.", "warn")


def _render_joint_meta_analysis(interaction: pd.Series) -> None:
    meta_analyses = run_query(queries.INTERACTION_META_ANALYSIS, id=interaction["interaction_id"])
    if not meta_analyses.empty:
        rows = meta_analyses.assign(scope=meta_analyses["scope"].map(SCOPE_LABELS))
        render_table(rows, ["scope", "n_studies", "n", "df", "neglog10p", "i2"])
        st.caption("The joint test of every genotypic contrast, with fixed effects.")
