"""The wording of findings, which the home page, the report and `interloci refresh` share."""

from functools import cache
from typing import Literal, NamedTuple

import pandas as pd

from dashboard.core.formatting import format_keys, format_p_value
from dashboard.core.registry import get_method_name
from dashboard.core.specs import ColumnLabel


class StatusDescription(NamedTuple):
    """How one value of `status` in `FINDINGS` is presented.

    Attributes:
        label: The name of one finding's status.
        singular: The noun after a count of 1.
        plural: The noun after any other count.
        tone: The colour of its badge.
    """

    label: str
    singular: str
    plural: str
    tone: Literal["good", "warn", "info", "plain"]


STATUS_DESCRIPTIONS = {
    "replicated": StatusDescription(
        "Replicated", "replicated interaction", "replicated interactions", "good"
    ),
    "supported": StatusDescription(
        "Supported", "supported interaction", "supported interactions", "info"
    ),
    "not_replicated": StatusDescription(
        "Failed to replicate",
        "interaction that failed to replicate",
        "interactions that failed to replicate",
        "warn",
    ),
    "coordinated": StatusDescription(
        "Coordinated epistasis",
        "trait with coordinated epistasis",
        "traits with coordinated epistasis",
        "info",
    ),
    "gxe": StatusDescription(
        "Gene by environment",
        "gene-by-environment interaction",
        "gene-by-environment interactions",
        "info",
    ),
    "stratum_difference": StatusDescription(
        "Differs by stratum",
        "effect that differs by stratum",
        "effects that differ by stratum",
        "info",
    ),
    "vqtl": StatusDescription("Variance effect", "variance effect", "variance effects", "info"),
    "locus": StatusDescription("Locus", "locus", "loci", "plain"),
    "eqtl": StatusDescription("eQTL", "gene with an eQTL", "genes with an eQTL", "plain"),
}
FINDING_COLUMNS = (
    *("evidence", "finding", "trait", "title", "neglog10p", "notes", "found_by"),
    *("replication", "failed_replication", "fine_mapping"),
)
FINDING_COLUMN_LABELS = {
    "genome": ColumnLabel("Genome build"),
    "n_samples": ColumnLabel("Samples", "localized"),
    "n_variants": ColumnLabel("Variants", "localized"),
}
_SCAN_NAMES = {
    "gxe": "Interaction scan",
    "stratum_difference": "GWAS by stratum",
    "vqtl": "Variance scan",
}
_NOTES_BY_COLUMN = {"is_new": "new", "is_stale": "stale", "is_inflated": "inflated scan"}
SIGNIFICANT_ONLY_NOTICE = (
    "These results are from an export of significant results only. A variant, study or part of a "
    "plot that is absent may have been tested, so comparisons overstate agreement."
)
FINDINGS_CAPTION = (
    "A supported interaction passes every check in its own study, and a replicated one is also "
    "confirmed in independent samples. An interaction counts once, however many methods or linked "
    "markers find it. P-values are not corrected for multiple testing, except that of an "
    "expression quantitative trait locus (eQTL), which is corrected for its gene's variants. PIP "
    "is the posterior inclusion probability."
)


def summarize_findings(findings: pd.DataFrame) -> str:
    """Count findings in words, as in `1 replicated interaction, 12 loci`.

    Args:
        findings: Rows of `read_findings`.
    """
    counts = findings["status"].value_counts()
    phrases = [
        f"{count:,} {description.singular if count == 1 else description.plural}"
        for status, description in STATUS_DESCRIPTIONS.items()
        if (count := counts.get(status, 0))
    ]
    return ", ".join(phrases) or "no significant locus or supported interaction"


def describe_finding(finding: pd.Series) -> str:
    """Describe `finding`, a row of `read_findings`, in one line without its study or status."""
    p_value = format_p_value(finding["neglog10p"])
    return f"{finding['trait']}: {finding['finding']}" + (f", p = {p_value}" if p_value else "")


def describe_study_size(study: pd.Series) -> str:
    """Count the samples, variants and traits of `study`, a row of `STUDIES`, in words."""
    counts = {noun: study[f"n_{noun}s"] for noun in ("sample", "variant", "trait")}
    return ", ".join(
        f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
        for noun, count in counts.items()
        if pd.notna(count)
    )


def format_sentence(phrase: str) -> str:
    """Return `phrase` with a capital letter and a full stop, unless it is empty."""
    return phrase and f"{phrase[0].upper()}{phrase[1:]}."


def list_finding_notes(findings: pd.DataFrame) -> pd.Series:
    """Return the marks of each of `findings`, such as `new, stale`. Most have a missing value."""
    notes = pd.Series("", findings.index, "str")
    for column, note in _NOTES_BY_COLUMN.items():
        notes = notes.mask(findings[column], notes + f", {note}")
    return notes.str.removeprefix(", ").where(notes != "")


def label_findings(findings: pd.DataFrame, studies: pd.DataFrame) -> pd.DataFrame:
    """Add the displayed columns of `FINDING_COLUMNS`.

    Args:
        findings: Rows of `read_findings`.
        studies: Rows of `STUDIES`.
    """
    titles = dict(zip(studies["study"], studies["title"], strict=True))
    method_names = cache(lambda key: _SCAN_NAMES.get(key) or get_method_name(key))

    def format_titles(keys: list[str]) -> str | None:
        return format_keys(keys, titles) or None

    return findings.assign(
        title=findings["study"].map(titles),
        evidence=findings["status"].map(lambda status: STATUS_DESCRIPTIONS[status].label),
        found_by=findings["methods"].map(lambda keys: ", ".join(map(method_names, keys))),
        replication=findings["replicated_in"].map(format_titles, na_action="ignore"),
        failed_replication=findings["failed_in"].map(format_titles, na_action="ignore"),
        notes=list_finding_notes(findings),
    )
