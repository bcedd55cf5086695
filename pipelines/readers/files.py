"""Input file specifications, resolved input files, and errors that name a file and line."""

import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO, TypeVar

from isal import isal_zlib
from pydantic import BeforeValidator, field_validator, model_validator
from xopen import xopen

from warehouse.common.errors import InterlociError
from warehouse.common.yaml_files import ConfigModel, suggest_closest_name

Item = TypeVar("Item")

PREVIEW_SECONDS = 2
TRUNCATED_MESSAGE = "the file is truncated or damaged. Copy it again."
NO_FINAL_NEWLINE_MESSAGE = (
    "the file seems truncated: its last line has no line break. If it is complete, add one."
)

_BGZF_EOF_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_MAX_SUGGESTION_CANDIDATES = 5000
_MAX_EXAMPLE_CHARACTERS = 40


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict | int | float) else value


# A list that a study file may write without brackets when it has one item.
OneOrMore = Annotated[list[Item], BeforeValidator(_wrap_in_list)]
Names = OneOrMore[str]


class FileOptions(ConfigModel):
    """Options that apply to every file of one input.

    Attributes:
        encoding: The text encoding.
        decimal: The decimal mark. It is needed only where `1,234` is ambiguous.
        sheet: The sheet to read from a workbook that has several tables.
    """

    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError("Give an encoding such as cp1252, latin-1 or utf-16") from None
        return name

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | list) else value

    def list_input_files(self, study_directory: Path) -> list["InputFile"]:
        """List every file that the reader opens. Their content is part of the fingerprint.

        Args:
            study_directory: The directory that relative paths start from.
        """
        raise NotImplementedError


class FileSpec(FileOptions):
    """One input file, written as a path or as `{file: PATH, ...}`."""

    file: str

    def resolve_file(self, study_directory: Path) -> "InputFile":
        """Resolve the path, without checking that the file exists.

        Args:
            study_directory: The directory that a relative path starts from.
        """
        return InputFile(study_directory / Path(self.file).expanduser(), self.file, self)

    def list_input_files(self, study_directory: Path) -> list["InputFile"]:
        """List the one file, resolved against `study_directory`."""
        return [self.resolve_file(study_directory)]


class NamedFileSpec(FileSpec):
    """An input file with a `name` that identifies it in the results."""

    name: str | None = None

    def get_name(self, study_directory: Path) -> str:
        """Return `name`, or by default the stem of the file name.

        Args:
            study_directory: The directory that a relative path starts from.
        """
        return self.name or self.resolve_file(study_directory).stem


