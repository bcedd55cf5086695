"""DuckDB helpers: the offline configuration, and quoting for SQL that cannot take parameters."""

import glob
from pathlib import Path
from typing import Any

# Only the Parquet, JSON and ICU extensions are built in, and no other may be downloaded.
OFFLINE_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def quote_literal(text: str) -> str:
    """Return a string as an SQL string literal.

    Args:
        text: Any string.
    """
    return "'" + text.replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    """Return a name as a quoted SQL identifier.

    Args:
        name: A column or table name, without a schema.
    """
    return '"' + name.replace('"', '""') + '"'


def escape_glob(path: Path) -> str:
    """Escape a path for DuckDB's file readers, which treat every path as a glob pattern.

    Args:
        path: The one file to match.
    """
    return glob.escape(str(path))
