"""The calls of a `.pgen`, which any number of threads can read at once.

pgenlib validates the header, and reads multi-allelic sites and files of fixed-width records. It
returns a byte or a float per call, so biallelic records are decoded here, several times faster.
"""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np
import pgenlib
from numpy.typing import NDArray

from compute.calls import Calls
from compute.core.arrays import ByteArray, IntArray
from pipelines.readers.files import TRUNCATED_MESSAGE, InputFile
from pipelines.readers.genotypes.byte_ranges import read_byte_ranges
from pipelines.readers.genotypes.pgen_kernels import (
    DOSAGE_TYPE_MASK,
    PGEN_DOSAGE_SCALE,
    decode_dosages,
    decode_hard_calls,
    is_ld_compressed,
)
from pipelines.readers.genotypes.spool import read_grouped_rows

_PGENLIB_MISSING = -9
_FIXED_HEADER_BYTES = 12
_VARIABLE_WIDTH_MODE = 0x10
_RECORDS_PER_INDEX_BLOCK = 1 << 16


@dataclass(frozen=True)
class _RecordIndex:
    """The location and type of each record, all of shape (n_sites,).

    Attributes:
        starts: The offset of its first byte in the file.
        stops: The offset after its last byte.
        types: The byte that says which tracks it has.
        bases: The record from which it lists differences, or else the record itself.
    """

    starts: IntArray
    stops: IntArray
    types: ByteArray
    bases: IntArray


