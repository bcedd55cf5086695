"""Base classes and field constructors for declaring tables, and their plain descriptions.

A table is a SQLModel class with `table=True`. Its docstring becomes the table's SQL comment, and
its name is `__tablename__` or else the lower-case class name:

    class ToyScores(ResultTable, table=True):
        '''One row per trait.'''

        __tablename__ = "toy_scores"

        trait: str = key("Trait name.")
        score: float | None = column("Test statistic; NULL if the trait is constant.")

The classes are never instantiated. The rest of the warehouse uses `describe_table`.
"""

import inspect
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import pyarrow as pa
from sqlalchemy import ARRAY, Double, String
from sqlalchemy.types import TypeEngine
from sqlmodel import Field, SQLModel

TEXT_LIST = ARRAY(String)
NUMBER_LIST = ARRAY(Double)

# SQLAlchemy's default numeric types have 32 bits, which is too few for p-values and positions.
_STORAGE_TYPES: dict[type, tuple[pa.DataType, str]] = {
    str: (pa.string(), "VARCHAR"),
    int: (pa.int64(), "BIGINT"),
    float: (pa.float64(), "DOUBLE"),
    bool: (pa.bool_(), "BOOLEAN"),
    datetime: (pa.timestamp("us", "UTC"), "TIMESTAMPTZ"),
}


def column(comment: str, *, type: TypeEngine[Any] | None = None) -> Any:
    """Declare a column. It can be NULL only if its annotation includes None.

    Args:
        comment: The column's description, in the catalog and the schema reference.
        type: `TEXT_LIST` or `NUMBER_LIST` for a list. Other types follow from the annotation.
    """
    type_argument: dict[str, Any] = {} if type is None else {"sa_type": type}
    return Field(sa_column_kwargs={"comment": comment}, **type_argument)


def key(comment: str, *, type: TypeEngine[Any] | None = None) -> Any:
    """Declare a key column, which identifies a row together with `study` and the other keys.

    Args:
        comment: The column's description, in the catalog and the schema reference.
        type: `TEXT_LIST` or `NUMBER_LIST` for a list. Other types follow from the annotation.
    """
    type_argument: dict[str, Any] = {} if type is None else {"sa_type": type}
    column_options = {"comment": comment, "autoincrement": False}
    return Field(primary_key=True, sa_column_kwargs=column_options, **type_argument)


class BaseTable(SQLModel):
    """The base class of all tables.

    No row becomes an object, so neither a validator nor an ORM mapper is built. Those would take
    two thirds of the time to import the schema.
    """

    model_config = {"defer_build": True}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__abstract__ = True


class StudyTable(BaseTable):
    """The base class of tables whose rows each belong to a study."""

    study: str = key("Study key, which is the name of the study file.")


class ResultTable(StudyTable):
    """The base class of tables that analyses write. Each output stores its rows as one part."""

    run_id: str = column("ID of the run that produced the row; see `runs`.")


class PrivateTable(ResultTable):
    """The base class of result tables with individual-level data, in the SQL schema `private`."""


class CrossStudyTable(ResultTable):
    """The base class of tables that cross-study comparisons write.

    Their parts are not in any study's directory, so they store the `study` column.
    """


@dataclass(frozen=True)
class ColumnSchema:
    """The description of one column.

    Attributes:
        name: The column name.
        arrow: The Arrow type.
        sql: The DuckDB type.
        nullable: Whether the column can be NULL.
        is_key: Whether the column is part of the table's key.
        comment: The description for users.
    """

    name: str
    arrow: pa.DataType
    sql: str
    nullable: bool
    is_key: bool
    comment: str


@dataclass(frozen=True)
class TableSchema:
    """The description of one table.

    Attributes:
        name: The table name, with the prefix `private.` for a private table.
        comment: The description for users.
        columns: The columns. In a result table, `study` is the first and `run_id` is the last.
        is_cross_study: Whether the table's class is a `CrossStudyTable`.
    """

    name: str
    comment: str
    columns: tuple[ColumnSchema, ...]
    is_cross_study: bool

    @property
    def stored_columns(self) -> tuple[ColumnSchema, ...]:
        """The columns of a part. A study's parts omit `study`, which is in the directory name."""
        return self.columns if self.is_cross_study else self.columns[1:]

    def to_arrow_schema(self, *, stored: bool = False) -> pa.Schema:
        """Return the column names and types as an Arrow schema.

        Args:
            stored: Whether to include only `stored_columns`.
        """
        columns = self.stored_columns if stored else self.columns
        return pa.schema((column.name, column.arrow) for column in columns)


@cache
def describe_table(model: type[BaseTable]) -> TableSchema:
    """Return the description of a table.

    Args:
        model: A class that was declared with `table=True`.
    """
    columns = []
    for column_name in model.model_fields:
        sql_column = getattr(model, column_name)
        arrow_type, sql_type = _get_storage_types(sql_column.type)
        columns.append(
            ColumnSchema(
                name=column_name,
                arrow=arrow_type,
                sql=sql_type,
                nullable=sql_column.nullable,
                is_key=sql_column.primary_key,
                comment=sql_column.comment,
            )
        )
    if issubclass(model, ResultTable):
        columns.sort(key=lambda column: column.name == "run_id")  # A stable sort moves it last.
    comment = " ".join((inspect.getdoc(model) or "").split())
    is_cross_study = issubclass(model, CrossStudyTable)
    prefix = "private." if issubclass(model, PrivateTable) else ""
    return TableSchema(f"{prefix}{model.__tablename__}", comment, tuple(columns), is_cross_study)


def _get_storage_types(declared_type: TypeEngine[Any]) -> tuple[pa.DataType, str]:
    """Return the Arrow type and the DuckDB type of a SQLAlchemy type."""
    if isinstance(declared_type, ARRAY):
        arrow_type, sql_type = _get_storage_types(declared_type.item_type)
        return pa.list_(arrow_type), f"{sql_type}[]"
    # SQLModel's string type is a decorator, which wraps the actual type in `impl_instance`.
    return _STORAGE_TYPES[getattr(declared_type, "impl_instance", declared_type).python_type]
