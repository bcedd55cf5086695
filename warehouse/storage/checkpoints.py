"""A checksummed key-value store on disk, for finished chunks and small caches.

Checkpoints of analyses are kept in the private directory, because they may describe individuals.
"""

import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

from warehouse.common.files import write_atomically

_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class DirectoryCheckpointStore:
    """A `CheckpointStore` with one file per key. A file holds a CRC-32 and then the value.

    Attributes:
        directory: The directory of the files. The first `save` creates it.
    """

    directory: Path

    def load(self, key: str) -> bytes | None:
        """Return a stored value, or None if it is absent, empty or corrupt (after a power cut).

        Args:
            key: The key that was passed to `save`.
        """
        try:
            content = (self.directory / key).read_bytes()
        except FileNotFoundError:
            return None
        checksum, value = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return value if value and checksum == _compute_checksum(value) else None

    def save(self, key: str, value: bytes) -> None:
        """Store a value atomically.

        Args:
            key: A valid file name.
            value: The bytes to store.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        write_atomically(self.directory / key, _compute_checksum(value) + value)

    def clear(self) -> None:
        """Delete every stored value."""
        shutil.rmtree(self.directory, ignore_errors=True)


def _compute_checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(_CHECKSUM_BYTES)
