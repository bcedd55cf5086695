"""Random access to calls that are in several files, or in a format that can only be streamed."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from compute.calls import Calls
from compute.core.arrays import IntArray
from pipelines.readers.genotypes.base import CallReader


def concatenate_readers(parts: Sequence[tuple[int, CallReader]]) -> CallReader:
    """Return one reader over the concatenated rows of several.

    Args:
        parts: Pairs of a row count and the reader of those rows.
    """
    offsets = np.cumsum([0, *(row_count for row_count, _ in parts)])
    readers = [reader for _, reader in parts]

    def read_rows(rows: IntArray) -> Calls:
        part_indices = np.searchsorted(offsets, rows, side="right") - 1
        return read_grouped_rows(readers, part_indices, rows - offsets[part_indices])

    return read_rows


def read_grouped_rows(
    readers: Sequence[CallReader], reader_indices: np.ndarray, rows: IntArray
) -> Calls:
    """Read each row with its own reader, and return the calls in the order given.

    Args:
        readers: Each is called at most once.
        reader_indices: For each row, an index into `readers`.
        rows: The row indices that the readers take.
    """
    blocks = [
        readers[int(index)](rows[reader_indices == index]) for index in np.unique(reader_indices)
    ]
    if len(blocks) == 1:
        return blocks[0]
    # The blocks are grouped by reader, so the inverse permutation restores the requested order.
    grouped_order = np.argsort(reader_indices, kind="stable")
    return Calls.concatenate(blocks)[np.argsort(grouped_order)]


def spool_blocks(blocks: Iterable[Calls], scratch_directory: Path) -> CallReader:
    """Write packed blocks to a temporary file, so that memory does not grow with their number.

    Args:
        blocks: Consecutive blocks of variants.
        scratch_directory: The directory for the file. The caller deletes it.

    Returns:
        A reader of the rows of all blocks.
    """
    parts: list[tuple[int, CallReader]] = []
    with NamedTemporaryFile(dir=scratch_directory, delete=False) as file:
        for calls in blocks:
            if not len(calls):
                continue
            reader = partial(
                _read_spooled_rows, file.name, file.tell(), calls.packed.shape, calls.n_samples
            )
            parts.append((len(calls), reader))
            file.write(np.ascontiguousarray(calls.packed).data)
    return concatenate_readers(parts)


def _read_spooled_rows(
    path: str, byte_offset: int, shape: tuple[int, ...], sample_count: int, rows: IntArray
) -> Calls:
    packed = np.memmap(path, np.uint8, "r", byte_offset, shape)
    return Calls(np.asarray(packed[rows]), sample_count)
