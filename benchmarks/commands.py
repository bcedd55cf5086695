"""Time whole commands, including start-up: the demo, the yeast cross, refreshes and queries."""

import os
import tempfile

from benchmarks.datasets import ensure_cohort, get_cohort_inputs, get_test_data_directory
from benchmarks.harness import INTERLOCI_EXECUTABLE, BenchmarkWorkspace, Timing, time_command
from benchmarks.reporting import print_header, print_row

_IFORM_SETTINGS = {"traits": ["Maltose"], "order": 3}


def _print_timing(label: str, timing: Timing) -> None:
    decimal_count = 2 if timing.seconds < 1 else 1
    print_row(label, f"{timing.seconds:.{decimal_count}f}", f"{timing.peak_gb:.2f}")


def _create_yeast_workspace() -> BenchmarkWorkspace:
    directory = get_test_data_directory() / "yeast-bloom2013"
    return BenchmarkWorkspace(
        genotypes={
            "file": str(directory / "BYxRM_GenoData.txt.gz"),
            "map": str(directory / "markers.tsv"),
            "format": "matrix",
            "codes": {"B": 0, "R": 1},
        },
        phenotypes=str(directory / "BYxRM_PhenoData.txt.gz"),
        gwas={},
        iform=_IFORM_SETTINGS,
    )


def time_yeast_and_demo() -> None:
    """Time the demo, and each command on the yeast cross."""
    workspace = _create_yeast_workspace()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["NUMBA_CACHE_DIR"] = f"{directory}/kernels"  # empty, to force compilation
        timing = workspace.time_command("refresh")
        del os.environ["NUMBA_CACHE_DIR"]
        _print_timing("yeast: first refresh, compiling the kernels", timing)
        timing = time_command(INTERLOCI_EXECUTABLE, "demo", f"{directory}/demo", "--no-serve")
        _print_timing("`demo --no-serve`", timing)

    time_repeated = workspace.time_repeated_command
    _print_timing("yeast: `refresh --force`", time_repeated("refresh", "--force"))
    _print_timing("yeast: `refresh` with nothing changed", time_repeated("refresh"))
    timing = workspace.measure_fixed_cost()
    _print_timing("yeast: `refresh` of one trivial step (the fixed cost)", timing)
    timing = workspace.time_section("iform", _IFORM_SETTINGS | {"heredity": "weak"})
    _print_timing("yeast: iFORM of Maltose, weak heredity, order 3", timing)
    _print_timing("yeast: `check`", time_repeated("check"))
    _print_timing("`--help`", time_repeated("--help"))
    _print_timing("yeast: `status`", time_repeated("status"))
    export_path = workspace.root / "export.duckdb"
    _print_timing("yeast: `export`", time_repeated("export", "--force", export_path))
    _print_timing("yeast: `sql`, top hits", time_repeated("sql", "FROM top_hits"))


def time_cohort_commands(n_samples: int, n_variants: int) -> None:
    """Time storing, querying and analysing the structure of a simulated cohort.

    Args:
        n_samples: The number of samples.
        n_variants: The number of variants.
    """
    prefix = ensure_cohort(n_samples, n_variants, missing_rate=0.01)
    workspace = BenchmarkWorkspace(**get_cohort_inputs(prefix))
    size = f"{n_samples:,} x {n_variants:,}"
    _print_timing(f"{size}: first refresh (store and QC)", workspace.time_command("refresh"))
    timing = workspace.time_repeated_command("refresh")
    _print_timing(f"{size}: `refresh` with nothing changed", timing)
    query = f"SELECT avg(dosage) FROM private.genotypes WHERE variant = 'rs{n_variants - 7}'"
    timing = workspace.time_repeated_command("sql", "--private", query)
    _print_timing(f"{size}: `sql --private`, one variant", timing)
    _print_timing(f"{size}: PCA and relatedness", workspace.time_section("structure", {}))

    stored_bytes = next(workspace.root.rglob("private.genotypes.parquet")).stat().st_size
    size_ratio = stored_bytes / prefix.with_suffix(".bed").stat().st_size
    print_row(f"{size}: size of the store relative to the `.bed`", f"{size_ratio:.3f}", "")


def main() -> None:
    """Print one row per command."""
    print_header("Job", "Seconds", "Peak GB")
    time_yeast_and_demo()
    for n_variants in (20_000, 200_000):
        time_cohort_commands(20_000, n_variants)


if __name__ == "__main__":
    main()
