"""Refresh one study, or the cross-study stage: run its outdated steps, then publish them."""

import time
import traceback
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from itertools import chain
from typing import Any

from compute.core.chunks import Runner
from compute.core.protocols import Executor
from pipelines.engine.cluster import open_executor
from pipelines.engine.cross_study_plan import get_step_kind, plan_cross_study
from pipelines.engine.estimates import RefreshEstimator
from pipelines.engine.failures import format_public_error
from pipelines.engine.file_hashes import FileHasher
from pipelines.engine.observer import RefreshObserver
from pipelines.engine.plan import BLOCKED_REASON, RefreshPlan, plan_study
from pipelines.engine.registry import ANALYSES, PROVIDERS, ROOT_ANALYSIS
from pipelines.engine.removals import (
    describe_removals,
    find_removed_results,
    require_pattern_members,
)
from pipelines.engine.renames import adopt_renamed_study
from pipelines.engine.reuse import RetiredOutputs, link_equivalent_output
from pipelines.engine.time_left import StepTimer, report_progress, report_time_left
from pipelines.engine.unit_fingerprints import (
    compute_shared_fingerprint,
    compute_unit_code_version,
    create_batch_run,
    has_units,
    list_shared_files,
)
from pipelines.framework.builds import read_build, require_one_build
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import StudyOutputs, TypedOutput
from pipelines.framework.unit_session import UnitSession
from pipelines.readers.files import InputFile
from warehouse.common.errors import InterlociError, is_transient
from warehouse.common.files import delete_directory
from warehouse.disclosure.policy import DisclosurePolicy
from warehouse.publishing.protection import build_comparison_policy, build_study_policy
from warehouse.publishing.publish import publish_results
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.checkpoints import DirectoryCheckpointStore
from warehouse.storage.manifest import AnalysisState, OutputRecord, RunRecord, qualify_fingerprint
from warehouse.storage.outputs import OutputReader, OutputWriter
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace

_UNPUBLISHED_OUTPUT = "output"  # the checkpoint of a step that is finished but not yet published


