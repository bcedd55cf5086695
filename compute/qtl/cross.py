"""The marker calls and the pedigree of a cross, as the hidden Markov model (HMM) reads them."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from compute.core.arrays import BoolArray, FloatArray, IntArray

CallArray = NDArray[np.int8]

# A full call is its number of B alleles. A dominant marker's call excludes only one homozygote.
AA, AB, BB, NOT_BB, NOT_AA, MISSING = range(6)
CALL_CODE_COUNT = 6

FULL_SIB = "fullsib"
BIPARENTAL_TYPES = ("bc", "f2", "ail", "riself", "risib", "dh", "haploid")
_INBRED_MULTIPARENT_PATTERN = r"riself(4|8|16)|risib(4|8)|magic19|dh6|genril\d+"
_OUTBRED_MULTIPARENT_PATTERN = r"do|hs|genail\d+"


def is_multiparent(cross_type: str) -> bool:
    """Return whether `cross_type` is a supported design that needs founder genotypes."""
    pattern = f"{_INBRED_MULTIPARENT_PATTERN}|{_OUTBRED_MULTIPARENT_PATTERN}"
    return re.fullmatch(pattern, cross_type) is not None


def is_inbred(cross_type: str) -> bool:
    """Return whether every sample of `cross_type` is homozygous or haploid at every locus."""
    pattern = f"riself|risib|dh|haploid|{_INBRED_MULTIPARENT_PATTERN}"
    return re.fullmatch(pattern, cross_type) is not None


def count_founders(cross_type: str) -> int:
    """Return the number of founders of the multi-parent design `cross_type`."""
    return int(re.sub(r"\D", "", cross_type) or 8)


@dataclass(frozen=True)
class ChromosomeCalls:
    """The markers of one chromosome, in map order.

    Attributes:
        name: The chromosome's name.
        positions: In centimorgans (cM), ascending, shape (n_markers,).
        variants: Each marker's variant index, shape (n_markers,).
        calls: Call codes, shape (n_markers, n_samples).
        founders: The allele, 0 for A or 1 for B, of each founder haplotype, with NaN where it is
            unknown. Shape (n_markers, n_founders). A full-sib family's are the two maternal
            haplotypes and then the two paternal ones. A biparental cross has none.
    """

    name: str
    positions: FloatArray
    variants: IntArray
    calls: CallArray
    founders: FloatArray | None = None

    @property
    def is_x(self) -> bool:
        """Whether this is the X chromosome."""
        return self.name == "X"

    @property
    def dosages(self) -> FloatArray:
        """The full calls as numbers of B alleles, and NaN for the others."""
        return np.where(self.calls <= BB, self.calls, np.nan)

    def select_markers(self, markers: IntArray) -> "ChromosomeCalls":
        """Return a copy that has only `markers`, which are row indices."""
        founders = None if self.founders is None else self.founders[markers]
        positions, variants = self.positions[markers], self.variants[markers]
        return ChromosomeCalls(self.name, positions, variants, self.calls[markers], founders)


@dataclass(frozen=True)
class Cross:
    """An experimental cross.

    Attributes:
        cross_type: R/qtl2's name of the design, or `FULL_SIB`.
        chromosomes: The chromosomes with mapped markers, in genome order.
        is_male: Shape (n_samples,).
        is_reverse: Whether the paternal grandmother, or a sib-mated line's founding mother, is of
            strain B. Shape (n_samples,).
        cross_info: R/qtl2's integer columns of the same name, such as the number of generations
            or the order of the founders. Shape (n_samples, n_columns).
        founder_names: The names of the founders, or of the alleles A and B.
    """

    cross_type: str
    chromosomes: list[ChromosomeCalls]
    is_male: BoolArray
    is_reverse: BoolArray
    cross_info: IntArray
    founder_names: tuple[str, ...] = ("A", "B")

    @property
    def sample_count(self) -> int:
        """The number of samples."""
        return len(self.is_male)

    def compute_call_rates(self) -> FloatArray:
        """Return the proportion of markers that each sample has a call at."""
        counts = sum((chromosome.calls != MISSING).sum(axis=0) for chromosome in self.chromosomes)
        return np.asarray(counts) / sum(len(chromosome.calls) for chromosome in self.chromosomes)
