"""Stored genotypes are read back unchanged, both as blocks and through SQL."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

from testing.studies.cohorts import SAMPLE_COUNT
from warehouse.storage.genotype_store import StoredGenotypes


def test_genotypes_round_trip_through_sql_and_blocks(lab):
    dosages_by_study = {
        study: lab.add_simulated_study(study, seed=seed)
        for seed, study in enumerate(["one", "two"])
    }
    for study in dosages_by_study:
        lab.refresh_without_dagster(study)

    query = "SELECT study, variant, sample, dosage FROM private.genotypes"
    rows = pd.read_csv(io.StringIO(lab.run_command("sql", "--private", "--format", "csv", query)))
    for study, expected_dosages in dosages_by_study.items():
        study_rows = rows[rows["study"] == study]
        matrix = study_rows.pivot(index="variant", columns="sample", values="dosage")
        variant_ids = [f"v{index}" for index in range(len(expected_dosages))]
        np.testing.assert_array_equal(matrix.loc[variant_ids], expected_dosages)

    path = next(lab.root.glob("store/private/parts/study=two/*/private.genotypes.parquet"))
    source = pickle.loads(pickle.dumps(StoredGenotypes.open(path)))
    assert source.n_samples == SAMPLE_COUNT
    np.testing.assert_array_equal(source.read_block(0).to_dosages(), dosages_by_study["two"])

    content = bytearray(path.read_bytes())
    content[content.index(source.read_block(0).packed[3].tobytes())] ^= 1
    damaged_path = lab.root / "damaged.parquet"
    damaged_path.write_bytes(content)
    with pytest.raises(OSError, match="checksum verification failed for block 0"):
        StoredGenotypes.open(damaged_path).read_block(0)
