"""Estimate the running time of a study's steps, from the size of its inputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from compute.calls import Calls
from compute.genotypes.blocks import iter_variant_calls
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.inputs.genotypes import GENOTYPE_METADATA
from pipelines.engine.observer import RefreshObserver
from pipelines.engine.registry import ANALYSES
from pipelines.engine.study import Study
from pipelines.framework.context import InputValidation
from pipelines.framework.estimates import StudySize
from pipelines.framework.outputs import StudyOutputs
from pipelines.framework.settings import iter_input_files
from warehouse.common.errors import InterlociError
from warehouse.schema.cohort import Genotypes
from warehouse.storage.genotype_store import StoredGenotypes

ESTIMATE_LABEL = "estimate"  # shown in place of a step's name
MIN_REPORTED_SECONDS = 10  # a shorter estimate is not worth a line in a log
SIZE_ANALYSES = ("genotypes", "cohort")  # whose results give a study's size
_INSPECTED_VARIANTS = 16
# CPU seconds to read one byte of an input file, by suffix; any other file is taken to be text.
_SECONDS_PER_BYTE = dict.fromkeys([".bed", ".pgen", ".parquet", ".npy"], 5e-9) | dict.fromkeys(
    [".gz", ".bgz", ".zst", ".bgen", ".bcf"], 1e-7
)
_SECONDS_PER_TEXT_BYTE = 2e-8
_MIN_LISTED_SECONDS = 1


def measure_stored_study(study: Study, outputs: StudyOutputs) -> StudySize:
    """Return the size of `study`, as far as its finished `outputs` show it."""
    size = _add_cohort(StudySize(study.directory), outputs.load_optional(COHORT))
    if "genotypes" not in outputs:
        return size
    store = StoredGenotypes.open(outputs["genotypes"].get_table_path(Genotypes))
    variant_count = outputs.load(GENOTYPE_METADATA).n_variants
    first_variants = np.arange(min(variant_count, _INSPECTED_VARIANTS))
    return _add_genotypes(size, next(iter_variant_calls(store, first_variants)), variant_count)


def measure_validated_study(study: Study, results: Mapping[str, InputValidation]) -> StudySize:
    """Return the size of `study`, from the `results` of validating its inputs, by analysis."""
    genotypes, cohort = (results[name].value if name in results else None for name in SIZE_ANALYSES)
    size = _add_cohort(StudySize(study.directory), cohort)
    if genotypes is None:
        return size
    variant_count = len(genotypes.variants)
    calls = genotypes.read_block(range(min(variant_count, _INSPECTED_VARIANTS)))
    return _add_genotypes(size, calls, variant_count)


def _add_cohort(size: StudySize, cohort: Cohort | None) -> StudySize:
    if cohort is None:
        return size
    trait_count = len(cohort.supplied_traits or cohort.kinds)
    return replace(size, sample_count=len(cohort.traits), trait_count=trait_count)


def _add_genotypes(size: StudySize, first_calls: Calls, variant_count: int) -> StudySize:
    return replace(
        size,
        sample_count=first_calls.n_samples,
        variant_count=variant_count,
        has_dosages=not first_calls.is_hard_called,
        has_missing_calls=bool(np.isnan(first_calls.to_dosages()).any()),
    )


def estimate_step_seconds(study: Study, name: str, size: StudySize, thread_count: int) -> float:
    """Return the estimated wall time of one analysis, which may be 0.

    Args:
        study: The parsed study file.
        name: One of its analyses. Unless it declares an estimate, only reading its files counts.
        size: The study's size.
        thread_count: The number of CPU cores that share the work.
    """
    settings, estimate = study.settings[name], ANALYSES[name].estimate_cpu_seconds
    cpu_seconds = 0.0
    with suppress(InterlociError, OSError):  # the step itself reports an unreadable input
        if estimate:
            return estimate(settings, size) / thread_count
        for file in iter_input_files(settings, study.directory):
            rate = _SECONDS_PER_BYTE.get(file.path.suffix.lower(), _SECONDS_PER_TEXT_BYTE)
            cpu_seconds += rate * file.path.stat().st_size
    return cpu_seconds / thread_count


class RefreshEstimator:
    """Estimates the steps of one refresh, again whenever more of the study's size is known.

    Args:
        study: The parsed study file, or None for a plan without one, whose steps get no estimate.
        outdated: The steps that the refresh will compute, in running order.
        thread_count: The number of CPU cores.
    """

    def __init__(self, study: Study | None, outdated: Sequence[str], thread_count: int) -> None:
        self._study, self._pending, self._thread_count = study, list(outdated), thread_count
        self._size_sources: set[str] | None = None
        self._seconds_by_step: dict[str, float] = {}
        self._announced_seconds: dict[str, float] = {}

    def start_step(self, name: str, outputs: StudyOutputs, observer: RefreshObserver) -> float:
        """Return the estimated seconds of a step that is about to run.

        Args:
            name: The step.
            outputs: The outputs of the steps that have finished.
            observer: Is told of the remaining steps, if a long one is new or has doubled.
        """
        if self._study is None or name not in self._pending:
            return 0
        del self._pending[: self._pending.index(name)]
        size_sources = outputs.keys() & SIZE_ANALYSES
        if size_sources != self._size_sources:
            size = StudySize(self._study.directory)
            if any(ANALYSES[step].estimate_cpu_seconds for step in self._pending):
                size = measure_stored_study(self._study, outputs)
            self._size_sources = size_sources
            self._seconds_by_step = {
                step: estimate_step_seconds(self._study, step, size, self._thread_count)
                for step in self._pending
            }
        remaining = {step: self._seconds_by_step[step] for step in self._pending}
        if any(
            seconds >= max(MIN_REPORTED_SECONDS, 2 * self._announced_seconds.get(step, 0))
            for step, seconds in remaining.items()
        ):
            self._announced_seconds = remaining
            description = describe_estimates(remaining, self._thread_count)
            observer.on_message(ESTIMATE_LABEL, f"The next steps take about {description}.")
        return remaining[name]


def format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit of which it has at least two, such as `35 min`."""
    for unit, unit_seconds in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def describe_estimates(seconds_by_step: Mapping[str, float], thread_count: int) -> str:
    """Return the total of `seconds_by_step` on `thread_count` cores, and the longer steps."""
    total = f"{format_duration(sum(seconds_by_step.values()))} on {thread_count} CPU core(s)"
    steps = [
        f"{name} {format_duration(seconds)}"
        for name, seconds in seconds_by_step.items()
        if seconds >= _MIN_LISTED_SECONDS
    ]
    return f"{total} ({', '.join(steps)})" if steps else total
