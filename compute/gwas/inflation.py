"""Whether linkage explains a scan's genomic inflation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from compute.core.arrays import BoolArray, FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.genotypes.blocks import impute_mean_dosage, read_dosages, thin_evenly
from compute.genotypes.source import GenotypeSource
from compute.stats.pvalues import compute_genomic_inflation, z_to_neglog10p

InflationStatus = Literal["normal", "chance", "linked_loci", "unexplained"]

MAX_INFLATION = 1.2
NULL_QUANTILE = 0.99
_MIN_BACKGROUND_PROPORTION = 0.25  # of the tests, on chromosomes without a significant variant
_NULL_TRAIT_COUNT = 500
_MAX_VARIANTS = 2000
_MAX_SAMPLES = 2000
_MAX_LINKAGE_VARIANTS = 500
_MIN_LINKAGE_RATIO = 2  # the mean r² within chromosomes over that between them


@dataclass(frozen=True)
class InflationNull:
    """Scans of simulated null traits, which show how much linkage lets inflation vary.

    Attributes:
        neglog10p: Shape (n_variants, n_null_traits), at evenly spaced variants.
        chroms: The chromosome index of each of those variants.
        has_linkage: Whether variants correlate along whole chromosomes, as in a cross.
    """

    neglog10p: FloatArray
    chroms: IntArray
    has_linkage: bool

    @classmethod
    def simulate(
        cls,
        source: GenotypeSource,
        is_tested: BoolArray,
        chroms: IntArray,
        samples: IntArray,
        seed: int,
    ) -> "InflationNull":
        """Scan independent normal traits.

        Without linkage the tests are simulated as independent, because any correlation between
        them is then population structure.

        Args:
            source: The genotypes.
            is_tested: Whether each variant is among the tested ones.
            chroms: Each variant's chromosome index.
            samples: The indices of the tested samples.
            seed: Seeds the traits.
        """
        variants = thin_evenly(is_tested, _MAX_VARIANTS)
        samples = samples[thin_evenly(np.ones(len(samples), bool), _MAX_SAMPLES)]
        dosages = impute_mean_dosage(read_dosages(source, variants, samples))
        dosages -= dosages.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(dosages, axis=1)
        is_varying = norms > 1e-6
        dosages, chroms = (
            dosages[is_varying] / norms[is_varying, None],
            chroms[variants[is_varying]],
        )
        has_linkage = _detect_linkage(dosages, chroms)
        rng = create_chunk_rng(seed, "inflation")
        if has_linkage:
            z = dosages @ rng.normal(size=(len(samples), _NULL_TRAIT_COUNT))
        else:
            z = rng.normal(size=(len(dosages), _NULL_TRAIT_COUNT))
        return cls(z_to_neglog10p(z), chroms, has_linkage)

    def compute_limit(self, excluded_chroms: IntArray) -> float:
        """Return the inflation that few null traits exceed outside `excluded_chroms`."""
        included = self.neglog10p[~np.isin(self.chroms, excluded_chroms)]
        if not len(included):
            return MAX_INFLATION
        median = np.quantile(np.median(included, axis=0), NULL_QUANTILE)
        return max(compute_genomic_inflation(float(median)), MAX_INFLATION)


def _detect_linkage(unit_dosages: FloatArray, chroms: IntArray) -> bool:
    """Return whether variants correlate much more within chromosomes than between them.

    Population structure correlates both alike. A lone chromosome is compared by halves.
    """
    rows = thin_evenly(np.ones(len(chroms), bool), _MAX_LINKAGE_VARIANTS)
    if len(rows) < 4:
        return False
    groups = chroms[rows] if np.ptp(chroms[rows]) else 2 * np.arange(len(rows)) // len(rows)
    first, second = np.triu_indices(len(rows), 1)
    r2 = (unit_dosages[rows] @ unit_dosages[rows].T)[first, second] ** 2
    is_within = groups[first] == groups[second]
    return bool(
        is_within.any() and r2[is_within].mean() > _MIN_LINKAGE_RATIO * r2[~is_within].mean()
    )


def explain_inflation(
    neglog10p: FloatArray, chroms: IntArray, associated_chroms: IntArray, null: InflationNull
) -> InflationStatus:
    """Classify a scan whose inflation is above `MAX_INFLATION`.

    Args:
        neglog10p: The scan's results, or a random sample of them.
        chroms: The chromosome index of each result.
        associated_chroms: The chromosomes that have a significant variant.
        null: Simulated scans of the same genotypes.

    Returns:
        `chance` if null traits reach the inflation, because linkage leaves few independent tests;
        `linked_loci` if there is linkage, and that holds without the chromosomes that have a
        significant variant; and otherwise `unexplained`.
    """
    if compute_genomic_inflation(float(np.median(neglog10p))) <= null.compute_limit(chroms[:0]):
        return "chance"
    background = neglog10p[~np.isin(chroms, associated_chroms)]
    if not null.has_linkage or len(background) < _MIN_BACKGROUND_PROPORTION * len(neglog10p):
        return "unexplained"
    background_inflation = compute_genomic_inflation(float(np.median(background)))
    is_explained = background_inflation <= null.compute_limit(associated_chroms)
    return "linked_loci" if is_explained else "unexplained"
