"""Time iFORM's search (`times`), and reproduce the paper's simulation tables (`tables`)."""

import statistics
import timeit
from functools import partial

import numpy as np

from benchmarks.datasets import ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, run_selected
from benchmarks.reporting import print_header, print_row
from compute.iform import Rules, fit_iform
from testing.simulations.iform import PUBLISHED_RESULTS, SCENARIOS, run_scenario

N_REPLICATES = 400
_HEREDITY_RULES = ("strong", "weak")


def reproduce_paper_tables() -> None:
    """Print each scenario's test MSE and model size, with the published values in parentheses."""
    for (order, heredity), published_results in PUBLISHED_RESULTS.items():
        rules, cells = Rules(order, heredity, "published"), []
        for scenario, (published_mse, published_size) in published_results.items():
            mse, size = run_scenario(scenario, rules, N_REPLICATES)
            cells.append(f"{mse:.2f} / {size:.1f} ({published_mse:.2f} / {published_size:.1f})")
        print_row(order, heredity if order > 1 else "", *cells)


def _time_small_crosses() -> None:
    rng = np.random.default_rng(1)
    n_markers, n_samples = 500, 300
    crosses = {
        "testcross": rng.integers(2, size=(n_markers, n_samples)),
        "intercross": rng.binomial(2, 0.5, (n_markers, n_samples)),
    }
    for design, dosages in crosses.items():
        centered = dosages - dosages.mean(axis=1, keepdims=True)
        genetic_values = sum(3 * centered[list(term)].prod(axis=0) for term in SCENARIOS["S1"])
        trait = genetic_values + rng.normal(size=n_samples)
        for heredity in _HEREDITY_RULES:
            search = partial(fit_iform, dosages.astype(np.float32), trait, None, Rules(3, heredity))
            seconds = statistics.median(timeit.repeat(search, number=1, repeat=7))
            label = f"{n_samples} x {n_markers} {design} markers, order 3, {heredity}"
            print_row(label, f"{seconds:.3f}", "")


def _time_refreshes(n_samples: int = 1000, n_variants: int = 100_000) -> None:
    workspace = BenchmarkWorkspace(**get_cohort_inputs(ensure_cohort(n_samples, n_variants)))
    for heredity in _HEREDITY_RULES:
        settings = {"traits": "y0", "order": 3, "heredity": heredity, "min_maf": 0}
        timing = workspace.time_section("iform", settings)
        label = f"{n_samples:,} x {n_variants:,}, {heredity}: whole refresh"
        print_row(label, f"{timing.seconds:.1f}", f"{timing.peak_gb:.2f}")


def time_searches() -> None:
    """Print the time of in-memory searches on small crosses, and of refreshes on many markers."""
    print_header("Job", "Seconds", "Peak GB")
    _time_small_crosses()
    _time_refreshes()


if __name__ == "__main__":
    run_selected({"times": time_searches, "tables": reproduce_paper_tables})
