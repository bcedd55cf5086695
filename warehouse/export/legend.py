"""Describe the columns of a query's result, from the schema of the tables that it reads."""

import re

from warehouse.export.excel import Legend
from warehouse.schema.registry import TABLES


def list_queried_tables(sql: str) -> list[str]:
    """Return the tables of the schema that `sql` reads, in the order in which it names them."""
    names = re.findall(r"(?:from|join)\s+((?:private\.)?\w+)", sql.lower())
    return [name for name in names if name in TABLES]


def describe_query(sql: str) -> Legend:
    """Return the legend of the result of `sql`, whose columns keep the names that it gives."""
    return Legend(descriptions=find_column_descriptions(sql), facts={"SQL": sql.strip()})


def find_column_descriptions(sql: str) -> dict[str, str]:
    """Return the description of each column of the tables that `sql` names.

    A column of several tables gets its description from the table that is named first.
    """
    descriptions: dict[str, str] = {}
    for name in list_queried_tables(sql):
        for column in TABLES[name].columns:
            descriptions.setdefault(column.name, column.comment.replace("`", ""))
    return descriptions
