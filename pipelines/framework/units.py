"""Incremental computation: the trait, or the imported file, as the unit of reuse and of failure.

An analysis declares a `UnitScope`, and passes its units to `compute_units`. Those that no stored
batch holds are computed together in new batches, so they still share a pass over the data.
"""

import shutil
import traceback
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic_core import to_jsonable_python

from compute.core.digests import digest_values
from pipelines.framework.context import AnalysisContext, SettingsT
from pipelines.framework.outputs import validate_stored_value
from pipelines.framework.unit_session import UnitSession
from warehouse.common.errors import InterlociError, is_disk_full, is_transient
from warehouse.storage.checkpoints import DirectoryCheckpointStore
from warehouse.storage.manifest import OutputRecord, UnitRecord
from warehouse.storage.outputs import OutputWriter

SummaryT = TypeVar("SummaryT")

# From this many small batches on, they are merged, because each adds files to every query.
MAX_SMALL_BATCHES = 16
_MAX_SMALL_BATCH_BYTES = 1 << 20
# After this many splits, an unexpected error is assumed to affect every unit of a batch.
MAX_BATCH_SPLITS = 12
_FINISHED_BATCH = "batch"  # the checkpoint of a batch that is finished but not yet published


def compute_units(
    context: AnalysisContext[SettingsT],
    digests: Mapping[str, str],
    compute_batch: Callable[[AnalysisContext[SettingsT], list[str]], Mapping[str, SummaryT]],
    summary_type: type[SummaryT],
    *,
    split_batches: Callable[[list[str]], Iterable[list[str]]] | None = None,
    write_indexes: Callable[[OutputWriter], None] | None = None,
) -> dict[str, SummaryT]:
    """Give the running analysis the rows of every unit, computing only those that are not stored.

    Afterwards `context.writer` reads the rows of all units, and has their notes. A unit that fails
    keeps its previous rows if only its digest or the code has changed since.

    Args:
        context: A running analysis that declares a `UnitScope`. It may call this once.
        digests: By unit name, a digest of all that its rows depend on within that scope.
        compute_batch: Takes a batch's context and its unit names, and stores their rows and notes.
            Every row and note must have its unit as `trait`, and must not depend on the other
            units. An intermediate result must be a mapping by unit name. It returns small public
            values by unit name, omitting a unit that it skips. `isolate_unit` limits an error to
            one unit. After any other unexpected error, each half of the batch is tried alone; an
            `InterlociError` or a transient error fails the whole batch.
        summary_type: The type of those values.
        split_batches: Groups the outdated units. The default is one batch.
        write_indexes: Derives the tables of a batch that have no `trait` from its other tables.

    Returns:
        The values of every unit that has rows, in the order of `digests`.

    Raises:
        Exception: The units' errors, if no unit is up to date.
    """
    session = context.units
    assert session, "The analysis must declare `units`."
    fingerprints = {
        name: digest_values(session.fingerprint, session.code_version, name, digest)
        for name, digest in digests.items()
    }
    builder = _BatchBuilder(context, session, fingerprints, write_indexes)
    selected = _select_units(session.stored_batches, fingerprints, context.writer)
    outdated = [name for name in fingerprints if name not in selected]
    context.scale_estimate(len(outdated) / max(len(fingerprints), 1))
    groups = split_batches(outdated) if split_batches else [outdated]
    for batch in builder.iter_new_batches(groups, compute_batch):
        selected |= dict.fromkeys(batch.units.keys() - session.errors.keys(), batch)
    if session.errors and not selected:
        session.raise_errors()

    stale_fingerprints = {
        name: batch.units[name].fingerprint
        for batch in session.published_batches
        if batch.fingerprint == session.fingerprint
        for name in batch.units.keys() & session.errors.keys()
    }
    selected |= _select_units(session.published_batches, stale_fingerprints, context.writer)
    output = context.writer.output
    output.batches = builder.assemble_batches(selected)
    unit_indices = {name: index for index, name in enumerate(digests)}
    notes = {(note.trait, note.text): note for batch in output.batches for note in batch.notes}
    output.notes += sorted(notes.values(), key=lambda note: unit_indices.get(note.trait or "", -1))
    summaries = {name: selected[name].units[name].summary for name in digests if name in selected}
    return {
        name: validate_stored_value(summary_type, summary)
        for name, summary in summaries.items()
        if summary is not None
    }


def _select_units(
    batches: list[OutputRecord], fingerprints: Mapping[str, str], writer: OutputWriter
) -> dict[str, OutputRecord]:
    """Return, by unit name, the first intact batch that holds the unit with that fingerprint."""
    selected: dict[str, OutputRecord] = {}
    for batch in batches:
        names = [
            name
            for name, unit in batch.units.items()
            if name not in selected and fingerprints.get(name) == unit.fingerprint
        ]
        if names and batch.is_intact(writer.workspace, writer.study):
            selected |= dict.fromkeys(names, batch)
    return selected


