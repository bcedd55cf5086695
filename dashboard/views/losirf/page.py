"""The lo-siRF page: the loci and sets that one trait's forests use, and which are non-additive."""

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.headers import render_trait_header
from dashboard.components.status import (
    check_analysis_state,
    render_provenance,
    render_skipped_trait,
    render_trait_notes,
)
from dashboard.components.tables import render_table, select_table_row
from dashboard.components.text import render_callout, render_metrics
from dashboard.components.verdicts import get_verdict_label
from dashboard.core.data import run_query
from dashboard.core.formatting import format_count
from dashboard.core.navigation import select_option, switch_page
from dashboard.views.losirf.figures import (
    plot_importance_distributions,
    plot_prediction_accuracy,
    plot_selected_sets,
)
from dashboard.views.losirf.labels import add_group_labels, add_signed_loci, join_p_values
from warehouse.queries import losirf as queries

_MAX_VARIANTS_PER_LOCUS = 5


def render_losirf_page() -> None:
    """Render the selected trait's prediction check and, if it passed, its rankings."""
    study, trait = render_trait_header("lo-siRF", priority_sql=queries.TRAIT_PRIORITY)
    study_key = study["study"]
    if not check_analysis_state(study_key, "losirf", "ranked loci") or trait is None:
        return
    selection = {"study": study_key, "trait": trait["trait"]}
    models = run_query(queries.MODELS, **selection)
    if models.empty:
        render_skipped_trait(study_key, "losirf", trait["trait"])
        return
    model = models[models["chosen"]].iloc[0]
    render_metrics(
        {
            "Training samples": format_count(model["n_train"]),
            "Validation samples": format_count(model["n_validation"]),
            "Test samples": format_count(model["n_test"]),
            "Variants after screening": format_count(model["n_variants"]),
            "Balanced accuracy": f"{model['accuracy']:.1%}",
        }
    )
    render_trait_notes(study_key, "losirf", trait["trait"])
    if model["passed"]:
        _render_rankings(selection, trait, study["position_unit"])
    else:
        render_callout(
            "Not interpreted.",
            "The forest does not predict this trait better than chance, so its ranking of loci is "
            "uninformative. This is not evidence that the trait has no loci.",
            "warn",
        )
    _render_prediction_check(selection, trait, model)
    if len(models) > 1:
        _render_screen_sizes(selection, models)
    render_provenance(study_key, "losirf")


def _render_rankings(
    selection: dict[str, str], trait: pd.Series, position_unit: str | None
) -> None:
    tests = add_group_labels(
        add_signed_loci(run_query(queries.IMPORTANCE_TESTS, **selection)), trait
    )
    sets, p_columns = join_p_values(run_query(queries.INTERACTIONS, **selection), tests)
    test_columns = ["enriched_in", *p_columns, "mean_p", "selected"]
    _render_interactions(selection, sets, test_columns)

    loci = run_query(queries.LOCI, **selection)
    loci, _ = join_p_values(loci.assign(loci=[[locus] for locus in loci["locus"]]), tests)
    _render_loci(selection, loci, test_columns, position_unit, has_gwas=pd.notna(trait["n_tests"]))

    sets_and_loci = pd.concat([sets, loci])
    if sets["selected"].any():
        _render_network(sets_and_loci.query("selected"))
    _render_local_importance(selection, trait, sets_and_loci, tests)
    _render_stability(selection, trait)


