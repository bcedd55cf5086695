"""`OutputWriter` validates rows before they can be published, and `OutputReader` reads them."""

import numpy as np
import pandas as pd
import pytest

from warehouse.schema.cohort import Traits
from warehouse.storage.manifest import OutputRecord, RunRecord
from warehouse.storage.outputs import OutputReader, OutputWriter

VALID_ROWS = pd.DataFrame(
    {"trait": ["a", "b"], "kind": "binary", "n": 9, "mean": 1.0, "sd": np.nan}
)


@pytest.fixture
def writer(lab):
    run = RunRecord(
        run_id="run", settings={}, input_hashes={}, code="", version="", started_at="2020-01-01"
    )
    return OutputWriter(lab.workspace, "one", OutputRecord(run=run, fingerprint="", folder="test"))


@pytest.mark.parametrize(
    ("invalid_values", "message"),
    [
        ({"trait": "a"}, "repeats a key"),
        ({"kind": None}, "missing a value"),
        ({"sd": np.inf}, "infinite"),
    ],
)
def test_invalid_rows_are_rejected(writer, invalid_values, message):
    with pytest.raises(ValueError, match=message):
        writer.write_table(Traits, VALID_ROWS.assign(**invalid_values))


def test_nan_is_stored_as_null(writer):
    writer.write_table(Traits, VALID_ROWS)
    assert writer.read_table(Traits)["sd"].null_count == 2


def test_table_that_was_not_written_reads_as_an_empty_dataframe(writer):
    dataframe = writer.read_dataframe(Traits, ["trait", "n"])
    assert dataframe.empty
    assert list(dataframe.columns) == ["trait", "n"]


def test_intermediate_value_is_stored_in_the_private_directory(writer):
    writer.write_intermediate({"samples": ["a"]})
    reader = OutputReader(writer.workspace, writer.study, writer.output)
    assert reader.read_intermediate() == {"samples": ["a"]}
    (path,) = writer.workspace.root.rglob("*.parquet")
    assert path.is_relative_to(writer.workspace.private_directory)
