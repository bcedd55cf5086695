"""Tests of drawing overplotted points as line segments."""

import numpy as np
import pandas as pd

from dashboard.figures.overplotting import build_segment_trace, split_overplotted_points


def test_segments_cover_overplotted_points_but_no_gap_and_every_peak_keeps_a_marker():
    rng = np.random.default_rng(1)
    y = np.concatenate([rng.uniform(0, 2, 20_000), rng.uniform(20, 30, 50), [9]])
    points = pd.DataFrame({"x": np.append(rng.uniform(0, 50, 20_050), 99), "y": y})
    points.loc[:999, "y"] += 5  # This leaves a gap from y = 2 to y = 5.

    markers, overplotted = split_overplotted_points(points, 8, 10, 100)
    assert 99 in set(markers["x"])
    assert len(markers) <= 51
    assert len(markers) + len(overplotted) == len(points)

    lows, highs, _ = build_segment_trace(overplotted, 0.1, "blue")["y"].reshape(-1, 3).T
    assert len(lows) < len(overplotted) / 10
    assert not ((lows < 3.5) & (highs > 3.5)).any()
    assert all(((lows <= value) & (value <= highs)).any() for value in overplotted["y"])
