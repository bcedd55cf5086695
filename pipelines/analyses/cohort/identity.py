"""The variants and the samples that two studies share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from compute.core.chunks import Runner
from compute.genome.alleles import match_variants
from compute.genome.chromosomes import UNPLACED_CHROMOSOME
from compute.genome.species import OTHER_SPECIES
from compute.kinship.identity import SampleMatches, find_sample_matches
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes
from pipelines.framework.builds import get_study_build, get_study_species
from pipelines.framework.outputs import read_metadata
from warehouse.storage.outputs import OutputReader

MatchKey = Literal["position", "name", "rsid"]

_MIN_MAF = 0.05  # of the variants that identify a sample
_SITE_COLUMNS = ("pos", "chrom", "effect_allele", "other_allele")
# The name of a grid point, which is only a position, such as `c1.loc10` or `1@12.5`.
_GRID_NAME_PATTERN = r"(?i)(?:chr|c)?(?:[0-9]+|[XYZW]|[IVX]+)[:._@-]+(?:loc)?[0-9.]+(?:cM)?"


@dataclass(frozen=True)
class _PositionMetadata:
    position_unit: str | None = None


@dataclass(frozen=True)
class Genome:
    """What a study's positions refer to.

    Attributes:
        build: The standard name of its build, if that is known.
        species: Its species, if that is known.
        is_genetic_map: Whether its positions are in centimorgans (cM).
    """

    build: str | None
    species: str | None
    is_genetic_map: bool

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, OutputReader]) -> "Genome":
        """Describe the study whose `outputs`, by analysis name, are given."""
        units = [
            read_metadata(outputs[name], _PositionMetadata).position_unit
            for name in ("genotypes", "sumstats")
            if name in outputs
        ]
        return cls(get_study_build(outputs), get_study_species(outputs), units[:1] == ["cM"])

    @property
    def label(self) -> str:
        """Its build, or else its species, and whether it is a genetic map; possibly empty."""
        return ", ".join(filter(None, [self.build or self.species, "cM" * self.is_genetic_map]))

    def is_same(self, other: "Genome") -> bool:
        """Return whether `other` has the same `label`, and is not of another species."""
        return self.label == other.label and not self.is_other_species(other)

    def is_other_species(self, other: "Genome") -> bool:
        """Return whether `other` is known to be of a different species."""
        return bool(self.species and other.species and self.species != other.species)

    def choose_match_key(self, other: "Genome") -> MatchKey:
        """Return what identifies a variant in both this genome and `other`.

        A position does so only in base pairs on one known build. On a genetic map a marker's name
        does, within one species. An rsID does anywhere, because no two species share one.
        """
        has_same_build = self.build is not None and self.build == other.build
        has_same_species = self.species == other.species not in (None, OTHER_SPECIES)
        if self.is_genetic_map or other.is_genetic_map:
            return "name" if has_same_build or has_same_species else "rsid"
        return "position" if has_same_build else "rsid"

    def explain_separation(self, other: "Genome") -> str:
        """Return why the associations of `other` are not pooled with those of this genome."""
        if self.is_other_species(other):
            return f"the species differ ({self.species} and {other.species})"
        if self.is_genetic_map != other.is_genetic_map:
            return "only one of the studies has positions in cM"
        if self.build and other.build:
            return f"the builds differ ({self.build} and {other.build})"
        return "the studies do not state the same `build` and `species`"

    def explain_mismatch(self, other: "Genome") -> str | None:
        """Return why this genome and `other` can lack shared variants; None if they match."""
        match_key = self.choose_match_key(other)
        if self.is_other_species(other):
            return self.explain_separation(other)
        if match_key == "position":
            return None
        if match_key == "name":
            return "positions in cM do not identify a marker, and too few marker names are shared"
        if self.is_genetic_map or other.is_genetic_map:
            return "the species is not known to be the same; set `species` in both study files"
        if self.build and other.build:
            return "the builds differ, and they share too few rsIDs"
        return "too few rsIDs are shared, and positions match only if both studies set one `build`"


def match_study_variants(
    reference: pd.DataFrame, query: pd.DataFrame, match_key: MatchKey
) -> tuple[IntArray, IntArray]:
    """Find one study's variants among another's.

    Args:
        reference: Has `variant`, `chrom`, `pos`, `effect_allele`, `other_allele` and `eaf`.
        query: Has the same columns.
        match_key: What identifies a variant in both.

    Returns:
        For each row of `query`, its zero-based row in `reference`, or -1; and a sign, which is 1
        if `reference` counts the same allele, -1 if it counts the other, and 0 if that is unknown.
    """
    is_eligible = _select_eligible_variants(query, match_key)
    rows, signs = np.full(len(query), -1), np.zeros(len(query), np.int64)
    query = query[is_eligible]
    column = "pos" if match_key == "position" else "variant"
    candidate_rows = np.flatnonzero(reference[column].isin(query[column]))
    if not len(candidate_rows):
        return rows, signs
    candidates = reference.iloc[candidate_rows]
    if all(candidates[name].array.equals(query[name].array) for name in (column, *_SITE_COLUMNS)):
        rows[is_eligible], signs[is_eligible] = candidate_rows, 1
        return rows, signs
    by_id = {} if match_key == "position" else {"chrom": UNPLACED_CHROMOSOME}
    matches = match_variants(candidates, query.assign(**by_id))
    is_found = matches["row"].to_numpy() >= 0
    if match_key == "name":
        is_found &= candidates["chrom"].to_numpy()[matches["row"]] == query["chrom"].to_numpy()
    rows[is_eligible] = np.where(is_found, candidate_rows[matches["row"]], -1)
    signs[is_eligible] = np.where(is_found, matches["sign"], 0)
    return rows, signs


def _select_eligible_variants(variants: pd.DataFrame, match_key: MatchKey) -> BoolArray:
    """Mark the variants that `match_key` identifies."""
    if match_key == "position":
        return np.ones(len(variants), bool)
    if match_key == "rsid":
        return variants["variant"].str.fullmatch(r"rs\d+").to_numpy(bool)
    return ~variants["variant"].str.fullmatch(_GRID_NAME_PATTERN).to_numpy(bool)


@dataclass(frozen=True)
class SharedVariants:
    """The variants that two genotyped studies share.

    Attributes:
        first: One study.
        second: The other study.
        indices: Each shared variant's index in `first` and in `second`, shape (n_variants, 2).
        is_swapped: Whether the two studies count opposite alleles of each.
    """

    first: FilteredGenotypes
    second: FilteredGenotypes
    indices: IntArray
    is_swapped: BoolArray

    @classmethod
    def from_genotypes(
        cls, first: FilteredGenotypes, second: FilteredGenotypes, match_key: MatchKey
    ) -> "SharedVariants":
        """Match the variants of `first` and `second` by `match_key`."""
        rows, signs = match_study_variants(second.variant_frame, first.variant_frame, match_key)
        shared = np.flatnonzero(signs)
        return cls(first, second, np.column_stack([shared, rows[shared]]), signs[shared] < 0)

    def find_sample_matches(self, runner: Runner) -> SampleMatches:
        """Return the duplicates and close relatives between `first` and `second`, using `runner`.

        Raises:
            UntestableError: If the shared common variants cannot tell samples apart.
        """
        is_common = self.first.select_common_variants(_MIN_MAF)[self.indices[:, 0]]
        is_common &= self.second.select_common_variants(_MIN_MAF)[self.indices[:, 1]]
        cohorts = self.first.ld_reference, self.second.ld_reference
        indices, is_swapped = self.indices[is_common], self.is_swapped[is_common]
        chromosomes = self.first.chromosome_indices[indices[:, 0]]
        return find_sample_matches(*cohorts, indices, is_swapped, chromosomes, runner)
