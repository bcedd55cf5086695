"""What the engine and `compute_units` exchange during one run of an analysis that has units."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pipelines.readers.files import InputFile
from warehouse.common.errors import InterlociError
from warehouse.storage.manifest import OutputRecord, RunRecord


@dataclass
class UnitSession:
    """The stored batches that a run may reuse, and the outcome of its own units.

    Attributes:
        fingerprint: The digest of the settings, files and ancestors outside the `UnitScope`.
        code_version: The digest of the code that decides a unit's rows.
        run: The run, as new batches record it.
        input_hashes: The planned hash of each input file, by label.
        require_unchanged: Raises `InterlociError` if a file no longer has its planned hash.
        checkpoint_directory: Holds one directory of checkpoints per batch.
        published_batches: The batches of the published output.
        stored_batches: Every batch that may be reused, in order of preference.
        new_batches: The batches that the run has finished.
        errors: The error of each unit that failed.
    """

    fingerprint: str
    code_version: str
    run: RunRecord
    input_hashes: dict[str, str]
    require_unchanged: Callable[[Iterable[InputFile]], None]
    checkpoint_directory: Path
    published_batches: list[OutputRecord]
    stored_batches: list[OutputRecord]
    new_batches: list[OutputRecord] = field(default_factory=list)
    errors: dict[str, Exception] = field(default_factory=dict)

    def raise_errors(self) -> None:
        """Raise the first unexpected error in `errors`, or else one that lists them all."""
        expected_errors = []
        for error in dict.fromkeys(self.errors.values()):
            if type(error) is not InterlociError:
                raise error
            expected_errors.append(error)
        InterlociError.raise_all(expected_errors)
