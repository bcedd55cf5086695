"""Benchmark cell morphology.

`frames` measures the segmentation's accuracy and throughput, `statistics` times the tests, and
`calibration` measures their type I error and power for double knock-downs.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import tifffile

from benchmarks.harness import BenchmarkWorkspace, run_selected
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import count_available_cores, create_chunk_rng
from compute.morphology import contrasts
from compute.morphology.recordings import measure_recording
from compute.morphology.simulate import PIXEL_SIZE, simulate_frames
from pipelines.demo.knockdowns import write_knockdowns
from testing.simulations.morphology import compare_with_truth, simulate_runs

N_FRAMES = 1000
N_NULL_REPLICATES = 200
N_POWER_REPLICATES = 50
ALPHA = 0.05


def _report_throughput(frames: np.ndarray, copy_count: int) -> None:
    workspace = BenchmarkWorkspace(title="Frames")
    with tifffile.TiffWriter(workspace.root / "frames.tif", bigtiff=True) as writer:
        for _, frame in product(range(copy_count), frames):
            writer.write(frame, contiguous=True)
    design = {"file": ["frames.tif"], "condition": "scramble", "pixel_size": PIXEL_SIZE}
    pd.DataFrame(design).to_csv(workspace.root / "design.csv", index=False)
    timing = workspace.time_section("morphology", {"frames": "../design.csv"})
    net_seconds = timing.seconds - workspace.measure_fixed_cost().seconds
    frame_count = len(frames) * copy_count
    print_row(
        f"{frame_count:,} frames",
        f"{frame_count / net_seconds:,.0f} per second",
        f"{timing.peak_gb:.2f} GB",
    )


def measure_frame_processing() -> None:
    """Print the accuracy of cell detection on simulated frames, and the frames per second."""
    frames, true_objects = simulate_frames(create_chunk_rng(1, "frames"), N_FRAMES)
    objects = measure_recording(lambda: frames, PIXEL_SIZE).objects
    precision, recall, diameter_errors = compare_with_truth(objects, true_objects)
    print(f"In {N_FRAMES:,} frames, precision is {precision:.1%} and recall {recall:.1%}.")
    print(f"The largest error in a diameter is {diameter_errors.abs().max():.2%}.")
    print_header("Job", "Throughput, excluding the fixed cost", "Memory")
    for copy_count in (21, 63):
        _report_throughput(frames, copy_count)


def time_statistics() -> None:
    """Print the time to analyse the demo's table of cells, with and without the Bayesian model."""
    workspace = BenchmarkWorkspace(title="Cells")
    (workspace.root / "data").mkdir()
    settings = write_knockdowns(workspace.root / "data")["morphology"]
    assert isinstance(settings, dict)
    print_header("Job", "Time", "Memory")
    for fit_posterior in (True, False):
        timing = workspace.time_section("morphology", settings | {"posterior": fit_posterior})
        print_row(
            f"Statistics of 293,000 cells, {'with' if fit_posterior else 'without'} the posterior",
            f"{timing.seconds:.0f} s",
            f"{timing.peak_gb:.2f} GB",
        )


def _test_experiment(n_batches: int, interaction: int, replicate: int) -> tuple[bool, bool, bool]:
    """Return whether the cell-level test, the batch-level test and the verdict are positive."""
    rng = create_chunk_rng(1, f"{n_batches} {interaction}", replicate)
    runs = simulate_runs(rng, n_batches=n_batches, n_cells=7500, interaction=interaction)
    median_tests = contrasts.estimate_knockdown_interaction(runs, 400, rng).query("quantile == 0.5")
    cell_p, batch_p = median_tests[["cell_p", "p"]].iloc[0]
    verdict = contrasts.derive_interaction_verdict(runs, median_tests, 1)
    return cell_p < ALPHA, batch_p < ALPHA, verdict == "supported"


def measure_calibration() -> None:
    """Print the rejection rates of the interaction tests, without and with a true interaction."""
    print_header(
        "Batches", "Interaction (µm)", "Cell-level test", "Batch-level test", "`supported`"
    )
    with ProcessPoolExecutor(count_available_cores()) as pool:
        for interaction, n_batches in product((0, -1), (2, 3, 4)):
            replicates = range(N_NULL_REPLICATES if interaction == 0 else N_POWER_REPLICATES)
            results = pool.map(partial(_test_experiment, n_batches, interaction), replicates)
            rates = np.mean(list(results), axis=0)
            print_row(n_batches, interaction, *(f"{rate:.0%}" for rate in rates))


if __name__ == "__main__":
    run_selected(
        {
            "frames": measure_frame_processing,
            "statistics": time_statistics,
            "calibration": measure_calibration,
        }
    )
