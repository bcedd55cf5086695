"""The manifest: the record of everything in a snapshot, from which its catalog is derived.

The field names of these models are the keys of the stored JSON. Most fields have defaults, so a
renamed field would silently load as empty from an existing workspace.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from warehouse.common.files import compute_checksum
from warehouse.workspace.layout import CROSS_STUDY_KEY, Workspace, get_study_directory_name

MAX_RUN_HISTORY = 10
_MAX_LISTED_FAILURES = 3

AnalysisStatus = Literal["fresh", "stale", "failed"]


def is_private_table(table: str) -> bool:
    """Return whether a table or other part holds individual-level data.

    Args:
        table: A schema-qualified table name, or any other key of `OutputRecord.parts`.
    """
    return table.startswith("private.")


def get_weights_part_name(section: str) -> str:
    """Return the part name of a neural network's weights.

    The part is private, because a network can memorise its training samples.

    Args:
        section: The study key of the method that trained the network.
    """
    return f"private.{section}.safetensors"


class RunRecord(BaseModel):
    """One attempt to run one analysis.

    Attributes:
        run_id: The ID of the refresh.
        settings: Every setting that was used, including defaults.
        input_hashes: The hash of each input, by name.
        code: The digest of the analysis's code.
        version: The version of Interloci.
        started_at: The start time.
        seconds: The duration.
        error: The public error message, or None if the run succeeded.
    """

    run_id: str
    settings: dict[str, Any]
    input_hashes: dict[str, str]
    code: str
    version: str
    started_at: datetime
    seconds: float = 0
    error: str | None = None


class PartRecord(BaseModel):
    """The size and checksum of one part: an immutable file, usually one table's rows in Parquet.

    Attributes:
        rows: The row count.
        bytes: The file size.
        columns: The names of the stored columns.
        crc: The file's CRC-32, or None if none was recorded.
        modified_ns: The file's modification time when it was written.
    """

    rows: int
    bytes: int
    columns: list[str]
    crc: int | None = None
    modified_ns: int = 0

    @classmethod
    def from_file(cls, path: Path, row_count: int, columns: list[str]) -> "PartRecord":
        """Record the size, checksum and modification time of a file that was just written.

        Args:
            path: The file.
            row_count: Its number of rows.
            columns: The names of its columns.
        """
        stat = path.stat()
        return cls(
            rows=row_count,
            columns=columns,
            bytes=stat.st_size,
            crc=compute_checksum(path),
            modified_ns=stat.st_mtime_ns,
        )

    def matches_file(self, path: Path, *, force_checksum: bool = False) -> bool:
        """Return whether a file exists and is unchanged since it was written.

        The checksum is verified only if the modification time differs from the recorded one. The
        result is then cached in the modification time: the recorded time for an intact file, and
        0 for a corrupt one.

        Args:
            path: The file.
            force_checksum: Whether to verify the checksum whatever the modification time.
        """
        try:
            stat = path.stat()
            if stat.st_size != self.bytes:
                return False
            if self.crc is None or (stat.st_mtime_ns == self.modified_ns and not force_checksum):
                return True
            is_intact = compute_checksum(path) == self.crc
        except FileNotFoundError:
            return False
        with suppress(OSError):
            os.utime(path, ns=(stat.st_atime_ns, self.modified_ns if is_intact else 0))
        return is_intact


class CheckRecord(BaseModel):
    """The outcome of one sanity check of an output, with a public description of the result."""

    passed: bool
    detail: str


class NoteRecord(BaseModel):
    """A public note on what an analysis repaired, dropped or skipped, optionally for one trait."""

    text: str
    trait: str | None = None


class UnitRecord(BaseModel):
    """One unit of a batch: a trait or an imported file, which is reused or fails on its own.

    Attributes:
        fingerprint: The digest of everything that decides the unit's rows.
        summary: Small public values that the analysis returned for it. None if it was skipped.
    """

    fingerprint: str
    summary: Any = None


def qualify_fingerprint(fingerprint: str, missing_units: Collection[str]) -> str:
    """Return a planned `fingerprint` as an output records it, given its `missing_units`."""
    if not missing_units:
        return fingerprint
    return hashlib.sha256(repr([fingerprint, sorted(missing_units)]).encode()).hexdigest()


class OutputRecord(BaseModel):
    """Everything that one successful run of one analysis produced.

    An analysis that computes units stores their rows in batches. A batch is an `OutputRecord` with
    its own directory, so that later outputs of the analysis can include it unchanged.

    Attributes:
        run: The run.
        fingerprint: The digest of the run's inputs, settings and code.
        folder: The name of the output's directory, within the study's directory of parts.
        parts: The stored files, by table name.
        facts: Small public metadata values. A key that is a column of `studies` fills it.
        claims: By table name, the traits whose rows no other analysis may write.
        checks: The sanity checks, by name.
        notes: The notes, in order.
        source_studies: The other studies that it rests on, directly or not; None if that was not
            recorded. A viewer who may not see one of them does not get this output.
        indirect_studies: By the key of a study whose outputs it reads, which may be its own, the
            other studies that those outputs rest on.
        is_protected: Whether disclosure control applies to it; None if it predates that. A batch
            follows its output.
        batches: The batches, oldest first.
        units: In a batch, its units by name. The column `trait` has a row's unit.
        failed_units: By unit name, the public error message of each unit that failed.
        missing_units: The failed units of this output and of its ancestors, as `analysis/unit`.
    """

    run: RunRecord
    fingerprint: str
    folder: str
    parts: dict[str, PartRecord] = {}
    facts: dict[str, Any] = {}
    claims: dict[str, list[str]] = {}
    checks: dict[str, CheckRecord] = {}
    notes: list[NoteRecord] = []
    source_studies: list[str] | None = None
    indirect_studies: dict[str, list[str]] = {}
    is_protected: bool | None = None
    batches: list["OutputRecord"] = []
    units: dict[str, UnitRecord] = {}
    failed_units: dict[str, str] = {}
    missing_units: list[str] = []

    @property
    def records(self) -> list["OutputRecord"]:
        """This record and those of its batches. Each has one directory of parts."""
        return [self, *self.batches]

    @property
    def unit_names(self) -> set[str]:
        """The units of all batches."""
        return {name for batch in self.batches for name in batch.units}

    def get_unit_fingerprint(self, name: str) -> str:
        """Return a digest that changes when the unit `name` does, or else `fingerprint`."""
        units = (batch.units[name] for batch in self.batches if name in batch.units)
        return next((unit.fingerprint for unit in units), self.fingerprint)

    def describe_failed_units(self) -> str | None:
        """Return a public sentence on `failed_units`, or None if there are none."""
        if not self.failed_units:
            return None
        failures = [f"`{name}`: {message}" for name, message in self.failed_units.items()]
        total_count = len(self.unit_names | self.failed_units.keys())
        return (
            f"{len(failures):,} of {total_count:,} traits failed, and the others are up to date. "
            + " ".join(failures[:_MAX_LISTED_FAILURES])
        )

    def get_relative_path(self, study: str, table: str) -> Path:
        """Return a part's path, relative to the public or private directory of parts.

        Args:
            study: The study that the output belongs to.
            table: The part's key in `parts`.
        """
        file_name = table if table.endswith(".safetensors") else f"{table}.parquet"
        return Path(get_study_directory_name(study), self.folder, file_name)

    def get_part_path(self, workspace: Workspace, study: str, table: str) -> Path:
        """Return a part's absolute path, whether or not the file exists.

        Args:
            workspace: The workspace that stores the output.
            study: The study that the output belongs to.
            table: The part's key in `parts`.
        """
        parts_directory = workspace.get_parts_directory(private=is_private_table(table))
        return parts_directory / self.get_relative_path(study, table)

    def is_part_intact(
        self, workspace: Workspace, study: str, table: str, *, force_checksum: bool = False
    ) -> bool:
        """Return whether one part exists and is unchanged.

        Args:
            workspace: The workspace that stores the output.
            study: The study that the output belongs to.
            table: The part's key in `parts`.
            force_checksum: Whether to verify the checksum whatever the modification time.
        """
        path = self.get_part_path(workspace, study, table)
        return self.parts[table].matches_file(path, force_checksum=force_checksum)

    def is_intact(self, workspace: Workspace, study: str, *, private: bool = True) -> bool:
        """Return whether every part, including those of the batches, exists and is unchanged.

        Args:
            workspace: The workspace that stores the output.
            study: The study that the output belongs to.
            private: Whether to check the private parts as well as the public ones.
        """
        return all(
            record.is_part_intact(workspace, study, table)
            for record in self.records
            for table in record.parts
            if private or not is_private_table(table)
        )


class AnalysisState(BaseModel):
    """The state of one analysis of one study: the unit of fingerprinting, replacement and failure.

    Attributes:
        output: The output of the last successful run.
        problem: The reason why `output` is stale or absent, or None if it is fresh.
        runs: The latest attempts, oldest first.
        studies: For a cross-study comparison, the studies behind `output`. The output is removed
            when any of them is dropped, unless that one is separable.
        separable_studies: Those of `studies` that only the rows which name them depend on. A
            catalog leaves out those rows while the study is absent, and keeps the others.
    """

    output: OutputRecord | None = None
    problem: str | None = None
    runs: list[RunRecord] = []
    studies: list[str] = []
    separable_studies: list[str] = []

    @property
    def status(self) -> AnalysisStatus:
        """`fresh`; `stale` if an outdated output is published; or `failed` if there is none."""
        if not self.problem:
            return "fresh"
        return "stale" if self.output else "failed"

    @property
    def is_usable(self) -> bool:
        """Whether other studies may read `output`: it is fresh, apart from any failed units."""
        if self.output is None:
            return False
        return self.problem in (None, self.output.describe_failed_units())

    def record_refresh(
        self, run: RunRecord | None, output: OutputRecord | None, problem: str | None
    ) -> "AnalysisState":
        """Return a copy of this state that includes the outcome of a refresh.

        Args:
            run: The attempt to add to the history, or None if the analysis did not run.
            output: The new output, or None to keep the last successful one.
            problem: The reason why the analysis is not fresh, or None if it is.
        """
        runs = [*self.runs, run] if run and run not in self.runs else self.runs
        return self.model_copy(
            update={
                "output": output or self.output,
                "problem": problem,
                "runs": runs[-MAX_RUN_HISTORY:],
            }
        )

    def remove_studies(self, keys: set[str]) -> "AnalysisState":
        """Return a copy of a comparison's state that does not list the separable studies `keys`."""
        if not keys:
            return self
        output = self.output
        if output:
            input_hashes = {
                label: digest
                for label, digest in output.run.input_hashes.items()
                if label.partition("/")[0] not in keys
            }
            run = output.run.model_copy(update={"input_hashes": input_hashes})
            output = output.model_copy(update={"run": run, "fingerprint": ""})
        return self.model_copy(
            update={
                "output": output,
                "studies": [key for key in self.studies if key not in keys],
                "separable_studies": [key for key in self.separable_studies if key not in keys],
            }
        )


