"""The `pairwise:` section, and the time that it takes."""

from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from compute.pairwise.candidates import PairTest
from compute.pairwise.marginal import MAX_SAMPLES
from compute.pairwise.prescreen import MIN_SAMPLES as MIN_PRESCREENED_SAMPLES
from compute.pairwise.randomized_marginal import MAX_VARIANTS
from pipelines.analyses.cohort.data import ModelChoice
from pipelines.analyses.cohort.filtered_genotypes import KINSHIP_VARIANTS
from pipelines.framework.estimates import StudySize
from pipelines.framework.settings import SeededSettings
from pipelines.readers.files import FileSpec, InputFile, Names, OneOrMore
from pipelines.readers.tables.opening import read_raw_rows
from warehouse.common.yaml_files import ConfigModel

_MAX_PRUNED_VARIANTS = 1_000_000  # about as many as tag the common variants of a human genome
_EXPECTED_VARIANCE_HITS = 10
SELECTION_KEYWORDS = ("pruned", "all", "vqtl")


class VariantSelection(FileSpec):
    """A file of variant IDs, or the keyword `pruned`, `all` or `vqtl` instead of a path."""

    def list_input_files(self, study_directory: Path) -> list[InputFile]:
        """Return the file of IDs, relative to `study_directory`, or nothing for a keyword."""
        if self.file in SELECTION_KEYWORDS:
            return []
        return super().list_input_files(study_directory)


class PairwiseSection(ConfigModel):
    """The `pairwise:` section. Each of `variants` is paired with each of `against`."""

    traits: Names | None = Field(default=None, min_length=1)
    covariates: Names | None = None
    model: ModelChoice = "mixed"
    tests: OneOrMore[PairTest] = Field(default=["additive", "genotypic"], min_length=1)
    transform: Literal["auto", "none"] = "auto"
    variants: VariantSelection = VariantSelection(file="pruned")
    against: VariantSelection | None = None  # default: `variants`, or `pruned` for `vqtl`
    min_maf: float = Field(default=0.05, ge=0, le=0.5)
    r2: float = Field(default=0.8, gt=0, le=1)
    pcs: int = Field(default=0, ge=0, le=100)
    keep: int = Field(default=500, ge=1, le=100_000)
    marginal: bool | VariantSelection = Field(default=False, union_mode="left_to_right")

    @property
    def partners(self) -> VariantSelection:
        """`against`, or its default."""
        default = VariantSelection(file="pruned") if self.variants.file == "vqtl" else self.variants
        return self.against or default

    @model_validator(mode="after")
    def _validate_keywords(self) -> "PairwiseSection":
        for selection in (self.against, self.marginal):
            if isinstance(selection, VariantSelection) and selection.file == "vqtl":
                raise ValueError("Only `variants` can be `vqtl`")
        return self


class PairwiseSettings(SeededSettings):
    """The study keys that `pairwise` reads."""

    pairwise: PairwiseSection


def count_expected_pairs(section: PairwiseSection, variant_count: int, directory: Path) -> float:
    """Return the approximate number of pairs, before `min_maf` and pruning are applied.

    Args:
        section: The settings.
        variant_count: The study's number of variants.
        directory: The study file's directory.
    """
    counts = [
        _count_variants(selection, variant_count, directory)
        for selection in (section.variants, section.partners)
    ]
    return counts[0] * counts[1] - min(counts) ** 2 / 2


def _count_variants(selection: VariantSelection, variant_count: int, directory: Path) -> int:
    if selection.file not in SELECTION_KEYWORDS:
        return len(read_raw_rows(selection.resolve_file(directory)))
    if selection.file == "vqtl":
        return _EXPECTED_VARIANCE_HITS
    is_pruned = selection.file == "pruned"
    return min(variant_count, _MAX_PRUNED_VARIANTS) if is_pruned else variant_count


def _estimate_marginal_seconds(selection: VariantSelection, size: StudySize) -> float:
    variant_count = _count_variants(selection, size.variant_count, size.directory)
    grm_genotypes = size.count_genotypes(KINSHIP_VARIANTS)
    if size.sample_count <= MAX_SAMPLES:
        operations = 5 * variant_count + 6 * size.sample_count
        return 5e-11 * size.sample_count * (size.sample_count * operations + 2 * grm_genotypes)
    return 1e-8 * grm_genotypes * (3 + variant_count) * (variant_count <= MAX_VARIANTS)


def estimate_pairwise_seconds(settings: PairwiseSettings, size: StudySize) -> float:
    """Return the approximate CPU time of `settings` in a study of this `size`."""
    section = settings.pairwise
    pair_count = count_expected_pairs(section, size.variant_count, size.directory)
    pair_samples_per_second = (
        3e10 if size.has_dosages else 1.1e11 / (1 + size.has_missing_calls / 2)
    )
    is_prescreened = size.sample_count >= MIN_PRESCREENED_SAMPLES and 2e7 < pair_count < 1.8e11
    screened_count = size.sample_count * (0.4 if is_prescreened else 1)  # if the trait allows it
    # The statistic of a pair, and the padding of its strata, cost as much as 4,000 samples.
    seconds = pair_count * (screened_count + 4000) / pair_samples_per_second
    if section.model == "mixed":
        seconds += (5e-8 + 1.5e-9 * section.keep) * size.count_genotypes(KINSHIP_VARIANTS)
    if section.marginal:
        selection = section.variants if section.marginal is True else section.marginal
        seconds += _estimate_marginal_seconds(selection, size)
    return seconds * size.count_traits(section.traits)
