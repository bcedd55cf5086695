"""Which genotyped studies share samples or have relatives in each other.

A study's step compares it with the studies whose genotypes or traits were stored earlier, so that a
new study adds one step and changes no other.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from compute.core.arrays import IntArray
from compute.core.errors import UntestableError
from compute.kinship.identity import MIN_VARIANTS, SampleMatches
from pipelines.analyses.cohort.analysis import COHORT
from pipelines.analyses.cohort.filtered_genotypes import FILTERED_GENOTYPES, FilteredGenotypes
from pipelines.analyses.cohort.identity import Genome, SharedVariants
from pipelines.cross_study.comparison import Comparison
from pipelines.framework.context import AnalysisContext
from pipelines.framework.kinds import TRAITS
from pipelines.framework.outputs import (
    StudyOutputs,
    TypedOutput,
    read_intermediate_result,
    write_intermediate_result,
)
from warehouse.common.yaml_files import ConfigModel
from warehouse.schema.cross_study import StudyOverlaps
from warehouse.storage.outputs import OutputReader

# Two studies overlap when their shared samples and relatives reach either of these.
_MIN_FRACTION_OF_SMALLER = 0.1
_MIN_FRACTION_OF_GEOMETRIC_MEAN = 0.02  # which bounds the correlation of their estimates
_MAX_CACHED_ROWS = 2_000_000  # variants and samples, over the studies that stay in memory


class OverlapSettings(ConfigModel):
    """The study, and by key its genome and that of each study to compare it with."""

    study: str
    genomes: dict[str, Genome]


@dataclass(frozen=True)
class OverlapMetadata:
    """The number of studies that one study was compared with."""

    studies: int


@dataclass(frozen=True)
class Overlap:
    """The private result for an ordered pair of studies. The default is that they are independent.

    Attributes:
        pairs: For each duplicate or pair of relatives, its sample index in the two studies.
        relatedness: Each pair's, as in `SampleMatches`.
        reason: Why the two studies' estimates are not known to be independent, if they are not.
            It ends before the words "another study".
        failure: Why the genotypes cannot tell, if they cannot.
    """

    pairs: list[tuple[int, int]] = field(default_factory=list)
    relatedness: list[float] = field(default_factory=list)
    reason: str | None = None
    failure: str | None = None

    @property
    def matches(self) -> SampleMatches:
        """The duplicates and relatives, as arrays."""
        pairs = np.array(self.pairs, np.int64).reshape(-1, 2)
        return SampleMatches(pairs, np.array(self.relatedness))

    def swap_studies(self) -> "Overlap":
        """Return the same result, with the second study first."""
        pairs = [(second, first) for first, second in self.pairs]
        return Overlap(pairs, self.relatedness, self.reason, self.failure)


@dataclass(frozen=True)
class _GenotypedStudy:
    """A study's genotypes and its samples with a trait. Two studies can share only the former."""

    genotypes: FilteredGenotypes
    analysed_samples: IntArray

    @classmethod
    def from_outputs(cls, outputs: StudyOutputs) -> "_GenotypedStudy":
        outputs = outputs.select(*outputs)  # so that the caller's `outputs` retain nothing
        genotypes = outputs.load(FILTERED_GENOTYPES)
        if cohort := outputs.load_optional(COHORT):
            return cls(genotypes, np.flatnonzero(cohort.traits.notna().any(axis=1)))
        return cls(genotypes, genotypes.sample_indices)

    @property
    def row_count(self) -> int:
        return len(self.genotypes.variant_table) + len(self.genotypes.sample_ids)


def _create_study_cache(_: StudyOutputs) -> dict[str, _GenotypedStudy]:
    return {}


_STUDY_CACHE = TypedOutput("", _create_study_cache)  # shared by the steps of one refresh


def _load_study(context: AnalysisContext[OverlapSettings], key: str) -> _GenotypedStudy:
    cache = context.upstream.load(_STUDY_CACHE)
    study = cache.get(key) or _GenotypedStudy.from_outputs(context.other_studies[key])
    if study.row_count + sum(other.row_count for other in cache.values()) <= _MAX_CACHED_ROWS:
        cache[key] = study
    return study


