"""Fingerprint each step of a refresh, and compare the fingerprints with what is published."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipelines.engine.code_digest import compute_digest
from pipelines.engine.file_hashes import FileHasher
from pipelines.engine.registry import ANALYSES, PROVIDERS, ROOT_ANALYSIS, get_code_version
from pipelines.engine.study import CrossStudyInput, Study, load_study
from pipelines.framework.context import AnalysisContext
from pipelines.framework.outputs import StudyOutputs
from pipelines.framework.settings import iter_input_files
from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel
from warehouse.storage.manifest import AnalysisState, OutputRecord, qualify_fingerprint
from warehouse.storage.outputs import OutputReader
from warehouse.storage.snapshots import read_published_manifest
from warehouse.workspace.layout import Workspace

BLOCKED_REASON = "A study that it reads is not fresh."


@dataclass(frozen=True)
class PlannedStep:
    """One analysis of a study, or one comparison of studies, with all that decides its results.

    Attributes:
        settings: The validated settings.
        input_hashes: The hash of each input that it or an ancestor reads. Files are keyed as the
            study file names them, so moving the workspace changes nothing.
        code_version: The digest of its code.
        run: The function that computes it.
        ancestors: The steps of the same plan that it depends on, directly or not.
        upstream_fingerprints: The fingerprints of its ancestors and of `other_studies`.
        other_studies: By study key and analysis name, the published outputs that it reads.
        separable_studies: For a comparison, those of `other_studies` that only the rows which name
            them depend on.
    """

    settings: ConfigModel
    input_hashes: dict[str, str]
    code_version: str
    run: Callable[[AnalysisContext[Any]], Any]
    ancestors: list[str] = field(default_factory=list)
    upstream_fingerprints: dict[str, str] = field(default_factory=dict)
    other_studies: dict[str, dict[str, OutputReader]] = field(default_factory=dict)
    separable_studies: list[str] = field(default_factory=list)

    @cached_property
    def settings_json(self) -> dict[str, Any]:
        """The settings as the manifest records them."""
        return self.settings.model_dump(mode="json")

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes whenever the results could."""
        return compute_digest(
            [self.settings_json, self.input_hashes, self.code_version, self.upstream_fingerprints]
        )


@dataclass(frozen=True)
class RefreshPlan:
    """The steps of one study, or of the cross-study stage.

    Attributes:
        workspace: The workspace.
        key: The study's key, or `CROSS_STUDY_KEY`.
        steps: By name, in running order.
        study: The parsed study file. None for the cross-study stage or an invalid file.
        error: Why the study file is invalid. The plan then has only the root analysis.
        blocked: Comparisons that keep their old results until a study is fresh again.
    """

    workspace: Workspace
    key: str
    steps: dict[str, PlannedStep]
    study: Study | None = None
    error: InterlociError | None = None
    blocked: set[str] = field(default_factory=set)

    @property
    def fingerprints(self) -> dict[str, str]:
        """Each step's fingerprint."""
        return {name: step.fingerprint for name, step in self.steps.items()}

    def get_other_studies(self, name: str) -> dict[str, StudyOutputs]:
        """Return what the step `name` may read of other studies, by study key.

        An analysis also gets what its ancestors read, as `loci` does the LD reference.
        """
        sources = [name, *self.steps[name].ancestors] if self.study else [name]
        readers: dict[str, dict[str, OutputReader]] = {}
        for source in sources:
            for key, outputs in self.steps[source].other_studies.items():
                readers.setdefault(key, {}).update(outputs)
        return {key: StudyOutputs(outputs, PROVIDERS) for key, outputs in readers.items()}

    def is_current(self, name: str, output: OutputRecord | None) -> bool:
        """Return whether `output` is an intact result of the step `name` as it is planned.

        It may lack units that failed.
        """
        return (
            output is not None
            and output.fingerprint
            == qualify_fingerprint(self.steps[name].fingerprint, output.missing_units)
            and output.is_intact(self.workspace, self.key)
        )

    def find_outdated(self, published: Mapping[str, AnalysisState]) -> dict[str, str]:
        """Return the steps that a refresh would run or remove, each with the reason.

        Args:
            published: The published state of each step, from the manifest.
        """
        if self.error:
            return {ROOT_ANALYSIS: self.error.message}
        reasons = {}
        for name in self.steps:
            if reason := self._explain_staleness(name, published.get(name, AnalysisState())):
                reasons[name] = reason
        for name in self.steps.keys() - reasons.keys():
            output = published[name].output
            ancestors = (published.get(key, AnalysisState()) for key in self.steps[name].ancestors)
            is_retry_due = any(state.output and state.output.failed_units for state in ancestors)
            if output and output.missing_units and not is_retry_due:
                reasons[name] = "A step that it builds on changed."
        for name in published.keys() - self.steps.keys() - self.blocked:
            reasons[name] = "The study no longer asks for it."
        return reasons

    def _explain_staleness(self, name: str, state: AnalysisState) -> str | None:
        step, output = self.steps[name], state.output
        if self.is_current(name, output):
            if output and output.failed_units:
                return output.describe_failed_units()
            if state.problem:
                return "Its stored results match again; a refresh will mark them fresh."
            return None
        if state.problem or not output:
            return state.problem or "It has not run yet."
        if output.run.settings != step.settings_json:
            return "Its settings changed."
        changed_inputs = [
            label
            for label in sorted({*step.input_hashes, *output.run.input_hashes})
            if step.input_hashes.get(label) != output.run.input_hashes.get(label)
        ]
        if changed_inputs:
            return f"{', '.join(changed_inputs[:3])} changed."
        if output.run.code != step.code_version:
            return "Interloci's code for it changed."
        if output.fingerprint != step.fingerprint:
            return "A step that it builds on changed."
        return "Some of its stored files are missing or damaged."


