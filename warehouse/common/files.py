"""Crash-safe file operations: atomic replacement, fsync, checksums and deletion."""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from isal import isal_zlib

READ_ONLY_MODE = 0o444
_CHECKSUM_BLOCK_BYTES = 1 << 22
_SYNC_INTERVAL_SECONDS = 0.1

logger = logging.getLogger("interloci")


def sync_to_disk(*paths: Path) -> None:
    """Flush files or directories to disk with `fsync`.

    Args:
        *paths: The files or directories, in the order in which to flush them.
    """
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def sync_in_background(path: Path) -> Iterator[None]:
    """Flush the growing file `path` repeatedly, so that the disk works while it is written."""
    is_written = Event()

    def sync_until_written() -> None:
        while not is_written.wait(_SYNC_INTERVAL_SECONDS):
            sync_to_disk(path)

    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(sync_until_written)
        try:
            yield
        finally:
            is_written.set()
        syncing.result()  # the system reports a failed write to one `fsync` only


def compute_checksum(path: Path) -> int:
    """Return a file's CRC-32, which can be computed as fast as a disk delivers the bytes.

    Args:
        path: The file to read.
    """
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_CHECKSUM_BLOCK_BYTES):
            checksum = isal_zlib.crc32(block, checksum)
    return checksum


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the `with` block succeeds.

    Args:
        path: The file to create or replace. It is unchanged if the block raises.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that readers see either the old content or all of the new content.

    Args:
        path: The file to create or replace.
        content: The new content.
    """
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def delete_directory(directory: Path) -> bool:
    """Delete as much of a directory as possible, and return whether it is gone.

    On NFS, a file that a process has open remains as `.nfsXXXX` until that process closes it.

    Args:
        directory: The directory to delete. A path that is not a directory is ignored.
    """
    shutil.rmtree(directory, ignore_errors=True)
    return not directory.is_dir()