@dataclass(frozen=True)
class _BatchBuilder(Generic[SettingsT]):
    """Writes the new batches of one run of one analysis. `fingerprints` is by unit name."""

    context: AnalysisContext[SettingsT]
    session: UnitSession
    fingerprints: Mapping[str, str]
    write_indexes: Callable[[OutputWriter], None] | None

    def iter_new_batches(
        self,
        groups: Iterable[list[str]],
        compute: Callable[[AnalysisContext[SettingsT], list[str]], Mapping[str, Any]],
    ) -> Iterator[OutputRecord]:
        """Yield a batch for each of `groups`, bisecting one that raises an unexpected error."""
        errors, pending, split_count = self.session.errors, deque(filter(None, groups)), 0
        while pending:
            result = self._compute_batch(names := pending.popleft(), compute)
            if isinstance(result, OutputRecord):
                yield result
                continue
            names = [name for name in names if name not in errors]
            is_expected = isinstance(result, InterlociError) or is_transient(result)
            if is_expected or len(names) < 2 or split_count == MAX_BATCH_SPLITS:
                errors |= dict.fromkeys(names, result)
            else:
                split_count += 1
                pending += [names[: len(names) // 2], names[len(names) // 2 :]]

    def _compute_batch(
        self,
        names: list[str],
        compute: Callable[[AnalysisContext[SettingsT], list[str]], Mapping[str, Any]],
    ) -> OutputRecord | Exception:
        """Return a batch of the units `names`, or the error that `compute` raised for all."""
        context, session = self.context, self.session
        batch_digest = digest_values(*(self.fingerprints[name] for name in names))
        checkpoints = DirectoryCheckpointStore(session.checkpoint_directory / batch_digest[:16])
        if saved := checkpoints.load(_FINISHED_BATCH):
            batch = OutputRecord.model_validate_json(saved)
            if batch.is_intact(context.writer.workspace, context.study):
                session.new_batches.append(batch)
                return batch

        writer = self._create_writer(
            {name: UnitRecord(fingerprint=self.fingerprints[name]) for name in names}
        )
        runner = replace(context.runner, checkpoints=checkpoints)
        errors: list[Exception] = []
        try:
            summaries = compute(replace(context, writer=writer, runner=runner), names)
            if self.write_indexes:
                self.write_indexes(writer)
        except Exception as error:
            writer.discard_output()
            errors.append(error)
            if is_disk_full(error):
                raise
            traceback.clear_frames(error.__traceback__)  # frees the arrays of the failed batch
            return error
        finally:
            errors += [session.errors[name] for name in names if name in session.errors]
            if errors and not any(map(is_transient, errors)):
                checkpoints.clear()

        for name, summary in summaries.items():
            writer.output.units[name].summary = to_jsonable_python(summary)
        session.new_batches.append(writer.output)
        if not errors:
            shutil.rmtree(checkpoints.directory, ignore_errors=True)
            checkpoints.save(_FINISHED_BATCH, writer.output.model_dump_json().encode())
        return writer.output

    def assemble_batches(self, selected: Mapping[str, OutputRecord]) -> list[OutputRecord]:
        """Return batches that hold exactly the `selected` units, each from its given batch."""
        names_by_batch: dict[str, set[str]] = defaultdict(set)
        for name, batch in selected.items():
            names_by_batch[batch.folder].add(name)
        batches = []
        for batch in {batch.folder: batch for batch in selected.values()}.values():
            names = names_by_batch[batch.folder]
            batches.append(batch if len(names) == len(batch.units) else self._copy([batch], names))
        batches.sort(key=lambda batch: (batch.run.started_at, min(batch.units)))

        small_batches = {batch.folder: batch for batch in batches if self._is_mergeable(batch)}
        if len(small_batches) < MAX_SMALL_BATCHES:
            return batches
        names = {name for batch in small_batches.values() for name in batch.units}
        merged = self._copy(list(small_batches.values()), names)
        return [*(batch for batch in batches if batch.folder not in small_batches), merged]

    def _is_mergeable(self, batch: OutputRecord) -> bool:
        is_small = sum(part.bytes for part in batch.parts.values()) <= _MAX_SMALL_BATCH_BYTES
        return is_small and self.session.errors.keys().isdisjoint(batch.units)

    def _copy(self, sources: list[OutputRecord], names: set[str]) -> OutputRecord:
        """Return a new batch with the units `names` of `sources`. One source keeps its run."""
        units = {name: unit for batch in sources for name, unit in batch.units.items()}
        writer = self._create_writer({name: unit for name, unit in units.items() if name in names})
        if len(sources) == 1:
            writer.output.run = sources[0].run
        notes = (note for batch in sources for note in batch.notes)
        writer.output.notes = [note for note in notes if note.trait is None or note.trait in names]
        writer.copy_units(sources)
        if self.write_indexes:
            self.write_indexes(writer)
        return writer.output

    def _create_writer(self, units: dict[str, UnitRecord]) -> OutputWriter:
        writer, session = self.context.writer, self.session
        analysis = writer.output.folder.rpartition("-")[0]
        batch = OutputRecord(
            run=session.run,
            fingerprint=session.fingerprint,
            folder=f"{analysis}-{uuid.uuid4().hex[:16]}",
            units=units,
        )
        return replace(writer, output=batch)
