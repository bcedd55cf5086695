"""Results that were stored before disclosure control get it without being computed again."""

import json
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from warehouse.publishing.publish import collect_garbage
from warehouse.publishing.repair import ensure_current_snapshot
from warehouse.storage.outputs import OutputWriter

ARCHIVE = Path(__file__).parents[2] / "end_to_end/every_method_format_1.tar.xz"


def read_public_associations(lab, study):
    paths = (lab.root / f"store/parts/study={study}").glob("*/associations.parquet")
    return [pd.read_parquet(path, columns=["trait", "variant", "beta", "se"]) for path in paths]


def test_released_results_are_rounded_and_their_exact_values_become_private(lab):
    shutil.unpack_archive(ARCHIVE, lab.root)
    manifest_path = max((lab.root / "store/snapshots").glob("*/manifest.json"))
    folder = json.loads(manifest_path.read_text())["studies"]["first"]["gwas"]["output"]["folder"]
    released = pd.read_parquet(lab.root / f"store/parts/study=first/{folder}/associations.parquet")
    (imported,) = read_public_associations(lab, "imported")

    snapshot = ensure_current_snapshot(lab.workspace)
    assert ensure_current_snapshot(lab.workspace) == snapshot
    assert (lab.root / "store").stat().st_mode & 0o077 == 0
    exact = lab.query_private_frame("FROM private.exact_associations WHERE study = 'first'")
    published = lab.query_frame("FROM associations WHERE study = 'first'")
    for rows in (exact, published):
        assert list(rows["variant"]) == list(released["variant"])
    is_kept = exact["reason"] != "withheld"
    assert is_kept.mean() > 0.9
    np.testing.assert_allclose(exact["beta"][is_kept], released["beta"][is_kept], rtol=1e-12)
    assert 0.01 < (abs(published["beta"] - released["beta"]) / released["se"]).max() <= 0.05

    lab.write_settings(keep_snapshots_hours=0)
    collect_garbage(lab.workspace)
    (remaining,) = read_public_associations(lab, "first")
    np.testing.assert_array_equal(remaining["beta"], published["beta"])
    pd.testing.assert_frame_equal(read_public_associations(lab, "imported")[0], imported)


def test_withheld_results_stay_available_to_the_owner_after_an_interrupted_migration(lab):
    shutil.unpack_archive(ARCHIVE, lab.root)
    lab.write_settings(keep_snapshots_hours=0)
    manifest_path = max((lab.root / "store/snapshots").glob("*/manifest.json"))
    states = json.loads(manifest_path.read_text())["studies"]["first"]
    directory = lab.root / "store/parts/study=first"
    released_rows = {
        table: pd.read_parquet(
            directory / states[analysis]["output"]["folder"] / f"{table}.parquet"
        )
        for analysis, table in [("gwas", "associations"), ("verdicts", "interaction_cells")]
    }

    with patch("warehouse.publishing.protection.is_dominated", return_value=True):
        with (
            patch.object(OutputWriter, "write_original", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            ensure_current_snapshot(lab.workspace)
        ensure_current_snapshot(lab.workspace)
    collect_garbage(lab.workspace)

    for table, column in [("associations", "beta"), ("interaction_cells", "mean")]:
        rows = f"{table} WHERE study = 'first'"
        assert lab.query_rows(f"SELECT count({column}) FROM {rows}") == [(0,)]
        original = lab.query_private_frame(f"SELECT {column} FROM private.original_{rows}")
        expected = released_rows[table][column].dropna()
        assert len(expected) > 0
        np.testing.assert_allclose(original[column].dropna(), expected, rtol=1e-12)
