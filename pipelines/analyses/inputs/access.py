"""The `access` analysis: who may see the study in the dashboard.

It is separate from `study` so that a change to the list recomputes nothing else.
"""

from dataclasses import dataclass

from pipelines.framework.analysis import Analysis
from pipelines.framework.context import AnalysisContext
from warehouse.access.policy import ACCESS_KEY, AccessSettings


@dataclass(frozen=True)
class AccessMetadata:
    """The list that `warehouse.access.policy` enforces, or `everyone`."""

    access: list[str] | str


def run_access(context: AnalysisContext[AccessSettings]) -> AccessMetadata:
    """Publish the list in the same snapshot as the results that it protects."""
    return AccessMetadata(context.settings.access)


ANALYSIS = Analysis(
    name=ACCESS_KEY,
    description="The email addresses and domains that may see the study in the dashboard.",
    group="inputs",
    order=15,
    settings=AccessSettings,
    trigger_keys=(ACCESS_KEY,),
    run=run_access,
)
