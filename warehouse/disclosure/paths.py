"""Remove the directories of input files from published text, since they can name people."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

_TOKEN_START = r"(?<![^\s`'\"(\[=,])"
# The directories of any path that starts at a root, or that ends in a file extension.
_ANY_DIRECTORY = (
    r"(?:~|\.{1,2})?/(?:[^\s/`'\"]+/)*(?=[^\s/])"
    r"|(?:[^\s/:`'\"(\[=,]+/)+(?=[^\s/]*\.[A-Za-z]\w{1,7}\b)"
)


class PathRedactor:
    """Shortens the paths in text to their file names."""

    def __init__(self, labels: Iterable[str]) -> None:
        """Prepare for text that may hold `labels`, the input paths as a study file writes them."""
        directories = {label.rpartition("/")[0] for label in labels} - {""}
        known = [re.escape(f"{name}/") for name in sorted(directories, key=len, reverse=True)]
        self._pattern = re.compile(f"{_TOKEN_START}(?:{'|'.join([*known, _ANY_DIRECTORY])})+")

    def redact_value(self, value: Any) -> Any:
        """Return a copy of the JSON-like `value`, in which no string holds a directory."""
        if isinstance(value, str):
            return self._pattern.sub("", value) if "/" in value else value
        if isinstance(value, dict):
            return {key: self.redact_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact_value(item) for item in value]
        return value


def shorten_labels(hashes: dict[str, str]) -> dict[str, str]:
    """Key `hashes` by file name instead of by path. Repeats of a name are numbered."""
    shortened: dict[str, str] = {}
    name_counts: dict[str, int] = {}
    for label, digest in hashes.items():
        unique_name = name = PurePosixPath(label).name
        while unique_name in shortened:
            name_counts[name] = name_counts.get(name, 1) + 1
            unique_name = f"{name} ({name_counts[name]})"
        shortened[unique_name] = digest
    return shortened
