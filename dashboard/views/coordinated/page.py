"""The coordinated epistasis page: an overview of every trait, and then the evidence for one."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import get_simulation_badges, select_study, select_trait
from dashboard.components.status import (
    check_analysis_state,
    render_provenance,
    render_skipped_trait,
    render_study_notes,
    render_trait_notes,
)
from dashboard.components.tables import render_table, select_table_row
from dashboard.components.text import render_callout, render_label, render_metrics, render_title
from dashboard.components.verdicts import get_verdict_label, label_verdicts, render_verdict
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count, format_number, format_p_value
from dashboard.core.navigation import switch_page
from dashboard.views.coordinated.figures import (
    SCALE_LABELS,
    label_other_tissues,
    plot_chromosome_pairs,
    plot_external_agreement,
    plot_gammas,
    plot_pair_correlations,
    plot_score_grid,
    plot_signed_tests,
    plot_tissue_enrichment,
    select_plotted_tissues,
)
from warehouse.queries import coordinated as queries

_VERDICT_EXPLANATIONS = {
    "supported": "Scores from different chromosomes interact, and no single-index model fits.",
    "suggestive": "It passes every test, but not the correction for the study's number of traits.",
    "scale_dependent": "The trait curves along its score, as a function of one additive index can.",
    "not_testable": "Fewer than two chromosomes have a score.",
    "not_significant": "The test had power for an effect like the paper's, and detected none.",
    "underpowered": "The evidence is inconclusive. This does not show that there is no epistasis.",
    "confounded": "Relatedness, population structure or assortative mating could explain it.",
    "unequal_variance": "The trait's variance depends on the score, which inflated the statistic.",
}


def render_coordinated_page() -> None:
    """Render every trait's verdict, and the tests behind that of the selected trait."""
    study = select_study()
    study_key = study["study"]
    render_title(
        "Coordinated epistasis",
        f"Do polygenic scores from different chromosomes interact, in {study['title']}?",
        badges=get_simulation_badges(study),
    )
    if not check_analysis_state(study_key, "coordinated", "these tests"):
        return
    summaries = run_query(queries.TRAIT_SUMMARIES, study=study_key).set_index("trait", drop=False)
    tissues = run_query(queries.TISSUE_ENRICHMENT, study=study_key)
    trait = select_trait(study_key, priority_sql=queries.TRAIT_PRIORITY)
    _render_overview(study_key, summaries)
    _render_tissue_overview(tissues)
    render_study_notes(study_key, "coordinated")

    assert trait is not None  # The analysis has results, so the study has traits.
    trait_name = trait["trait"]
    st.divider()
    render_label(trait_name)
    if trait_name in summaries.index:
        _render_trait({"study": study_key, "trait": trait_name}, summaries.loc[trait_name])
        _render_tissue_pairs(tissues[tissues["trait"] == trait_name])
        render_trait_notes(study_key, "coordinated", trait_name)
    else:
        render_skipped_trait(study_key, "coordinated", trait_name)
    render_provenance(study_key, "coordinated")


def _render_overview(study: str, summaries: pd.DataFrame) -> None:
    gammas = run_query(queries.EVEN_ODD_ESTIMATES, study=study)
    if not gammas.empty:
        render_chart(plot_gammas(gammas), "gammas", gammas)
    has_direction = summaries["verdict"].isin(["supported", "suggestive", "scale_dependent"])
    table = label_verdicts(summaries).assign(direction=summaries["direction"].where(has_direction))
    columns = ["trait", "verdict", "direction", "n", "r", "power", "gamma", "theta", "p"]
    columns += ["single_index_p", "verdict_fdr", "fdr", "fdr_across_traits"]
    selected = select_table_row(table, columns, key="traits")
    if selected is not None:
        switch_page("coordinated", study=study, trait=selected["trait"])
    st.caption(
        "γ is the coefficient of the standardised product of the even and the odd chromosomes' "
        "scores, in standard deviations of the trait or in log odds, with its 95% confidence "
        "interval. θ is the "
        "regression of the odd score on the even, which indicates population structure or "
        "assortative mating. The verdict rests on p, from the signed test of all pairs, and on "
        "the single-index test, with their false discovery rate (FDR) across traits. The other "
        "two FDRs are the paper's, and are sensitive to the trait's scale. Click a row for its "
        "evidence below."
    )


def _render_tissue_overview(tissues: pd.DataFrame) -> None:
    single_tissues = tissues[(tissues["other_tissue"] == "") & ~tissues["external"]]
    if single_tissues.empty:
        return
    st.subheader("Tissues")
    render_chart(plot_tissue_enrichment(single_tissues, "trait"), "tissues", single_tissues)
    st.caption(
        "Orange: a tissue's variants are more coordinated than the rest. Blue: less. "
        "Only traits with a finding are tested, and only on the paper's scale."
    )


