"""The declaration of a kind of cross-study work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from pipelines.framework.analysis import Dependency
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import StudyOutputs, TypedOutput, ValueT
from warehouse.storage.outputs import OutputReader


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One kind of comparison. It is one Dagster asset, and one step per study or per trait.

    Attributes:
        kind: The start of its steps' names in the table `comparisons`.
        asset_name: Its name in Dagster.
        description: What it stores, for Dagster's UI.
        run: Computes one step. It finds the studies in `context.other_studies`, and the outputs
            of the `upstream` comparisons in `context.upstream`.
        analyses: The analyses of each study that it reads.
        upstream: The comparisons whose results it reads.
    """

    kind: str
    asset_name: str
    description: str
    run: Callable[[AnalysisContext[Any]], Any]
    analyses: tuple[Dependency, ...]
    upstream: tuple["Comparison", ...] = ()

    def name_step(self, subject: str) -> str:
        """Return the name of its step for `subject`, which is a study key or a trait."""
        return f"{self.kind}: {subject}"

    def load_results(
        self, context: AnalysisContext[Any], subject: str, read: Callable[[OutputReader], ValueT]
    ) -> ValueT:
        """Return what a module-level function `read` makes of its step for `subject`.

        The value is computed once per refresh, however many steps' `context` ask for it.
        """
        name = self.name_step(subject)
        return context.upstream.load(TypedOutput(name, _StepLoader(name, read)))


@dataclass(frozen=True)
class _StepLoader(Generic[ValueT]):
    """Applies `read` to one step's output. Unlike a closure, it compares by value."""

    step: str
    read: Callable[[OutputReader], ValueT]

    def __call__(self, outputs: StudyOutputs) -> ValueT:
        return self.read(outputs[self.step])
