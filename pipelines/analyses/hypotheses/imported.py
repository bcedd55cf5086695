"""The `imported_interactions` analysis: test the interactions that another program reported."""

from pipelines.analyses.hypotheses.analysis import ANALYSIS as HYPOTHESES_ANALYSIS
from pipelines.analyses.hypotheses.analysis import validate_list
from pipelines.analyses.hypotheses.lists import HypothesesMetadata, run_hypothesis_list
from pipelines.analyses.hypotheses.settings import ImportedInteractionsSettings, read_hypotheses
from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext, ValidationContext

_NAME = "imported_interactions"


def run_imported_interactions(
    context: AnalysisContext[ImportedInteractionsSettings],
) -> HypothesesMetadata:
    """Publish the interactions, corrected for their number or for the files' `n_tests`."""
    files = context.settings.imported_interactions
    hypotheses = read_hypotheses(_NAME, files, context.directory)
    stated_n_tests = sum(file.n_tests or 0 for file in files)
    return run_hypothesis_list(context, _NAME, hypotheses, stated_n_tests)


def validate_imported_interactions(
    context: ValidationContext[ImportedInteractionsSettings],
) -> None:
    """Report on the files."""
    validate_list(context, _NAME, context.settings.imported_interactions)


ANALYSIS = Analysis(
    name=_NAME,
    description="One row of `hypotheses` per imported interaction, with the power of its test.",
    order=225,
    settings=ImportedInteractionsSettings,
    trigger_keys=(_NAME,),
    optional_inputs=HYPOTHESES_ANALYSIS.optional_inputs,
    provides=HYPOTHESES_ANALYSIS.provides,
    checks=HYPOTHESES_ANALYSIS.checks,
    run=run_imported_interactions,
    validate=validate_imported_interactions,
)
