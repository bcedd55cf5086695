"""Tracking, separate experiments and contrasts of cell lines, against SciPy and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.morphology import contrasts
from compute.morphology.batches import estimate_batch_contrast
from compute.morphology.recordings import measure_recording
from compute.morphology.simulate import PIXEL_SIZE, simulate_flowing_cells
from compute.morphology.tracking import assign_tracks
from testing.simulations.morphology import simulate_runs


@pytest.mark.parametrize("speed", [25, 120])
def test_a_cell_in_several_frames_is_counted_once(speed):
    frames, diameters = simulate_flowing_cells(np.random.default_rng(0), 150, speed=speed)
    objects = measure_recording(lambda: frames, PIXEL_SIZE).objects
    kept = objects[objects["outcome"] == "kept"]
    assert len(objects) > 2 * len(diameters)
    assert len(kept) == pytest.approx(len(diameters), abs=1)
    assert kept["diameter"].median() == pytest.approx(np.median(diameters), rel=0.02)


def simulate_detections(rng, n_frames=1500, cell_count=3000):
    """Simulate cells that move up the image at unequal speeds. A tenth of detections are missed."""
    cell = np.arange(cell_count).repeat(8)
    step = np.tile(np.arange(8), cell_count)
    speed = rng.uniform(150, 220, cell_count)[cell]
    rows = pd.DataFrame(
        {
            "cell": cell,
            "frame": rng.integers(n_frames - 8, size=cell_count)[cell] + step,
            "x": rng.uniform(0, 200, cell_count)[cell] + rng.normal(0, 0.5, len(cell)),
            "y": 800 - speed * (step + rng.random(cell_count)[cell]),
            "area": rng.lognormal(5.6, 0.3, cell_count)[cell] * rng.lognormal(0, 0.02, len(cell)),
        }
    )
    return rows[(rows["y"] > 0) & (rng.random(len(rows)) > 0.1)]


def test_tracks_follow_cells_across_missed_detections_in_a_crowded_channel():
    rows = simulate_detections(np.random.default_rng(0))
    tracks = assign_tracks(rows, 1500)
    assert len(set(tracks)) == pytest.approx(rows["cell"].nunique(), rel=0.03)
    assert (rows.groupby(tracks)["cell"].nunique() == 1).mean() > 0.95


def test_cells_that_appear_once_are_never_linked():
    rng = np.random.default_rng(0)
    rows = simulate_detections(rng).sample(frac=1, random_state=0).drop_duplicates("cell")
    assert len(set(assign_tracks(rows, 1500))) == len(rows)


def test_batch_contrast_equals_the_paired_test_and_welchs_test():
    a, b = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 5))
    weights, absent = np.array([1, -1]), np.full(5, np.nan)
    unpaired = np.vstack([np.column_stack([a, absent])[:3], np.column_stack([absent, b])])
    for values, expected in [
        (np.column_stack([a, b]), stats.ttest_rel(a, b)),
        (unpaired, stats.ttest_ind(a[:3], b, equal_var=False)),
    ]:
        actual = estimate_batch_contrast(values[..., None], weights, 0)
        assert [actual[name][0] for name in ("p", "ci_low", "ci_high")] == pytest.approx(
            [expected.pvalue, *expected.confidence_interval()]
        )


@pytest.mark.parametrize(
    "batches",
    ["A A A B B B D D D", "AB AB D D", "ABD A A B B D D", "AB AB AD AD BD BD", "A A B B B B D D"],
)
def test_batch_contrast_is_calibrated_in_incomplete_designs(batches):
    rng = np.random.default_rng(0)
    is_present = np.array([[name in batch for name in "ABD"] for batch in batches.split()])
    pools = rng.normal(size=(len(is_present), 4, 20_000)) * [[1], [1], [1], [2]]
    effects = np.where(is_present[..., None], pools[:, 1:] - pools[:, :1], np.nan)
    p = estimate_batch_contrast(effects, np.array([-1, -1, 1]), 0)["p"]
    assert np.mean(p < 0.05) < 0.065


@pytest.mark.parametrize("batch_counts", [(2, 6), (2, 4), (3, 10), (2, 8, 8)])
def test_batch_contrast_is_calibrated_with_unequal_batch_counts(batch_counts):
    is_present = np.eye(len(batch_counts), dtype=bool).repeat(batch_counts, axis=0)
    noise = np.random.default_rng(0).normal(size=(*is_present.shape, 20_000))
    values = np.where(is_present[..., None], noise, np.nan)
    p = estimate_batch_contrast(values, np.ones(len(batch_counts)), 0)["p"]
    assert np.mean(p < 0.05) < 0.055


@pytest.mark.parametrize("interaction", [0, -2])
def test_separate_experiments_recover_the_interaction_despite_batch_effects(interaction):
    rng = np.random.default_rng(1)
    runs = [
        (batch, [pools[0], *(pools[k] if k == 1 + int(batch) % 3 else None for k in (1, 2, 3))])
        for batch, pools in simulate_runs(rng, n_batches=9, interaction=interaction)
    ]
    row = contrasts.estimate_knockdown_interaction(runs, 100, rng).iloc[0]
    effects = [
        [np.median(pools[k].values) - np.median(pools[0].values) for _, pools in runs if pools[k]]
        for k in (1, 2, 3)
    ]
    assert row["batch_estimate"] == pytest.approx(np.mean(effects, axis=1) @ [-1, -1, 1])
    assert row["batch_se"] == pytest.approx(np.linalg.norm(stats.sem(effects, axis=1)))
    assert row["estimate"] == pytest.approx(row["batch_estimate"], abs=0.1)
    assert row["ci_low"] < interaction < row["ci_high"]
    assert (row["p"] < 0.05, row["n_batches"]) == (interaction != 0, 3)
