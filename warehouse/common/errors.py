"""The exception type for errors that are reported to the user without a traceback."""

import errno
import os


class InterlociError(Exception):
    """An error that the user can correct, reported without a traceback.

    `str(error)` includes the private details. Only the terminal and Dagster's log show it.

    Attributes:
        message: The public text, which may be published in the warehouse.
    """

    def __init__(self, message: str, private: str = "", *, full_text: str = "") -> None:
        """Create an error with a public message and optional private details.

        Args:
            message: The public text. It may hold counts, but never a sample's ID or value.
            private: Details that may identify samples, appended to `message` in `str(error)`.
            full_text: The exact value of `str(error)`, if it is not `message` and then `private`.
        """
        super().__init__(full_text or f"{message} {private}".strip())
        self.message = message

    def redact_column_name(self, column: str) -> "InterlociError":
        """Return a copy of this error whose public message omits a column name.

        Args:
            column: The name to omit. In a transposed table, a column name is a sample ID.
        """
        message = self.message.replace(f"column `{column}`", "a column")
        message = message.replace(f"{{{column}:", "{NAME:").replace(f"[{column}]", "[NAME]")
        return InterlociError(message, full_text=str(self))

    @staticmethod
    def raise_all(errors: list["InterlociError"], limit: int = 20) -> None:
        """Raise one error that lists all of `errors`, or return if there are none.

        Args:
            errors: The errors to report, one per line. Repeated public messages appear once.
            limit: The maximum number of errors to list. The rest are only counted.
        """
        if not errors:
            return
        public_lines = list(dict.fromkeys(error.message for error in errors[:limit]))
        full_lines = [str(error) for error in errors[:limit]]
        if len(errors) > limit:
            summary = f"There are {len(errors) - limit:,} more."
            public_lines.append(summary)
            full_lines.append(summary)
        raise InterlociError("\n".join(public_lines), full_text="\n".join(full_lines))


class TransientError(InterlociError):
    """An error of the machine or the cluster, and not of an analysis or its inputs."""


def is_transient(error: BaseException) -> bool:
    """Return whether an exception comes from the machine, so that finished work is still valid.

    A full disk does not count, because deleting checkpoints is what frees space for publishing.

    Args:
        error: An exception of any type.
    """
    if isinstance(error, InterlociError):
        return isinstance(error, TransientError)
    # The names are those of DuckDB's and torch's errors, which are too slow to import here.
    is_io_error = isinstance(error, OSError) or type(error).__name__ == "IOException"
    is_gpu_error = type(error).__name__ == "AcceleratorError"
    return (is_io_error or is_gpu_error or is_out_of_memory(error)) and not is_disk_full(error)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an exception reports that memory ran out, on the host or on a GPU.

    The message text is matched because DuckDB and torch do not raise `MemoryError`.

    Args:
        error: An exception of any type.
    """
    messages = ("out of memory", "allocate memory", "bad_alloc", "can't start new thread")
    if isinstance(error, InterlociError):
        return False
    text = str(error).lower()
    return isinstance(error, MemoryError) or any(message in text for message in messages)


def is_disk_full(error: BaseException) -> bool:
    """Return whether an exception reports a full disk or an exceeded quota.

    The message text is matched because Arrow, DuckDB and SQLite each raise their own exception
    type, and SQLite has two different messages.

    Args:
        error: An exception of any type.
    """
    messages = (
        os.strerror(errno.ENOSPC),
        os.strerror(errno.EDQUOT),
        "disk is full",
        "disk I/O error",
    )
    return any(message in str(error) for message in messages)
