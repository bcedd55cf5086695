"""Labels and explanations for interaction verdicts and for the checks behind them."""

import pandas as pd

from dashboard.components.text import Badge, ChecklistItem, render_callout, render_checklist
from dashboard.core.formatting import format_count, format_p_value
from dashboard.core.verdicts import VERDICTS
from dashboard.core.verdicts import get_verdict_label as get_verdict_label
from dashboard.core.verdicts import label_verdicts as label_verdicts

_CHECK_STATEMENTS = {
    "testable": "It is separable from its variants' main effects",
    "significance": "It is significant after correction for multiple testing",
    "direction": "It has the sign that the hypothesis predicts",
    "carriers": "Every genotype combination has enough samples",
    "missing_calls": "It holds among the samples typed at all its variants",
    "outliers": "It holds without the 3 samples that support it most",
    "linkage": "Its variants are far apart and not in linkage disequilibrium (LD)",
    "additive": "It holds given dominance, and local and genome-wide additive effects",
    "relatedness": "It holds given relatedness and population structure",
    "covariates": "It holds when each variant's effect may vary with the covariates",
    "batch": "Its unlinked variants show no association, which a miscalled batch would cause",
    "variance": "It holds when the variance may differ between genotypes",
    "scale": "It holds on other scales of the trait",
    "link": "It is not explained by a nonlinear link that the trait's other loci show",
    "study_wide": "It is significant across all the traits and methods of the study",
}
_PATTERN_EXPLANATIONS = {
    "masking": "one genotype of a variant removes the other variant's effect",
    "complementary": "each variant's recessive genotype masks the other (9:7 in an F2)",
    "duplicate": "only the double recessive genotype differs (15:1 in an F2)",
    "synergistic": "each variant's effect keeps its sign, and grows with the other's",
    "sign": "a variant's effect reverses with the other variant's genotype",
}
_STATUS_BADGES = {
    "passed": Badge("✓ yes", "good"),
    "failed": Badge("✗ no", "bad"),
    "narrow": Badge("≈ nearly", "warn"),
    "reported": Badge("– not judged", "plain"),
}


def render_verdict(verdict: str, explanation: str | None = None) -> None:
    """Render a verdict and what it means.

    Args:
        verdict: A value of `interactions.verdict`.
        explanation: A method's own explanation, in place of the general one.
    """
    description = VERDICTS[verdict]
    render_callout(
        f"{description.label}.", explanation or description.explanation, description.tone
    )


def render_patterns(patterns: list[str]) -> None:
    """Render the classical name of a pair's genotype means.

    Args:
        patterns: A nonempty value of `interactions.patterns`, with the most specific term last.
    """
    explanation = _PATTERN_EXPLANATIONS[patterns[-1]]
    render_callout(f"Pattern: {', '.join(patterns)}.", f"In these means, {explanation}.", "info")


def render_checks(checks: pd.DataFrame, interaction: pd.Series, position_unit: str | None) -> None:
    """Render the checks that apply to one interaction.

    Args:
        checks: Its rows of `interaction_checks`.
        interaction: Its row of `interactions`.
        position_unit: `"cM"` for a genetic map. Any other value means base pairs.
    """
    items = [
        ChecklistItem(
            _STATUS_BADGES[check["status"]],
            _CHECK_STATEMENTS[check["name"]],
            _describe_check_result(check, interaction, position_unit),
        )
        for _, check in checks[checks["status"] != "skipped"].iterrows()
    ]
    render_checklist(items)


def _describe_check_result(
    check: pd.Series, interaction: pd.Series, position_unit: str | None
) -> str:
    name, value, threshold = check["name"], check["value"], check["needed"]
    if name == "testable":
        return ""
    if name == "significance":
        df = f" on {interaction['df']:.0f} degrees of freedom" if _is_joint(interaction) else ""
        return (
            f"p = {format_p_value(value)}{df}; the threshold for {interaction['n_tests']:,} tests "
            f"is {format_p_value(threshold)}."
        )
    if name == "study_wide":
        return f"False discovery rate (FDR) = {value:.2g}; the maximum is {threshold:g}."
    if name == "linkage":
        if pd.isna(interaction["distance"]):
            return f"r² = {value:.3f}."
        unit = "cM" if position_unit == "cM" else "Mb"
        return f"r² = {value:.3f}, {interaction['distance'] / 1e6:.3g} {unit} apart."
    if name == "carriers":
        sample_count = "fewer than 5" if pd.isna(value) else format_count(value)
        minimum = "" if pd.isna(threshold) else f"; the minimum is {threshold:.0f}"
        return f"The smallest has {sample_count}, counting homozygotes as carriers{minimum}."
    limit = "maximum" if name == "batch" else "threshold"
    result = f"z = {value:z.1f}" + (
        "" if pd.isna(threshold) else f"; the {limit} is {threshold:.1f}"
    )
    if name != "link":
        return f"{result}."
    if pd.isna(threshold) and check["status"] == "passed":
        return f"The other loci show no such link (z = {check['evidence']:z.1f})."
    return f"The other loci give z = {check['evidence']:z.1f} for a link. Given it, {result}."


def _is_joint(interaction: pd.Series) -> bool:
    return bool(pd.notna(interaction["df"]) and interaction["df"] > 1)
