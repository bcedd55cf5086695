"""Find stored results that a step can reuse: its study's retired outputs, or another study's."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from pipelines.engine.code_digest import compute_digest
from warehouse.storage.checkpoints import DirectoryCheckpointStore
from warehouse.storage.links import link_parts
from warehouse.storage.manifest import Manifest, OutputRecord, RunRecord
from warehouse.workspace.layout import Workspace

# Of a step's outputs that others replaced, this many of the latest are searched for batches.
_MAX_SEARCHED_OUTPUTS = 3
_RECORD_PREFIX = "record-"


class RetiredOutputs:
    """The outputs of one study that are no longer published, but whose files are still stored.

    Each one's record is saved in its own directory, so it expires with its files, and does not
    enlarge the manifest.

    Args:
        workspace: The workspace.
        study: The study's key. The caller must hold its lock.
        manifest: The published manifest.
    """

    def __init__(self, workspace: Workspace, study: str, manifest: Manifest) -> None:
        self._directory = workspace.get_study_parts_directory(study, private=True)
        self._is_enabled = workspace.settings.keep_removed_days > 0
        retired = manifest.retired.get(study, {}) if self._is_enabled else {}
        self._newest_first = sorted(retired, key=retired.__getitem__, reverse=True)
        self._removed = manifest.removed.get(study, {})

    def save_record(self, output: OutputRecord) -> None:
        """Make `output` available to later refreshes."""
        if self._is_enabled:
            with suppress(OSError):  # a full disk must not stop publishing
                store = DirectoryCheckpointStore(self._directory / output.folder)
                store.save(_RECORD_PREFIX + output.fingerprint, output.model_dump_json().encode())

    def iter_matches(self, step: str, fingerprint: str) -> Iterator[OutputRecord]:
        """Yield the outputs of `step` that have `fingerprint`, newest first."""
        for output_name in self._list_output_names(step):
            yield from self._load_records(output_name, [_RECORD_PREFIX + fingerprint])

    def list_batches(self, step: str) -> list[OutputRecord]:
        """Return the batches of the removed and the latest superseded outputs of `step`."""
        outputs: list[OutputRecord] = []
        for output_name in self._list_output_names(step):
            if output_name in self._removed or len(outputs) < _MAX_SEARCHED_OUTPUTS:
                paths = (self._directory / output_name).glob(f"{_RECORD_PREFIX}*")
                outputs += self._load_records(output_name, [path.name for path in paths])
        return [batch for output in outputs for batch in output.batches]

    def _list_output_names(self, step: str) -> list[str]:
        return [
            output_name
            for output_name in self._newest_first
            if output_name.rpartition("-")[0] == step
        ]

    def _load_records(self, output_name: str, file_names: Iterable[str]) -> Iterator[OutputRecord]:
        store = DirectoryCheckpointStore(self._directory / output_name)
        for file_name in file_names:
            if content := store.load(file_name):
                yield OutputRecord.model_validate_json(content)


def link_equivalent_output(
    workspace: Workspace, manifest: Manifest, study: str, step: str, output: OutputRecord
) -> OutputRecord | None:
    """Share the files of another study's output that has the same code, options and input content.

    Args:
        workspace: The workspace.
        manifest: The published manifest.
        study: The key of the study that needs the output.
        step: An analysis without ancestors.
        output: The empty record of the run that would compute it.

    Returns:
        `output` with the other study's parts and metadata, or None if no study has them.
    """
    expected_digest = _digest_content(output.run)
    for other_study, states in manifest.studies.items():
        source = states[step].output if step in states and other_study != study else None
        if source is None or _digest_content(source.run) != expected_digest:
            continue
        # The rows carry the source's `run_id`, but each study names the files in its own way.
        own_fields = {"settings": output.run.settings, "input_hashes": output.run.input_hashes}
        shared = source.model_copy(
            update={
                "run": source.run.model_copy(update=own_fields),
                "fingerprint": output.fingerprint,
                "folder": output.folder,
            }
        )
        link_parts(workspace, source, other_study, shared, study)
        if shared.is_intact(workspace, study):
            return shared
        workspace.delete_output(study, shared.folder)
    return None


def _digest_content(run: RunRecord) -> str:
    """Return a digest of a run's code, options and inputs that ignores the inputs' directories."""
    inputs = [(PurePath(label).name, digest) for label, digest in run.input_hashes.items()]
    return compute_digest([run.code, _strip_directories(run.settings), inputs])


def _strip_directories(value: Any, *, is_path: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _strip_directories(item, is_path=key == "file") for key, item in value.items()}
    if isinstance(value, list):
        return [_strip_directories(item, is_path=is_path) for item in value]
    return PurePath(value).name if is_path and isinstance(value, str) else value
