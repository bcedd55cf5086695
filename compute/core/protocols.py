"""The interfaces through which a method runs chunks and saves checkpoints.

Other layers implement these protocols. Every implementation must be picklable, so that the same
method can run in this process or on a cluster worker.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

ChunkT = TypeVar("ChunkT")
ResultT = TypeVar("ResultT")


class Executor(Protocol):
    """Runs chunks of work, possibly in parallel."""

    def map(
        self, work: Callable[[ChunkT], ResultT], chunks: Iterable[ChunkT], *, chunk_bytes: int = 0
    ) -> Iterator[ResultT]:
        """Yield `work(chunk)` for each chunk, in the order of `chunks`.

        Args:
            work: The function to apply.
            chunks: One argument of `work` per call.
            chunk_bytes: The peak memory that one call needs, or 0 if it is negligible.
        """


class CheckpointStore(Protocol):
    """Stores the results of finished chunks, so that an interrupted method can resume."""

    def load(self, key: str) -> bytes | None:
        """Return a saved result, or None if there is no intact one.

        Args:
            key: The key that was passed to `save`.
        """

    def save(self, key: str, value: bytes) -> None:
        """Save the result of one chunk.

        Args:
            key: Identifies the chunk within one analysis.
            value: The pickled result.
        """