class Manifest(BaseModel):
    """The state of every analysis in a snapshot.

    Attributes:
        studies: By study key and analysis name, in execution order.
        across: The cross-study comparisons, by name.
        retired: By study key and directory name, the time at which an output was superseded.
        removed: Likewise for those of `retired` that nothing replaced, which are kept longer.
        id_namespaces: By study key, the value of `get_id_namespace` where it is not the key.
    """

    studies: dict[str, dict[str, AnalysisState]] = {}
    across: dict[str, AnalysisState] = {}
    retired: dict[str, dict[str, datetime]] = {}
    removed: dict[str, dict[str, datetime]] = {}
    id_namespaces: dict[str, str] = {}

    def get_id_namespace(self, study: str) -> str:
        """Return the string that makes a study's interaction IDs unique. Renaming preserves it.

        Args:
            study: A study key, which need not be published yet.
        """
        if study in self.id_namespaces:
            return self.id_namespaces[study]
        namespace = study
        while namespace in self.id_namespaces.values():  # A renamed study had this key.
            namespace += "/"
        return namespace

    def get_analysis_states(self, study: str) -> dict[str, AnalysisState]:
        """Return a study's states by analysis name. An unpublished study has none.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
        """
        return self.across if study == CROSS_STUDY_KEY else self.studies.get(study, {})

    def find_removed_analyses(self, study: str) -> dict[str, datetime]:
        """Return the time of removal of each analysis that `study` lost, and that is reusable."""
        removal_times = sorted(self.removed.get(study, {}).items(), key=lambda item: item[1])
        by_analysis = {name.rpartition("-")[0]: time for name, time in removal_times}
        current = self.get_analysis_states(study)
        return {name: time for name, time in by_analysis.items() if name not in current}

    def iter_outputs(self) -> Iterator[tuple[str, str, OutputRecord]]:
        """Yield the study key, analysis name and record of every output, comparisons last."""
        for study in (*self.studies, CROSS_STUDY_KEY):
            for analysis, state in self.get_analysis_states(study).items():
                if state.output:
                    yield study, analysis, state.output

    def iter_records(self) -> Iterator[tuple[str, str, OutputRecord]]:
        """Yield as `iter_outputs` does, with each output followed by its batches."""
        for study, analysis, output in self.iter_outputs():
            for record in output.records:
                yield study, analysis, record

    def get_output_directories(self, study: str) -> set[str]:
        """Return the directory names of a study's current outputs.

        Args:
            study: A study key, or `CROSS_STUDY_KEY`.
        """
        states = self.get_analysis_states(study).values()
        outputs = (state.output for state in states if state.output)
        return {record.folder for output in outputs for record in output.records}

    def get_complete_comparisons(self) -> dict[str, AnalysisState]:
        """Return the cross-study comparisons that lack no study, or only separable ones."""
        comparisons = {}
        for name, state in self.across.items():
            absent_keys = set(state.studies) - self.studies.keys()
            if absent_keys.issubset(state.separable_studies):
                comparisons[name] = state.remove_studies(absent_keys)
        return comparisons
