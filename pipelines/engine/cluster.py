"""Run chunks on a Dask cluster.

Workers open the genotype store and the checkpoints themselves, so they need the workspace at the
same path.
"""

import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from compute.core.chunks import ThreadExecutor
from compute.core.protocols import ChunkT, Executor, ResultT
from pipelines.engine.code_digest import compute_code_digest
from pipelines.engine.cross_study_plan import COMPARISONS
from pipelines.engine.registry import ANALYSES
from warehouse.common.errors import TransientError
from warehouse.workspace.layout import SETTINGS_FILE, Workspace

# dask-jobqueue's other classes are named in capitals, as `SLURMCluster` is.
_CLUSTER_CLASS_NAMES = {"htcondor": "HTCondorCluster", "moab": "MoabCluster"}
_CONNECT_TIMEOUT_SECONDS = 20
_POLL_SECONDS = 5
_DEFAULT_THREAD_COUNT = 4  # assumed of a cluster whose workers have not yet joined
_DEFAULT_HTCONDOR_DISK = "10GB"  # HTCondor refuses a job without a disk request
_RESUME_ADVICE = "Finished chunks are kept, and the next refresh goes on from them."


class ClusterError(TransientError):
    """A failure of the cluster rather than of the analysis, so checkpoints are kept."""


@contextmanager
def open_executor(workspace: Workspace) -> Iterator[Executor]:
    """Yield the executor that `workspace`'s settings ask for: Dask, or else local threads."""
    settings = workspace.settings.compute
    with ExitStack() as stack:
        if settings.dask or settings.cluster:
            yield DaskExecutor(workspace, stack)
        else:
            yield ThreadExecutor(settings.thread_count)


class DaskExecutor:
    """An `Executor` on Dask. It connects when it first has work, and `stack` disconnects it."""

    def __init__(self, workspace: Workspace, stack: ExitStack) -> None:
        self._workspace, self._settings, self._stack = workspace, workspace.settings.compute, stack

    def map(
        self, work: Callable[[ChunkT], ResultT], chunks: Iterable[ChunkT], *, chunk_bytes: int = 0
    ) -> Iterator[ResultT]:
        """Yield `work(chunk)` for each of `chunks`, in order. Workers ignore `chunk_bytes`.

        The scheduler holds the pickled `work`, so losing a worker loses only its running chunks.
        """
        import cloudpickle
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError

        client, futures = self._client, deque[Any]()
        try:
            with warnings.catch_warnings(action="ignore"):  # Dask warns that the payload is large
                payload = client.submit(bytes, cloudpickle.dumps(work), key=f"work-{uuid.uuid4()}")
            max_pending = 2 * max(sum(client.nthreads().values()), self._count_planned_threads())
            for chunk in chunks:
                arguments = (payload, cloudpickle.dumps(chunk), _get_code_version())
                futures.append(client.submit(_run_chunk, *arguments, pure=False))
                if len(futures) > max_pending:
                    yield self._wait_for_result(futures.popleft())
            while futures:
                yield self._wait_for_result(futures.popleft())
        except KilledWorker:
            raise ClusterError(
                f"A chunk kept killing its worker. Give each more memory. {_RESUME_ADVICE}"
            ) from None
        except (FutureCancelledError, CommClosedError):
            raise ClusterError(f"Dask's scheduler was lost. {_RESUME_ADVICE}") from None
        finally:
            for future in futures:
                future.release()

    @cached_property
    def _client(self) -> Any:
        from distributed import Client  # slow to import

        try:
            scheduler = self._settings.dask or self._start_batch_cluster()
            client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise ClusterError(
                f"{SETTINGS_FILE}: the Dask cluster cannot be reached.", str(error)
            ) from None
        return self._stack.enter_context(client)

    def _start_batch_cluster(self) -> Any:
        """Submit the workers' jobs. Nodes talk over TLS, with keys that only this user can read."""
        import dask
        import dask_jobqueue

        settings = self._settings.cluster
        assert settings
        key_directory = self._workspace.private_directory / "tmp"
        key_directory.mkdir(exist_ok=True)
        class_name = _CLUSTER_CLASS_NAMES.get(settings.kind, f"{settings.kind.upper()}Cluster")
        options = settings.model_dump(exclude={"kind", "jobs"}, exclude_none=True)
        if settings.kind == "htcondor":
            configured_disk = dask.config.get("jobqueue.htcondor.disk", None)
            options.setdefault("disk", configured_disk or _DEFAULT_HTCONDOR_DISK)
        cluster = getattr(dask_jobqueue, class_name)(
            **options,
            processes=1,
            security=True,
            shared_temp_directory=str(key_directory),
            log_directory=str(self._workspace.state_directory / "jobs"),
            scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )
        self._stack.enter_context(cluster).scale(jobs=settings.jobs)
        # With equal bounds, this only replaces a job that reaches its walltime or is preempted.
        cluster.adapt(minimum_jobs=settings.jobs, maximum_jobs=settings.jobs)
        return cluster

    def _count_planned_threads(self) -> int:
        settings = self._settings.cluster
        return settings.jobs * settings.cores if settings else _DEFAULT_THREAD_COUNT

    def _wait_for_result(self, future: Any) -> Any:
        """Return a future's result, unless the cluster has no worker for `wait_seconds`."""
        timeout, worker_last_seen = self._settings.wait_seconds, time.monotonic()
        while True:
            try:
                return future.result(min(_POLL_SECONDS, timeout))
            except TimeoutError:
                if future.status == "error":  # the chunk raised it, as a network disk can
                    raise
                if self._client.nthreads():
                    worker_last_seen = time.monotonic()
                elif time.monotonic() - worker_last_seen >= timeout:
                    raise ClusterError(
                        f"The Dask cluster has no worker after `compute.wait_seconds` "
                        f"({timeout:g} s). {_RESUME_ADVICE}"
                    ) from None


@cache
def _get_code_version() -> str:
    """Return a digest of all the code that a worker could run."""
    entry_points = [analysis.run for analysis in ANALYSES.values()]
    return compute_code_digest(entry_points + [comparison.run for comparison in COMPARISONS])


@lru_cache(maxsize=1)
def _load_work(pickled_work: bytes, code_version: str) -> Callable[[Any], Any]:
    if code_version != _get_code_version():
        raise ClusterError("A Dask worker has another version of Interloci. Restart it with this.")
    work = pickle.loads(pickled_work)
    threadpool_limits(1)  # each of the worker's threads already has a chunk
    return work


def _run_chunk(pickled_work: bytes, pickled_chunk: bytes, code_version: str) -> Any:
    return _load_work(pickled_work, code_version)(pickle.loads(pickled_chunk))
