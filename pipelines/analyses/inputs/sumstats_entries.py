"""The items of the `sumstats` key: one file, or a pattern that names one file per trait."""

from collections import Counter
from pathlib import Path

from pydantic import model_validator

from pipelines.readers.files import InputFile
from pipelines.readers.path_patterns import match_path_pattern
from pipelines.readers.sumstats.dialects import SumstatsFile
from warehouse.common.errors import InterlociError

TRAIT_PLACEHOLDER = "{trait}"
# Indexes, checksums, logs and GWAS-SSF metadata, which a pattern without a suffix also matches.
_COMPANION_SUFFIXES = ("-meta.yaml", ".tbi", ".csi", ".md5", ".log")


class SumstatsEntry(SumstatsFile):
    """One item of the `sumstats` key: `trait` and `file`, or else `files`.

    Attributes:
        files: A path in which `{trait}` stands for each trait's name. The other options apply to
            every file that it matches.
    """

    file: str = ""
    trait: str = ""
    files: str | None = None

    @model_validator(mode="after")
    def _validate_paths(self) -> "SumstatsEntry":
        example = f'`files: "scans/{TRAIT_PLACEHOLDER}.gz"`'
        if self.files is None and not (self.file and self.trait):
            raise ValueError(f"Give `trait` and `file`; or, for one file per trait, {example}")
        if self.files is not None and (self.file or self.trait):
            raise ValueError("`files` names the traits and their files. Omit `trait` and `file`")
        if self.files is not None and TRAIT_PLACEHOLDER not in self.files:
            raise ValueError(f"Put {TRAIT_PLACEHOLDER} where the trait's name is, as in {example}")
        return self

    def expand_pattern(self, study_directory: Path) -> list["SumstatsEntry"]:
        """Return one entry per file, with `files` resolved against `study_directory`."""
        if self.files is None:
            return [self]
        pattern = study_directory / Path(self.files).expanduser()
        return [
            self.model_copy(
                update={
                    "trait": trait,
                    "file": self.files.replace(TRAIT_PLACEHOLDER, trait),
                    "files": None,
                }
            )
            for trait, path in match_path_pattern(pattern, TRAIT_PLACEHOLDER).items()
            if not path.name.endswith(_COMPANION_SUFFIXES) and not path.is_dir()
        ]

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """List the files of every trait of this entry, resolved against `study_directory`."""
        return [
            file
            for entry in self.expand_pattern(study_directory)
            for file in SumstatsFile.list_input_files(entry, study_directory)
        ]


def expand_entries(entries: list[SumstatsEntry], study_directory: Path) -> dict[str, SumstatsEntry]:
    """Return one entry per file, by trait.

    A trait that has its own entry takes that one, so it can have other options than its pattern.

    Args:
        entries: The `sumstats` key.
        study_directory: The directory that relative paths start from.

    Raises:
        InterlociError: If a pattern matches nothing, or a trait has several files.
    """
    expanded, errors = [], []
    listed_files = {(entry.trait, Path(entry.file)) for entry in entries if entry.files is None}
    for entry in entries:
        matches = entry.expand_pattern(study_directory)
        if not matches:
            message = f"`sumstats`: no file matches `{entry.files}`."
            errors.append(InterlociError(f"{message} Paths are relative to the study file."))
        expanded += [
            match
            for match in matches
            if entry.files is None or (match.trait, Path(match.file)) not in listed_files
        ]
    for trait, count in Counter(entry.trait for entry in expanded).items():
        if count > 1:
            errors.append(InterlociError(f"`sumstats` lists the trait `{trait}` {count} times."))
    InterlociError.raise_all(errors)
    return {entry.trait: entry for entry in expanded}