def _render_interactions(
    selection: dict[str, str], sets: pd.DataFrame, test_columns: list[str]
) -> None:
    st.subheader("Interactions")
    if not check_analysis_state(selection["study"], "losirf_verdicts", "their verdicts"):
        return
    if sets.empty:
        render_callout("Nothing found.", "No set of loci was stable across the bootstraps.", "info")
        return
    nonadditive_count = int(sets["nonadditive"].sum())
    render_callout(
        f"{sets['selected'].sum()} selected, {nonadditive_count} non-additive.",
        "Selected is the paper's criterion: the forests use these loci together, and they separate "
        "the groups. Loci with purely additive effects often meet it. Only non-additive is "
        "evidence of epistasis: the set also passed every check on held-out test samples.",
        "good" if nonadditive_count else "info",
    )
    table = sets.assign(
        nonadditive=list(map(_describe_nonadditivity, sets["nonadditive"], sets["verdict"]))
    )
    columns = ["rank", "signed_loci", "nonadditive", "nonadditive_p", *test_columns]
    selected = select_table_row(table, columns, key="sets")
    if selected is not None and pd.notna(selected["interaction_id"]):
        switch_page("interaction", **selection, id=selected["interaction_id"])
    st.caption(
        "(+) and (−) mean more and fewer copies of the alleles that are listed below. The "
        "percentages are the sizes of the trait's compared tails. "
        "Click a tested set for its checklist. A set has no p-value at a threshold where it was "
        "not stable. A set is not tested for non-additivity if it has a covariate, or if it has "
        "three or more loci whose product had no effect in the samples of the search."
    )


def _describe_nonadditivity(is_nonadditive: bool, verdict: str) -> str:
    if is_nonadditive:
        return "yes"
    if verdict == "scale_dependent":
        return "on the measured scale only"
    return "not tested" if pd.isna(verdict) else f"no: {get_verdict_label(verdict).lower()}"


def _render_loci(
    selection: dict[str, str],
    loci: pd.DataFrame,
    test_columns: list[str],
    position_unit: str | None,
    *,
    has_gwas: bool,
) -> None:
    st.subheader("Loci")
    columns = ["rank", "signed_loci", *test_columns, "variant", "chrom", "pos", "n_variants"]
    columns.append("n_prioritised")
    locus = select_table_row(loci, columns, key="loci", position_unit=position_unit)
    if has_gwas and locus is not None and pd.notna(locus["variant"]):
        switch_page("region", **selection, variant=locus["variant"])
    hint = "Click a locus for its region." if has_gwas else ""
    st.caption(
        "The p-values are not corrected for the number of loci, and a null locus can get a small "
        f"one if trees split on it below causal loci. {hint}"
    )


def _render_network(selected: pd.DataFrame) -> None:
    st.subheader("Network")
    render_chart(plot_selected_sets(selected), "network", selected)
    st.caption("Filled loci are selected individually. A large diamond joins three or more.")


def _render_local_importance(
    selection: dict[str, str], trait: pd.Series, sets_and_loci: pd.DataFrame, tests: pd.DataFrame
) -> None:
    st.subheader("Local stability importance")
    candidates = sets_and_loci.sort_values("selected", ascending=False, kind="stable")
    candidates = candidates.set_index("signed_loci")
    left, right = st.columns(2, gap="large")
    with left:
        signed_loci = select_option("loci", "Loci", list(candidates.index))
    with right:
        groups = select_option("groups", "Groups", list(tests["groups"].unique()))
    matching_tests = tests[(tests["signed_loci"] == signed_loci) & (tests["groups"] == groups)]
    with left:
        if matching_tests.empty:
            render_callout("Not tested.", "It was not among the candidates at this threshold.")
        else:
            _render_importance_distributions(selection, trait, matching_tests.iloc[0])
    with right:
        _render_locus_variants(selection, candidates.loc[signed_loci, "loci"])


def _render_importance_distributions(
    selection: dict[str, str], trait: pd.Series, test: pd.Series
) -> None:
    bins = run_query(queries.IMPORTANCE_HISTOGRAMS, **selection)
    bins = add_group_labels(add_signed_loci(bins), trait)
    bins = bins[(bins["signed_loci"] == test["signed_loci"]) & (bins["groups"] == test["groups"])]
    labels = ("Controls", "Cases") if trait["kind"] == "binary" else ("Low", "High")
    render_chart(plot_importance_distributions(bins, *labels), "importance", bins)
    st.caption(
        "The proportion of trees in which a validation sample's decision path includes these loci. "
        f"Its mean is {test['mean_low']:.3f} and {test['mean_high']:.3f} in the two groups "
        f"(p = {test['p']:.2g})."
    )


