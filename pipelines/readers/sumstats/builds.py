"""The evidence for a file's genome build, in order of precedence.

A file's `build` option comes first, and then what its content states. Without either, its name
gives the build only if the study states none. A name that plainly contradicts the study's build
leaves two readings, so it is returned for the caller to refuse.
"""

import re
from collections.abc import Iterable

from compute.genome.species import (
    detect_builds,
    get_stated_build,
    infer_species,
    normalize_build_name,
)
from pipelines.readers.files import InputFile

# As in GENCODE's "the human genome (GRCh38), mapped to GRCh37", or a chain's `hg38ToHg19`.
_LIFTOVER_TARGET = re.compile(
    r"(?i:\b(?:mapped|lift\w*|converted)\b.*?\bto\s+)(\S+)|(?<=\d)To([A-Z][A-Za-z]+\d+)"
)
_LIFTED_NAME = re.compile(r"lift|\d[_.-]?to[_.-]?[a-z]*\d", re.IGNORECASE)


def select_build_evidence(
    file: InputFile | None, statements: Iterable[str], stated_build: str | None
) -> str:
    """Return the text that decides a file's build, or "" if there is none.

    Args:
        file: The file, or None if its name must not count.
        statements: Texts from its content, such as its header, in order of precedence.
        stated_build: The genome label that the file is otherwise taken to have.
    """
    for text in statements:
        targets = [match[1] or match[2] for match in _LIFTOVER_TARGET.finditer(text)]
        for candidate in (*reversed(targets), text):
            if detect_builds(candidate):
                return candidate
    if file is None:
        return ""
    name = file.path.name
    if get_stated_build(stated_build) is None and infer_species(stated_build) is None:
        return name
    # `b37` in a mouse study is no build, and a lifted file often keeps its old name.
    is_same_species = infer_species(name) is infer_species(stated_build)
    return name if is_same_species and not _LIFTED_NAME.search(name) else ""


def describe_ignored_name(file: InputFile, build: str | None) -> list[str]:
    """Return a note if a file's name suggests only other builds than the one it is read on.

    Args:
        file: The file.
        build: The genome label that it is read on.
    """
    named_builds, stated_build = detect_builds(file.path.name), get_stated_build(build)
    if not named_builds or not stated_build or normalize_build_name(stated_build) in named_builds:
        return []
    return [
        f"Its name suggests {' or '.join(sorted(named_builds))}, but it is read on the stated "
        f"build, {stated_build}. If the name is right, set the file's `build`."
    ]
