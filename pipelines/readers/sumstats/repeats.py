"""Deduplication of a file's variants on disk, with only a hash of each ID in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from compute.core.arrays import BoolArray, ByteArray, IntArray
from compute.core.compiled import kernel
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from pipelines.readers.variants import make_positional_ids, replace_column

DUPLICATE_REASON = "it repeats another row"
CONFLICT_REASON = "another row has the same variant and other results"

HashArray = NDArray[np.uint64]

_IDENTITY_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele"]
# A few decreases of position, as between chromosomes, do not slow lookups by position.
_ROWS_PER_TOLERATED_DECREASE = 20_000
_FNV_OFFSET_BASIS = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)


@kernel
def _compute_fnv1a_hashes(text: ByteArray, offsets: NDArray[np.int32]) -> HashArray:
    """Return the 64-bit FNV-1a hash of each string `text[offsets[i] : offsets[i + 1]]`."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        value = _FNV_OFFSET_BASIS
        for byte in text[offsets[row] : offsets[row + 1]]:
            value = (value ^ np.uint64(byte)) * _FNV_PRIME
        hashes[row] = value
    return hashes


def _hash_strings(strings: pa.Array) -> HashArray:
    _, offset_buffer, text_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    return _compute_fnv1a_hashes(np.frombuffer(text_buffer, np.uint8), offsets)


def _is_in_sorted(values: HashArray, sorted_values: HashArray) -> BoolArray:
    return np.take(sorted_values, np.searchsorted(sorted_values, values), mode="clip") == values


class DeduplicatingSpool:
    """A file's cleaned rows, stored on disk so that each variant can get one row and a unique ID.

    Only the candidates, which are the rows whose ID has a repeated hash, are compared.

    Attributes:
        is_position_sorted: Whether the rows are sorted well enough for fast lookups by position.
    """

    def __init__(self, tables: Iterable[pa.Table], path: Path) -> None:
        """Write the rows to disk, and find the candidates.

        Args:
            tables: The cleaned rows, in the file's order.
            path: The temporary file to write.
        """
        self._path = path
        hashes, decrease_count = _write_rows(tables, path)
        self._sorted_hashes = np.sort(hashes)
        is_repeat = self._sorted_hashes[1:] == self._sorted_hashes[:-1]
        is_candidate = pc.is_in(hashes, pa.array(self._sorted_hashes[1:][is_repeat]))
        self._candidate_rows = pc.indices_nonzero(is_candidate).to_numpy().astype(int)
        self.is_position_sorted = decrease_count <= len(hashes) // _ROWS_PER_TOLERATED_DECREASE

    def iter_deduplicated(self, rejected: Counter[str]) -> Iterator[pa.Table]:
        """Yield the rows that remain, in the file's order and with unique IDs.

        Of identical rows, the first remains. Rows that have the same variant and different
        results are all dropped. Different variants that share an ID get positional IDs.

        Args:
            rejected: Updated with the number of dropped rows, by reason.
        """
        resolved_ids = self._resolve_candidates(rejected).astype(object)
        new_ids = pa.array(resolved_ids, pa.string(), from_pandas=True)
        for batch, candidate_slice, batch_rows in self._iter_batches():
            table = pa.Table.from_batches([batch])
            if len(batch_rows):
                # Index into the old IDs followed by the new ones, so that candidates take the new.
                source_indices = np.arange(len(batch))
                source_indices[batch_rows] = len(batch) + np.arange(len(batch_rows))
                old_and_new_ids = pa.concat_arrays([batch["variant"], new_ids[candidate_slice]])
                ids = old_and_new_ids.take(source_indices)
                table = replace_column(table, "variant", ids)
                if ids.null_count:
                    table = table.filter(ids.is_valid())
            yield table

    def _iter_batches(self) -> Iterator[tuple[pa.RecordBatch, slice, IntArray]]:
        """Yield each batch, its slice of the candidates, and their row indices within it."""
        with pa.OSFile(str(self._path)) as file:
            offset = 0
            for batch in pa.ipc.open_stream(file):
                bounds = np.searchsorted(self._candidate_rows, [offset, offset + len(batch)])
                candidate_slice = slice(*bounds)
                yield batch, candidate_slice, self._candidate_rows[candidate_slice] - offset
                offset += len(batch)

    def _resolve_candidates(self, rejected: Counter[str]) -> pd.Series:
        """Return each candidate's final ID, or NaN if it is dropped, indexed by row."""
        if not len(self._candidate_rows):
            return pd.Series([], dtype="str")
        table = pa.Table.from_batches(
            batch.take(batch_rows) for batch, _, batch_rows in self._iter_batches()
        )
        candidates = table.to_pandas().set_axis(self._candidate_rows)
        candidates["positional_id"] = make_positional_ids(table).to_pandas().to_numpy()
        retained_rows = _drop_duplicates_and_conflicts(candidates, rejected)
        return self._make_unique_ids(retained_rows).reindex(candidates.index)

    def _make_unique_ids(self, rows: pd.DataFrame) -> pd.Series:
        original_ids, positional_ids = rows["variant"], rows["positional_id"]
        # An unplaced variant keeps its ID in place of the `0:0` before its alleles.
        allele_suffixes = positional_ids.str[len(f"{UNPLACED_CHROMOSOME}:0") :]
        replacements = positional_ids.mask(
            rows["chrom"] == UNPLACED_CHROMOSOME, original_ids + allele_suffixes
        )
        ids = original_ids.mask(original_ids.duplicated(keep=False), replacements)
        # A positional ID can equal the original ID of another row.
        id_hashes = _hash_strings(pa.array(ids.tolist(), pa.string()))
        is_taken = _is_in_sorted(id_hashes, self._sorted_hashes)
        collides = (ids != original_ids) & (is_taken | ids.duplicated(keep=False))
        return ids.mask(collides, ids + "#" + original_ids)


def _write_rows(tables: Iterable[pa.Table], path: Path) -> tuple[HashArray, int]:
    """Write an Arrow stream. Return each ID's hash, and how often the position decreases."""
    writer = None
    hash_blocks = [np.zeros(0, np.uint64)]
    decrease_count = 0
    previous_position = np.zeros(1, np.int64)
    for table in tables:
        for batch in table.to_batches():
            if not len(batch):
                continue
            writer = writer or pa.ipc.new_stream(path, batch.schema)
            writer.write_batch(batch)
            hash_blocks.append(_hash_strings(batch["variant"]))
            positions = batch["pos"].to_numpy()
            decrease_count += int(np.sum(np.diff(positions, prepend=previous_position) < 0))
            previous_position = positions[-1:].copy()
    if writer:
        writer.close()
    return np.concatenate(hash_blocks), decrease_count


def _drop_duplicates_and_conflicts(rows: pd.DataFrame, rejected: Counter[str]) -> pd.DataFrame:
    distinct = rows.drop_duplicates()
    is_conflicting = distinct.duplicated(_IDENTITY_COLUMNS, keep=False)
    retained_rows = distinct[~is_conflicting]
    conflicting_variants = distinct.loc[is_conflicting, _IDENTITY_COLUMNS].drop_duplicates()
    conflict_count = len(rows.merge(conflicting_variants)) if len(conflicting_variants) else 0
    duplicate_count = len(rows) - len(retained_rows) - conflict_count
    rejected += Counter({CONFLICT_REASON: conflict_count, DUPLICATE_REASON: duplicate_count})
    return retained_rows