def _read_record_index(pgen: InputFile, site_count: int) -> _RecordIndex | None:
    """Parse a header that pgenlib has accepted, or return None if it has another layout."""
    with pgen.path.open("rb") as stream:
        header = stream.read(_FIXED_HEADER_BYTES)
        control = header[-1]
        if header[2] != _VARIABLE_WIDTH_MODE or control & 8:
            return None
        length_bytes, allele_count_bytes = (control & 3) + 1, control >> 4 & 3
        block_firsts = range(0, site_count, _RECORDS_PER_INDEX_BLOCK)
        block_offsets = np.frombuffer(stream.read(8 * len(block_firsts)), "<i8")
        blocks = []
        for first, block_offset in zip(block_firsts, block_offsets, strict=True):
            count = min(_RECORDS_PER_INDEX_BLOCK, site_count - first)
            types = np.frombuffer(stream.read(count if control & 4 else (count + 1) // 2), np.uint8)
            if not control & 4:
                types = np.column_stack([types & 15, types >> 4]).ravel()[:count]
            digits = np.frombuffer(stream.read(count * length_bytes), np.uint8).reshape(count, -1)
            lengths = digits @ 256 ** np.arange(length_bytes)
            reference_flag_bytes = (count + 7) // 8 if control >> 6 == 3 else 0
            stream.read(count * allele_count_bytes + reference_flag_bytes)
            stops = block_offset + np.cumsum(lengths)
            blocks.append((stops - lengths, stops, types))
    starts, stops, types = map(np.concatenate, zip(*blocks, strict=True))
    is_dependent = is_ld_compressed(types)
    if is_dependent[0] or starts.min() < 0 or stops.max() > pgen.path.stat().st_size:
        raise pgen.make_error(TRUNCATED_MESSAGE)
    bases = np.maximum.accumulate(np.where(is_dependent, 0, np.arange(site_count)))
    return _RecordIndex(starts, stops, types, bases)


@cache
def _build_dosage_codes() -> NDArray[np.uint16]:
    """Return the code in `Calls` of each 16-bit dosage. One above 2 is missing."""
    dosages = np.arange(1 << 16, dtype=np.float32) / PGEN_DOSAGE_SCALE
    dosages[dosages > 2] = np.nan
    return Calls.from_dosages(dosages[None]).packed.view(np.uint16)[0]


class PgenCallReader:
    """Reads a `.pgen`, with one variant per ALT allele."""

    def __init__(
        self, pgen: InputFile, sample_count: int, site_count: int, site_indices: IntArray
    ) -> None:
        """Read the header.

        Args:
            pgen: The uncompressed file.
            sample_count: The number of samples in the `.psam`.
            site_count: The number of rows in the `.pvar`.
            site_indices: The row of each variant, in ascending order.

        Raises:
            InterlociError: If the file is truncated, or has other counts.
        """
        self._pgen = pgen
        self._sample_count = sample_count
        self._site_indices = site_indices
        self._alt_counts = np.bincount(site_indices)
        first_variant_of_site = np.searchsorted(site_indices, site_indices)
        self._allele_indices = np.arange(len(site_indices)) - first_variant_of_site + 1  # 0 is REF
        self._lock = Lock()
        allele_offsets = None
        if self._alt_counts.max() > 1:
            allele_offsets = np.cumsum([0, *(self._alt_counts + 1)], dtype=np.uintp)
        try:
            self._reader = pgenlib.PgenReader(
                bytes(pgen.path), sample_count, site_count, None, allele_offsets
            )
        except RuntimeError:
            raise pgen.make_error(
                f"it does not fit the {site_count:,} variants in the `.pvar` and the "
                f"{sample_count:,} samples in the `.psam`. One of the three is truncated, or from "
                "another set."
            ) from None
        self._index = _read_record_index(pgen, site_count)
        self._read_with_pgenlib(np.array([len(site_indices) - 1]))  # detects truncation at once

    def read_rows(self, rows: IntArray) -> Calls:
        """Read the calls of the variants whose indices are `rows`."""
        needs_pgenlib = (self._alt_counts[self._site_indices[rows]] > 1) | (self._index is None)
        return read_grouped_rows([self._decode_rows, self._read_with_pgenlib], needs_pgenlib, rows)

    def _decode_rows(self, rows: IntArray) -> Calls:
        index, sites, sample_count = self._index, self._site_indices[rows], self._sample_count
        assert index is not None
        required = np.union1d(sites, index.bases[sites])
        starts, stops = index.starts[required], index.stops[required]
        content = read_byte_ranges(self._pgen, starts, stops)
        offsets = np.append(0, np.cumsum(stops - starts))
        locations = np.column_stack([offsets[:-1], offsets[1:], index.types[required]])
        records, bases = locations[required.searchsorted([sites, index.bases[sites]])]
        packed, track_offsets = decode_hard_calls(content, records, bases, sample_count)
        calls = Calls(packed[:, : (sample_count + 3) // 4], sample_count)
        if (index.types[sites] & DOSAGE_TYPE_MASK).any():
            codes = _build_dosage_codes()
            dosages = decode_dosages(content, records, track_offsets, packed, codes, sample_count)
            calls = Calls(dosages.view(np.uint8), sample_count).to_narrowest_encoding()
        if track_offsets.min() < 0:
            raise self._pgen.make_error(TRUNCATED_MESSAGE)
        return calls

    def _read_with_pgenlib(self, rows: IntArray) -> Calls:
        dosages = np.empty((len(rows), self._sample_count), np.float32)
        codes = np.empty(self._sample_count, np.int8)
        sites, alleles = self._site_indices[rows], self._allele_indices[rows]
        try:
            with self._lock:  # opening a reader loads the whole index, so threads share one
                for variant_dosages, site, allele in zip(dosages, sites, alleles, strict=True):
                    if self._alt_counts[site] == 1:
                        self._reader.read_dosages(site, variant_dosages)
                    else:  # PLINK 2 stores only hard calls at multi-allelic sites
                        self._reader.read(site, codes, allele)
                        variant_dosages[:] = codes
        except RuntimeError:
            raise self._pgen.make_error(TRUNCATED_MESSAGE) from None
        dosages[dosages == _PGENLIB_MISSING] = np.nan
        return Calls.from_dosages(dosages)
