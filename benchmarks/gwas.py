"""Time the GWAS against plink2 or BOLT-LMM, on the same cores and with 12 covariates.

The *scan* is a refresh with the genotypes stored, less the fixed cost of a trivial refresh. *From
the file* is a study's whole first refresh. In both, the kernels are compiled and the inputs are in
the page cache. The variable PLINK2 gives the path of plink2.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import warehouse
from benchmarks.datasets import BINARY_TRAIT, N_COVARIATES, ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, Timing, measure_median, time_command
from benchmarks.pgen_cohorts import TRAIT_COUNT, ensure_pgen_cohort, get_plink2_path
from benchmarks.reporting import print_header, print_row
from compute.core.chunks import count_available_cores

N_SAMPLES = 20_000
_BOLT_VARIANTS = 50_000
_TRAITS = [f"y{index}" for index in range(TRAIT_COUNT)]


@dataclass(frozen=True)
class GwasCase:
    """One row of the comparison with plink2."""

    label: str
    traits: list[str]
    n_variants: int
    missing_rate: float = 0.0
    has_dosages: bool = False

    def ensure_inputs(self) -> dict[str, str]:
        """Simulate the files unless they are cached, and return the study keys that name them."""
        prefix = ensure_pgen_cohort(
            N_SAMPLES, self.n_variants, missing_rate=self.missing_rate, has_dosages=self.has_dosages
        )
        traits_path = prefix.with_suffix(f".{self.traits[0]}-{self.traits[-1]}.traits")
        if not traits_path.exists():
            traits = pd.read_csv(prefix.with_suffix(".traits"), sep="\t", dtype=str)
            traits[["FID", "IID", *self.traits]].to_csv(traits_path, sep="\t", index=False)
        paths = {"genotypes": prefix.with_suffix(".pgen"), "phenotypes": traits_path}
        return get_cohort_inputs(prefix) | {key: str(path) for key, path in paths.items()}


CASES = [
    GwasCase("Linear, 1 trait", _TRAITS[:1], 200_000),
    GwasCase("5 traits, 1% missing", _TRAITS[:5], 200_000, missing_rate=0.01),
    GwasCase("100 traits", _TRAITS, 50_000),
    GwasCase("Binary", [BINARY_TRAIT], 100_000),
    GwasCase("Dosages", _TRAITS[:1], 30_000, has_dosages=True),
]
_WARM_UP_CASES = [
    GwasCase("", ["y0", BINARY_TRAIT], 1000, missing_rate=0.01, has_dosages=has_dosages)
    for has_dosages in (False, True)
]
_SETTINGS = {"model": "linear", "min_maf": 0}


def _time_plink2(inputs: dict[str, str], *modifiers: str) -> Timing:
    with tempfile.TemporaryDirectory() as directory:
        return time_command(
            get_plink2_path(),
            *("--pfile", Path(inputs["genotypes"]).with_suffix("")),
            *("--pheno", inputs["phenotypes"], "--covar", inputs["covariates"]),
            *("--glm", "hide-covar", *modifiers),
            *("--threads", count_available_cores(), "--out", Path(directory, "reference")),
        )


def _time_first_refresh(workspace: BenchmarkWorkspace, inputs: dict[str, str]) -> Timing:
    """Time a refresh that hashes, stores and scans `inputs`, after deleting all earlier data."""
    workspace.time_command("drop", "s")
    shutil.rmtree(workspace.root / "store/state/hashes", ignore_errors=True)
    workspace.edit_study(**inputs, gwas=_SETTINGS)
    with Path(inputs["genotypes"]).open("rb") as genotypes:
        while genotypes.read(1 << 24):  # both programs read from the page cache
            pass
    return workspace.time_command("refresh")


def _time_trivial_refresh(workspace: BenchmarkWorkspace) -> float:
    workspace.edit_study(title=str(time.time()))
    return workspace.time_command("refresh").seconds


def _compare_with_plink2(workspace: BenchmarkWorkspace, case: GwasCase, repeat_count: int) -> None:
    inputs = case.ensure_inputs()
    from_file = measure_median(lambda: _time_first_refresh(workspace, inputs), repeat_count)
    stored = measure_median(lambda: workspace.time_section("gwas", _SETTINGS), repeat_count)
    fixed_seconds = statistics.median(
        _time_trivial_refresh(workspace) for _ in range(repeat_count + 1)
    )
    scan_seconds = stored.seconds - fixed_seconds

    def compare_times(*modifiers: str) -> list[str]:
        seconds = measure_median(lambda: _time_plink2(inputs, *modifiers), repeat_count).seconds
        ratios = (seconds / scan_seconds, seconds / from_file.seconds)
        return [f"{seconds:.1f}", "; ".join(f"{ratio:.1f}x" for ratio in ratios)]

    if BINARY_TRAIT in case.traits:
        comparisons = [*compare_times("cc-residualize"), "", ""]
    else:
        comparisons = [*compare_times(), *compare_times("qt-residualize")]
    print_row(
        f"{case.label}, {case.n_variants:,} variants",
        *(f"{seconds:.1f}" for seconds in (fixed_seconds, scan_seconds, from_file.seconds)),
        *comparisons,
        f"{from_file.peak_gb:.2f}",
    )


def prepare_workspace() -> BenchmarkWorkspace:
    """Simulate every input, compile the kernels, and return a workspace that has been used."""
    for case in CASES:
        case.ensure_inputs()
    workspace = BenchmarkWorkspace()
    for case in _WARM_UP_CASES:
        workspace.edit_study(**case.ensure_inputs(), gwas=_SETTINGS)
        workspace.time_command("refresh")
    return workspace


def compare_with_bolt() -> None:
    """Print the times of the mixed model and of BOLT-LMM, and how well their z-scores agree."""
    prefix = ensure_cohort(N_SAMPLES, _BOLT_VARIANTS)
    workspace = BenchmarkWorkspace(**get_cohort_inputs(prefix))
    timing = workspace.time_warm_section(
        "gwas", {"traits": ["y0"], "min_maf": 0, "prior": "infinitesimal"}
    )
    scan_seconds = timing.seconds - workspace.measure_fixed_cost().seconds
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "reference")
        reference = time_command(
            "bolt",
            *("--bfile", prefix, "--phenoFile", f"{prefix}.traits", "--phenoCol", "y0"),
            *("--covarFile", f"{prefix}.covar", "--qCovarCol", f"c{{0:{N_COVARIATES - 1}}}"),
            *("--lmmInfOnly", "--numThreads", count_available_cores(), "--statsFile", output_path),
        )
        bolt_results = pd.read_csv(output_path, sep="\t", index_col="SNP")
    print_header("Job", "Scan (s)", "BOLT-LMM (s)", "Ratio", "Peak GB")
    values = (scan_seconds, reference.seconds, reference.seconds / scan_seconds, timing.peak_gb)
    print_row(f"Mixed, 1 trait, {_BOLT_VARIANTS:,} variants", *(f"{value:.1f}" for value in values))

    with warehouse.connect(workspace.root) as connection:
        results = connection.sql("FROM associations").df().set_index("variant")
    z_scores = results["beta"] / results["se"]
    bolt_z_scores = (bolt_results["BETA"] / bolt_results["SE"])[results.index]
    slope, _ = np.polyfit(bolt_z_scores, z_scores, 1)
    print(
        f"\nAgainst BOLT-LMM's z-scores, Interloci's have r = {z_scores.corr(bolt_z_scores):.5f} "
        f"and a slope of {slope:.3f}."
    )


def main() -> None:
    """Run what the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=["plink2", "bolt", "prepare"], default="plink2")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median")
    arguments = parser.parse_args()
    if arguments.job == "bolt":
        compare_with_bolt()
        return
    workspace = prepare_workspace()
    if arguments.job == "plink2":
        ratios = "Ratios: scan; from the file"
        print_header(
            *("Job", "Fixed cost (s)", "Scan (s)", "From the file (s)", "plink2 (s)", ratios),
            *("With `qt-residualize` (s)", ratios, "Peak GB"),
        )
        for case in CASES:
            _compare_with_plink2(workspace, case, arguments.repeats)


if __name__ == "__main__":
    main()
