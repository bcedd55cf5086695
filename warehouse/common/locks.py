"""Inter-process locks, which the operating system releases if the holder dies."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from warehouse.common.errors import InterlociError
from warehouse.common.files import logger

LOCK_TIMEOUT_SECONDS = 24 * 3600
_LOCK_WARNING_SECONDS = 2
# Mount options of NFS, Lustre and SMB with which a lock excludes only processes of the same host.
_HOST_LOCAL_OPTIONS = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "nobrl"}
_HOST_FILE = "host"


@contextmanager
def hold_lock(path: Path, holder: str) -> Iterator[None]:
    """Wait for a lock, and hold it.

    Args:
        path: The lock file.
        holder: A description of the operation that may hold the lock, for a user who has to wait.

    Raises:
        InterlociError: If the lock is not acquired within `LOCK_TIMEOUT_SECONDS`, or if locks on
            this file system would not exclude another writer.
    """
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=_LOCK_WARNING_SECONDS)
    except Timeout:
        logger.warning("Waiting for %s to finish.", holder)
        try:
            lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
        except Timeout:
            raise InterlociError(
                f"Timed out after {LOCK_TIMEOUT_SECONDS:,} seconds waiting for {holder} to "
                "finish. Stop that process, and try again."
            ) from None
    try:
        _require_exclusion(path)
        yield
    finally:
        lock.release()


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Hold the lock file `path` if it is free, and yield whether it was."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        is_acquired = False
    else:
        is_acquired = True
    try:
        yield is_acquired
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    """Return whether the lock file `path` is currently held."""
    with try_lock(path) as is_acquired:
        return not is_acquired


def _require_exclusion(path: Path) -> None:
    """Raise `InterlociError` if another process could acquire `path`, which this one holds."""
    if not is_locked(path):
        raise InterlociError(
            f"File locks in {path.parent} do not exclude each other, so two refreshes could "
            "corrupt the workspace. Move it to a file system that supports `flock`."
        )
    option = _find_host_local_option(path.parent)
    if option is None:
        return
    host_path, host = path.with_name(_HOST_FILE), socket.gethostname()
    if not host_path.exists():
        host_path.write_text(host)
    elif (recorded_host := host_path.read_text()) != host:
        raise InterlociError(
            f"The workspace's file system is mounted with `{option}`, so its locks do not exclude "
            f"other hosts, and the host {recorded_host} writes to it. Run this there; or, once "
            f"that host has stopped, delete {host_path}."
        )


@cache
def _find_host_local_option(directory: Path) -> str | None:
    """Return the option in `_HOST_LOCAL_OPTIONS` that `directory` is mounted with, if any."""
    resolved = directory.resolve()
    options = {
        mount.mountpoint: mount.opts.split(",")
        for mount in psutil.disk_partitions(all=True)
        if resolved.is_relative_to(mount.mountpoint)
    }
    innermost_options = options[max(options, key=len)] if options else []
    return next((option for option in innermost_options if option in _HOST_LOCAL_OPTIONS), None)