def plan_study(workspace: Workspace, key: str, *, max_bytes: float = float("inf")) -> RefreshPlan:
    """Fingerprint every analysis of a study.

    Args:
        workspace: The workspace.
        key: The study's key.
        max_bytes: Larger input files are not read. One whose times changed counts as changed.
    """
    try:
        study = load_study(workspace, key)
    except InterlociError as error:
        root = PlannedStep(
            ConfigModel(), {}, get_code_version(ROOT_ANALYSIS), ANALYSES[ROOT_ANALYSIS].run
        )
        return RefreshPlan(workspace, key, {ROOT_ANALYSIS: root}, error=error)
    hasher = FileHasher(workspace)
    steps: dict[str, PlannedStep] = {}
    for name, settings in study.settings.items():
        ancestors = study.ancestors[name]
        input_hashes: dict[str, str] = {}
        for ancestor in ancestors:
            input_hashes |= steps[ancestor].input_hashes
        for file in iter_input_files(settings, study.directory):
            input_hashes[file.label] = hasher.hash_file(file, max_bytes=max_bytes)
        source = study.cross_study_inputs.get(name)
        other_studies = _find_fresh_outputs(workspace, key, source) if source else {}
        fingerprints = {ancestor: steps[ancestor].fingerprint for ancestor in ancestors}
        if ancestors and study.disclosure_control is not None:
            fingerprints["disclosure_control"] = str(study.disclosure_control)
        steps[name] = PlannedStep(
            settings=settings,
            input_hashes=input_hashes,
            code_version=get_code_version(name),
            run=ANALYSES[name].run,
            ancestors=ancestors,
            upstream_fingerprints=fingerprints | collect_fingerprints(other_studies),
            other_studies=other_studies,
        )
    return RefreshPlan(workspace, key, steps, study)


def collect_fingerprints(studies: Mapping[str, Mapping[str, OutputReader]]) -> dict[str, str]:
    """Return the fingerprint of each output of `studies`, keyed as `study/analysis`."""
    return {
        f"{key}/{name}": reader.output.fingerprint
        for key, outputs in studies.items()
        for name, reader in outputs.items()
    }


def _find_fresh_outputs(
    workspace: Workspace, consumer_key: str, source: CrossStudyInput
) -> dict[str, dict[str, OutputReader]]:
    studies = {}
    for key, states in read_published_manifest(workspace).studies.items():
        outputs = {
            name: OutputReader(workspace, key, state.output)
            for name, state in states.items()
            if name in source.analyses and state.output and state.is_usable
        }
        if key != consumer_key and source.accepts_study(key, list(outputs)):
            studies[key] = outputs
    return studies
