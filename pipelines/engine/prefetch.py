"""Hash large new inputs in parallel, while a command does the rest of its start-up."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.pool import ThreadPool

from pipelines.engine.file_hashes import FileHasher
from pipelines.engine.study import load_study
from pipelines.framework.settings import iter_input_files
from pipelines.readers.files import InputFile
from warehouse.common.errors import InterlociError
from warehouse.workspace.layout import Workspace

_MIN_PREFETCHED_BYTES = 16 << 20


def prefetch_hashes(
    workspace: Workspace, keys: Iterable[str], prepare_run: Callable[[], object]
) -> None:
    """Cache the hashes of the large inputs that are new or modified, so that planning has them.

    Args:
        workspace: The workspace.
        keys: The studies that are about to be planned.
        prepare_run: Called while the files are read, if there are any, since a run will follow.
    """
    hasher = FileHasher(workspace)
    files = {file.path: file for file in _iter_study_inputs(workspace, keys)}
    pending = [
        file for file in files.values() if hasher.count_unread_bytes(file) >= _MIN_PREFETCHED_BYTES
    ]
    if pending:
        # Unlike an executor, this pool does not wait for its threads after Ctrl-C.
        with ThreadPool(workspace.settings.compute.thread_count) as pool:
            hashing = pool.map_async(hasher.hash_file, pending, chunksize=1)
            prepare_run()
            hashing.get()


def _iter_study_inputs(workspace: Workspace, keys: Iterable[str]) -> Iterator[InputFile]:
    for key in keys:
        with suppress(InterlociError):  # planning reports an invalid study file
            study = load_study(workspace, key)
            yield from iter_input_files(list(study.settings.values()), study.directory)
