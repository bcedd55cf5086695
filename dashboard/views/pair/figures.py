"""The forest plot of an interaction's replications."""

from collections.abc import Callable

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures.estimates import MAX_FOREST_STUDIES, plot_forest
from warehouse.queries import cross_study as queries

OUTCOME_LABELS = {True: "Replicated", False: "Failed"}
SCOPE_LABELS = {"replications": "Pooled, without discovery", "all": "Pooled, all"}


def label_outcomes(tests: pd.DataFrame) -> pd.Series:
    """Return the outcome in words of each of `tests`, which are rows of `REPLICATIONS`."""
    return tests["replicated"].map(OUTCOME_LABELS).fillna("Untestable")


def build_replication_rows(
    interaction: pd.Series, tests: pd.DataFrame, run_query: Callable[..., pd.DataFrame]
) -> pd.DataFrame:
    """Return the discovery estimate, each replication, the meta-analyses and the posterior.

    There are no rows unless a replication has an effect in the discovery study's units.

    Args:
        interaction: A row of `interactions`, with its study's `title`.
        tests: Its rows of `REPLICATIONS`.
        run_query: Returns the result of a query, given its parameters as keywords.
    """
    has_same_units = (
        tests["same_units"]
        .astype("boolean")
        .fillna(
            tests["sd_ratio"].between(0.5, 2)  # for rows that predate the column
        )
    )
    tests = tests[tests["beta"].notna() & has_same_units][:MAX_FOREST_STUDIES]
    if tests.empty:
        return pd.DataFrame()
    meta_analyses = run_query(queries.INTERACTION_META_ANALYSIS, id=interaction["interaction_id"])
    pooled_studies = set(meta_analyses["studies"].explode())
    rows = [
        (f"{interaction['title']} (discovery)", "study", interaction["beta"], interaction["se"])
    ]
    if "genotypic" in interaction["coding"]:  # it has no single effect, alone or pooled
        rows, meta_analyses = [], meta_analyses[:0]
    for test in tests.itertuples():
        is_pooled = test.replication_study in pooled_studies
        label = test.title if is_pooled else f"{test.title} (not pooled)"
        rows.append(
            (label, OUTCOME_LABELS.get(test.replicated, "study").lower(), test.beta, test.se)
        )
    for pooled in meta_analyses.itertuples():
        if pooled.n_studies > 1:
            label = f"{SCOPE_LABELS[pooled.scope]} (I² {pooled.i2:.0%})"
            rows.append((label, "pooled", pooled.beta, pooled.se))
        if pooled.scope == "all":
            rows.append(("Pooled, random effects", "pooled", pooled.random_beta, pooled.random_se))
    estimates = pd.DataFrame(rows, columns=["label", "kind", "beta", "se"])

    posterior = run_query(queries.INTERACTION_POSTERIOR, id=interaction["interaction_id"])
    posterior = posterior[["mean", "ci_low", "ci_high"]].set_axis(["beta", "low", "high"], axis=1)
    posterior = posterior.assign(label="Hierarchical model", kind="pooled")
    return pd.concat([estimates, posterior], ignore_index=True)


def plot_replications(rows: pd.DataFrame, interaction: pd.Series, unit: str) -> go.Figure:
    """Plot an interaction's estimates, per the discovery study's alleles.

    Args:
        rows: The result of `build_replication_rows`.
        interaction: Its row of `interactions`.
        unit: The unit and scale of its effect.
    """
    if "genotypic" in interaction["coding"]:
        return plot_forest(rows, "Multiple of the discovered pattern")
    alleles = " × ".join(allele[:20] for allele in interaction["effect_alleles"])
    return plot_forest(rows, f"Interaction effect per {alleles} ({unit})")
