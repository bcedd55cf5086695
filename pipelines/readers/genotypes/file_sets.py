"""Which files a `genotypes` path stands for: formats by suffix, companions, prefixes, patterns."""

import glob
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pipelines.readers.crosses.qtl2 import list_qtl2_data_files
from pipelines.readers.files import COMPRESSION_SUFFIXES, InputFile

GenotypeFormat = Literal[
    "bed", "pgen", "ped", "raw", "traw", "vcf", "bgen", "hapmap", "bimbam",
    "matrix", "rqtl", "rqtl2",
]  # fmt: skip

_FORMAT_BY_SUFFIX: dict[str, GenotypeFormat] = {
    ".bed": "bed",
    ".pgen": "pgen",
    ".ped": "ped",
    ".raw": "raw",
    ".traw": "traw",
    ".vcf": "vcf",
    ".bcf": "vcf",
    ".bgen": "bgen",
    ".hmp": "hapmap",
    ".bimbam": "bimbam",
    ".yaml": "rqtl2",
    ".yml": "rqtl2",
    ".json": "rqtl2",
    ".zip": "rqtl2",
}
# By format, which is also the main file's suffix: the variant file, then any sample file.
_PLINK_COMPANION_SUFFIXES = {"bed": (".bim", ".fam"), "pgen": (".pvar", ".psam"), "ped": (".map",)}
_SAMPLE_FILE_SUFFIXES = (".fam", ".psam")
_INDEX_SUFFIXES = (".tbi", ".csi", ".bgi")
_OPTIONAL_COMPRESSION = ("", *COMPRESSION_SUFFIXES)


def get_format_by_name(file: InputFile) -> GenotypeFormat | None:
    """Return the format that the name of `file` shows, or None if it shows none."""
    if file.stem.lower().endswith(".hmp"):
        return "hapmap"
    return _FORMAT_BY_SUFFIX.get(file.suffix)


def list_companion_files(file: InputFile, format: GenotypeFormat | None) -> list[InputFile]:
    """List the other files of a file set. For PLINK, the variant file precedes the sample file.

    Args:
        file: The main file, such as a `.bed`.
        format: Its format.
    """
    if format in _PLINK_COMPANION_SUFFIXES:
        return [_find_companion(file, suffix) for suffix in _PLINK_COMPANION_SUFFIXES[format]]
    if format == "bgen":
        sample_file = _find_companion(file, ".sample")
        return [sample_file] if sample_file.path.exists() else []
    return list_qtl2_data_files(file) if format == "rqtl2" else []


def _find_companion(file: InputFile, suffix: str) -> InputFile:
    """Return the file that has the stem of `file` and `suffix`, compressed if only that exists."""
    label_stem = file.label.removesuffix(file.path.name) + file.stem
    candidates = [
        replace(file, path=file.path.with_name(file.stem + ending), label=label_stem + ending)
        for ending in (suffix + compression for compression in _OPTIONAL_COMPRESSION)
    ]
    return next((candidate for candidate in candidates if candidate.path.exists()), candidates[0])


def expand_pattern(pattern: str, directory: Path, format: GenotypeFormat | None) -> list[str]:
    """Return the main files that a path, a PLINK prefix or a glob pattern stands for.

    A main file that is missing although its companion or index matches is included, so that its
    reader reports it. So is a pattern that matches nothing, or a prefix of several formats.

    Args:
        pattern: A value of the option `file`.
        directory: The directory that a relative pattern starts from.
        format: The option `format`, which selects among the file sets that share a prefix.
    """
    expanded = str(Path(pattern).expanduser())
    if (directory / expanded).is_file():
        return [pattern]
    by_format = find_plink_files(expanded, directory, format)
    if len(by_format) > 1:
        return [pattern]
    if by_format:
        [(plink_format, names)] = by_format.items()
        return sorted({*names, *_find_missing_members(f"{expanded}.{plink_format}", directory)})
    names = [name for name in _glob(expanded, directory) if not name.endswith(_INDEX_SUFFIXES)]
    return sorted({*names, *_find_missing_members(expanded, directory)}) or [pattern]


def find_plink_files(
    prefix: str, directory: Path, format: GenotypeFormat | None
) -> dict[str, list[str]]:
    """Return the main PLINK files that have a prefix, by format.

    Args:
        prefix: A path or glob pattern without the suffix.
        directory: The directory that a relative prefix starts from.
        format: If given, the only format to search for.
    """
    by_format = {
        candidate: _glob_with_compression(f"{prefix}.{candidate}", directory)
        for candidate in _PLINK_COMPANION_SUFFIXES
        if format in (None, candidate)
    }
    return {candidate: names for candidate, names in by_format.items() if names}


def _find_missing_members(pattern: str, directory: Path) -> set[str]:
    """Return the absent files that match `pattern` and have left a companion or an index."""
    members = {
        name.removesuffix(suffix)
        for suffix in _INDEX_SUFFIXES
        for name in _glob(pattern + suffix, directory)
    }
    for format, companion_suffixes in _PLINK_COMPANION_SUFFIXES.items():
        stem_pattern, main_suffix, compression = pattern.rpartition(f".{format}")
        if main_suffix and compression in _OPTIONAL_COMPRESSION:
            members |= {
                name.rpartition(suffix)[0] + main_suffix + compression
                for suffix in companion_suffixes
                for name in _find_member_companions(stem_pattern, suffix, directory)
            }
    return {
        name
        for name in members
        if not any((directory / (name + ending)).exists() for ending in _OPTIONAL_COMPRESSION)
    }


def _find_member_companions(stem_pattern: str, suffix: str, directory: Path) -> list[str]:
    """Return the companions that match, except any sample file whose size is unique.

    The members of a pattern have the same samples, so that file is taken to be a list of samples
    or a table of traits.
    """
    names = _glob_with_compression(stem_pattern + suffix, directory)
    if suffix not in _SAMPLE_FILE_SUFFIXES:
        return names
    paths = {name: directory / name for name in names if (directory / name).is_file()}
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    size_counts = Counter(sizes.values())
    return [name for name, size in sizes.items() if size_counts[size] > 1]


def _glob_with_compression(pattern: str, directory: Path) -> list[str]:
    """Return the matches of `pattern`, and of its compressed forms where only those exist."""
    names: dict[str, str] = {}
    for compression in _OPTIONAL_COMPRESSION:
        for name in _glob(pattern + compression, directory):
            names.setdefault(name.removesuffix(compression), name)
    return list(names.values())


def _glob(pattern: str, directory: Path) -> list[str]:
    return glob.glob(pattern, root_dir=directory)  # noqa: PTH207