@dataclass(frozen=True)
class InputFile:
    """A resolved input file.

    Attributes:
        path: The location on disk.
        label: The path as the study file writes it, for messages.
        options: The options for reading it.
        members: If `path` is a pattern, the files that match it, by key.
    """

    path: Path
    label: str
    options: FileOptions
    members: Mapping[str, Path] | None = field(default=None, compare=False)

    @property
    def suffix(self) -> str:
        """The lower-case format suffix, ignoring compression: `.tsv` for `a.TSV.gz`."""
        name = Path(self.path.name.lower())
        return Path(name.stem).suffix if name.suffix in COMPRESSION_SUFFIXES else name.suffix

    @property
    def stem(self) -> str:
        """The file name without its format and compression suffixes."""
        is_compressed = self.path.suffix.lower() in COMPRESSION_SUFFIXES
        return Path(self.path.stem if is_compressed else self.path.name).stem

    def resolve_relative(self, name: str) -> "InputFile":
        """Return a file that this file refers to.

        Args:
            name: A path relative to this file's directory.
        """
        label = str(Path(self.label).parent / name)
        return replace(self, path=self.path.parent / name, label=label)

    def make_error(
        self, problem: str, *, line: int | None = None, private: str = ""
    ) -> InterlociError:
        """Build an error whose message starts with the file's label.

        Args:
            problem: The problem and its remedy. It may be published, so it must not contain
                sample IDs or individual values.
            line: The 1-based line number, if known.
            private: Details that are shown only in the terminal and the log.
        """
        location = f"{self.label}, line {line}" if line else self.label
        return InterlociError(f"{location}: {problem}", private)

    def require_readable(self) -> None:
        """Check that the file exists, can be read and, if it is BGZF, is complete.

        Raises:
            InterlociError: If it is missing, unreadable or truncated.
        """
        if not self.path.is_file():
            candidates = islice(self.path.parent.glob("*"), _MAX_SUGGESTION_CANDIDATES)
            raise self.make_error(
                "there is no such file. Paths are relative to the study file.",
                private=suggest_closest_name(
                    self.path.name, [path.name for path in candidates]
                ).strip(),
            )
        try:
            is_truncated = _is_truncated_bgzf(self.path)
        except OSError as error:
            raise self.make_error(f"the file cannot be read: {error.strerror}.") from None
        if is_truncated:
            raise self.make_error(TRUNCATED_MESSAGE)

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Open the file as text, decompressing it if necessary.

        Raises:
            InterlociError: If opening, decompression or decoding fails within the block.
        """
        self.require_readable()
        encoding = self.options.encoding
        try:
            with xopen(self.path, "rt", encoding=encoding, threads=0) as stream:
                yield stream
        except UnicodeError:
            raise self.make_error(
                f"this is not {encoding} text. Save it as UTF-8, or give its encoding, such as "
                f"`{{file: {self.label}, encoding: cp1252}}` (or `utf-16`)."
            ) from None
        except (EOFError, zlib.error, isal_zlib.error):  # type: ignore[misc]
            raise self.make_error(TRUNCATED_MESSAGE) from None
        except OSError as error:
            reason = error.strerror or "it is damaged"
            raise self.make_error(f"the file cannot be read: {reason}.") from None


def _is_truncated_bgzf(path: Path) -> bool:
    """Check for the EOF block: BGZF truncated between two blocks decompresses without error."""
    with path.open("rb") as stream:
        header = stream.read(14)
        is_bgzf = header[:4] == _BGZF_EOF_BLOCK[:4] and header[12:] == b"BC"
        stream.seek(max(path.stat().st_size - len(_BGZF_EOF_BLOCK), 0))
        return is_bgzf and stream.read() != _BGZF_EOF_BLOCK


@dataclass
class ReadBudget:
    """A time limit that lets `interloci check` stop reading a large file. The default is no limit.

    Attributes:
        deadline: The value of `time.monotonic()` after which reading stops.
        is_exhausted: Whether the deadline left some input unread.
    """

    deadline: float = float("inf")
    is_exhausted: bool = False

    @classmethod
    def for_preview(cls) -> "ReadBudget":
        """Return a budget that expires `PREVIEW_SECONDS` from now."""
        return cls(time.monotonic() + PREVIEW_SECONDS)

    def limit_items(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield items until the deadline. The first item is always yielded.

        Args:
            items: Consecutive parts of a file.
        """
        for index, item in enumerate(items):
            if index > 0 and time.monotonic() > self.deadline:
                self.is_exhausted = True
                return
            yield item

    @property
    def partial_read_note(self) -> str:
        """A sentence to append to a message if some input was left unread, or an empty string."""
        return " Only its start was read; a refresh checks the rest." if self.is_exhausted else ""


def require_unique_names(kind: str, names: Iterable[str]) -> None:
    """Check that no two inputs have the same `name`.

    Args:
        kind: What the inputs are, in the plural, for the message.
        names: The name of each input.

    Raises:
        InterlociError: If a name is repeated.
    """
    seen_names = set()
    for name in names:
        if name in seen_names:
            raise InterlociError(f"Two {kind} are called `{name}`. Give each a different `name`.")
        seen_names.add(name)


def format_examples(values: Iterable[object], limit: int = 3) -> str:
    """Quote the first few values, usually for the private part of a message.

    Args:
        values: The values, each of which is cut to 40 characters.
        limit: The number of values to show. An ellipsis stands for any others.
    """
    quoted = [repr(str(value)[:_MAX_EXAMPLE_CHARACTERS]) for value in islice(values, limit + 1)]
    if len(quoted) > limit:
        quoted[limit] = "..."
    return ", ".join(quoted)
