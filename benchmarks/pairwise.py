"""Time the exhaustive pair scan against plink2's --epistasis, on the same cores.

`PLINK2` names the peer. Both programs adjust for 12 covariates. plink2 would take most of an hour,
so it scans the first `N_PEER_VARIANTS` variants, and the ratios compare pair-samples per second. It
runs only the additive test, whereas Interloci runs its default of both tests.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.datasets import ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, time_command
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import count_available_cores

N_SAMPLES, N_VARIANTS, N_PEER_VARIANTS = 20_000, 12_000, 600
_WARM_UP_SIZE = 6100, 500  # large enough for the iterative solver
_SECTION = {"traits": "y0", "variants": "all", "min_maf": 0}


def count_pair_samples(variant_count: int) -> float:
    """Return the number of samples times the number of pairs of `variant_count` variants."""
    return N_SAMPLES * variant_count * (variant_count - 1) / 2


def measure_plink2_rate(prefix: Path) -> float:
    """Return plink2's pair-samples per second on the files at `prefix`, less its start-up time."""
    lines = prefix.with_suffix(".bim").read_text().splitlines()
    inputs = ["--bfile", prefix, "--pheno", f"{prefix}.traits", "--pheno-name", "y0"]
    options = ["--covar", f"{prefix}.covar", "--epistasis", "--threads", count_available_cores()]
    seconds = []
    with tempfile.TemporaryDirectory() as directory:
        for variant_count in (2, N_PEER_VARIANTS):
            list_path = Path(directory, "variants.txt")
            list_path.write_text("\n".join(line.split()[1] for line in lines[:variant_count]))
            paths = ["--extract", list_path, "--out", Path(directory, "reference")]
            executable = os.environ.get("PLINK2", "plink2")
            seconds.append(time_command(executable, *inputs, *options, *paths).seconds)
    return count_pair_samples(N_PEER_VARIANTS) / (seconds[1] - seconds[0])


def main() -> None:
    """Print one row for the linear model and one for the mixed model."""
    prefix = ensure_cohort(N_SAMPLES, N_VARIANTS)
    warm_up_inputs = get_cohort_inputs(ensure_cohort(*_WARM_UP_SIZE))
    BenchmarkWorkspace(**warm_up_inputs, pairwise=_SECTION | {"keep": 1}).time_command("refresh")
    peer_rate, pair_samples = measure_plink2_rate(prefix), count_pair_samples(N_VARIANTS)
    print(f"plink2: {peer_rate:.2g} pair-samples/s.")
    print_header(
        "Model", "Scan, s", "Pair-samples/s", "Ratio", "From the file, s", "Ratio", "Peak GB"
    )
    workspace = BenchmarkWorkspace(**get_cohort_inputs(prefix))
    storing_seconds = workspace.time_command("refresh").seconds
    fixed_seconds = workspace.measure_fixed_cost().seconds
    for model in ("linear", "mixed"):
        workspace.edit_study(pairwise=_SECTION | {"model": model})
        timing = workspace.time_command("refresh")
        scan_seconds = timing.seconds - fixed_seconds
        total_seconds = storing_seconds + scan_seconds
        print_row(
            model,
            f"{scan_seconds:.1f}",
            f"{pair_samples / scan_seconds:.2g}",
            f"{pair_samples / scan_seconds / peer_rate:.0f}",
            f"{total_seconds:.1f}",
            f"{pair_samples / total_seconds / peer_rate:.0f}",
            f"{timing.peak_gb:.2f}",
        )


if __name__ == "__main__":
    main()
