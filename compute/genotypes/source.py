"""The protocol through which methods read genotypes. Every implementation must be picklable."""

from collections.abc import Sequence
from typing import Protocol

from compute.calls import Calls


class GenotypeSource(Protocol):
    """A cohort's genotypes, read one block of consecutive variants at a time."""

    @property
    def n_samples(self) -> int:
        """The number of samples in every block."""

    @property
    def ploidy(self) -> int:
        """The dosage of a sample that carries only the effect allele."""

    @property
    def blocks(self) -> Sequence[range]:
        """The variant indices of each block, in ascending order and without gaps."""

    def read_block(self, block: int) -> Calls:
        """Read the genotypes of one block.

        Args:
            block: An index into `blocks`.
        """
