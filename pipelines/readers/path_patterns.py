"""Paths with a placeholder, such as `scans/{trait}.gz`, which name one file per value."""

import glob
import re
from pathlib import Path


def match_path_pattern(pattern: Path, placeholder: str) -> dict[str, Path]:
    """Return the existing paths that match a pattern, by the text that its placeholder stands for.

    Args:
        pattern: A path in which every character but the placeholder is literal.
        placeholder: Stands for any text without a slash, and for the same text if it is repeated.
    """
    literal_parts = str(pattern).split(placeholder)
    prefix, *later_parts = map(re.escape, literal_parts)
    expression = re.compile(prefix + "([^/]+)" + r"(?:\1)".join(later_parts))
    paths = sorted(glob.glob("*".join(map(glob.escape, literal_parts))))  # noqa: PTH207
    return {match[1]: Path(path) for path in paths if (match := expression.fullmatch(path))}
