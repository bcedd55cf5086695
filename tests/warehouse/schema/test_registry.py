"""A new schema module adds its tables to the warehouse, with no edit to any existing file."""

import subprocess
import sys

from warehouse.schema.version import CATALOG_SOURCE_DIRECTORIES, SOURCE_ROOT

TOY_MODULE = '''
"""A toy method."""

from warehouse.schema.base import PrivateTable, ResultTable, column, key


class ToyResults(ResultTable, table=True):
    """One row per trait."""

    __tablename__ = "toy_results"

    trait: str = key("Trait name.")
    score: float = column("Test statistic.")


class ToyResiduals(PrivateTable, table=True):
    """One row per sample."""

    __tablename__ = "toy_residuals"

    sample: str = key("Sample ID.")
'''
# Runs in a child process, because SQLModel registers table classes globally.
QUERY_TOY_TABLES_SCRIPT = """
import sys
import warehouse.schema

workspace_root, extra_schema_directory = sys.argv[1:]
warehouse.schema.__path__.append(extra_schema_directory)

from warehouse.publishing.catalog import connect_private
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.workspace.layout import Workspace

workspace = Workspace.open(workspace_root)
connection = connect_private(workspace, ensure_current_snapshot(workspace))
for table in ("toy_results", "private.toy_residuals"):
    print(*connection.sql(f"FROM {table}").columns)
"""


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_new_schema_module_adds_its_tables_to_an_existing_workspace(published, tmp_path):
    schema_directory = tmp_path / "schema"
    schema_directory.mkdir()
    (schema_directory / "toy.py").write_text(TOY_MODULE)
    output = run_python(QUERY_TOY_TABLES_SCRIPT, published.root, schema_directory)
    assert output.splitlines() == ["study trait score run_id", "study sample run_id"]


def test_connecting_to_an_up_to_date_workspace_does_not_import_the_schema(published):
    script = "import sys, warehouse; warehouse.connect(sys.argv[1]); print(*sys.modules)"
    imported_modules = run_python(script, published.root).split()
    assert "sqlmodel" not in imported_modules


def test_schema_stamp_directories_exist():
    for directory in CATALOG_SOURCE_DIRECTORIES:
        assert (SOURCE_ROOT / directory).is_dir()
