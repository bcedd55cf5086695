"""Time lo-siRF at the paper's size: against ranger and scikit-learn, and as a whole refresh.

With the arguments `N_SAMPLES N_VARIANTS`, only a refresh of that size is timed.
"""

import os
import sys
import time
from collections.abc import Callable

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.datasets import ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace
from benchmarks.reporting import print_header, print_row
from compute.losirf import LosirfFit, LosirfParameters, LosirfSamples
from compute.losirf.forest import grow_forest
from compute.losirf.model import ThresholdFit
from testing.oracles.ranger import run_ranger
from testing.simulations.losirf import SERIAL_RUNNER, ScreenedCohort

N_TIMED_TREES = 100  # per kind of forest; the time to grow all trees is extrapolated from these
_IMPLEMENTATIONS = ("Interloci", "ranger", "scikit-learn")


def _measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def _time_tree_growth(
    threshold_fit: ThresholdFit, sample_indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the CPU seconds that each of `_IMPLEMENTATIONS` takes to grow `N_TIMED_TREES`."""
    data = threshold_fit.data
    features = data.features[:, sample_indices]
    is_high = data.classes[sample_indices] == 1
    weights = np.maximum(threshold_fit.weights, 1e-5)
    interloci_seconds = _measure_cpu_seconds(
        lambda: grow_forest(data.encode_samples(sample_indices), weights, N_TIMED_TREES, rng)
    )
    rscript = os.environ.get("RSCRIPT", "Rscript")
    ranger_seconds = run_ranger(features, is_high, weights, N_TIMED_TREES, rscript)[0]
    classifier = RandomForestClassifier(N_TIMED_TREES)  # has no feature weights
    sklearn_seconds = _measure_cpu_seconds(lambda: classifier.fit(features.T, is_high))
    return np.array([interloci_seconds, ranger_seconds, sklearn_seconds])


def time_forests(n_samples: int = 20_000) -> None:
    """Print the CPU time of all stages after the screen, and of growing the forests alone.

    Args:
        n_samples: The number of samples outside the test set. Three quarters are for training.
    """
    rng, parameters = np.random.default_rng(1), LosirfParameters()
    cohort = ScreenedCohort.simulate(rng, n_samples)
    trait = cohort.simulate_trait(rng, n_interacting=2, interaction_variance=0.01, n_additive=2)
    features = cohort.dosages.astype(np.uint8)
    is_training = np.arange(n_samples) < 0.75 * n_samples
    samples = LosirfSamples(trait, False, is_training, np.zeros(n_samples, int))
    warm_up_parameters = LosirfParameters(trees=10, bootstraps=1)  # to compile the kernels
    LosirfFit.from_features(features, cohort.loci, samples, warm_up_parameters).interpret_forests()

    start = time.process_time()
    fit = LosirfFit.from_features(features, cohort.loci, samples, parameters, SERIAL_RUNNER)
    fit.interpret_forests(SERIAL_RUNNER)
    total_seconds = time.process_time() - start

    growth_seconds = np.zeros(len(_IMPLEMENTATIONS))
    for threshold_fit in fit.thresholds:
        fit_indices = threshold_fit.data.fit_indices
        bootstrap_indices = np.unique(rng.choice(fit_indices, len(fit_indices)))
        for sample_indices, forest_count in (
            (fit_indices, parameters.iterations),
            (bootstrap_indices, parameters.bootstraps),
        ):
            scale = forest_count * parameters.trees / N_TIMED_TREES
            growth_seconds += scale * _time_tree_growth(threshold_fit, sample_indices, rng)

    print_header("Job", "CPU seconds", "Ratio")
    print_row("Interloci: forests, intersections, scores and tests", f"{total_seconds:.0f} s", "")
    for name, seconds in zip(_IMPLEMENTATIONS, growth_seconds, strict=True):
        print_row(f"{name}: forests only", f"{seconds:.0f} s", f"{seconds / total_seconds:.1f}")


def time_refresh(n_samples: int = 29_661, n_variants: int = 100_000) -> None:
    """Print the time and memory of a first refresh that runs lo-siRF on one trait.

    Args:
        n_samples: The number of samples.
        n_variants: The number of variants before the screen.
    """
    inputs = get_cohort_inputs(ensure_cohort(n_samples, n_variants))
    timing = BenchmarkWorkspace(**inputs, losirf={"traits": ["y0"]}).time_command("refresh")
    print_header("A whole refresh", "Time", "Memory")
    print_row(
        f"{n_samples:,} x {n_variants:,}", f"{timing.seconds:.0f} s", f"{timing.peak_gb:.1f} GB"
    )


if __name__ == "__main__":
    if not sys.argv[1:]:
        with threadpool_limits(1):
            time_forests()
    time_refresh(*map(int, sys.argv[1:]))
