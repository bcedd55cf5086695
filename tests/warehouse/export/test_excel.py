"""Excel workbooks have p-values and a legend, and users' text stays text."""

import io

import openpyxl
import pyarrow as pa
import pytest
from click.testing import CliRunner

from pipelines.cli import main
from warehouse.export.downloads import serialize_table
from warehouse.export.excel import Legend


def read_sheets(content):
    return {sheet.title: sheet for sheet in openpyxl.load_workbook(io.BytesIO(content))}


def test_p_values_follow_their_logarithms_and_never_underflow():
    rows = pa.table({"neglog10p": [2.0, 400.30103, 500.0001, None], "n": [1, 2, 3, 4]})
    legend = Legend(headers={"neglog10p": "−log₁₀ p"}, facts={"Trait": "=1+1"})
    sheets = read_sheets(serialize_table(rows, "xlsx", legend))
    assert list(sheets["Results"].values) == [
        ("−log₁₀ p", "p", "n"),
        (2, 0.01, 1),
        (400.30103, "5.0E-401", 2),
        (500.0001, "1.0E-500", 3),
        (None, None, 4),
    ]
    last_cell = sheets["Legend"]["C"][-1]
    assert (last_cell.value, last_cell.data_type) == ("=1+1", "s")


def test_text_in_the_form_of_a_workbooks_xml_stays_text():
    text = "<r><t>a & b</t></r>"
    sheets = read_sheets(serialize_table(pa.table({text: [text]}), "xlsx"))
    assert list(sheets["Results"].values) == [(text,), (text,)]


def test_sql_writes_a_workbook_that_describes_its_columns(published_once):
    query = "SELECT variant, beta, neglog10p FROM top_hits ORDER BY neglog10p LIMIT 1"
    arguments = ["-C", str(published_once.root), "sql", "--format", "xlsx", query]
    sheets = read_sheets(CliRunner().invoke(main, arguments).stdout_bytes)
    headers, (_, _, neglog10p, p) = sheets["Results"].values
    assert headers == ("variant", "beta", "neglog10p", "p")
    assert p == pytest.approx(10**-neglog10p)
    meanings = {header: meaning for header, _, meaning in sheets["Legend"].values}
    assert "effect allele" in meanings["beta"]
    assert meanings["SQL"] == query
