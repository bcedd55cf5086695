"""Measure how much of one simulated person's data the published tables reveal by differencing."""

import sys

import numpy as np
import pandas as pd

from benchmarks.false_positives.harness import open_temporary_workspace, refresh_study
from benchmarks.reporting import print_header, print_row
from testing.disclosure_attacks import (
    TARGET_VALUE,
    add_target_study,
    compute_signals,
    estimate_target_value,
)

SAMPLE_COUNTS = (300, 3000)
VARIANT_COUNT = 6000
_LABELS = {
    "guess": "Guessing from allele frequencies",
    "eaf": "Two traits one person apart: `eaf`",
    "se": "Two traits one person apart: `se`",
    "beta": "Two versions of one trait: `beta`",
    "neglog10p": "Two versions of one trait: `neglog10p`",
    "outlier": "A slipped decimal point: the effect in the trait's units",
    "value": "Error in the person's value from `traits.mean`, in SDs",
    "shift": "Largest change in `beta`, in SEs",
}


def measure_attacks(sample_count: int, seed: int) -> dict[tuple[str, int, bool], float]:
    """Refresh a study of `sample_count` people from `seed`, with and without the rules.

    Returns:
        Each figure, by its key in `_LABELS`, the sample count, and whether the rules applied.
    """
    figures, scans = {}, {}
    for is_protected in (False, True):
        with open_temporary_workspace() as driver:
            target = add_target_study(
                driver, "s", sample_count, VARIANT_COUNT, seed=seed, disclosure_control=is_protected
            )
            refresh_study(driver, "s")
            associations = driver.query_frame("FROM associations")
            value = estimate_target_value(driver.query_frame("FROM traits"))
        scans[is_protected] = associations.set_index(["trait", "variant"])
        shifts = (scans[is_protected]["beta"] - scans[False]["beta"]) / scans[False]["se"]
        signals = compute_signals(associations)
        results = {route: target.score_signal(signal) for route, signal in signals.items()}
        results |= {
            "guess": target.guessing_accuracy,
            "value": abs(value - TARGET_VALUE),
            "shift": shifts.abs().max(),
        }
        figures |= {(name, sample_count, is_protected): result for name, result in results.items()}
    return figures


def main(person_count: int = 3) -> None:
    """Print the mean of each figure over `person_count` simulated studies of each size."""
    trials = [
        measure_attacks(sample_count, seed)
        for sample_count in SAMPLE_COUNTS
        for seed in range(person_count)
    ]
    columns = [(count, is_protected) for count in SAMPLE_COUNTS for is_protected in (False, True)]
    headings = [f"n = {count:,}, {'published' if flag else 'exact'}" for count, flag in columns]
    print_header("Genotypes recovered", *headings)
    figures = pd.DataFrame(trials)
    for name, label in _LABELS.items():
        summarize = np.nanmax if name == "shift" else np.nanmean
        number_format = ".3f" if name in ("value", "shift") else ".0%"
        values = (summarize(figures[name, *column]) for column in columns)
        print_row(label, *(format(value, number_format) for value in values))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
