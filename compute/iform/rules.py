"""The settings of an iFORM search, and the representation of a model term."""

from dataclasses import dataclass
from typing import Literal

from compute.stats.scales import Transform

Heredity = Literal["strong", "weak"]
Procedure = Literal["recommended", "published"]
ModelTerm = tuple[int, ...]  # sorted column indices; the term's value is the columns' product


@dataclass(frozen=True)
class Rules:
    """The settings of a search.

    Attributes:
        order: The highest degree of a term.
        heredity: Whether a product needs all (`strong`) or any (`weak`) of the terms one degree
            below it in the model before it becomes a candidate.
        procedure: `published` reproduces the tables of Gosik et al. (2018). Its columns are not
            centred, its search has no intercept, triples under weak heredity become candidates
            only after three interactions, and its model cannot be empty.
        dominance: Whether a marker with three genotype classes also gets a dominance column.
        min_maf: The minimum minor allele frequency (MAF) of a searched marker.
        transform: How to choose the trait's scale. Under `published`, `auto` means `none`.
    """

    order: int = 2
    heredity: Heredity = "strong"
    procedure: Procedure = "recommended"
    dominance: bool = True
    min_maf: float = 0.0
    transform: Transform = "auto"

    @property
    def is_published(self) -> bool:
        """Whether the search follows the published procedure."""
        return self.procedure == "published"
