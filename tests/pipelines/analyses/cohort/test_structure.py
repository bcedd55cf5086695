"""The `structure` analysis, on 1000 Genomes."""

import subprocess

import numpy as np
import pandas as pd
import pytest


def test_pcs_match_reference_values_and_relatives_match_plink2(lab, data, require_program):
    directory = data / "1000g-genomewide"
    prefix = directory / "1kg_phase1_thinned"
    lab.write_study("s", genotypes=f"{prefix}.bed", structure={"min_maf": 0})
    assert lab.refresh_without_dagster("s") == []

    eigenvalues = lab.query_frame("FROM principal_components")["eigenvalue"][:4]
    np.testing.assert_allclose(eigenvalues, [36.5843, 24.6503, 8.49994, 3.51554], rtol=2e-5)
    populations = pd.read_csv(next(directory.glob("*.panel")), sep="\t")
    first_pc = lab.query_private_frame("FROM private.pcs WHERE pc = 1").merge(populations)
    means = first_pc.groupby("super_pop")["value"].mean()
    np.testing.assert_allclose(
        means * np.sign(means["EAS"]), [0.0174, -0.0157, 0.0392, -0.0333], atol=6e-5
    )
    ((min_count, total_count),) = lab.query_rows(
        "SELECT min(n), sum(n) FROM pc_densities WHERE pc = 1"
    )
    assert min_count >= 5
    assert total_count > 800

    arguments = "--make-king-table --king-table-filter 0.06 --out king"
    command = [require_program("plink2"), "--bfile", prefix, *arguments.split()]
    subprocess.run(command, cwd=lab.root, check=True, capture_output=True)
    expected = {
        frozenset((row.IID1, row.IID2)): row.KINSHIP
        for row in pd.read_csv(lab.root / "king.kin0", sep="\t").itertuples()
    }
    actual = {
        frozenset((row.sample_a, row.sample_b)): row.kinship
        for row in lab.query_private_frame("FROM private.relatives").itertuples()
    }
    assert actual == pytest.approx({pair: expected[pair] for pair in actual}, abs=0.02)
    close_pairs = {pair for pair, kinship in expected.items() if kinship > 0.11}
    assert len(close_pairs) > 10
    assert close_pairs <= actual.keys()
