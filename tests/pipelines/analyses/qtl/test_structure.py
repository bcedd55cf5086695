"""Pooled families are refused unless a covariate names them, and one cross is not."""

import numpy as np
import pandas as pd
import pytest

from compute.qtl.cross import MISSING
from compute.qtl.structure import has_family_structure
from testing.simulations.crosses import build_outcome, simulate_cross, write_rqtl_file

FAMILIES = np.repeat(np.arange(10), 40)


def simulate_pooled_families(rng):
    """Return 10 families of 40, each with its own allele frequency at each of 24 markers."""
    cross = simulate_cross(rng, "f2", 400, chromosome_count=6, length_cm=60, spacing_cm=20)
    for part in cross.chromosomes:
        part.calls[:] = rng.binomial(2, rng.beta(3, 3, (4, 10))[:, FAMILIES])
        part.calls[rng.random(part.calls.shape) < 0.1] = MISSING
    return cross


@pytest.mark.parametrize("cross_type", ["bc", "f2"])
@pytest.mark.parametrize("sample_count", [30, 400])
def test_one_cross_has_no_structure_even_with_a_misplaced_marker(cross_type, sample_count):
    rng = np.random.default_rng(0)
    for _ in range(5):
        cross = simulate_cross(rng, cross_type, sample_count, missing=0.2)
        cross.chromosomes[0].calls[3] = cross.chromosomes[2].calls[4]
        covariates = rng.normal(size=(sample_count, 5))
        outcome = build_outcome(rng.normal(size=sample_count), covariates)
        assert not has_family_structure(cross, outcome)


def test_pooled_families_are_refused_until_a_covariate_names_them(lab, tmp_path):
    rng = np.random.default_rng(1)
    sample_ids = [f"s{index}" for index in range(400)]
    traits = {name: 0.8 * rng.normal(size=10)[FAMILIES] + rng.normal(size=400) for name in "yz"}
    write_rqtl_file(tmp_path / "c.csv", simulate_pooled_families(rng), {"id": sample_ids} | traits)
    pd.DataFrame({"id": sample_ids, "family": FAMILIES}).to_csv(tmp_path / "f.csv", index=False)
    section = {"cross": "f2", "step_cm": 0, "permutations": 99, "alpha": 0.01, "pairs": True}
    lab.write_study("s", genotypes={"file": "../../c.csv", "format": "rqtl"}, qtl=section)
    assert "family to `covariates`" in str(lab.refresh_without_dagster("s")[0])

    lab.edit_study("s", covariates={"file": "../../f.csv", "categorical": ["family"]})
    assert lab.refresh_without_dagster("s") == []
    for table in "qtl_peaks", "qtl_pairs":
        query = f"SELECT count(DISTINCT trait), bool_or(significant) FROM {table}"
        assert lab.query_rows(query) == [(2, False)]

    lab.edit_study("s", covariates=None, qtl=section | {"allow_structure": True, "pairs": False})
    assert lab.refresh_without_dagster("s") == []
    assert lab.query_rows("SELECT bool_or(significant) FROM qtl_peaks") == [(True,)]
