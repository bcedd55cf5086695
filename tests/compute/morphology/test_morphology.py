"""Outlines against known shapes and real labels; statistics against R, SciPy and simulation."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import special, stats

from compute.core.chunks import Runner, ThreadExecutor
from compute.morphology import contrasts
from compute.morphology.gates import GateThresholds
from compute.morphology.pools import CellPool
from compute.morphology.quantile_regression import GroupedQuantileRegression
from compute.morphology.recordings import measure_recording
from compute.morphology.simulate import PIXEL_SIZE, simulate_frames
from testing.simulations.morphology import compare_with_truth, simulate_runs


@pytest.mark.parametrize(("noise", "median"), [(3, 19), (7, 16), (0, 22)])
def test_simulated_cells_are_detected_and_measured_accurately(noise, median):
    frames, truth = simulate_frames(np.random.default_rng(0), 200, noise=noise, median=median)
    measured = measure_recording(lambda: frames, PIXEL_SIZE)
    precision, recall, errors = compare_with_truth(measured.objects, truth)
    assert min(precision, recall) >= 0.95
    assert errors.abs().max() < 0.02
    assert (measured.objects["outcome"] == "stuck").sum() == 50
    assert {"kept", "stuck", "clump", "debris"} <= set(measured.gallery["outcome"])


def test_diameters_are_invariant_to_bit_depth_polarity_and_threads():
    frames = simulate_frames(np.random.default_rng(1), 140)[0]
    expected = measure_recording(
        lambda: frames, PIXEL_SIZE, runner=Runner(ThreadExecutor(1))
    ).objects
    inverted = 257 * (255 - frames.astype(np.uint16))
    measured = measure_recording(
        lambda: inverted, PIXEL_SIZE, dark_cells=False, runner=Runner(ThreadExecutor(3))
    ).objects
    np.testing.assert_allclose(
        np.sort(measured["diameter"]), np.sort(expected["diameter"]), rtol=0.005
    )


@pytest.mark.parametrize(("blur", "offset"), [(1, 0), (3, 0), (4, 0), (1, 32_768)])
def test_diameter_is_robust_to_blur_and_camera_offset(blur, offset):
    y, x = np.ogrid[:100, :200]
    frames = np.random.default_rng(0).normal(150 + offset, 1, (12, 100, 200))
    frames[3] -= 80 * special.ndtr((18 - np.hypot(x - 90, y - 50)) / blur)
    assert list(measure_recording(lambda: frames, 1.0).objects["diameter"]) == pytest.approx(
        [36], rel=0.03
    )


def test_tied_medians_of_counts_are_still_tested():
    rng = np.random.default_rng(0)

    def compute_p(*means):
        runs = [
            (b, [CellPool.from_values(1.0 * rng.poisson(mean, 3000), 400, rng) for mean in means])
            for b in "abc"
        ]
        return contrasts.estimate_knockdown_effect(runs)["p"][0]

    assert compute_p(4, 2) < 0.05 < compute_p(4, 4)


def test_features_of_an_ellipse_equal_their_analytic_values():
    y, x = np.ogrid[:80, :200]
    frames, (a, b) = np.full((12, 80, 200), 150.0), (30, 15)
    frames[3] -= 50 * special.expit(-25 * (np.hypot((x - 90.3) / a, (y - 40.6) / b) - 1))
    [row] = measure_recording(lambda: frames, 1.0).objects.to_dict("records")
    perimeter = 4 * a * special.ellipe(1 - (b / a) ** 2)
    expected = {
        "x": 90.3,
        "y": 40.6,
        "major": 60,
        "minor": 30,
        "area": np.pi * a * b,
        "solidity": 1,
        "frame": 4,
    }
    expected["circularity"] = 4 * np.pi**2 * a * b / perimeter**2
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=0.015)
    assert row["roundness_error"] == pytest.approx(0.235, abs=0.015)


def test_default_gates_and_their_order_match_the_paper():
    typical = {
        "solidity": 0.95,
        "peaks": 5,
        "roundness_error": 0.1,
        "circularity": 0.9,
        "major": 13,
        "minor": 11,
    }
    changes = [
        {},
        {"solidity": 0.89},
        {"peaks": 14},
        {"peaks": 13},
        {"roundness_error": 0.31, "major": 5},
        {"circularity": 0.59},
        {"minor": 9.9},
    ]
    objects = pd.DataFrame([typical | change for change in changes])
    assert list(GateThresholds().classify_objects(objects)) == [
        "kept",
        "clump",
        "clump",
        "kept",
        "shape",
        "shape",
        "debris",
    ]


def test_real_frames_agree_with_their_software_generated_labels(data):
    directory, matches = data / "brightfield-cells", []
    for name in ("blood_a", "blood_b"):
        frames = tifffile.imread(directory / f"{name}_frames.tif")
        labels = pd.read_csv(directory / f"{name}_cells.csv")
        measured = measure_recording(frames.copy, 0.2645).objects
        pairs = (
            labels.query("area_um > 20")
            .assign(frame=labels["page"] + 1)
            .merge(measured, "left", "frame")
        )
        pairs["distance"] = np.hypot(pairs["x"] - pairs["pos_x"], pairs["y"] - pairs["pos_y"])
        matches.append(pairs.sort_values("distance").drop_duplicates("label"))
    rows = pd.concat(matches)
    ratios = np.sqrt(rows["area"] / rows["solidity"] / rows["area_um"])[
        rows["distance"] < 1
    ]  # of the hulls' diameters
    assert (len(rows), len(ratios)) == (34, 33)
    assert ratios.median() == pytest.approx(1, abs=0.02)
    assert ((ratios - 1).abs() < 0.05).mean() > 0.8


_QUANTREG = """
suppressMessages(library(quantreg))
d <- read.csv("cells.csv")
for (tau in c(0.5, 0.7, 0.9)) {
  fit <- suppressWarnings(summary(rq(y ~ factor(batch) + a * b, tau, d), se = "nid"))
  cat(fit$coefficients["a:b", c(1, 2, 4)], "")
}
"""


def test_quantile_regression_matches_quantreg(require_r_package, tmp_path):
    rng = np.random.default_rng(2)
    groups = [(batch, a, b) for batch in range(3) for b in (0, 1) for a in (0, 1)]
    values = [
        np.sort(
            (20 + batch - a - b + 0.4 * a * b + rng.normal(0, 0.2))
            * rng.lognormal(0, 0.17, 10 * rng.integers(15, 90) + 1)
        )
        for batch, a, b in groups
    ]
    cells = [
        pd.DataFrame({"y": y, "batch": batch, "a": a, "b": b})
        for y, (batch, a, b) in zip(values, groups, strict=True)
    ]
    pd.concat(cells).to_csv(tmp_path / "cells.csv")
    (tmp_path / "fit.R").write_text(_QUANTREG)
    expected = np.array(
        subprocess.check_output([require_r_package("quantreg"), "fit.R"], cwd=tmp_path).split(),
        float,
    )
    runs = [
        (
            str(batch),
            [
                CellPool.from_values(cell_values, 100, rng)
                for cell_values in values[4 * batch :][:4]
            ],
        )
        for batch in range(3)
    ]
    actual = contrasts.estimate_knockdown_interaction(runs, 100, rng).query("scale == 'raw'")[::2]
    np.testing.assert_allclose(
        actual[["estimate", "cell_se", "cell_plain_p"]], expected.reshape(3, 3), rtol=1e-4
    )


def test_the_one_step_bootstrap_agrees_with_refitting_every_resample():
    rng = np.random.default_rng(3)
    design = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 1.0]])
    groups = [np.sort(rng.normal(0.04 * row[3], 1, 1500)) for row in design]
    fit, t = GroupedQuantileRegression(design, groups).fit(0.5, 10_000, rng), []
    for _ in range(150):
        refit = GroupedQuantileRegression(
            design, [np.sort(rng.choice(cell_values, len(cell_values))) for cell_values in groups]
        ).fit(0.5, 1, rng)
        t.append((refit.beta - fit.beta) / refit.se)
    assert 0.01 < fit.bootstrap_p < 0.5
    assert fit.bootstrap_p == pytest.approx(
        2 * stats.norm.sf(abs(fit.beta / fit.se) / np.std(t)), abs=0.05
    )


@pytest.mark.parametrize("n", [40, 3000])
def test_bootstrap_quantiles_match_explicit_resampling(n):
    rng = np.random.default_rng(n)
    values = rng.lognormal(3, 0.2, n)
    pool, resamples = (
        CellPool.from_values(values, 4000, rng),
        np.sort(rng.choice(values, (2000, n)), axis=1),
    )
    for index, quantile in ((0, 0.5), (4, 0.9)):
        weights = np.diff(
            stats.beta.cdf(np.arange(n + 1) / n, (n + 1) * quantile, (n + 1) * (1 - quantile))
        )
        assert np.sort(values) @ weights == pytest.approx(
            stats.mstats.hdquantiles(values, quantile)[0]
        )
        for actual, expected in [
            (pool.bootstrap_hd_quantiles[:, index], resamples @ weights),
            (
                pool.bootstrap_quantiles[:, index],
                np.quantile(resamples, quantile, axis=1, method="inverted_cdf"),
            ),
        ]:
            assert actual.std() == pytest.approx(expected.std(), rel=0.1)
            assert actual.mean() == pytest.approx(expected.mean(), abs=0.12 * expected.std())


def test_effect_p_is_a_t_test_over_batches_and_cell_p_is_the_largest_of_the_runs():
    runs = [
        (batch, pools[:2])
        for batch, pools in simulate_runs(np.random.default_rng(4), n_batches=4, pool_sd=0.5)
    ]
    row = contrasts.estimate_knockdown_effect(runs).iloc[0]
    values = [[pool.values for pool in pools] for _, pools in runs]
    test = stats.ttest_1samp([np.median(b) / np.median(a) - 1 for a, b in values], 0)
    assert list(row[["p", "ci_low", "ci_high"]]) == pytest.approx(
        [test.pvalue, *test.confidence_interval()]
    )
    assert row["cell_rank_sum_p"] == pytest.approx(
        max(stats.mannwhitneyu(*cell_values).pvalue for cell_values in values)
    )
    assert contrasts.estimate_knockdown_effect(runs[:1])[["p", "ci_low"]].isna().all(axis=None)


def test_pool_variance_inflates_the_cell_level_test_but_not_the_batch_level_test():
    rng, rows = np.random.default_rng(5), []
    for interaction in [0] * 20 + [-2.5] * 3:
        runs = simulate_runs(rng, n_batches=4, n_cells=3000, pool_sd=0.25, interaction=interaction)
        medians = contrasts.estimate_knockdown_interaction(runs, 200, rng).query("quantile == 0.5")
        rows.append(
            {**medians.iloc[0], "verdict": contrasts.derive_interaction_verdict(runs, medians, 1)}
        )
    additive, epistatic = pd.DataFrame(rows[:20]), pd.DataFrame(rows[20:])
    assert (additive["p"] < 0.05).sum() <= 2 < 6 <= (additive["cell_p"] < 0.05).sum()
    assert set(epistatic["verdict"]) == {"supported"}
