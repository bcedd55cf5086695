"""Measure the throughput and memory of storing genotypes and importing summary statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.datasets import ensure_cohort, ensure_sumstats
from benchmarks.harness import BenchmarkWorkspace, measure_median, time_command
from benchmarks.pgen_cohorts import ensure_pgen_cohort, get_plink2_path
from benchmarks.reporting import print_header, print_row

_SAMPLE_COUNT, _VARIANT_COUNT = 5000, 40_000
_PLINK_EXPORT_OPTIONS = {
    ".vcf.gz": ["--export", "vcf", "bgz", "vcf-dosage=DS"],
    ".bgen": ["--export", "bgen-1.2", "bits=8", "ref-first"],
}


@dataclass(frozen=True)
class InputCase:
    """One input file, given as a section of the study. Its `size` per second has `rate_unit`."""

    label: str
    section: str
    settings: object
    size: float
    rate_unit: str


def _ensure_converted(prefix: Path, suffix: str) -> Path:
    """Convert a PLINK 2 file set with plink2 unless the result is cached, and return its path."""
    path = prefix.with_suffix(suffix)
    if not path.exists():
        options = _PLINK_EXPORT_OPTIONS[suffix]
        time_command(get_plink2_path(), "--pfile", prefix, *options, "--out", prefix)
    return path


def _generate_cases() -> Iterator[InputCase]:
    for n_variants in (20_000, 200_000):
        path = ensure_cohort(20_000, n_variants, missing_rate=0.01).with_suffix(".bed")
        megabytes = path.stat().st_size / 1e6
        yield InputCase(f".bed, 20,000 x {n_variants:,}", "genotypes", str(path), megabytes, "MB/s")

    for has_dosages, suffix in product((False, True), (".pgen", *_PLINK_EXPORT_OPTIONS)):
        prefix = ensure_pgen_cohort(_SAMPLE_COUNT, _VARIANT_COUNT, has_dosages=has_dosages)
        kind = "dosages" if has_dosages else "hard calls"
        yield InputCase(
            label=f"{suffix}, {kind}, {_SAMPLE_COUNT:,} x {_VARIANT_COUNT:,}",
            section="genotypes",
            settings=str(_ensure_converted(prefix, suffix)),
            size=_SAMPLE_COUNT * _VARIANT_COUNT / 1e6,
            rate_unit="M calls/s",
        )

    for million_rows, suffix in [(1, ""), (10, ""), (10, ".gz")]:
        yield InputCase(
            label=f"regenie{suffix}, {million_rows} million rows",
            section="sumstats",
            settings=[{"trait": "y", "file": str(ensure_sumstats(million_rows * 10**6, suffix))}],
            size=million_rows,
            rate_unit="M rows/s",
        )


def _report_case(workspace: BenchmarkWorkspace, case: InputCase, fixed_seconds: float) -> None:
    timing = measure_median(
        lambda: workspace.time_section(case.section, case.settings, rehash=True)
    )
    net_seconds = timing.seconds - fixed_seconds
    print_row(
        case.label,
        f"{net_seconds:.1f}",
        f"{case.size / net_seconds:,.2f} {case.rate_unit}",
        f"{timing.peak_gb:.2f}",
        f"{workspace.time_command('check').seconds:.1f}",
    )
    workspace.edit_study(**{case.section: None})


def main() -> None:
    """Print one row per input file."""
    workspace = BenchmarkWorkspace(title="Inputs")
    workspace.time_command("refresh")
    fixed_seconds = workspace.measure_fixed_cost().seconds
    print(f"The fixed cost, {fixed_seconds:.1f} s, is subtracted.")
    print_header("Input", "Seconds", "Rate", "Peak GB", "`check`, total seconds")
    for case in _generate_cases():
        _report_case(workspace, case, fixed_seconds)


if __name__ == "__main__":
    main()
