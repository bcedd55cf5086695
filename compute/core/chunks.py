"""Chunked execution: parallel, resumable, and with results that do not depend on scheduling."""

import os
import pickle
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from compute.core.digests import digest_values
from compute.core.protocols import CheckpointStore, ChunkT, Executor, ResultT


def count_available_cores() -> int:
    """Return the number of cores that this process may use, which a batch scheduler can limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class ThreadExecutor:
    """An executor for kernels that release the GIL.

    Attributes:
        workers: The maximum number of threads, including those of BLAS.
        memory_bytes: The memory budget shared by the chunks that run at the same time.
    """

    workers: int = field(default_factory=count_available_cores)
    memory_bytes: int = 4 << 30

    def map(
        self, work: Callable[[ChunkT], ResultT], chunks: Iterable[ChunkT], *, chunk_bytes: int = 0
    ) -> Iterator[ResultT]:
        """Yield `work(chunk)` for each chunk in order, buffering about two results per thread.

        Args:
            work: The function to apply.
            chunks: One argument of `work` per call. It is consumed lazily.
            chunk_bytes: The peak memory that one call needs, which can reduce the thread count.
        """
        chunk_count = len(chunks) if isinstance(chunks, Sized) else self.workers
        max_chunks_in_memory = self.memory_bytes // max(chunk_bytes, 1)
        thread_count = max(1, min(self.workers, chunk_count, max_chunks_in_memory))
        with threadpool_limits(self.workers // thread_count):  # BLAS gets the remaining cores
            if thread_count == 1:
                yield from map(work, chunks)
                return
            pool = ThreadPoolExecutor(thread_count)
            pending: deque[Future[ResultT]] = deque()
            try:
                for chunk in chunks:
                    pending.append(pool.submit(work, chunk))
                    if len(pending) > 2 * thread_count:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Runner:
    """Runs a method's chunks. The default uses every core and saves no checkpoints.

    Attributes:
        executor: Runs the chunks, on threads or on a cluster.
        checkpoints: Where the results of finished chunks are saved, if anywhere.
        on_progress: Called after each chunk with the finished and the total number of chunks.
        threads: The number of threads for work that must stay in this process.
        device: The `compute.device` setting: `networks`, `auto`, `cpu` or `cuda`.
        shared_results: Where `run_shared` saves results for other analyses, if anywhere.
    """

    executor: Executor = field(default_factory=ThreadExecutor)
    checkpoints: CheckpointStore | None = None
    on_progress: Callable[[int, int], None] | None = None
    threads: int = field(default_factory=count_available_cores)
    device: str = "cpu"
    shared_results: CheckpointStore | None = None

    def map(
        self,
        stage: str,
        work: Callable[[ChunkT], ResultT],
        chunks: Sequence[ChunkT],
        *,
        chunk_bytes: int = 0,
    ) -> Iterator[ResultT]:
        """Yield `work(chunk)` for each chunk in order, with checkpoints and progress reports.

        Args:
            stage: The prefix of the checkpoint keys. It must be unique within an analysis.
            work: A picklable function that returns everything it computes.
            chunks: One argument of `work` per call.
            chunk_bytes: The peak memory that one call needs, or 0 if it is negligible.
        """
        run_chunk = partial(_load_or_compute, self.checkpoints, stage, work)
        results = self.executor.map(run_chunk, list(enumerate(chunks)), chunk_bytes=chunk_bytes)
        for finished_count, result in enumerate(results, start=1):
            if self.on_progress:
                self.on_progress(finished_count, len(chunks))
            yield result

    def map_stream(
        self, work: Callable[[ChunkT], ResultT], chunks: Iterable[ChunkT]
    ) -> Iterator[ResultT]:
        """Yield `work(chunk)` in order, on local threads and without checkpoints or progress.

        Args:
            work: The function to apply. It need not be picklable.
            chunks: Data that exists only in this process, such as the batches of an open file.
        """
        return self.with_local_executor().executor.map(work, chunks)

    def run_once(self, stage: str, work: Callable[[], ResultT]) -> ResultT:
        """Return the checkpointed result of one call, computing it if necessary.

        Args:
            stage: The prefix of the checkpoint key. It must be unique within an analysis.
            work: Runs in this process, so it may itself call `map`.
        """
        return _load_or_compute(self.checkpoints, stage, lambda _: work(), (0, None))

    def run_shared(self, work: Callable[[], ResultT], *inputs: object) -> ResultT:
        """Return the result of one call, reusing that of any analysis with the same inputs.

        Args:
            work: Runs in this process.
            *inputs: A name for the computation, and every array and scalar that decides its result.
        """
        if self.shared_results is None:
            return work()
        key = digest_values(*inputs)
        return _load_or_compute(self.shared_results, key, lambda _: work(), (0, None))

    def with_local_executor(self) -> "Runner":
        """Return a runner whose chunks run on threads of this process."""
        if isinstance(self.executor, ThreadExecutor):
            return self
        return replace(self, executor=ThreadExecutor(self.threads))

    def without_checkpoints(self) -> "Runner":
        """Return a runner for results that are faster to recompute than to save."""
        return replace(self, checkpoints=None)


def _load_or_compute(
    checkpoints: CheckpointStore | None,
    stage: str,
    work: Callable[[ChunkT], ResultT],
    indexed_chunk: tuple[int, ChunkT],
) -> ResultT:
    """Return a chunk's saved result, or else compute and save it."""
    chunk_index, chunk = indexed_chunk
    if checkpoints is None:
        return work(chunk)
    key = f"{stage}-{chunk_index}"
    saved = checkpoints.load(key)
    if saved is not None:
        return pickle.loads(saved)
    result = work(chunk)
    checkpoints.save(key, pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
    return result


def create_chunk_rng(seed: int, stage: str, chunk: int = 0) -> np.random.Generator:
    """Create a chunk's random generator, which does not depend on where or when the chunk runs.

    Args:
        seed: The study's seed.
        stage: Separates the streams of different steps. Changing it changes the results.
        chunk: The index of the chunk within the stage.
    """
    return np.random.default_rng([seed, zlib.crc32(stage.encode()), chunk])
