"""Partition the genome into the independent parts whose PRS are multiplied."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, IntArray
from compute.core.errors import UntestableError
from compute.genome.chromosomes import UNPLACED_CHROMOSOME, is_autosome

MAX_PARTS = 40  # the cost of the joint test of pairs grows as the fourth power of this


@dataclass(frozen=True)
class GenomePartition:
    """The assignment of variants to parts: chromosomes, or runs of adjacent chromosomes.

    Attributes:
        part_indices: Each variant's part, ascending, shape (n_variants,).
        autosomal_parts: The indices of the parts that are autosomal and have known positions.
        names: The name of each autosomal part.
        is_even: Whether each autosomal part belongs to the even score.
    """

    part_indices: IntArray
    autosomal_parts: IntArray
    names: list[str]
    is_even: BoolArray

    @classmethod
    def from_chromosomes(cls, chromosomes: pd.Series) -> "GenomePartition":
        """Make one part per chromosome, pooling adjacent ones if there are over `MAX_PARTS`.

        Args:
            chromosomes: Each variant's chromosome name, in genomic order.

        Raises:
            UntestableError: If fewer than two autosomes have variants.
        """
        is_usable = is_autosome(chromosomes) & (chromosomes != UNPLACED_CHROMOSOME).to_numpy()
        n_autosomes = chromosomes[is_usable].nunique()
        if n_autosomes < 2:
            raise UntestableError(
                "Coordinated epistasis needs variants on two autosomes, and `genotypes` has them "
                f"on {n_autosomes}. Add autosomes, or remove the `coordinated` section."
            )
        codes = pd.factorize(chromosomes)[0]
        if n_autosomes > MAX_PARTS:
            chromosome_starts = np.searchsorted(codes, codes)
            n_usable_before = (np.cumsum(is_usable) - is_usable)[chromosome_starts]
            codes = (MAX_PARTS - 1) * n_usable_before // is_usable.sum()
        starts_new_part = np.diff(np.where(is_usable, codes, -1)) != 0
        part_indices = np.append(0, np.cumsum(starts_new_part))

        bounds = chromosomes[is_usable].groupby(part_indices[is_usable]).agg(["first", "last"])
        first, last = bounds["first"], bounds["last"]
        names = first.where(first == last, first + " to " + last)
        return cls(part_indices, bounds.index.to_numpy(), list(names), _assign_parity(names))


def _assign_parity(names: pd.Series) -> BoolArray:
    """Mark the even parts by their numbers, or alternately if the names do not allow that."""
    numbers = pd.to_numeric(names, errors="coerce")
    if numbers.isna().any() or (numbers % 2).nunique() < 2:
        numbers = pd.Series(np.arange(len(names)) + 1)
    return (numbers % 2 == 0).to_numpy()
