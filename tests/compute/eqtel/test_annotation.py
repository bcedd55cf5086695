"""Test the epigenomic features against direct computation."""

import numpy as np
import pytest

from compute.eqtel.annotation import CellTypeProfiles, ChromatinLoops, IntervalTrack


def test_track_maxima_match_a_linear_search():
    rng = np.random.default_rng(8)
    starts, values = rng.integers(5000, size=40), rng.normal(size=40)
    ends = starts + rng.integers(300, size=40)
    positions = np.arange(0, 5500, 7)
    expected = [
        max(values[(starts <= position + 50) & (ends >= position - 50)], default=0)
        for position in positions
    ]
    track = IntervalTrack.from_intervals(starts, ends, values)
    np.testing.assert_array_equal(track.find_max_within(positions, 50), expected)


def test_loops_connect_either_anchor_to_the_promoter():
    loops = ChromatinLoops(np.array([[100, 200, 9000, 9500], [50_000, 50_100, 300, 400]]))
    is_connected = loops.connects_to_promoter(np.array([150, 8950, 9551, 50_000]), tss=1000)
    assert list(is_connected) == [False, True, False, True]


def test_cell_type_correlations_match_numpy():
    rng = np.random.default_rng(8)
    accessibility, expression = rng.normal(size=(2, 6)), rng.normal(size=(1, 6))
    starts, ends = np.array([1000, 9000]), np.array([1100, 9100])
    profiles = CellTypeProfiles(starts, ends, accessibility, expression)
    features = profiles.compute_correlations(np.array([5000, 9050]), gene=0, tss=1500)
    assert list(features["correlation with promoter"]) == pytest.approx(
        [0, np.corrcoef(accessibility)[0, 1]]
    )
    assert features["absolute correlation with expression"][1] == pytest.approx(
        abs(np.corrcoef(accessibility[1], expression)[0, 1])
    )