class Refresh:
    """One refresh in progress. `open_refresh` creates it, since it needs the study's lock.

    Attributes:
        plan: The steps that the study or the cross-study stage has.
        outputs: The current output of each step that has run or been reused.
        errors: The error of each step that failed. One with an output failed only in some units.
    """

    def __init__(self, plan: RefreshPlan, run_id: str, executor: Executor, *, force: bool) -> None:
        self.plan = plan
        self.outputs: dict[str, OutputRecord] = {}
        self.errors: dict[str, Exception] = {}
        self._workspace, self._run_id, self._executor = plan.workspace, run_id, executor
        self._force = force
        self._failed_runs: dict[str, RunRecord] = {}
        self._loaded: dict[TypedOutput[Any], Any] = {}
        self._resumable_batches: list[OutputRecord] = []
        self._previous_key = adopt_renamed_study(plan)
        self._manifest = read_published_manifest(plan.workspace)
        self._published = self._manifest.get_analysis_states(plan.key)
        self._retired = RetiredOutputs(plan.workspace, plan.key, self._manifest)
        self._checkpoint_directory = plan.workspace.get_checkpoint_directory(plan.key)
        # Named after this refresh, so that no later one can read results of other code.
        self._shared_results = DirectoryCheckpointStore(
            self._checkpoint_directory / f"shared-{uuid.uuid4().hex}"
        )
        if force:
            delete_directory(self._checkpoint_directory)

    def run_steps(self, names: Iterable[str], observer: RefreshObserver) -> None:
        """Bring some steps and their ancestors up to date, filling `outputs` and `errors`.

        A failure blocks only the steps that depend on the failed one.

        Args:
            names: Steps of the plan.
            observer: Receives the progress.
        """
        required = {step for name in names for step in (name, *self.plan.steps[name].ancestors)}
        steps = {name: step for name, step in self.plan.steps.items() if name in required}
        outdated = [
            name
            for name in steps
            if self._force or not self.plan.is_current(name, self._get_published_output(name))
        ]
        thread_count = self._workspace.settings.compute.thread_count
        estimator = RefreshEstimator(self.plan.study, outdated, thread_count)
        for name, step in steps.items():
            if not self.outputs.keys() >= set(step.ancestors):
                continue
            output = self._find_reusable_output(name)
            if output := output or self._attempt_step(name, estimator, observer):
                self.outputs[name] = output

    def get_next_states(self) -> dict[str, AnalysisState]:
        """Return every step's state after this refresh. A failed step keeps its last results."""
        kept = self._published.keys() if self.plan.error else self.plan.blocked
        names = [*self.plan.steps, *(name for name in self._published if name in kept)]
        return {name: self._get_next_state(name) for name in names}

    def publish_results(self) -> None:
        """Publish the steps in one snapshot, and delete the checkpoints of those that finished."""
        self._loaded.clear()  # publishing must find memory, even after a step has run out of it
        states = self.get_next_states()
        reusable = {batch.folder for batch in self._resumable_batches}
        if self.plan.key != CROSS_STUDY_KEY:
            removed_names = find_removed_results(self._published, states).keys()
            # A study file that lost one section can also have lost keys of the others.
            has_lost_section = not states.keys() >= removed_names
            for name, previous in self._published.items():
                if previous.output and previous.output != states.get(name, AnalysisState()).output:
                    self._retired.save_record(previous.output)
                    if has_lost_section or name in removed_names:
                        reusable.update(record.folder for record in previous.output.records)
        publish_results(
            self._workspace, {self.plan.key: states}, reusable_directories={self.plan.key: reusable}
        )
        resumable = {self._get_checkpoints(name).directory for name in self.errors}
        for directory in set(self._checkpoint_directory.glob("*")) - resumable:
            delete_directory(directory)

    def report_changes(self, observer: RefreshObserver) -> None:
        """Tell `observer` of a renaming, and of the results that this refresh removes."""
        if self._previous_key:
            message = f"The study was renamed from {self._previous_key}, and keeps its results."
            observer.on_message(ROOT_ANALYSIS, message)
        if self.plan.key != CROSS_STUDY_KEY:
            days = self._workspace.settings.keep_removed_days
            for name, message in describe_removals(self._published, self.get_next_states(), days):
                observer.on_message(name, message)

    def _get_checkpoints(self, name: str) -> DirectoryCheckpointStore:
        directory_name = f"{get_step_kind(name)}-{self.plan.steps[name].fingerprint[:16]}"
        return DirectoryCheckpointStore(self._checkpoint_directory / directory_name)

    def _find_reusable_output(self, name: str) -> OutputRecord | None:
        missing_units = self._list_missing_units(name)
        fingerprint = qualify_fingerprint(self.plan.steps[name].fingerprint, missing_units)
        saved = self._get_checkpoints(name).load(_UNPUBLISHED_OUTPUT)
        candidates: Iterable[OutputRecord | None] = [
            OutputRecord.model_validate_json(saved) if saved else None
        ]
        if not self._force and not self.plan.error:
            retired = self._retired.iter_matches(name, fingerprint)
            candidates = chain(candidates, [self._get_published_output(name)], retired)
        for output in candidates:
            if output and output.fingerprint == fingerprint and self.plan.is_current(name, output):
                return output
        return None

    def _get_published_output(self, name: str) -> OutputRecord | None:
        return self._published.get(name, AnalysisState()).output

    def _list_missing_units(self, name: str) -> list[str]:
        """Return the units that failed in the ancestors of the step `name`."""
        ancestors = (self.outputs.get(ancestor) for ancestor in self.plan.steps[name].ancestors)
        return sorted({unit for output in ancestors if output for unit in output.missing_units})

    def _attempt_step(
        self, name: str, estimator: RefreshEstimator, observer: RefreshObserver
    ) -> OutputRecord | None:
        """Run a step. Return its output, or record its error and return None."""
        start_time, checkpoints = time.monotonic(), self._get_checkpoints(name)
        policy = self._build_disclosure_policy(name)
        record = self._create_output_record(name, is_protected=policy is not None)
        writer = OutputWriter(self._workspace, self.plan.key, record, policy)
        output, session = record, self._open_unit_session(name, record)
        run = output.run
        observer.on_start(name)
        try:
            if self.plan.error:
                raise self.plan.error
            if self.plan.study:
                require_pattern_members(self.plan.study, name, self._get_published_output(name))
            if shared_output := self._link_shared_output(name, output):
                observer.on_message(name, "Another study has the same input, so they share it.")
                output = shared_output
            else:
                finished = self._open_outputs(self.outputs)
                timer = StepTimer(estimator.start_step(name, finished, observer))
                with report_time_left(name, timer, observer):
                    self._compute_step(name, writer, session, timer, observer)
            if self.plan.study:
                self._require_distinct_traits(name, output)
                self._require_one_build(name, output)
                self._require_unchanged_files(name, list_shared_files(self.plan, name))
            run.seconds = time.monotonic() - start_time
            if session:
                session.run.seconds = run.seconds
            self._record_missing_units(name, output, session, observer)
            if not output.failed_units:
                checkpoints.clear()
                checkpoints.save(_UNPUBLISHED_OUTPUT, output.model_dump_json().encode())
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # frees the step's arrays for publishing
            writer.discard_output()
            if is_transient(error):
                self._resumable_batches += session.new_batches if session else []
            else:
                checkpoints.clear()  # they may come from a changing input, or have filled the disk
            run.seconds, run.error = time.monotonic() - start_time, format_public_error(error)
            self._failed_runs[name], self.errors[name] = run, error
            observer.on_failure(name, error)
            return None
        observer.on_success(name, output)
        return output

    def _open_unit_session(self, name: str, output: OutputRecord) -> UnitSession | None:
        if not has_units(self.plan, name):
            return None
        published = self._get_published_output(name)
        published_batches = published.batches if published else []
        stored_batches = [] if self._force else published_batches + self._retired.list_batches(name)
        return UnitSession(
            fingerprint=compute_shared_fingerprint(
                self.plan, name, self.outputs, is_protected=bool(output.is_protected)
            ),
            code_version=compute_unit_code_version(self.plan, name),
            run=create_batch_run(self.plan, name, output.run),
            input_hashes=self.plan.steps[name].input_hashes,
            require_unchanged=partial(self._require_unchanged_files, name),
            checkpoint_directory=self._get_checkpoints(name).directory,
            published_batches=published_batches,
            stored_batches=stored_batches,
        )

    def _link_shared_output(self, name: str, output: OutputRecord) -> OutputRecord | None:
        if self._force or self.plan.study is None or not ANALYSES[name].is_shareable:
            return None
        return link_equivalent_output(self._workspace, self._manifest, self.plan.key, name, output)

    def _record_missing_units(
        self,
        name: str,
        output: OutputRecord,
        session: UnitSession | None,
        observer: RefreshObserver,
    ) -> None:
        """Record and report the step's failed units, and qualify the fingerprint of `output`."""
        units_by_error: dict[Exception, list[str]] = defaultdict(list)
        for unit, error in sorted(session.errors.items()) if session else ():
            output.failed_units[unit] = format_public_error(error)
            units_by_error[error].append(unit)
        for error, units in units_by_error.items():
            self.errors.setdefault(name, error)
            observer.on_unit_failure(name, units, error)
        own_units = [f"{name}/{unit}" for unit in output.failed_units]
        output.missing_units = self._list_missing_units(name) + own_units
        output.fingerprint = qualify_fingerprint(output.fingerprint, output.missing_units)

    def _build_disclosure_policy(self, name: str) -> DisclosurePolicy | None:
        step = self.plan.steps[name]
        upstream = {parent: self._open_reader(self.outputs[parent]) for parent in step.ancestors}
        if self.plan.study:
            return build_study_policy(name, upstream, self.plan.study.disclosure_control)
        # A comparison need not read the outputs that record its studies' policies.
        states = (
            state
            for study in step.other_studies
            for state in self._manifest.get_analysis_states(study).values()
        )
        return build_comparison_policy(state.output for state in states if state.output)

    def _create_output_record(self, name: str, *, is_protected: bool) -> OutputRecord:
        step = self.plan.steps[name]
        run = RunRecord(
            run_id=self._run_id,
            settings=step.settings_json,
            input_hashes=step.input_hashes,
            code=step.code_version,
            version=version("interloci"),
            started_at=datetime.now(UTC),
        )
        directory_name = f"{get_step_kind(name)}-{uuid.uuid4().hex[:16]}"
        indirect_studies = self._find_indirect_studies(name)
        sources = set(self.plan.get_other_studies(name)).union(*indirect_studies.values())
        return OutputRecord(
            run=run,
            fingerprint=step.fingerprint,
            folder=directory_name,
            source_studies=sorted(sources - {self.plan.key}),
            indirect_studies=indirect_studies,
            is_protected=is_protected,
        )

    def _find_indirect_studies(self, name: str) -> dict[str, list[str]]:
        """Return the value of `OutputRecord.indirect_studies` for the step `name`."""
        outputs_by_study = {
            key: [reader.output for reader in outputs.values()]
            for key, outputs in self.plan.get_other_studies(name).items()
        }
        if self.plan.study:
            ancestors = self.plan.steps[name].ancestors
            outputs_by_study[self.plan.key] = [self.outputs[ancestor] for ancestor in ancestors]
        sources = {
            key: {source for output in outputs for source in output.source_studies or ()}
            for key, outputs in outputs_by_study.items()
        }
        return {key: sorted(keys) for key, keys in sources.items() if keys}

    def _compute_step(
        self,
        name: str,
        writer: OutputWriter,
        session: UnitSession | None,
        timer: StepTimer,
        observer: RefreshObserver,
    ) -> None:
        step, compute_settings = self.plan.steps[name], self._workspace.settings.compute
        context = AnalysisContext(
            settings=step.settings,
            directory=self._workspace.studies_directory,
            writer=writer,
            upstream=self._open_outputs(step.ancestors),
            other_studies=self.plan.get_other_studies(name),
            runner=Runner(
                executor=self._executor,
                checkpoints=self._get_checkpoints(name),
                on_progress=partial(report_progress, name, timer, observer),
                threads=compute_settings.thread_count,
                device=compute_settings.device,
                shared_results=self._shared_results,
            ),
            log_message=partial(observer.on_message, name),
            id_namespace=self._manifest.get_id_namespace(self.plan.key),
            units=session,
            scale_estimate=timer.scale_estimate,
        )
        metadata = step.run(context)
        if metadata is not None:
            writer.output.facts = asdict(metadata)

    def _open_outputs(self, names: Iterable[str]) -> StudyOutputs:
        readers = {name: self._open_reader(self.outputs[name]) for name in names}
        return StudyOutputs(readers, PROVIDERS, self._loaded)

    def _open_reader(self, output: OutputRecord) -> OutputReader:
        return OutputReader(self._workspace, self.plan.key, output)

    def _require_distinct_traits(self, name: str, output: OutputRecord) -> None:
        for other_name in self.plan.steps.keys() - {name}:
            other_output = self.outputs.get(other_name) or self._get_published_output(other_name)
            if other_output is None:
                continue
            for table, traits in other_output.claims.items():
                if repeated := sorted(set(traits) & set(output.claims.get(table, ()))):
                    raise InterlociError(
                        f"The trait `{repeated[0]}` also comes from `{other_name}`. Give each "
                        "source's traits their own names, or their own study."
                    )

    def _require_one_build(self, name: str, output: OutputRecord) -> None:
        builds, finished = {}, self.outputs | {name: output}
        for step in self.plan.steps:
            if current := finished.get(step) or self._find_reusable_output(step):
                builds[step] = read_build(self._open_reader(current))
        require_one_build(builds)

    def _require_unchanged_files(self, name: str, files: Iterable[InputFile]) -> None:
        planned_hashes, hasher = self.plan.steps[name].input_hashes, FileHasher(self._workspace)
        for file in files:
            if hasher.hash_file(file) != planned_hashes.get(file.label):
                raise file.make_error("the file changed while it was being read. Refresh again.")

    def _get_next_state(self, name: str) -> AnalysisState:
        state = self._published.get(name, AnalysisState())
        if name in self.plan.blocked:
            return state.record_refresh(None, None, BLOCKED_REASON)
        if self.plan.key == CROSS_STUDY_KEY and (name in self.outputs or not state.output):
            step = self.plan.steps[name]
            state = state.model_copy(
                update={
                    "studies": list(step.other_studies),
                    "separable_studies": step.separable_studies,
                }
            )
        if output := self.outputs.get(name):
            return state.record_refresh(output.run, output, output.describe_failed_units())
        if run := self._failed_runs.get(name):
            return state.record_refresh(run, None, f"The last refresh failed: {run.error}")
        if not self.plan.error and state.output and self.plan.is_current(name, state.output):
            return state.record_refresh(None, None, state.output.describe_failed_units())
        return state.record_refresh(None, None, self._explain_omission(name))

    def _explain_omission(self, name: str) -> str:
        """Return why an outdated step did not run."""
        for ancestor in [ROOT_ANALYSIS] if self.plan.error else self.plan.steps[name].ancestors:
            if run := self._failed_runs.get(ancestor):
                return f"It could not run, because `{ancestor}` failed: {run.error}"
        return "It is out of date, and the last refresh left it out."


@contextmanager
def open_refresh(
    workspace: Workspace, key: str, run_id: str, *, force: bool = False
) -> Iterator[Refresh]:
    """Lock a study, plan it, and yield its refresh.

    Args:
        workspace: The workspace.
        key: The study's key, or `CROSS_STUDY_KEY`.
        run_id: Recorded with every row that the refresh writes.
        force: Whether to compute again the steps that are fresh.
    """
    workspace.secure_private_directory()
    ensure_current_snapshot(workspace)
    with workspace.lock_study(key), open_executor(workspace) as executor:
        is_cross_study = key == CROSS_STUDY_KEY
        plan = plan_cross_study(workspace) if is_cross_study else plan_study(workspace, key)
        yield Refresh(plan, run_id, executor, force=force)
