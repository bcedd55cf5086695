"""What an analysis may use to estimate its running time before it starts."""

from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StudySize:
    """The dimensions of a study. One that is not known yet, or does not apply, is 0.

    Attributes:
        directory: The study file's directory, which relative paths start from.
        sample_count: The number of genotyped samples, or else of samples with traits.
        variant_count: The number of variants.
        trait_count: The number of traits that a section analyses by default.
        has_dosages: Whether the first variants are imputed dosages.
        has_missing_calls: Whether the first variants have missing genotypes.
    """

    directory: Path = Path()
    sample_count: int = 0
    variant_count: int = 0
    trait_count: int = 0
    has_dosages: bool = False
    has_missing_calls: bool = False

    def count_genotypes(self, max_variants: float = float("inf")) -> float:
        """Return the number of samples times the number of variants, up to `max_variants`."""
        return self.sample_count * min(self.variant_count, max_variants)

    def count_traits(self, requested: Sized | None) -> int:
        """Return the number of traits of a section whose `traits` key is `requested`."""
        return len(requested) if requested else self.trait_count
