"""Two simulated imaging cohorts, with the weak signals and dense loci that lo-siRF is for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.simulation.genotypes import simulate_chromosome
from pipelines.demo.genomes import SEED, add_alleles, make_sample_ids, simulate_genome, swap_alleles
from pipelines.demo.interpret import write_interpret_inputs
from pipelines.demo.plink_writer import write_bed

_N_SAMPLES = 9000
_N_CHROMOSOMES = 12
_VARIANTS_PER_CHROMOSOME = 300
_SPACING = 5000  # base pairs between adjacent variants
_CAUSAL_GENE_CHROMOSOMES = {"SIMHEART1": 2, "SIMHEART2": 5, "SIMHEART3": 7, "SIMHEART4": 11}
# Each causal gene spans a block of variants in strong LD, which starts at this index on its
# chromosome. Sizes are numbers of variants.
_BLOCK_OFFSET = 130
_BLOCK_SIZE = 30
_GENE_SIZE = 13  # of the other genes


@dataclass(frozen=True)
class CardiacGenome:
    """One cohort's genotypes on the `simulated-cardiac` build.

    Attributes:
        variants: One row per variant.
        dosages: Shape (n_variants, n_samples).
        genes: One row per gene, indexed by the gene's first variant.
        causal_indices: The index of each causal gene's causal variant.
    """

    variants: pd.DataFrame
    dosages: DosageArray
    genes: pd.DataFrame
    causal_indices: IntArray


def simulate_cardiac_genome(cohort_name: str, n_samples: int) -> CardiacGenome:
    """Simulate a cohort. Only the dosages differ between cohorts.

    Args:
        cohort_name: Selects the random streams.
        n_samples: The number of samples.
    """
    variants, dosages = simulate_genome(
        cohort_name,
        [_VARIANTS_PER_CHROMOSOME] * _N_CHROMOSOMES,
        n_samples,
        spacing=_SPACING,
        correlation=0.6,
        marker_prefix="c",
    )
    variants = add_alleles(variants)

    rng = create_chunk_rng(SEED, f"{cohort_name} blocks")
    chromosome_indices = np.array(list(_CAUSAL_GENE_CHROMOSOMES.values())) - 1
    block_starts = chromosome_indices * _VARIANTS_PER_CHROMOSOME + _BLOCK_OFFSET
    for start in block_starts:
        dosages[start : start + _BLOCK_SIZE] = simulate_chromosome(
            rng, _BLOCK_SIZE, n_samples, correlation=0.99, maf=(0.27, 0.33)
        )

    genes = variants[10::30].assign(
        start=variants["pos"], end=variants["pos"] + (_GENE_SIZE - 1) * _SPACING
    )
    genes["gene"] = [f"SIMG{index}" for index in range(len(genes))]
    genes.loc[block_starts, "gene"] = list(_CAUSAL_GENE_CHROMOSOMES)
    genes.loc[block_starts, "end"] += (_BLOCK_SIZE - _GENE_SIZE) * _SPACING
    return CardiacGenome(variants, dosages, genes, block_starts + _BLOCK_SIZE // 2)


def write_cardiac(data_directory: Path) -> dict[str, object]:
    """Write the discovery cohort and the resources that interpret it, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    genome = _write_cohort_files(data_directory, "cardiac", _N_SAMPLES)
    causal_variants = genome.variants.iloc[genome.causal_indices]
    return {
        "title": "Simulated cardiac MRI cohort",
        "description": (
            "Planted: lvmi is higher in carriers of both SIMHEART1 and SIMHEART2, and depends on "
            "SIMHEART3; wall_thickness on SIMHEART3 and SIMHEART4, additively; heart_rate on "
            "no gene. The four share a pathway, and the first two are co-expressed in "
            "failing hearts."
        ),
        **_build_shared_settings("cardiac"),
        "finemap": {},
        "losirf": {"stratify": "sex", "screen": [150, 300], "trees": 200, "bootstraps": 20},
        "interpret": write_interpret_inputs(data_directory, genome.genes, causal_variants),
    }


def write_second_cardiac(data_directory: Path) -> dict[str, object]:
    """Write a smaller replication cohort with the same true effects, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    _write_cohort_files(data_directory, "second", _N_SAMPLES // 3, is_swapped=True)
    return {
        "title": "Simulated second MRI cohort",
        "description": (
            "Other people, with the same planted effects as the cardiac MRI cohort. Every second "
            "variant is coded by its other allele."
        ),
        **_build_shared_settings("second"),
    }


def _write_cohort_files(
    data_directory: Path, cohort_name: str, n_samples: int, *, is_swapped: bool = False
) -> CardiacGenome:
    """Write genotypes, traits, covariates and genes. Different cohorts reuse the sample IDs."""
    genome = simulate_cardiac_genome(cohort_name, n_samples)
    gene1, gene2, gene3, gene4 = genome.dosages[genome.causal_indices]
    carries_both = (gene1 > 0) & (gene2 > 0)

    rng = create_chunk_rng(SEED, f"{cohort_name} traits")
    is_male = rng.random(n_samples) < 0.48
    age = rng.normal(64, 7, n_samples)
    noise = rng.normal(size=(3, n_samples))
    traits = {
        "lvmi": 41 + 10 * is_male + 6 * (0.5 * carries_both + 0.16 * gene3 + noise[0]),
        "wall_thickness": 5.2 + 0.9 * is_male + 0.6 * (0.26 * (gene3 + gene4) + noise[1]),
        "heart_rate": 63 - 2 * is_male + 10 * noise[2],
    }
    covariates = {"age": age.round(), "sex": np.where(is_male, "male", "female")}

    sample_ids = make_sample_ids("MRI", n_samples)
    pd.DataFrame(traits, sample_ids).round(2).to_csv(data_directory / f"{cohort_name}_traits.csv")
    pd.DataFrame(covariates, sample_ids).to_csv(data_directory / f"{cohort_name}_covariates.csv")
    variants, dosages = genome.variants, genome.dosages
    if is_swapped:
        variants, dosages = swap_alleles(variants, dosages)
    write_bed(data_directory / cohort_name, variants, sample_ids, [dosages])
    gene_table = genome.genes[["gene", "chrom", "start", "end"]]
    gene_table.to_csv(data_directory / "cardiac_genes.tsv", sep="\t", index=False)
    return genome


def _build_shared_settings(cohort_name: str) -> dict[str, object]:
    return {
        "build": "simulated-cardiac",
        "genotypes": f"../data/{cohort_name}.bed",
        "phenotypes": f"../data/{cohort_name}_traits.csv",
        "covariates": f"../data/{cohort_name}_covariates.csv",
        "genes": "../data/cardiac_genes.tsv",
        "gwas": {"model": "linear"},
    }
