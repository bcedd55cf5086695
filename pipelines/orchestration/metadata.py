"""Describe stored outputs as Dagster's asset metadata."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

import dagster as dg

from warehouse.schema.registry import TABLES
from warehouse.storage.manifest import OutputRecord

_MAX_LISTED_INPUTS = 100  # the table `runs` has them all


def describe_output(output: OutputRecord, run_id: str) -> dict[str, Any]:
    """Return the metadata of one analysis's `output`, as the run `run_id` publishes it."""
    return {
        **output.facts,
        **describe_tables([output]),
        "reused": output.run.run_id != run_id,
        "seconds": round(output.run.seconds, 2),
        "settings": output.run.settings,
        "input_hashes": dict(islice(output.run.input_hashes.items(), _MAX_LISTED_INPUTS)),
    }


def describe_tables(outputs: Iterable[OutputRecord]) -> dict[str, Any]:
    """Return the row counts and the schemas of the tables that `outputs` hold.

    Dagster shows one schema per asset, and an analysis can fill several tables, so each column is
    named `table.column`.
    """
    row_counts: Counter[str] = Counter()
    for record in (record for output in outputs for record in output.records):
        row_counts.update(
            {name: part.rows for name, part in record.parts.items() if name in TABLES}
        )
    columns = [
        dg.TableColumn(
            name=f"{table}.{column.name}",
            type=column.sql,
            description=column.comment,
            constraints=dg.TableColumnConstraints(nullable=column.nullable),
        )
        for table in row_counts
        for column in TABLES[table].columns
    ]
    return {
        "dagster/column_schema": dg.TableSchema(columns),
        "dagster/row_count": row_counts.total(),
        "rows": dict(row_counts),
    }
