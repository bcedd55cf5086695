"""A workspace that a released version stored must open completely in every later version.

Never regenerate the archives. `format_1.tar.gz` is the store of the simulated study `one`, without
its catalog or Dagster's state.
"""

import shutil
from pathlib import Path

from testing.studies.cohorts import SAMPLE_COUNT, VARIANT_COUNT
from warehouse.publishing.repair import ensure_current_snapshot


def test_format_1_workspace_is_readable(lab):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.gz"), lab.root)
    for _, _, output in ensure_current_snapshot(lab.workspace).read_manifest().iter_outputs():
        assert output.is_intact(lab.workspace, "one")
    assert lab.query_rows("SELECT n_samples, n_variants FROM studies") == [
        (SAMPLE_COUNT, VARIANT_COUNT)
    ]
    assert lab.query_rows("SELECT count(beta) FROM associations") == [(2 * VARIANT_COUNT,)]
    assert lab.query_rows("SELECT variants FROM iform_terms WHERE degree = 2") == [
        (["v10", "v70"],)
    ]
    row_counts = lab.query_rows("SELECT table_name, sum(n_rows) FROM parts GROUP BY table_name")
    for table, expected_row_count in row_counts:
        assert len(lab.query_rows(f"FROM {table}")) == expected_row_count
    frequencies_match_query = """
        SELECT max(abs(unpacked_eaf - eaf)) < 1e-12 FROM private.exact_variants JOIN (
            SELECT variant, avg(dosage) / 2 AS unpacked_eaf FROM private.genotypes GROUP BY variant
        ) USING (variant)
    """
    output = lab.run_command("sql", "--private", "--format", "csv", frequencies_match_query)
    assert output.split()[-1] == "True"
