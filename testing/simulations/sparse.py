"""Simulated cohorts for the sparse Bayesian methods: haplotype mosaics, relatives and structure."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute import gwas
from compute.calls import Calls
from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.genotypes.blocks import InMemoryGenotypes
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.simulation.genotypes import simulate_chromosome, simulate_sibships, simulate_trait
from compute.stats.pvalues import neglog10p_to_z


def read_bed_dosages(prefix: Path, variants: IntArray) -> DosageArray:
    """Return the dosages of the indices `variants` in the PLINK 1 files at `prefix`."""
    sample_count = len(Path(f"{prefix}.fam").read_text().splitlines())
    packed = np.memmap(f"{prefix}.bed", np.uint8, "r", 3).reshape(-1, (sample_count + 3) // 4, 1)
    codes = (packed[variants] >> np.array([0, 2, 4, 6], np.uint8) & 3).reshape(len(variants), -1)
    return np.array([2, np.nan, 1, 0], np.float32)[codes[:, :sample_count]]


def read_european_genotypes(
    data_directory: Path, *, min_maf: float
) -> tuple[pd.DataFrame, DosageArray]:
    """Return the variants and dosages of 378 Europeans of the 1000 Genomes, on chromosome 22.

    Args:
        data_directory: The directory of the real data sets.
        min_maf: Rarer variants are left out.
    """
    prefix = data_directory / "geuvadis-chr22/1000G_eur_chr22"
    columns = ["chrom", "marker", "cm", "pos", "effect_allele", "other_allele"]
    variants = pd.read_csv(f"{prefix}.bim", sep=r"\s+", names=columns)
    dosages = read_bed_dosages(prefix, np.arange(len(variants)))
    is_common = np.abs(dosages.mean(axis=1) / 2 - 0.5) <= 0.5 - min_maf
    return variants[is_common].reset_index(drop=True), dosages[is_common]


def simulate_mosaics(
    rng: np.random.Generator,
    founders: DosageArray,
    sample_count: int,
    *,
    segment_variants: int = 150,
) -> DosageArray:
    """Return dosages of samples that copy segments of founders, and so inherit their LD.

    Args:
        rng: The random generator.
        founders: Genotypes or haplotypes, shape (n_variants, n_founders).
        sample_count: The number of samples.
        segment_variants: The mean length of a copied segment.
    """
    dosages = np.empty((len(founders), sample_count), np.float32)
    copied = rng.integers(founders.shape[1], size=sample_count)
    for variant, row in enumerate(founders):
        switching = rng.integers(sample_count, size=rng.poisson(sample_count / segment_variants))
        copied[switching] = rng.integers(len(row), size=len(switching))
        dosages[variant] = row[copied]
    return dosages


def simulate_population(
    rng: np.random.Generator, kind: str, sample_count: int, chrom_count: int, chrom_size: int
) -> tuple[DosageArray, FloatArray]:
    """Simulate genotypes, and an environment with unit variance that may follow their structure.

    Args:
        rng: The random generator.
        kind: `unrelated`; `siblings`, in families of four that share their environment; or
            `structured`, for two populations with an Fst near 0.05 and different environments.
        sample_count: The number of samples, a multiple of 4.
        chrom_count: The number of chromosomes.
        chrom_size: The number of variants on each.
    """
    variant_count = chrom_count * chrom_size
    if kind == "siblings":
        dosages = simulate_sibships(rng, chrom_count, chrom_size, sample_count // 4, 4)
        return dosages, np.repeat(rng.normal(size=sample_count // 4), 4)
    if kind == "unrelated":
        dosages = simulate_chromosome(rng, variant_count, sample_count, correlation=0.5)
        return dosages, rng.normal(size=sample_count)
    ancestry = np.repeat([-1.0, 1.0], sample_count // 2)
    means = rng.uniform(0.25, 0.75, (variant_count, 1))
    frequencies = (means + rng.normal(0, 0.1, means.shape) * ancestry).clip(0.02, 0.98)
    alleles = rng.random((2, *frequencies.shape), np.float32) < frequencies
    return alleles.sum(axis=0, dtype=np.float32), ancestry


@dataclass(frozen=True)
class SparseScan:
    """A scan's statistics, and whether its model has a sparse prior."""

    null_chi_squares: FloatArray  # of the chromosomes without a causal variant
    causal_chi_squares: FloatArray
    is_sparse: bool


@dataclass(frozen=True)
class SparseScanSimulation:
    """Ten chromosomes, of which only the first six have causal variants."""

    dosages: DosageArray
    environment: FloatArray
    source: InMemoryGenotypes
    chroms: IntArray

    @classmethod
    def create(cls, kind: str, sample_count: int, *, chrom_size: int) -> "SparseScanSimulation":
        """Simulate `sample_count` samples of a `kind` of `simulate_population`."""
        rng = np.random.default_rng(1)
        dosages, environment = simulate_population(rng, kind, sample_count, 10, chrom_size)
        source = InMemoryGenotypes(Calls.from_dosages(dosages))
        return cls(dosages, environment, source, np.repeat(np.arange(10), chrom_size))

    def simulate_trait(
        self, seed: int, causal_count: int, prevalence: float | None = None
    ) -> tuple[FloatArray, IntArray]:
        """Return a trait and its `causal_count` variants. With a `prevalence`, it is binary."""
        rng = np.random.default_rng(seed)
        causal = rng.choice(np.flatnonzero(self.chroms < 6), causal_count, replace=False)
        trait = simulate_trait(rng, self.dosages[causal], 0.55)[0] + 0.3 * self.environment
        if prevalence:
            trait = (trait > np.quantile(trait, 1 - prevalence)).astype(float)
        return trait, causal

    def scan_trait(self, trait: FloatArray, causal: IntArray, *, is_sparse: bool) -> SparseScan:
        """Scan `trait` by a mixed model, which tries a sparse prior if `is_sparse`."""
        models = fit_nulls(
            trait[:, None],
            binary=[0] if np.isin(trait, [0, 1]).all() else [],
            kinship=Kinship.of(self.source, np.arange(len(self.chroms)), self.chroms),
            solver="iterative",
            tries_sparse_prior=is_sparse,
        )
        rows = pd.concat(gwas.scan(self.source, models, self.chroms, min_maf=0))
        chi_squares = neglog10p_to_z(rows["neglog10p"].to_numpy()) ** 2
        null = chi_squares[self.chroms >= 6]
        return SparseScan(null, chi_squares[causal], bool(models.sparse_gains))
