"""Positions on a genetic map are shown, downloaded and typed in centimorgans."""

import numpy as np
import pandas as pd
import pytest

from dashboard.core.centimorgans import convert_rows_to_centimorgans, select_converted_columns
from dashboard.core.regions import GenomicRegion, parse_region

ROWS = pd.DataFrame(
    {"pos": [29_500_000, 1200], "positions": [["4:29500000"], ["1:1200"]], "n": [5, 6]}
)


def test_a_genetic_maps_positions_replace_the_stored_integers():
    converted = convert_rows_to_centimorgans(ROWS[:1], np.array([True]))
    assert list(converted) == ["position_cm", "positions", "n"]
    assert (converted["position_cm"][0], list(converted["positions"][0])) == (29.5, ["4: 29.50 cM"])
    assert list(select_converted_columns(converted, ["n", "pos"])) == ["n", "position_cm"]


def test_rows_of_both_kinds_keep_each_position_in_its_own_unit():
    converted = convert_rows_to_centimorgans(ROWS, np.array([True, False]))
    positions = select_converted_columns(converted, ["pos"]).astype(float)
    np.testing.assert_equal(positions.to_numpy(), [[np.nan, 29.5], [1200, np.nan]])
    assert converted["positions"][1] == ["1:1200"]


def test_a_region_can_be_typed_in_centimorgans():
    assert parse_region("4: 29.5 cM") == GenomicRegion("4", 29_500_000, 29_500_000)
    assert parse_region("4:20-30.5cM") == GenomicRegion("4", 20_000_000, 30_500_000)
    assert parse_region("4:100 C/T") == GenomicRegion("4", 100, 100)


@pytest.mark.parametrize(
    ("is_genetic", "expected"), [(True, (0, 10_200_000)), (False, (1, 700_000))]
)
def test_flanks_span_neighbouring_markers_on_a_genetic_map(monkeypatch, is_genetic, expected):
    monkeypatch.setattr(GenomicRegion, "is_on_genetic_map", is_genetic)
    region = GenomicRegion("4", 200_000, 200_000).add_flanks()
    assert (region.start, region.end) == expected