def _render_locus_variants(selection: dict[str, str], loci: list[str]) -> None:
    variants = run_query(queries.LOCUS_VARIANTS, **selection)
    top_variants = (
        variants[variants["locus"].isin(loci)].groupby("locus").head(_MAX_VARIANTS_PER_LOCUS)
    )
    columns = ["locus", "variant", "allele", "path_share", "n_partners", "neglog10p"]
    render_table(top_variants, columns)
    st.caption(
        "The most used variants of each locus. (+) means more copies of these alleles, and the "
        "p-value is from the screening scan."
    )
    pairs = run_query(queries.VARIANT_PAIRS, **selection)
    pairs = pairs[pairs["locus_a"].isin(loci) & pairs["locus_b"].isin(loci)]
    if not pairs.empty:
        render_table(pairs.head(_MAX_VARIANTS_PER_LOCUS), ["variant_a", "variant_b", "path_share"])
        st.caption("The pairs of variants that most often share a decision path.")


def _render_stability(selection: dict[str, str], trait: pd.Series) -> None:
    scores = add_group_labels(
        add_signed_loci(run_query(queries.STABILITY_SCORES, **selection)), trait
    )
    if scores.empty:
        return
    st.subheader("Stability")
    label_columns = ["signed_loci", "groups", "enriched_in"]
    score_columns = ["prevalence", "precision", "cpe", "fsd", "mip"]
    stability_columns = ["stability", "cpe_stability", "fsd_stability", "mip_stability"]
    render_table(scores, [*label_columns, *score_columns, *stability_columns, "is_stable"])
    st.caption(
        "The most stable sets over the bootstraps. Prevalence is the proportion of the enriched "
        "group's decision paths that contain the set, and precision the proportion of its paths "
        "in that group. Class prevalence enrichment (CPE) is its enrichment there, feature "
        "selection dependence (FSD) how much its loci co-occur, and minimum increase in precision "
        "(MIP) the least that any of them adds. A set is tested if half the bootstraps find it, "
        "and FSD and MIP are ever at least 0."
    )


def _render_prediction_check(selection: dict[str, str], trait: pd.Series, model: pd.Series) -> None:
    st.subheader("Prediction check")
    accuracy = add_group_labels(run_query(queries.PREDICTION_ACCURACY, **selection), trait)
    left, right = st.columns(2, gap="large")
    with left:
        render_chart(plot_prediction_accuracy(accuracy), "prediction", accuracy)
    with right:
        render_table(
            accuracy, ["model", "groups", "n", "accuracy", "auroc", "auprc", "p"], height=320
        )
    caption = (
        "On the validation samples, lo-siRF must predict better than chance at each threshold."
    )
    if pd.notna(model["beats_baselines"]):
        outcome = "beats" if model["beats_baselines"] else "does not beat"
        caption += (
            f" The paper also required it to beat the other models. It {outcome} the best of them, "
            f"{model['best_baseline']}: the mean area under the ROC curve (AUROC) is "
            f"{model['auroc']:.3f} against {model['baseline_auroc']:.3f}."
        )
    st.caption(caption)


def _render_screen_sizes(selection: dict[str, str], models: pd.DataFrame) -> None:
    st.subheader("Screen sizes")
    render_table(
        models, ["screen", "n_variants", "n_loci", "accuracy", "auroc", "passed", "chosen"]
    )
    rankings = run_query(queries.RANKS_BY_SCREEN_SIZE, **selection)
    if rankings.empty:
        return
    ranks = rankings.pivot(index="loci", columns="screen", values="rank")
    ranks = ranks.reindex(rankings["loci"].unique(), columns=models["screen"][models["passed"]])
    ranks = ranks.add_prefix("rank, top ").astype("Int64").reset_index()
    render_table(ranks, list(ranks))
    st.caption("Everything selected under any size. A dash means not selected under that size.")
