"""Print one table per area, and exit with status 1 if a false rate is significantly above 5%."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks import false_positives
from benchmarks.false_positives.harness import Rate, Scenario
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import create_chunk_rng

DEFAULT_TRIAL_COUNT = 100


def find_scenarios(patterns: Sequence[str]) -> dict[str, list[Scenario]]:
    """Return, by area, the scenarios whose `area/name` contains any of `patterns`, or all."""
    by_area = {}
    for module in pkgutil.iter_modules(false_positives.__path__):
        if module.name.startswith("_"):
            continue
        area = import_module(f"{false_positives.__name__}.{module.name}")
        selected = [
            scenario
            for scenario in getattr(area, "SCENARIOS", ())
            if not patterns
            or any(text.lower() in f"{module.name}/{scenario.name}".lower() for text in patterns)
        ]
        if selected:
            by_area[module.name] = selected
    return by_area


def print_rate(scenario_name: str, rate: Rate) -> None:
    """Print `rate` as one row of a table, labelled with `scenario_name`."""
    low, high = rate.confidence_interval
    false_label = "false, **above 5%**" if rate.is_inflated else "false"
    print_row(
        scenario_name,
        rate.outcome,
        {"false": false_label, "power": "true", "context": ""}[rate.kind],
        f"{rate.count} of {rate.trial_count}",
        f"{rate.proportion:.1%} ± {rate.standard_error:.1%}",
        f"{low:.1%} to {high:.1%}",
    )


def main() -> int:
    """Run the scenarios that the command line selects, and return the exit status."""
    parser = argparse.ArgumentParser("python -m benchmarks.false_positives", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="run rows whose AREA/NAME contains one")
    parser.add_argument("--traits", type=int, default=DEFAULT_TRIAL_COUNT, help="trials per row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--list", action="store_true", help="print the rows' names, and stop")
    arguments = parser.parse_args()
    by_area = find_scenarios(arguments.patterns)
    if not by_area:
        parser.error("no scenario matches; --list prints their names")
    if arguments.list:
        for area, scenarios in by_area.items():
            print(*(f"{area}/{scenario.name}" for scenario in scenarios), sep="\n")
        return 0

    threadpool_limits(1)
    is_inflated = False
    for area, scenarios in by_area.items():
        title = f"Scenario ({area.replace('_', ' ')})"
        print_header(title, "Outcome", "Finding", "Trials", "Rate ± SE", "95% interval")
        for scenario in scenarios:
            rng = create_chunk_rng(arguments.seed, f"{area}/{scenario.name}")
            for index, rate in enumerate(scenario.measure(rng, arguments.traits)):
                print_rate("" if index else scenario.name, rate)
                is_inflated |= rate.is_inflated
    return int(is_inflated)


if __name__ == "__main__":
    sys.exit(main())
