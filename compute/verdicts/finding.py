"""The interaction that a method passes to the validator."""

from dataclasses import dataclass
from typing import Literal

from compute.genotypes.coding import Coding


@dataclass(frozen=True)
class Finding:
    """An interaction that a search reported, or that was named in advance.

    Attributes:
        variants: The indices of its variants.
        coding: Each variant's coding in the product. If all are "genotypic", the variants are
            factors, and all degrees of freedom of their interaction are tested jointly.
        n_tests: The number of tests in the search of one trait, which sets the Bonferroni
            threshold. On held-out samples, it is the number of candidates that were carried over.
            For a hypothesis, it is the length of the whole list, over all traits.
        is_hypothesis: Whether it was named in advance. It then gets every check even if it is not
            significant, and no further correction for the number of traits.
        expected_sign: The sign that a hypothesis predicts for its product's coefficient, or 0.
        search_size: For a hypothesis that a search of the same samples selected, the number of
            tests in that search. The check `study_wide` then applies, and corrects for them.
    """

    variants: tuple[int, ...]
    coding: tuple[Coding, ...]
    n_tests: int
    is_hypothesis: bool = False
    expected_sign: Literal[-1, 0, 1] = 0
    search_size: int | None = None

    def __post_init__(self) -> None:
        if self.is_genotypic and (set(self.coding) != {"genotypic"} or self.expected_sign):
            raise ValueError("A genotypic finding takes no other `coding` and no `expected_sign`.")

    @property
    def is_from_search(self) -> bool:
        """Whether a search selected it, so that it counts in the study's false discovery rate."""
        return not self.is_hypothesis or self.search_size is not None

    @property
    def is_genotypic(self) -> bool:
        """Whether the variants are factors, rather than the terms of one product."""
        return "genotypic" in self.coding
