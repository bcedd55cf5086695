"""What an analysis receives when it runs, and when `interloci check` validates its inputs."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from compute.core.chunks import Runner
from compute.core.errors import UntestableError
from compute.device.selection import resolve_device
from pipelines.framework.outputs import OutputKind, Provider, StudyOutputs, ValueT
from pipelines.framework.unit_session import UnitSession
from warehouse.common.errors import InterlociError, is_disk_full
from warehouse.common.yaml_files import ConfigModel
from warehouse.storage.manifest import CheckRecord, NoteRecord
from warehouse.storage.outputs import OutputWriter

SettingsT = TypeVar("SettingsT", bound=ConfigModel)


@dataclass(frozen=True)
class AnalysisContext(Generic[SettingsT]):
    """One run of one analysis of one study.

    Attributes:
        settings: The study keys that the analysis declares.
        directory: The study file's directory, which relative paths start from.
        writer: Stores the analysis's results.
        upstream: The outputs of the analysis's direct and indirect dependencies.
        other_studies: By study key, the outputs that a `CrossStudyDependency` selects.
        runner: Runs chunks in parallel, with checkpoints and progress.
        log_message: Writes to the terminal or Dagster's log. It is never published, so it may
            name samples.
        id_namespace: Makes interaction IDs unique to the study. Renaming the study preserves it.
        units: The state of `compute_units`, if the analysis declares a `UnitScope`.
        scale_estimate: Takes the proportion of its estimated work that the run turns out to have.
    """

    settings: SettingsT
    directory: Path
    writer: OutputWriter
    upstream: StudyOutputs
    other_studies: Mapping[str, StudyOutputs]
    runner: Runner
    log_message: Callable[[str], None]
    id_namespace: str = ""
    units: UnitSession | None = None
    scale_estimate: Callable[[float], None] = lambda _: None

    @property
    def study(self) -> str:
        """The study's key."""
        return self.writer.study

    def add_note(self, text: str, *, trait: str | None = None) -> None:
        """Publish what was repaired, dropped or skipped.

        Args:
            text: A sentence with counts, and without sample IDs or individual values.
            trait: The trait that it concerns, if only one.
        """
        note = NoteRecord(text=text, trait=trait)
        if note not in self.writer.output.notes:
            self.writer.output.notes.append(note)

    def note_device_fallback(self, *, for_network: bool = False) -> None:
        """Add a note if `compute.device` asks for a GPU that cannot be used.

        Only an analysis with a GPU path calls this, since it imports torch where there is a card.
        It sets `for_network` if that path is a neural network's.
        """
        if note := resolve_device(self.runner.device, for_network=for_network).note:
            self.add_note(note)

    @contextmanager
    def skip_untestable(self, trait: str | None, prefix: str) -> Iterator[None]:
        """Turn an `UntestableError` inside the block into a note, and continue after the block.

        Args:
            trait: The trait that the note concerns.
            prefix: The start of the note, such as "Skipped". The error's reason follows it.
        """
        try:
            yield
        except UntestableError as reason:
            self.add_note(f"{prefix}: {str(reason).rstrip('.')}.", trait=trait)

    @contextmanager
    def isolate_unit(self, name: str) -> Iterator[None]:
        """Let an error inside the block fail only the unit `name` of a batch, and continue."""
        assert self.units, "The analysis must declare `units`."
        try:
            yield
        except Exception as error:
            if is_disk_full(error):
                raise
            traceback.clear_frames(error.__traceback__)  # frees the unit's arrays
            self.units.errors[name] = error

    def require_tested_trait(self, tested_traits: Sized) -> None:
        """Fail with the last skipped trait's reason if `tested_traits` is empty."""
        if not tested_traits:
            if self.units and self.units.errors:
                self.units.raise_errors()
            last_note = self.writer.output.notes[-1]
            raise InterlociError(f"No trait can be tested. `{last_note.trait}`: {last_note.text}")

    def register_traits(self, table: str, traits: Iterable[str]) -> None:
        """Record that this analysis, and no other of the study, fills `table` for `traits`."""
        self.writer.output.claims[table] = list(traits)

    def record_check(self, name: str, passed: bool, detail: str) -> None:
        """Publish the outcome of a quality check.

        Args:
            name: A key of the analysis's `checks`.
            passed: Whether the check passed. A failure is a warning, and blocks nothing.
            detail: A sentence with the measured values.
        """
        self.writer.output.checks[name] = CheckRecord(passed=bool(passed), detail=detail)


@dataclass(frozen=True)
class InputValidation:
    """What an analysis's `validate` function returned, and the kinds that it provides."""

    validate: Callable[..., Any]
    value: Any
    provides: tuple[Provider[Any], ...]


@dataclass(frozen=True)
class ValidationContext(Generic[SettingsT]):
    """One analysis's part of `interloci check`, which reads inputs but stores nothing.

    Attributes:
        settings: The study keys that the analysis declares.
        directory: The study file's directory, which relative paths start from.
        scratch_directory: Private working space, deleted after the check.
        results: By analysis name, the results of the earlier analyses' validation.
        log_message: Prints a line of the report.
        report_build: Declares the genome build that the analysis's files show, if any.
    """

    settings: SettingsT
    directory: Path
    scratch_directory: Path
    results: Mapping[str, InputValidation]
    log_message: Callable[[str], None]
    report_build: Callable[[str | None], None]

    def get_result(self, validate: Callable[..., ValueT]) -> ValueT:
        """Return what the `validate` function of a required analysis returned."""
        return {result.validate: result.value for result in self.results.values()}[validate]

    def get_optional_result(self, validate: Callable[..., ValueT]) -> ValueT | None:
        """Return what `validate` returned, or None if the study does not run its analysis."""
        values = (result.value for result in self.results.values() if result.validate is validate)
        return next(values, None)

    def get_all_results(self, kind: OutputKind[ValueT]) -> list[ValueT]:
        """Return the result of each provider of `kind`, whose `validate` must return that type."""
        return [
            result.value
            for result in self.results.values()
            if any(provider.kind == kind for provider in result.provides)
        ]
