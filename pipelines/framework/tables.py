"""Collect rows for several tables before writing them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import pandas as pd

from warehouse.schema.base import ResultTable
from warehouse.storage.outputs import OutputWriter

RowsByTable: TypeAlias = dict[type[ResultTable], pd.DataFrame]


class TableCollector:
    """Accumulates batches of rows, typically one batch per trait, for any number of tables."""

    def __init__(self) -> None:
        self._batches: dict[type[ResultTable], list[pd.DataFrame]] = defaultdict(list)

    def add_rows(self, rows: Mapping[type[ResultTable], pd.DataFrame], **labels: object) -> None:
        """Add a batch to each table of `rows`, with a constant column for each of `labels`."""
        for table, batch in rows.items():
            self._batches[table].append(batch.assign(**labels))

    def concat_table(self, table: type[ResultTable]) -> pd.DataFrame:
        """Return all rows of `table`, which must have at least one batch."""
        return pd.concat(self._batches[table], ignore_index=True)

    def concat_all_tables(self) -> RowsByTable:
        """Return all rows of every table."""
        return {table: self.concat_table(table) for table in self._batches}

    def write_tables(self, writer: OutputWriter) -> None:
        """Store every table through `writer`."""
        for table, batches in self._batches.items():
            writer.write_table(table, batches)
