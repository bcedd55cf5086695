"""Discover every table that a module of `warehouse.schema` declares.

Importing this module imports the whole schema, which is slow. Code that needs only some tables
imports their modules directly.
"""

import importlib
import pkgutil
from types import ModuleType

import warehouse.schema
from warehouse.schema.base import BaseTable, TableSchema, describe_table

_MODULES_THAT_IMPORT_THE_REGISTRY = {__name__, "warehouse.schema.reference"}


def list_tables(module: ModuleType) -> list[TableSchema]:
    """Return the tables that a module declares, in order, without any that it only imports.

    Args:
        module: A module of `warehouse.schema`.
    """
    return [
        describe_table(value)
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, BaseTable)
        and value.model_config.get("table")
        and value.__module__ == module.__name__
    ]


def _import_schema_modules() -> list[ModuleType]:
    """Import the modules that declare tables, and return them in alphabetical order."""
    module_infos = pkgutil.walk_packages(warehouse.schema.__path__, "warehouse.schema.")
    names = {module_info.name for module_info in module_infos} - _MODULES_THAT_IMPORT_THE_REGISTRY
    modules = [importlib.import_module(name) for name in sorted(names)]
    return [module for module in modules if list_tables(module)]


SCHEMA_MODULES = _import_schema_modules()
# By schema-qualified name, such as `associations` or `private.phenotypes`.
TABLES = {table.name: table for module in SCHEMA_MODULES for table in list_tables(module)}