def run_overlaps(context: AnalysisContext[OverlapSettings]) -> OverlapMetadata:
    """Store one study's overlap with each earlier study: counts in public, samples in private."""
    key, genomes = context.settings.study, context.settings.genomes
    study = _load_study(context, key)
    rows: list[dict[str, Any]] = []
    overlaps: dict[str, Overlap] = {}
    for other_key in sorted(genomes.keys() - {key}):
        pair = [(study, genomes[key]), (_load_study(context, other_key), genomes[other_key])]
        # The order is that of the keys, so that the result does not depend on which came first.
        counts, overlap = _compare_studies(context, *(pair if key < other_key else pair[::-1]))
        rows += [
            {"study": key, "other_study": other_key, **counts},
            {"study": other_key, "other_study": key, **counts},
        ]
        if overlap != Overlap():
            overlaps[other_key] = overlap if key < other_key else overlap.swap_studies()
    context.writer.write_table(StudyOverlaps, pd.DataFrame(rows))
    write_intermediate_result(context.writer, overlaps)
    return OverlapMetadata(studies=len(genomes) - 1)


def _compare_studies(
    context: AnalysisContext[OverlapSettings], *pair: tuple[_GenotypedStudy, Genome]
) -> tuple[dict[str, Any], Overlap]:
    """Return a pair's columns of `study_overlaps`, and its private result."""
    (first, first_genome), (second, second_genome) = pair
    match_key = first_genome.choose_match_key(second_genome)
    shared = SharedVariants.from_genotypes(first.genotypes, second.genotypes, match_key)
    counts = dict.fromkeys(["n_shared", "n_related", "overlapping"])
    try:
        matches = shared.find_sample_matches(context.runner)
    except UntestableError as error:
        is_mismatch = len(shared.indices) < MIN_VARIANTS
        failure = (is_mismatch and first_genome.explain_mismatch(second_genome)) or str(error)
        return counts | {"n_variants": len(shared.indices)}, Overlap(failure=failure)

    analysed = matches.subset_samples(first.analysed_samples, second.analysed_samples)
    shared_count = _count_samples(analysed.pairs[analysed.is_duplicate])
    related_pairs = analysed.pairs[~analysed.is_duplicate]
    sizes = len(first.analysed_samples), len(second.analysed_samples)
    threshold = min(
        _MIN_FRACTION_OF_SMALLER * min(sizes),
        _MIN_FRACTION_OF_GEOMETRIC_MEAN * np.sqrt(np.prod(sizes)),
    )
    reason = None
    if shared_count >= threshold:
        reason = "it shares samples with"
    elif shared_count + analysed.relatedness[~analysed.is_duplicate].sum() >= threshold:
        reason = "it has close relatives in"
    counts = {
        "n_variants": len(shared.indices),
        "n_shared": shared_count,
        "n_related": _count_samples(related_pairs),
        "overlapping": reason is not None,
    }
    return counts, Overlap(matches.pairs.tolist(), matches.relatedness.tolist(), reason)


def _count_samples(pairs: IntArray) -> int:
    """Count the distinct samples of `pairs`, in the study that has fewer."""
    return min(len(np.unique(samples)) for samples in pairs.T)


def _read_overlaps(reader: OutputReader) -> dict[str, Overlap]:
    return read_intermediate_result(reader, dict[str, Overlap])


def load_overlap(context: AnalysisContext[Any], first_key: str, second_key: str) -> Overlap:
    """Return the overlap of the studies `first_key` and `second_key`, from `context.upstream`.

    Studies that were not compared by genotype, such as imported ones, have the default.
    """
    for key, other_key in [(first_key, second_key), (second_key, first_key)]:
        has_step = OVERLAPS.name_step(key) in context.upstream
        if has_step and (
            overlap := OVERLAPS.load_results(context, key, _read_overlaps).get(other_key)
        ):
            return overlap if key == first_key else overlap.swap_studies()
    return Overlap()


OVERLAPS = Comparison(
    kind="overlaps",
    asset_name="study_overlaps",
    description="The samples and close relatives that each pair of genotyped studies shares.",
    analyses=("genotypes", "samples", "qc", TRAITS, "cohort"),
    run=run_overlaps,
)
