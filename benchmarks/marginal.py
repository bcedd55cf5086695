"""The verdicts and the speed of the marginal epistasis test, in simulated cohorts."""

import resource
import time
from collections import Counter

import numpy as np

from benchmarks.harness import run_selected
from benchmarks.relatives import N_VARIANTS, simulate_cohort
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import Runner
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.pairwise.grm_operator import OffDiagonalGrm
from compute.pairwise.randomized_marginal import RandomizedMarginalTest
from testing.simulations.marginal import CAUSES, judge_focal_variant, simulate_marginal_study

N_STUDIES, N_SAMPLES = 10, 500_000


def report_verdicts() -> None:
    """Print the verdicts on a variant whose signal has each cause."""
    print_header("Cause", f"Verdicts in {N_STUDIES} studies")
    for cause in CAUSES:
        rng = np.random.default_rng(1)
        studies = (simulate_marginal_study(rng, cause) for _ in range(N_STUDIES))
        verdicts = Counter(judge_focal_variant(*study)[1] for study in studies)
        print_row(cause, "; ".join(f"`{name}`: {count}" for name, count in verdicts.most_common()))


def report_speed() -> None:
    """Print the CPU time of each stage of the randomized test."""
    source, chroms = simulate_cohort(N_SAMPLES), np.arange(N_VARIANTS) * 22 // N_VARIANTS
    kinship = Kinship.of(source, np.arange(N_VARIANTS), chroms)
    noise = np.random.default_rng(1).normal(size=(2, N_SAMPLES, 1))
    genetic_values = kinship.multiply_vectors(kinship.samples, noise[0], Runner())
    trait = genetic_values / genetic_values.std() / 2 + noise[1]
    outcome = fit_nulls(trait, np.empty((N_SAMPLES, 0))).fitted[0].outcome
    times = [time.process_time()]
    model = WholeGenomeNullFitter(kinship, 1, Runner()).fit(outcome)
    test = RandomizedMarginalTest(model, OffDiagonalGrm(kinship, outcome.samples, Runner()), 1)
    for variant in (0, 1000):
        times.append(time.process_time())
        test.scan_variants(source, np.array([variant]), chroms)
    seconds = np.diff([*times, time.process_time()])
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print_header("Samples x GRM variants", "Null model", "First variant", "Next variant", "Peak GB")
    cells = [f"{value:.1f} CPU s" for value in seconds]
    print_row(f"{N_SAMPLES:,} x {N_VARIANTS:,}", *cells, f"{peak_gb:.2f}")


if __name__ == "__main__":
    run_selected({"verdicts": report_verdicts, "speed": report_speed})
