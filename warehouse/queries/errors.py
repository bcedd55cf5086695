"""Translate the errors of a query that reads a damaged store."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from warehouse.common.errors import InterlociError


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Raise `InterlociError`, with the remedy, if a query cannot read a stored file."""
    try:
        yield
    except (duckdb.IOException, duckdb.InvalidInputException):
        raise InterlociError(
            "A stored file is missing or damaged. Run `interloci check` and refresh to rebuild it."
        ) from None
