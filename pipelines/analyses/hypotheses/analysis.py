"""The `hypotheses` analysis: test the interactions that the study file names."""

from collections.abc import Sequence
from typing import Any

from pipelines.analyses.cohort.analysis import validate_cohort
from pipelines.analyses.hypotheses.lists import (
    INDEPENDENCE_CHECK,
    HypothesesMetadata,
    match_trait_names,
    run_hypothesis_list,
)
from pipelines.analyses.hypotheses.settings import (
    HypothesesSettings,
    HypothesisEntry,
    InteractionFile,
    read_hypotheses,
)
from pipelines.analyses.inputs.genotypes import validate_genotypes
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext
from pipelines.framework.kinds import CANDIDATE_PROVIDER


def run_hypotheses(context: AnalysisContext[HypothesesSettings]) -> HypothesesMetadata:
    """Publish the hypotheses, corrected for their number."""
    hypotheses = read_hypotheses("hypotheses", context.settings.hypotheses, context.directory)
    return run_hypothesis_list(context, "hypotheses", hypotheses)


def validate_list(
    context: ValidationContext[Any],
    study_key: str,
    entries: Sequence[HypothesisEntry | InteractionFile],
) -> None:
    """Read the `entries` of `study_key`, require their traits, and report where they are tested."""
    hypotheses = read_hypotheses(study_key, entries, context.directory)
    cohort, location = context.get_optional_result(validate_cohort), "the other studies"
    if cohort and context.get_optional_result(validate_genotypes):
        hypotheses, location = match_trait_names(cohort, study_key, hypotheses), "this study"
    trait_count = len({hypothesis.trait for hypothesis in hypotheses})
    directed_count = sum(hypothesis.direction != 0 for hypothesis in hypotheses)
    context.log_message(
        f"{len(hypotheses):,} distinct interaction(s) of {trait_count:,} trait(s), "
        f"{directed_count:,} with an expected direction, to test in {location}."
    )


def validate_hypotheses(context: ValidationContext[HypothesesSettings]) -> None:
    """Report on the list."""
    validate_list(context, "hypotheses", context.settings.hypotheses)


ANALYSIS = Analysis(
    name="hypotheses",
    description="One row of `hypotheses` per named interaction, with the power of its test.",
    order=224,
    settings=HypothesesSettings,
    trigger_keys=("hypotheses",),
    optional_inputs=("qc", "cohort", "genes"),
    provides=(CANDIDATE_PROVIDER,),
    checks={INDEPENDENCE_CHECK: "The claimed p-values do not come from this study's samples."},
    run=run_hypotheses,
    validate=validate_hypotheses,
)
