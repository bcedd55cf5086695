"""The dashboard opens a file that `interloci export` wrote."""

import duckdb
import pytest

from testing.pages import get_page_text, render_page
from warehouse.common.errors import InterlociError
from warehouse.export.workspace import open_exported_workspace


def test_an_export_of_an_earlier_schema_is_browsed(published_once, tmp_path):
    path = tmp_path / "one.duckdb"
    published_once.run_command("export", path, "--significant")
    with duckdb.connect(path) as connection:
        connection.execute("DROP TABLE coding_hits; ALTER TABLE loci DROP COLUMN raw_se")
    content = path.read_bytes()
    with open_exported_workspace(path) as workspace:
        assert "1 supported interaction" in get_page_text(render_page(workspace.root, ""))
        page = render_page(workspace.root, "trait", study="one", trait="height")
        assert "v10" in set(page.dataframe[0].value["lead_variant"])
    assert not workspace.root.exists()
    assert path.read_bytes() == content


def test_other_files_are_refused(published_once, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database.")
    duckdb.connect(tmp_path / "empty.duckdb").close()
    for path in (*tmp_path.iterdir(), published_once.workspace.catalog_link):
        with pytest.raises(InterlociError, match="interloci export"), open_exported_workspace(path):
            pass
