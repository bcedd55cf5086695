"""`interloci sql`, and the file formats of query results."""

import io
import json
import os
import pty
import signal
import subprocess

import duckdb
import openpyxl
import pandas as pd
import psutil
import pyarrow as pa
import pytest

from testing.workspace import wait_until
from warehouse.export.downloads import serialize_table


@pytest.mark.parametrize("key", ["it's [a]*=50% é|x", "NULL", "2019"])
def test_names_with_special_characters_stay_text(lab, key):
    lab.add_simulated_study(key, stem="data")
    trait_file, trait = lab.studies_directory / "data.csv", "=../x'); DROP TABLE runs; -- <b>[red]"
    trait_file.write_text(trait_file.read_text().replace("height", trait))
    lab.run_command("refresh")
    query = "SELECT DISTINCT study, trait FROM iform_terms WHERE study = ?"
    assert lab.query_rows(query, key) == [(key, trait)]
    assert key in lab.run_command("status")
    assert f"'{trait}" in lab.run_command("sql", "--format", "csv", "FROM traits")
    lab.run_command("drop", key)
    assert lab.query_rows("FROM studies") == []


def test_every_format_keeps_full_precision(published):
    query = "SELECT variant, beta, 1e-300::DOUBLE AS p FROM associations ORDER BY ALL"
    expected = published.query_frame(query).values.tolist()
    csv_text = published.run_command("sql", "--format", "csv", input=query)
    assert pd.read_csv(io.StringIO(csv_text)).values.tolist() == expected
    json_text = published.run_command("sql", "--format", "json", query)
    assert pd.DataFrame(json.loads(json_text)).values.tolist() == expected
    arguments = ("sql", "--format", "parquet", query)
    with published.start_command(*arguments, stdout=subprocess.PIPE) as process:
        assert pd.read_parquet(io.BytesIO(process.stdout.read())).values.tolist() == expected


def test_intervals_can_be_written(published):
    query = "SELECT INTERVAL 2 DAY"
    assert "P0M2DT" in published.run_command("sql", "--format", "csv", query)
    assert serialize_table(duckdb.sql(query).to_arrow_table(), "parquet").startswith(b"PAR1")


def test_results_can_be_read_but_not_changed(published):
    assert "height" in published.run_command("sql", "FROM traits")
    assert "read-only" in published.run_command("sql", "DELETE FROM studies", expect_success=False)


def test_a_workbook_keeps_formulas_as_text():
    values = ["=1+1", "{=A1}", "http://a.example", "@x"]
    rows = pa.table({"=name": values, "p": [1e-300, None, float("nan"), 2.0]})
    sheet = openpyxl.load_workbook(io.BytesIO(serialize_table(rows, "xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ("=name", *values)
    ]
    assert [cell.value for cell in sheet["B"]] == ["p", 1e-300, None, None, 2]


def test_ctrl_c_at_the_prompt_stops_the_query_and_keeps_the_session(published):
    keyboard, terminal = pty.openpty()
    with published.start_command(
        "sql", "--format", "csv", stdin=terminal, stdout=subprocess.PIPE, text=True
    ) as process:
        os.write(
            keyboard, b"SELECT sum(a.range * b.range) FROM range(1e7::INT) a, range(1e7::INT) b;\n"
        )
        wait_until(lambda: psutil.Process(process.pid).cpu_times().user > 3)
        process.send_signal(signal.SIGINT)
        os.write(keyboard, b"SELECT 6 * 7;\nexit\n")
        assert "42" in process.communicate(timeout=60)[0]
    assert process.returncode == 0
