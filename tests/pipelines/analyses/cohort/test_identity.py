"""Which variants two studies share."""

import pandas as pd
import pytest

from pipelines.analyses.cohort.identity import Genome, match_study_variants

VARIANTS = pd.DataFrame(
    {"variant": ["rs1", "D1Mit2", "c1.loc30", "first"], "pos": [10, 20, 30, 40]}
).assign(chrom="1", effect_allele="A", other_allele="G", eaf=0.3)
MOUSE_MAP, NO_BUILD = Genome(None, "mouse", True), Genome(None, None, False)


@pytest.mark.parametrize(
    ("first", "second", "expected_rows"),
    [
        (Genome("GRCm39", "mouse", False), Genome("GRCm39", "mouse", False), [0, 1, 2, 3]),
        (Genome("GRCm39", "mouse", False), Genome("GRCm38", "mouse", False), [0, -1, -1, -1]),
        (NO_BUILD, NO_BUILD, [0, -1, -1, -1]),
        (MOUSE_MAP, MOUSE_MAP, [0, 1, -1, -1]),
        (Genome("map", None, True), Genome("map", None, True), [0, 1, -1, -1]),
        (Genome(None, None, True), Genome(None, None, True), [0, -1, -1, -1]),
        (Genome(None, "other", True), Genome(None, "other", True), [0, -1, -1, -1]),
    ],
)
def test_a_position_identifies_a_variant_only_in_base_pairs_on_one_build(
    first, second, expected_rows
):
    query = VARIANTS.replace({"first": "second"}).assign(effect_allele="G", other_allele="A")
    rows, signs = match_study_variants(VARIANTS, query, first.choose_match_key(second))
    assert list(rows) == expected_rows
    assert list(signs) == [-(row >= 0) for row in expected_rows]
