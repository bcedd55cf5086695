"""The details of one interaction, from any method, and the evidence for gene pairs."""

import re
from collections.abc import Iterable

import pandas as pd
import streamlit as st

from dashboard.components.charts import render_chart
from dashboard.components.effects import add_effect_units
from dashboard.components.tables import render_table
from dashboard.components.text import render_label
from dashboard.components.verdicts import render_checks, render_patterns, render_verdict
from dashboard.core.data import run_query
from dashboard.core.formatting import escape_markdown, format_term, format_term_positions
from dashboard.core.navigation import render_study_page_link
from dashboard.core.registry import get_method, get_pages
from dashboard.core.verdicts import classify_pair_evidence as classify_pair_evidence
from dashboard.figures.interactions import MAX_PLOTTED_VARIANTS, plot_genotype_means
from warehouse.publishing.evidence import NON_GENE_LOCUS_PATTERN
from warehouse.queries import verdicts as queries


def render_interaction(interaction: pd.Series, position_unit: str | None) -> None:
    """Render an interaction's verdict, checklist, genotype means and model terms.

    Args:
        interaction: A row of `interactions`. Its method need not have a view.
        position_unit: `"cM"` for a genetic map. Any other value means base pairs.
    """
    study, trait = interaction["study"], interaction["trait"]
    method = get_method(interaction["method"])
    render_label(
        format_term(interaction["variants"], interaction["coding"]),
        f"Method: {method.display_name}. {_describe_location(interaction, position_unit)}",
    )
    render_verdict(interaction["verdict"])
    if pd.notna(interaction["risk_scale"]) and interaction["risk_scale"]:
        st.caption(
            "One genotype nearly fixes this trait, so log odds cannot show an interaction. The "
            "p-value and the checks are on the risk scale."
        )
    if pd.notna(interaction["rank_scale"]) and interaction["rank_scale"]:
        st.caption(
            "This trait is skewed or heavy-tailed. The estimates and the checks use its normal "
            "scores, rescaled to its units; the plotted means are as measured."
        )
    if method.interaction_caption:
        st.caption(method.interaction_caption.format_map(interaction))

    parameters = {"study": study, "id": interaction["interaction_id"]}
    checks_column, means_column = st.columns([2, 3], gap="large")
    with checks_column:
        st.subheader("Checklist")
        render_checks(run_query(queries.CHECKS, **parameters), interaction, position_unit)
    with means_column:
        st.subheader("Trait by genotype")
        if pd.api.types.is_list_like(interaction["patterns"]) and len(interaction["patterns"]):
            render_patterns(list(interaction["patterns"]))
        means = run_query(queries.GENOTYPE_MEANS, **parameters)
        render_genotype_means(means, list(interaction["variants"]), trait)
        _render_model_terms(run_query(queries.MODEL_TERMS, **parameters), interaction)
    if method.url_path is not None:
        label = escape_markdown(f"{method.display_name}: all results for this trait")
        render_study_page_link(get_pages()[method.url_path], study, trait, label=label)


def _describe_location(interaction: pd.Series, position_unit: str | None) -> str:
    positions = format_term_positions(interaction["positions"], position_unit)
    fallback_names = {*interaction["positions"], *interaction["variants"]}
    if position_unit == "cM" or set(interaction["loci"]) <= fallback_names:
        return f"Positions: {positions}."
    return f"Positions: {positions}, near {', '.join(interaction['loci'])}."


def get_interaction_unit(interaction: pd.Series) -> str:
    """Return the unit and scale of the effects of a row of `interactions`."""
    rows = (
        interaction[["study", "trait", "rank_scale"]]
        .to_frame()
        .T.astype({"trait": "str", "study": "str"})
    )
    return add_effect_units(rows)["effect_unit"].iloc[0]


def _render_model_terms(terms: pd.DataFrame, interaction: pd.Series) -> None:
    if terms.empty:
        return
    alleles = dict(zip(interaction["variants"], interaction["effect_alleles"], strict=True))
    table = terms.assign(
        term=terms["variants"].map(" × ".join),
        effect_alleles=[", ".join(map(alleles.__getitem__, names)) for names in terms["variants"]],
        effect_unit=get_interaction_unit(interaction),
    )
    render_table(table, ["term", "effect_alleles", "beta", "se", "effect_unit"])
    st.caption(
        "Effects are per copy of each effect allele, with the other dosages at 0. Effects of "
        "selected variants are biased upward (winner's curse)."
    )


def render_genotype_means(means: pd.DataFrame, variants: list[str], trait: str) -> None:
    """Render the trait's mean in each genotype combination, as a plot or else as a table.

    Args:
        means: One row per combination, as for `plot_genotype_means`. Suppressed rows have no `n`.
        variants: The variant IDs. More than three give a table.
        trait: The trait name.
    """
    if len(variants) > MAX_PLOTTED_VARIANTS:
        table = means.dropna(subset="n").assign(genotypes=means["genotypes"].map(", ".join))
        render_table(table, ["genotypes", "n", "mean", "se"])
        caption = "Means are not adjusted for covariates or other terms."
    else:
        if not means.empty:
            render_chart(plot_genotype_means(means, variants, trait), "means", means)
        caption = "Means with 95% confidence intervals, not adjusted for covariates or other terms."
        if "expected" in means and means["expected"].notna().any():
            model = "additive" if len(variants) == 2 else "pairwise"
            caption += f" Dotted lines are the expectation under the {model} model."
    suppressed_count = int(means["n"].isna().sum())
    if suppressed_count:
        caption += (
            f" {suppressed_count} of {len(means)} groups are suppressed, to protect groups of "
            "fewer than 5 samples."
        )
    if (means["n"].notna() & means["mean"].isna()).any():
        caption += " Means are withheld, because fewer than 5 samples dominate this trait."
    st.caption(caption)


def extract_gene_names(loci: Iterable[str]) -> list[str]:
    """Return the gene symbols in locus names, skipping loci that are only positions.

    Args:
        loci: Upper-case locus names. `A;B` lies between two genes, and a suffix after `@`
            distinguishes genes that share a symbol.
    """
    names = [name.partition("@")[0] for locus in loci for name in locus.split(";")]
    return [name for name in names if not re.fullmatch(NON_GENE_LOCUS_PATTERN, name)]
