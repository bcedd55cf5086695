"""Convert records that omit their NULL columns into rows of a table."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from warehouse.schema.base import ResultTable, describe_table


def build_nullable_rows(
    table: type[ResultTable], records: Iterable[Mapping[str, Any]]
) -> pd.DataFrame:
    """Return `records` with exactly the columns of `table`. A column that one lacks is NULL."""
    columns = [column.name for column in describe_table(table).columns]
    return pd.DataFrame(list(records), columns=columns, dtype=object)
