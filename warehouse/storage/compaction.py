"""Compaction: merge many studies' small parts, because query time grows with the file count.

A compacted file is only a copy of its parts. Each study is hashed to one bucket, and a bucket's
file is named after the parts in it. Publishing a study therefore rewrites at most one compacted
file per table. A study with many batches is spread over several buckets.
"""

import hashlib
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import duckdb

from warehouse.common.files import READ_ONLY_MODE, replace_atomically, sync_to_disk
from warehouse.common.sql_text import OFFLINE_CONFIG, escape_glob, quote_identifier, quote_literal
from warehouse.schema.base import ColumnSchema, TableSchema
from warehouse.storage.manifest import PartRecord
from warehouse.workspace.layout import Workspace

MIN_PARTS_TO_COMPACT = 24  # A table with fewer small parts is not compacted.
MAX_SMALL_PART_ROWS = 250_000

_MAX_SMALL_TABLE_ROWS = 1_000_000
_SMALL_TABLE_BUCKET_COUNT = 4
_LARGE_TABLE_BUCKET_COUNT = 32
_CONSECUTIVE_PARTS_PER_BUCKET = 8  # Of one study.
_SORT_KEYS = {  # Every other table is sorted by `study`.
    "associations": "chrom, pos, study",
    "variants": "chrom, pos, study",
    "variant_places": "rs, name, study",
}


@dataclass(frozen=True)
class TableFile:
    """A Parquet file with some of a table's rows: a part, or a compacted file.

    Attributes:
        path: The absolute path.
        study: The part's study key or `CROSS_STUDY_KEY`; None for a compacted file.
        record: The file's size, columns and checksum.
    """

    path: Path
    study: str | None
    record: PartRecord


def build_file_scans(table: TableSchema, files: list[TableFile]) -> dict[str, str]:
    """Build one `read_parquet` call for each group of files that have the same columns.

    Args:
        table: The table's current schema.
        files: The files to read.

    Returns:
        A mapping from each call to the select list that gives it the table's columns. A column
        that was added to the schema after a file was written is NULL.
    """
    paths_by_columns: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in files:
        paths_by_columns[tuple(file.record.columns)].append(file.path)
    select_lists = {}
    for stored_columns, paths in paths_by_columns.items():
        path_list = ", ".join(quote_literal(escape_glob(path)) for path in paths)
        if "study" in stored_columns:
            options = "hive_partitioning = false"
        else:  # The study key is in the directory name.
            options = "hive_partitioning = true, hive_types = {'study': 'VARCHAR'}"
        select_lists[f"read_parquet([{path_list}], {options})"] = ", ".join(
            _build_select_item(column, stored_columns) for column in table.columns
        )
    return select_lists


def _build_select_item(column: ColumnSchema, stored_columns: tuple[str, ...]) -> str:
    if column.name == "study" or column.name in stored_columns:
        return quote_identifier(column.name)
    return f"NULL::{column.sql} AS {quote_identifier(column.name)}"


def build_union_query(table: TableSchema, files: list[TableFile]) -> str:
    """Build a query that returns every row of some files, with the table's current columns.

    Args:
        table: The table's current schema.
        files: At least one file.
    """
    return " UNION ALL ".join(
        f"SELECT {select_list} FROM {scan}"
        for scan, select_list in build_file_scans(table, files).items()
    )


def compact_files(
    workspace: Workspace,
    table: TableSchema,
    files: list[TableFile],
    reusable_files: dict[str, PartRecord],
) -> list[TableFile]:
    """Replace a table's small parts with compacted files that hold the same rows.

    Args:
        workspace: The workspace in which to write compacted files.
        table: The table's schema.
        files: All of the table's parts.
        reusable_files: Existing compacted files, by file name. An intact one is not rewritten.

    Returns:
        The files that the table's view should read.
    """
    small_parts = [file for file in files if _is_compactable(file)]
    if len(small_parts) < MIN_PARTS_TO_COMPACT:
        return files
    if sum(part.record.rows for part in small_parts) > _MAX_SMALL_TABLE_ROWS:
        bucket_count = _LARGE_TABLE_BUCKET_COUNT
    else:
        bucket_count = _SMALL_TABLE_BUCKET_COUNT
    buckets: dict[int, list[TableFile]] = defaultdict(list)
    part_counts: Counter[str | None] = Counter()
    for part in small_parts:
        offset = part_counts[part.study] // _CONSECUTIVE_PARTS_PER_BUCKET
        part_counts[part.study] += 1
        buckets[(zlib.crc32(str(part.study).encode()) + offset) % bucket_count].append(part)
    view_files = [file for file in files if not _is_compactable(file)]
    for bucket in buckets.values():
        view_files += _compact_bucket(workspace, table, bucket, reusable_files)
    return view_files


def _is_compactable(file: TableFile) -> bool:
    """Return whether a file is a small part of one study, and not of a cross-study comparison."""
    return bool(file.study) and file.record.rows <= MAX_SMALL_PART_ROWS


def _compact_bucket(
    workspace: Workspace,
    table: TableSchema,
    parts: list[TableFile],
    reusable_files: dict[str, PartRecord],
) -> list[TableFile]:
    """Return the bucket's compacted file, or its parts if that file cannot be written."""
    columns = [column.name for column in table.columns]
    output_directories = sorted(f"{part.study}/{part.path.parent.name}" for part in parts)
    digest = hashlib.sha256(str([columns, *output_directories]).encode()).hexdigest()
    path = workspace.compacted_directory / f"{table.name}-{digest[:16]}.parquet"
    existing_record = reusable_files.get(path.name)
    if existing_record and existing_record.matches_file(path):
        return [TableFile(path, None, existing_record)]
    # Corruption in a part must not be copied into a file with a new, valid checksum.
    if not all(part.record.matches_file(part.path, force_checksum=True) for part in parts):
        return parts
    try:
        _write_compacted_file(workspace, table, parts, path)
    except duckdb.Error:  # Publishing can continue without compaction, even on a full disk.
        return parts
    row_count = sum(part.record.rows for part in parts)
    return [TableFile(path, None, PartRecord.from_file(path, row_count, columns))]


def _write_compacted_file(
    workspace: Workspace, table: TableSchema, parts: list[TableFile], path: Path
) -> None:
    path.parent.mkdir(exist_ok=True)
    spill_directory = workspace.state_directory / "spill"
    config = OFFLINE_CONFIG | {"temp_directory": str(spill_directory), "memory_limit": "2GB"}
    sort_key = _SORT_KEYS.get(table.name, "study")
    with replace_atomically(path) as temporary_path, duckdb.connect(config=config) as connection:
        connection.execute(f"""
            COPY (FROM ({build_union_query(table, parts)}) ORDER BY {sort_key})
            TO {quote_literal(str(temporary_path))}
            (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 65536)
        """)
        temporary_path.chmod(READ_ONLY_MODE)
        sync_to_disk(temporary_path)
