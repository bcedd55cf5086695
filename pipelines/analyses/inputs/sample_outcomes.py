"""Report which samples a derived trait, such as REGLE's or LV mass, has no value for, and why."""

from typing import Any

import pandas as pd

from pipelines.framework.context import AnalysisContext
from pipelines.readers.files import format_examples
from warehouse.schema.derived_traits import DerivedCounts, Rejections

KEPT = "kept"


def report_sample_outcomes(
    context: AnalysisContext[Any], section: str, outcomes: pd.Series, usable: tuple[str, ...]
) -> None:
    """Store each sample's outcome: by ID in a private table, and as counts in a public one.

    Args:
        context: The running analysis.
        section: The study key that derives the traits.
        outcomes: Each sample's outcome, indexed by sample ID.
        usable: The outcomes with which a sample has a value. Any other is a reason for rejection.
    """
    counts = outcomes.value_counts().rename_axis("outcome").reset_index(name="n")
    context.writer.write_table(DerivedCounts, counts.assign(section=section))
    rejected = outcomes[~outcomes.isin(usable)]
    rows = rejected.rename_axis("sample").reset_index(name="reason")
    context.writer.write_table(Rejections, rows.assign(section=section))
    for reason, samples in rejected.groupby(rejected):
        context.add_note(f"{len(samples):,} of {len(outcomes):,} samples have no value: {reason}.")
        context.log_message(f"{format_examples(samples.index)}: {reason}.")


def format_outcome_counts(outcomes: pd.Series) -> str:
    """Return the count of each value of `outcomes`, as in "3: kept; 1: no curve"."""
    return "; ".join(f"{count:,}: {outcome}" for outcome, count in outcomes.value_counts().items())
