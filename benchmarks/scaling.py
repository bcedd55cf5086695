"""Measure how time and memory grow with samples and variants, and extrapolate to a biobank."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

import warehouse
from benchmarks.datasets import ensure_cohort, get_cohort_inputs
from benchmarks.harness import BenchmarkWorkspace, Timing
from benchmarks.reporting import print_header, print_row
from pipelines.analyses.cohort.filtered_genotypes import KINSHIP_VARIANTS

# (n_samples, n_variants) of the baseline, of ten times its samples, and of ten times its variants.
SIZES = [(10_000, KINSHIP_VARIANTS), (100_000, KINSHIP_VARIANTS), (10_000, 10 * KINSHIP_VARIANTS)]
BIOBANK_SAMPLES = 500_000
BIOBANK_VARIANTS = 10_000_000


@dataclass(frozen=True)
class ScalingCase:
    """An edit of the study file, and the analyses whose time it measures."""

    study_changes: dict[str, object]
    analyses: tuple[str, ...] = ("gwas",)


_SMALL_GRM_CASE = "Mixed GWAS, GRM of 500 variants"
_FULL_GRM_CASE = "Mixed GWAS, 1 trait"
CASES = {  # applied in this order to one workspace
    "Store and QC": ScalingCase({"title": "Stored"}, ("genotypes", "qc")),
    "Linear GWAS, 1 trait": ScalingCase({"gwas": {"traits": "y0", "model": "linear"}}),
    _SMALL_GRM_CASE: ScalingCase({"gwas": {"traits": "y0", "kinship_variants": 500}}),
    _FULL_GRM_CASE: ScalingCase({"gwas": {"traits": "y0"}}),
}
_SECONDS_QUERY = """
    SELECT sum(seconds) FROM analyses JOIN runs USING (study, analysis, run_id) WHERE analysis IN ?
"""


def _measure_cases(n_samples: int, n_variants: int) -> dict[str, Timing]:
    """Return the time of each case's analyses, and the peak memory of its whole refresh."""
    prefix = ensure_cohort(n_samples, n_variants, missing_rate=0.01)
    workspace, timings = BenchmarkWorkspace(**get_cohort_inputs(prefix)), {}
    for label, case in CASES.items():
        workspace.edit_study(**case.study_changes)
        peak_gb = workspace.time_command("refresh").peak_gb
        with warehouse.connect(workspace.root) as connection:
            seconds = connection.execute(_SECONDS_QUERY, [case.analyses]).fetchall()[0][0]
        timings[label] = Timing(seconds, peak_gb)
    return timings


def _fit_time_model(timings: list[Timing]) -> np.ndarray:
    """Return the seconds per genotype call, and per sample alone (as for the null model's fit)."""
    sample_counts, variant_counts = np.array(SIZES, float).T
    design = np.column_stack([sample_counts * variant_counts, sample_counts])
    coefficients, _ = nnls(design, [timing.seconds for timing in timings])
    return coefficients


def _extrapolate_peak_gb(timings: list[Timing]) -> float:
    baseline_gb, more_samples_gb, more_variants_gb = (timing.peak_gb for timing in timings)
    sample_counts, variant_counts = np.array(SIZES, float).T
    gb_per_sample = (more_samples_gb - baseline_gb) / (sample_counts[1] - sample_counts[0])
    gb_per_variant = (more_variants_gb - baseline_gb) / (variant_counts[2] - variant_counts[0])
    return (
        baseline_gb
        + max(gb_per_sample, 0) * BIOBANK_SAMPLES
        + max(gb_per_variant, 0) * BIOBANK_VARIANTS
    )


def main() -> None:
    """Print each case's time and memory at each size, and their linear extrapolation."""
    _measure_cases(*SIZES[0])  # compiles the kernels
    timings_by_size = [_measure_cases(*size) for size in SIZES]
    timings_by_case = {label: [timings[label] for timings in timings_by_size] for label in CASES}
    size_labels = [f"{n_samples:,} x {n_variants:,}" for n_samples, n_variants in SIZES]
    print_header("Job", *size_labels, "Extrapolated to 500,000 x 10 million")
    for label, timings in timings_by_case.items():
        seconds_per_call, seconds_per_sample = _fit_time_model(timings)
        if label == _FULL_GRM_CASE:
            # The time of a full null fit varies by more than the scan takes, so the scan's cost
            # comes from the case with a small GRM.
            seconds_per_call, _ = _fit_time_model(timings_by_case[_SMALL_GRM_CASE])
        seconds = BIOBANK_SAMPLES * (seconds_per_call * BIOBANK_VARIANTS + seconds_per_sample)
        cells = [f"{timing.seconds:.1f} s, {timing.peak_gb:.2f} GB" for timing in timings]
        print_row(label, *cells, f"{seconds / 3600:.1f} h, {_extrapolate_peak_gb(timings):.0f} GB")


if __name__ == "__main__":
    main()
