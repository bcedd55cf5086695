"""The label and the explanation of each verdict on an interaction."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd


class _VerdictDescription(NamedTuple):
    label: str
    tone: Literal["good", "warn", "bad", "info", "plain"]
    explanation: str


VERDICTS = {
    "supported": _VerdictDescription(
        "Supported",
        "good",
        "It passes every check. Only replication in independent samples can confirm it.",
    ),
    "not_testable": _VerdictDescription(
        "Not testable",
        "plain",
        "Too few genotype combinations occur to separate it from its lower-order terms.",
    ),
    "underpowered": _VerdictDescription(
        "Underpowered",
        "warn",
        "No artefact explains it, but it is too weak to pass every sensitivity test.",
    ),
    "not_significant": _VerdictDescription(
        "Not significant", "plain", "It is not significant after correction for multiple testing."
    ),
    "suggestive": _VerdictDescription(
        "Suggestive",
        "warn",
        "It passes every check for its own trait, but chance could explain it, given the number "
        "of traits and methods that the study searched.",
    ),
    "opposite_direction": _VerdictDescription(
        "Opposite direction", "bad", "It is significant, but its sign contradicts the hypothesis."
    ),
    "missing_call_artefact": _VerdictDescription(
        "Due to missing calls",
        "bad",
        "It is significant only if missing genotypes are imputed, and not among the samples that "
        "are typed at all its variants.",
    ),
    "too_few_carriers": _VerdictDescription(
        "Too few carriers", "bad", "It depends on a genotype combination that few samples have."
    ),
    "outlier_driven": _VerdictDescription(
        "Driven by outliers", "bad", "It disappears when a few influential samples are removed."
    ),
    "explained_by_additive": _VerdictDescription(
        "Additive effects could explain it",
        "bad",
        "Main effects of these or other variants can produce the same signal.",
    ),
    "confounded": _VerdictDescription(
        "Confounded",
        "bad",
        "Relatedness, population structure, a covariate or a genotyping batch could explain it.",
    ),
    "unequal_variance": _VerdictDescription(
        "Unequal variance",
        "bad",
        "The trait's variance differs between genotypes, which inflated the test statistic.",
    ),
    "scale_dependent": _VerdictDescription(
        "Scale-dependent",
        "info",
        "The effects are non-additive on the measured scale, but a transformation of the trait, "
        "or a nonlinear link that all its loci share, removes the interaction. This does not make "
        "it a false positive.",
    ),
}


def get_verdict_label(verdict: str) -> str:
    """Return the label of a verdict.

    Args:
        verdict: A value of `interactions.verdict`.
    """
    return VERDICTS[verdict].label


def label_interactions(interactions: pd.DataFrame) -> dict[str, str]:
    """Return the variants and the verdict of each of `interactions`, by its ID."""
    return {
        row.interaction_id: f"{' × '.join(row.variants)} ({get_verdict_label(row.verdict).lower()})"
        for row in interactions.itertuples()
    }


def label_verdicts(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of a table with labels in place of its verdicts.

    Args:
        rows: A table with the column `verdict`, which may have missing values.
    """
    return rows.assign(verdict=rows["verdict"].map(get_verdict_label, na_action="ignore"))


def classify_pair_evidence(pairs: pd.DataFrame) -> np.ndarray:
    """Return the label of each pair's evidence status, shape (n_pairs,).

    Args:
        pairs: Rows of `pair_evidence`.
    """

    def has_verdict(verdict: str) -> np.ndarray:
        return np.array([verdict in verdicts for verdicts in pairs["verdicts"]], bool)

    is_supported = pairs["n_cohorts"] > 0
    conditions = {  # The first condition that holds gives the label.
        "Replicated": is_supported & (pairs["n_replicated"] > 0),
        "Failed to replicate": is_supported & (pairs["n_failed"] > 0),
        "Supported": is_supported,
        "Supported in cells only": pairs["n_cell_lines_supported"] > 0,
        "Scale-dependent": has_verdict("scale_dependent"),
        "Inconclusive": has_verdict("suggestive") | has_verdict("underpowered"),
    }
    return np.select(list(conditions.values()), list(conditions), "Not supported")