def _render_trait(selection: dict[str, str], summary: pd.Series) -> None:
    render_verdict(summary["verdict"], _VERDICT_EXPLANATIONS.get(summary["verdict"]))
    if pd.isna(summary["power"]):
        return
    render_metrics(
        {
            "Samples": format_count(summary["n"]),
            "Score accuracy r": f"{summary['r']:.2f}",
            "Power": f"{summary['power']:.0%}",
            "θ": format_number(summary["theta"], "z.3f"),
            "Permutation p": format_number(summary["permutation_p"], ".2g"),
        }
    )
    st.caption(
        "Power is for an effect like the paper's simulated one, with these samples and this score."
    )
    _render_single_index_test(summary)
    tests = run_query(queries.TESTS, **selection)
    left, right = st.columns(2, gap="large")
    with left:
        _render_signed_tests(tests[tests["test"] == "signed"])
    with right:
        _render_score_grid(selection)
    _render_chromosome_pairs(selection, summary["paper_threshold"])
    with st.expander("Every test"):
        columns = ["test", "scale", "threshold", "n_variants", "n", "estimate", "se", "neglog10p"]
        render_table(tests.assign(scale=tests["scale"].map(SCALE_LABELS)), columns)


def _render_single_index_test(summary: pd.Series) -> None:
    st.subheader("Single-index test: pathways, or a nonlinear scale?")
    if pd.isna(summary["single_index_p"]):
        reason = summary["single_index_reason"]
        if pd.isna(reason):
            reason = "these results predate it"
        render_callout("Not tested.", f"The single-index test did not run: {reason}.")
        return
    render_metrics(
        {
            "Single-index p": format_number(summary["single_index_p"], ".2g"),
            "Observed / expected": format_number(summary["single_index_ratio"], ".2f"),
            "Variants tested": format_count(summary["n_tested_variants"]),
            "Large effects fitted": format_count(summary["n_large_variants"]),
            "Verdict FDR": format_number(summary["verdict_fdr"], ".2g"),
        }
    )
    st.caption(
        "If the trait is any function of one additive index and noise, as counts or a skewed "
        "biomarker with assay error can be, every variant's effect changes along the score in the "
        "same way. A small p rejects all such models. It uses the variants at "
        f"p ≤ {summary['single_index_threshold']:g}."
    )


def _render_signed_tests(tests: pd.DataFrame) -> None:
    st.subheader("By threshold")
    render_chart(plot_signed_tests(tests), "z", tests)
    st.caption(
        "To be supported, every scale but the published one must leave the band on one side."
    )


def _render_score_grid(selection: dict[str, str]) -> None:
    grid = run_query(queries.SCORE_GRID, **selection)
    if grid.empty:
        return
    st.subheader("Trait by score")
    render_chart(plot_score_grid(grid, selection["trait"]), "grid", grid)
    st.caption(
        "Covariate-adjusted means by quantile of each score. Under additivity, every row would "
        "increase by the same amount."
    )


def _render_chromosome_pairs(selection: dict[str, str], p_threshold: float) -> None:
    pairs = run_query(queries.CHROMOSOME_PAIRS, **selection)
    if pairs.empty:
        return
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Chromosome pairs")
        render_chart(plot_chromosome_pairs(pairs), "pairs", pairs)
        st.caption(
            f"The paper's joint model, with variants at p ≤ {p_threshold:g}. Orange is synergy, "
            "and blue is buffering."
        )
        correlated = pairs.dropna(subset="theta")
        if not correlated.empty:
            render_chart(plot_pair_correlations(correlated), "theta", correlated)
            st.caption(
                "θ is the correlation between two chromosomes' scores. If population structure or "
                "assortative mating caused the interactions, they would follow it."
            )
    with right:
        _render_external_replication(selection, pairs.dropna(subset="external_estimate"))


def _render_external_replication(selection: dict[str, str], pairs: pd.DataFrame) -> None:
    st.subheader("Cross-validated against external scores")
    regressions = run_query(queries.EXTERNAL_REPLICATION, **selection)
    if regressions.empty:
        render_callout(
            "Not run.", "It needs a cross-validated and an external score that share three pairs."
        )
        return
    regression = regressions.iloc[0]
    render_chart(plot_external_agreement(pairs, regression), "external", pairs)
    st.caption(
        f"Against a slope of 0, as in the paper, p = {format_p_value(regression['neglog10p'])}. "
        "Both estimates use the same samples' trait, so they agree even with no epistasis. "
        f"Adjusted for that, p = {format_p_value(regression['adjusted_neglog10p'])}. The external "
        f"score's verdict is: {get_verdict_label(regression['verdict']).lower()}."
    )


def _render_tissue_pairs(tissues: pd.DataFrame) -> None:
    if tissues.empty:
        return
    st.subheader("This trait's tissues")
    tissues = label_other_tissues(tissues)
    left, right = st.columns(2, gap="large")
    with left:
        plotted = select_plotted_tissues(tissues)
        render_chart(plot_tissue_enrichment(plotted, "other_tissue"), "tissue pairs", plotted)
    with right:
        columns = ["tissue", "other_tissue", "external", "enrichment_z", "neglog10p", "significant"]
        render_table(tissues, [*columns, "permuted_neglog10p"])
    st.caption(
        "Significant is the paper's test, which is unsigned: an uninvolved tissue can pass it, "
        "with a negative z. Pairs are tested where both tissues pass. A tissue's permuted "
        "scores are a negative control, and should not be significant."
    )
