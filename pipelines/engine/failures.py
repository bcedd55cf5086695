"""Describe the errors of a refresh, for the warehouse and for the owner."""

import os
import traceback

from compute.core.errors import UntestableError
from warehouse.common.errors import InterlociError, is_disk_full, is_out_of_memory

OUT_OF_MEMORY_MESSAGE = (
    "There is not enough memory. Free some, or lower `compute.threads`, and refresh again; "
    "finished chunks are kept."
)


def format_public_error(error: BaseException) -> str:
    """Return the publishable text of `error`. An unexpected error could quote a sample's data."""
    if isinstance(error, InterlociError):
        return error.message
    if isinstance(error, UntestableError):
        return str(error)
    if is_disk_full(error):
        return "The disk is full. Free some space and refresh again; nothing published was lost."
    if is_out_of_memory(error):
        return OUT_OF_MEMORY_MESSAGE
    if isinstance(error, OSError) and error.errno:
        return f"A file could not be read or written: {os.strerror(error.errno)}."
    return f"An unexpected {type(error).__name__}. The terminal and Dagster's log have the details."


def format_private_error(error: BaseException) -> str:
    """Return the text of `error` for the terminal and Dagster's log; a traceback if it is a bug."""
    if isinstance(error, InterlociError | UntestableError):
        return str(error)
    if is_disk_full(error) or is_out_of_memory(error):
        return format_public_error(error)
    if isinstance(error, OSError) and error.errno:
        return f"{format_public_error(error)} {error.filename or ''}".strip()
    return "".join(traceback.format_exception(error))
