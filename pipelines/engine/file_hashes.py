"""Content hashes of input files."""

import hashlib
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pipelines.engine.code_digest import compute_digest
from pipelines.readers.files import InputFile
from warehouse.storage.checkpoints import DirectoryCheckpointStore
from warehouse.workspace.layout import Workspace

UNREADABLE = "unreadable"
# A younger file's hash is not cached: it could change again within one tick of a coarse clock.
_MIN_CACHED_AGE_NS = 2 * 10**9
# After each read and each update, a thread can wait 5 ms for the GIL, so they must be few.
_READ_BYTES = 64 << 20


class FileHasher:
    """Computes the SHA-256 of files, and caches it while their size and times stay the same."""

    def __init__(self, workspace: Workspace) -> None:
        workspace.secure_state_directory()
        self._cache = DirectoryCheckpointStore(workspace.state_directory / "hashes")

    def hash_file(self, file: InputFile, *, max_bytes: float = float("inf")) -> str:
        """Return a string that changes whenever an input does, or `UNREADABLE`.

        Args:
            file: The input. A directory of images or a pattern of scans has too many files to
                read, so their sizes and times are hashed instead.
            max_bytes: A larger file is not read. Unless its hash is cached, its size and times
                are returned instead.
        """
        try:
            if file.members is not None or file.path.is_dir():
                return _hash_listing(file.members or {p.name: p for p in file.path.glob("*")})
            return self._hash_content(file.path, max_bytes)
        except OSError:
            return UNREADABLE  # the reader reports the cause

    def count_unread_bytes(self, file: InputFile) -> int:
        """Return the size of `file` if `hash_file` would read it and cache the hash, or else 0."""
        with suppress(OSError):
            if file.members is None and file.path.is_file():
                status = file.path.stat()
                if _is_cacheable(status) and not self._load_hash(file.path, format_stamp(status)):
                    return status.st_size
        return 0

    def _load_hash(self, path: Path, stamp: str) -> str | None:
        cached = (self._cache.load(_get_cache_key(path)) or b"").decode()
        return cached.removeprefix(stamp) if cached.startswith(stamp) else None

    def _hash_content(self, path: Path, max_bytes: float) -> str:
        status = path.stat()
        stamp = format_stamp(status)
        if cached_hash := self._load_hash(path, stamp):
            return cached_hash
        if not path.is_file():
            return UNREADABLE
        if status.st_size > max_bytes:
            return stamp
        content_hash = _compute_sha256(path, status.st_size)
        if format_stamp(path.stat()) == stamp and _is_cacheable(status):
            with suppress(OSError):  # a full disk must not stop `interloci status`
                self._cache.save(_get_cache_key(path), (stamp + content_hash).encode())
        return content_hash


def _get_cache_key(path: Path) -> str:
    return compute_digest(str(path.resolve()))


def _is_cacheable(status: os.stat_result) -> bool:
    return time.time_ns() - status.st_ctime_ns > _MIN_CACHED_AGE_NS


def _compute_sha256(path: Path, size: int) -> str:
    digest, buffer = hashlib.sha256(), memoryview(bytearray(min(size + 1, _READ_BYTES)))
    with path.open("rb") as stream:
        while byte_count := stream.readinto(buffer):
            digest.update(buffer[:byte_count])
    return digest.hexdigest()


def _hash_listing(members: Mapping[str, Path]) -> str:
    statuses = {name: path.stat() for name, path in members.items()}
    return compute_digest(
        sorted((name, status.st_size, status.st_mtime_ns) for name, status in statuses.items())
    )


def format_stamp(status: os.stat_result) -> str:
    """Return the size and times in a file's `status`, which change whenever the file does."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
