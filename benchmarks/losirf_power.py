"""Measure how often lo-siRF selects a set of loci and finds it non-additive, in simulations."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.reporting import print_row
from compute.core.chunks import count_available_cores, create_chunk_rng
from compute.losirf import LosirfParameters
from testing.simulations.losirf import ScreenedCohort


@dataclass(frozen=True)
class PowerScenario:
    """One row. The first four fields are the arguments of `ScreenedCohort.simulate_trait`.

    Attributes:
        transform: Maps the simulated values to the measured scale.
        replicate_factor: Multiplies the number of replicates.
    """

    n_interacting: int = 0
    interaction_variance: float = 0.0
    n_additive: int = 0
    additive_variance: float = 0.003
    transform: Callable[[np.ndarray], np.ndarray] = np.positive
    replicate_factor: int = 1


# A scenario's name seeds its random generator.
SCENARIOS = {
    "Noise": PowerScenario(replicate_factor=10),
    "Four additive loci of 0.3%": PowerScenario(n_additive=4, replicate_factor=6),
    "Four of 0.6%, on an exponential scale": PowerScenario(
        n_additive=4, additive_variance=0.006, transform=np.exp, replicate_factor=3
    ),
    **{
        f"{name}, {variance:.2%}": PowerScenario(n_interacting, variance, n_additive=2)
        for name, n_interacting in (("Pair", 2), ("Triple", 3))
        for variance in (0.0025, 0.005, 0.01, 0.015, 0.025)
    },
}


@cache
def _get_cohort() -> ScreenedCohort:
    return ScreenedCohort.simulate(create_chunk_rng(1, "cohort"))


def analyse_replicate(
    scenario_name: str, bootstrap_count: int, replicate: int
) -> tuple[float, bool, bool, bool]:
    """Simulate one trait and run lo-siRF on it.

    Args:
        scenario_name: A key of `SCENARIOS`.
        bootstrap_count: The number of outer bootstrap replicates.
        replicate: Seeds the trait and the forests.

    Returns:
        The prediction accuracy, whether the prediction check passes, whether the interacting loci
        are selected, and whether they are `supported`. In a scenario without an interaction, any
        set of loci counts.
    """
    threadpool_limits(1)
    scenario, cohort = SCENARIOS[scenario_name], _get_cohort()
    values = cohort.simulate_trait(
        create_chunk_rng(1, scenario_name, replicate),
        n_interacting=scenario.n_interacting,
        interaction_variance=scenario.interaction_variance,
        n_additive=scenario.n_additive,
        additive_variance=scenario.additive_variance,
    )
    parameters = LosirfParameters(
        trees=100, bootstraps=bootstrap_count, permutations=1000, seed=replicate
    )
    true_loci = tuple(range(scenario.n_interacting))
    accuracy, verdicts_by_loci = cohort.analyse_trait(
        scenario.transform(0.5 * values), parameters, tested_loci=true_loci or None
    )
    if verdicts_by_loci is None:
        return accuracy, False, False, False
    verdicts = [
        verdict for loci, verdict in verdicts_by_loci.items() if not true_loci or loci == true_loci
    ]
    return accuracy, True, bool(verdicts), "supported" in verdicts


def main(replicate_count: int = 10, bootstrap_count: int = 20, pattern: str = "") -> None:
    """Print one row per scenario.

    Args:
        replicate_count: The number of traits per scenario, before its `replicate_factor`.
        bootstrap_count: The number of outer bootstrap replicates, which take most of the time.
        pattern: Only the scenarios whose name contains it are run.
    """
    print_row("Trait", "Cohorts", "Accuracy", "Passes the check", "Selected", "Non-additive")
    with ProcessPoolExecutor(count_available_cores()) as pool:
        for name, scenario in SCENARIOS.items():
            if pattern not in name:
                continue
            replicates = range(replicate_count * scenario.replicate_factor)
            results = list(pool.map(partial(analyse_replicate, name, bootstrap_count), replicates))
            accuracy, *rates = np.mean(results, axis=0)
            print_row(name, len(results), f"{accuracy:.1%}", *(f"{rate:.0%}" for rate in rates))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])
