"""Tests of which variants the genetic relationship matrix (GRM) uses."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes


@pytest.mark.parametrize(("chroms", "expected"), [("1120", [0, 1, 2]), ("1000", [0, 1, 2, 3])])
def test_grm_omits_unplaced_variants_if_most_are_placed(chroms, expected):
    variants = pa.table({"chrom": list(chroms), "eaf": [0.3] * 4, "call_rate": [1.0] * 4})
    genotypes = FilteredGenotypes(None, variants, pd.Series(["a"]), np.arange(1))
    assert np.flatnonzero(genotypes._is_grm_variant).tolist() == expected
