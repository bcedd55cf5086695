"""The version of the storage format, and a checksum of the code that builds a catalog."""

import zlib
from functools import cache
from pathlib import Path

import warehouse.schema

FORMAT_VERSION = 1

SOURCE_ROOT = Path(__file__).parents[2]
# Besides the schema itself, the packages that determine a catalog's views and rows.
CATALOG_SOURCE_DIRECTORIES = (
    "warehouse/publishing",
    "warehouse/storage",
    "warehouse/workspace",
    "warehouse/common",
    "compute/genome",  # It normalises the build names in `studies.genome`.
)
_SOURCE_SUFFIXES = (".py", ".tsv")


@cache
def compute_schema_stamp() -> int:
    """Return a CRC-32 of the source files that determine a catalog's content.

    A catalog with a different stamp is rebuilt from its manifest; no analysis is run again. The
    files are read and not imported, because importing the schema would slow down every command.
    """
    directories = [Path(directory) for directory in warehouse.schema.__path__]
    directories += [SOURCE_ROOT / directory for directory in CATALOG_SOURCE_DIRECTORIES]
    stamp = 0
    for directory in directories:
        for path in _list_source_files(directory):
            stamp = zlib.crc32(path.read_bytes(), stamp)
    return stamp


def _list_source_files(directory: Path) -> list[Path]:
    """Return the source files in a directory and its subdirectories, in alphabetical order."""
    paths = []
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.suffix in _SOURCE_SUFFIXES:
            paths.append(path)
        elif path.is_dir():
            paths += _list_source_files(path)
    return paths
