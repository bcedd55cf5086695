"""The genotype store: one Parquet file per study, with a row per variant and a row group per block.

A row holds the variant's metadata and its packed calls (see `compute.calls`). Methods therefore
stream blocks without decoding them, and SQL unpacks a variant on demand. The file also has the
counts for quality control, and a CRC-32 of each block, which is several times faster to compute
than Parquet's page checksums.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal import isal_zlib

from compute.calls import DOSAGE_SCALE, MISSING_CALL, MISSING_DOSAGE, Calls
from compute.core.arrays import FloatArray, IntArray
from warehouse.common.files import sync_in_background

GENOTYPES_TABLE = "private.genotypes"
VARIANT_COLUMNS = ["variant", "chrom", "pos", "effect_allele", "other_allele", "info"]
_NUMERIC_COLUMN_TYPES = {"pos": pa.int64(), "info": pa.float64()}
_BITS_PER_HARD_CALL = 2
_BITS_PER_DOSAGE = 16
_SUM_COLUMNS = ["n_missing", "n_one_copy", "n_two_copies", "dosage_sum", "dosage_squares"]


@dataclass(frozen=True)
class StoredBlock:
    """Consecutive variants to store.

    Attributes:
        variants: A table with `VARIANT_COLUMNS`.
        calls: Their genotypes.
        variant_sums: As in `compute.genotypes.counting.GenotypeCounts`, among all samples.
        missing_by_sample: Each sample's number of missing genotypes.
    """

    variants: pa.Table
    calls: Calls
    variant_sums: FloatArray
    missing_by_sample: IntArray


def write_genotypes(
    path: Path,
    blocks: Iterable[StoredBlock],
    *,
    n_samples: int,
    ploidy: int,
    run_id: str,
) -> None:
    """Write a stream of genotype blocks to a Parquet file, one row group per block.

    Args:
        path: The file to create.
        blocks: All variants, in genome order.
        n_samples: The number of samples in every block.
        ploidy: 1 or 2.
        run_id: The ID of the run, stored in every row.
    """
    fields = [(name, _NUMERIC_COLUMN_TYPES.get(name, pa.string())) for name in VARIANT_COLUMNS]
    fields += [("run_id", pa.string()), ("bits", pa.int64())]
    metadata_columns = [name for name, _ in fields]
    fields += [(name, pa.float64()) for name in _SUM_COLUMNS]
    checksums, missing_by_sample = [], np.zeros(n_samples, np.int64)
    schema = pa.schema(
        [*fields, pa.field("calls", pa.large_binary(), nullable=False)],
        metadata={"n_samples": str(n_samples), "ploidy": str(ploidy)},
    )
    with (
        pq.ParquetWriter(
            path,
            schema,
            compression=dict.fromkeys(metadata_columns + _SUM_COLUMNS, "zstd") | {"calls": "none"},
            use_dictionary=["chrom", "effect_allele", "other_allele", "run_id", "bits"],
            write_statistics=metadata_columns,
        ) as writer,
        sync_in_background(path),
    ):
        for block in blocks:
            calls = block.calls
            bits_per_call = _BITS_PER_HARD_CALL if calls.is_hard_called else _BITS_PER_DOSAGE
            columns = [
                *block.variants.select(VARIANT_COLUMNS).columns,
                pa.repeat(run_id, len(calls)),
                pa.repeat(bits_per_call, len(calls)),
                *block.variant_sums.T,
                _convert_to_binary_array(calls),
            ]
            writer.write_table(pa.table(columns, schema=schema))
            checksums.append(isal_zlib.crc32(columns[-1].buffers()[2]))
            missing_by_sample += block.missing_by_sample
        footer = {"checksums": checksums, "missing_by_sample": missing_by_sample.tolist()}
        writer.add_key_value_metadata({key: json.dumps(value) for key, value in footer.items()})


def _convert_to_binary_array(calls: Calls) -> pa.Array:
    """Wrap packed calls in an Arrow array with one binary value per variant, without copying."""
    data = pa.py_buffer(np.ascontiguousarray(calls.packed))
    bytes_per_variant = calls.packed.shape[1]
    offsets = pa.py_buffer(np.arange(len(calls) + 1, dtype=np.int64) * bytes_per_variant)
    return pa.Array.from_buffers(pa.large_binary(), len(calls), [None, offsets, data])


@dataclass(frozen=True)
class StoredGenotypes:
    """A `GenotypeSource` that reads a file from `write_genotypes`. It is picklable.

    Attributes:
        path: The Parquet file.
        n_samples: The number of samples.
        ploidy: 1 or 2.
        blocks: The variant indices of each block.
        checksums: The CRC-32 of each block's calls. A file without them has page checksums.
    """

    path: Path
    n_samples: int
    ploidy: int
    blocks: Sequence[range]
    checksums: Sequence[int] = ()

    @classmethod
    def open(cls, path: Path) -> "StoredGenotypes":
        """Read the block boundaries, sample count and ploidy from a file's footer.

        Args:
            path: A file from `write_genotypes`.
        """
        footer = _read_footer(path)
        block_sizes = [footer.row_group(index).num_rows for index in range(footer.num_row_groups)]
        boundaries = accumulate(block_sizes, initial=0)
        blocks = [range(start, stop) for start, stop in pairwise(boundaries)]
        metadata = footer.metadata
        checksums = json.loads(metadata.get(b"checksums", "[]"))
        return cls(path, int(metadata[b"n_samples"]), int(metadata[b"ploidy"]), blocks, checksums)

    def read_block(self, block: int) -> Calls:
        """Read one block's packed calls, verifying their checksum.

        Args:
            block: An index into `blocks`.

        Raises:
            OSError: If the file is damaged.
        """
        with pq.ParquetFile(
            self.path,
            metadata=_read_footer(self.path),
            pre_buffer=False,
            page_checksum_verification=True,
        ) as file:
            column = file.read_row_group(block, ["calls"], use_threads=False)["calls"]
        values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        variant_count, bytes_per_variant = len(values), len(values[0].as_py())
        data_buffer = values.buffers()[2]  # After the validity and offset buffers.
        packed = np.frombuffer(data_buffer, np.uint8, variant_count * bytes_per_variant)
        if self.checksums and isal_zlib.crc32(packed.data) != self.checksums[block]:
            raise OSError(f"CRC checksum verification failed for block {block} of the genotypes.")
        return Calls(packed.reshape(variant_count, -1), self.n_samples)

    def read_counts(self) -> tuple[FloatArray, IntArray]:
        """Read the `variant_sums` and the total `missing_by_sample` of all blocks."""
        footer = _read_footer(self.path)
        with pq.ParquetFile(self.path, metadata=footer) as file:
            variant_sums = np.column_stack(file.read(_SUM_COLUMNS).columns)
        return variant_sums, np.array(json.loads(footer.metadata[b"missing_by_sample"]))

    def read_variants(self) -> pa.Table:
        """Read `VARIANT_COLUMNS` for every variant. Row numbers are variant indices."""
        with pq.ParquetFile(self.path, metadata=_read_footer(self.path)) as file:
            return file.read(VARIANT_COLUMNS).combine_chunks()


@lru_cache(maxsize=4)
def _read_footer(path: Path) -> pq.FileMetaData:
    return pq.read_metadata(path)


def build_unpacking_query(source: str) -> str:
    """Build the SQL of `private.genotypes`, which has one row per variant and sample.

    A byte packs four hard calls from its lowest bits up, but prints from its highest bit down.
    `xor(index, 3)` therefore reverses the sample indices within each byte.

    Args:
        source: An SQL table expression that reads genotype files.
    """
    return f"""
        SELECT g.study, s.sample, g.variant,
               CASE WHEN is_hard_call THEN nullif(code, {MISSING_CALL})
                    ELSE nullif(code, {MISSING_DOSAGE}) / {DOSAGE_SCALE} END AS dosage,
               g.run_id
        FROM (
            SELECT study, variant, run_id, bits = {_BITS_PER_HARD_CALL} AS is_hard_call,
                   ('0b' || unnest(codes))::INT AS code,
                   xor(unnest(range(len(codes))), if(bits = {_BITS_PER_HARD_CALL}, 3, 0))
                       AS sample_index
            FROM (
                SELECT *, regexp_extract_all(calls::BIT::VARCHAR, repeat('.', bits)) AS codes
                FROM {source}
            )
        ) AS g
        JOIN private.samples AS s
          ON s.study = g.study AND s.source = 'genotypes' AND s.number = g.sample_index
    """
