"""A simulated cohort with many traits, and the summary statistics of an independent cohort."""

from pathlib import Path

import numpy as np
import pandas as pd

from compute import gwas
from compute.calls import Calls
from compute.core.arrays import DosageArray
from compute.core.chunks import create_chunk_rng
from compute.genotypes.blocks import InMemoryGenotypes
from compute.mixed.models import fit_nulls
from compute.simulation.genotypes import simulate_trait
from pipelines.demo.genomes import (
    SEED,
    add_alleles,
    make_sample_ids,
    simulate_genome,
    standardize_dosages,
    swap_alleles,
)
from pipelines.demo.plink_writer import write_bed

_N_SAMPLES = 3000
_N_WITHOUT_TRAITS = 40  # samples that are absent from the trait file
_N_DUPLICATES = 5  # samples that are genotyped twice
_VARIANT_COUNTS = np.linspace(900, 220, 22).astype(int).tolist()  # by chromosome
_LDL_MARKERS = ("m1_610", "m19_150")
# Every other column of a regenie file is the upper case of the scan's.
_REGENIE_COLUMNS = {
    "chrom": "CHROM",
    "pos": "GENPOS",
    "marker": "ID",
    "effect_allele": "ALLELE1",
    "other_allele": "ALLELE0",
    "eaf": "A1FREQ",
    "neglog10p": "LOG10P",
}


def write_cohort(data_directory: Path) -> dict[str, object]:
    """Write a cohort with missing values and duplicate samples, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    variants, dosages = _simulate_cohort_genome("cohort")
    sample_ids = make_sample_ids("SIM", _N_SAMPLES)
    rng = create_chunk_rng(SEED, "cohort traits")
    age = rng.normal(58, 8, _N_SAMPLES).round()
    is_male = rng.random(_N_SAMPLES) < 0.5
    noise = rng.normal(size=(3, _N_SAMPLES))
    _simulate_genes(rng, variants).to_csv(data_directory / "genes.tsv", sep="\t", index=False)

    first, second, shared = standardize_dosages(variants, dosages, "m2_400", "m10_250", "m6_300")
    mass_genetic = 0.25 * first + 0.22 * second + 0.22 * first * second + 0.2 * shared
    ldl_dosages = standardize_dosages(variants, dosages, *_LDL_MARKERS)
    ldl_genetic = 0.2 * ldl_dosages[0] + 0.3 * ldl_dosages[1]
    height, height_genetic = simulate_trait(rng, dosages[::12], 0.7)
    arm_span = 0.8 * height_genetic + rng.normal(0, 0.7, _N_SAMPLES)
    arrhythmia_liability = 0.3 * shared + rng.normal(size=_N_SAMPLES)
    trait_values = {
        "lv_mass": 82 + 22 * is_male + 12 * (mass_genetic + noise[0]),
        "ldl": 2.4 + 0.02 * age + 0.8 * (ldl_genetic + noise[1]),
        "noise": noise[2],
        "height": 163 + 13 * is_male + 7 * height,
        "arm_span": 165 + 14 * is_male + 8 * arm_span,
        "arrhythmia": arrhythmia_liability > 1.1,
    }
    traits = pd.DataFrame(trait_values, sample_ids, dtype=float)
    observed_traits = traits.mask(rng.random(traits.shape) < 0.03).iloc[_N_WITHOUT_TRAITS:]
    observed_traits.round(3).to_csv(data_directory / "cohort_traits.csv")
    covariates = pd.DataFrame({"age": age, "sex": np.where(is_male, "male", "female")}, sample_ids)
    covariates.to_csv(data_directory / "cohort_covariates.csv")

    _add_genotyping_faults(rng, dosages)
    write_bed(data_directory / "cohort", add_alleles(variants), sample_ids, [dosages])
    return {
        "title": "Simulated heart cohort",
        "description": (
            "Unrelated people, five of them genotyped twice. "
            "Planted: lv_mass depends on m2_400, m10_250, their "
            "interaction, and m6_300; ldl on m1_610 and m19_150, additively; arrhythmia on m6_300; "
            "height and arm_span on every twelfth variant; noise on nothing."
        ),
        "build": "simulated",
        "genotypes": "../data/cohort.bed",
        "phenotypes": "../data/cohort_traits.csv",
        "covariates": "../data/cohort_covariates.csv",
        "qc": {"min_call_rate": 0.97, "min_hwe_p": 1e-6},
        "genes": "../data/genes.tsv",
        "gwas": {},
        "joint": {},
        "ldsc": {"traits": ["height", "arm_span", "noise"]},
        "scores": {"traits": ["height", "ldl"], "folds": 4},
        "pairwise": {"traits": ["lv_mass"], "r2": 0.5},
        "iform": {"traits": ["lv_mass", "ldl", "noise"]},
    }


def write_imported_sumstats(data_directory: Path) -> dict[str, object]:
    """Write an independent cohort's GWAS of LDL in regenie's format, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    variants, dosages = _simulate_cohort_genome("imported")
    rng = create_chunk_rng(SEED, "imported trait")
    ldl_dosages = standardize_dosages(variants, dosages, *_LDL_MARKERS)
    ldl = 0.16 * ldl_dosages[0] + 0.24 * ldl_dosages[1] + 0.8 * rng.normal(size=_N_SAMPLES)
    variants, dosages = swap_alleles(add_alleles(variants), dosages)
    source = InMemoryGenotypes(Calls.from_dosages(dosages))
    results = pd.concat(gwas.scan(source, fit_nulls(ldl[:, None]), min_maf=0), ignore_index=True)
    sumstats = (
        variants.join(results)
        .assign(TEST="ADD")
        .drop(columns=["variant", "trait", "reason"])
        .rename(columns=_REGENIE_COLUMNS)
        .rename(columns=str.upper)
    )
    sumstats.to_csv(data_directory / "ldl.regenie", sep=" ", index=False, float_format="%.6g")
    return {
        "title": "Simulated summary statistics",
        "description": "Another cohort's scan of ldl, imported. Planted: m1_610 and m19_150.",
        "build": "simulated",
        "genes": "../data/genes.tsv",
        "ld_reference": "sim_cohort",
        "sumstats": [{"trait": "ldl", "file": "../data/ldl.regenie", "kind": "quantitative"}],
    }


def _simulate_cohort_genome(stage: str) -> tuple[pd.DataFrame, DosageArray]:
    return simulate_genome(
        stage, _VARIANT_COUNTS, _N_SAMPLES, spacing=20_000, correlation=0.9, maf=(0.1, 0.5)
    )


def _simulate_genes(rng: np.random.Generator, variants: pd.DataFrame) -> pd.DataFrame:
    """Put a gene on a random strand around every ninth variant."""
    genes = variants[::9].assign(start=variants["pos"] - 15_000, end=variants["pos"] + 50_000)
    genes["gene"] = [f"SIMG{index}" for index in range(len(genes))]
    genes["strand"] = rng.choice(["+", "-"], len(genes))
    return genes[["gene", "chrom", "start", "end", "strand"]]


def _add_genotyping_faults(rng: np.random.Generator, dosages: DosageArray) -> None:
    """Duplicate some samples and set some calls to missing, in place."""
    dosages[:, -_N_DUPLICATES:] = dosages[:, -2 * _N_DUPLICATES : -_N_DUPLICATES]
    variant_missing_rates = rng.exponential(0.005, (len(dosages), 1))
    sample_factors = rng.uniform(0.5, 1.5, _N_SAMPLES)
    dosages[rng.random(dosages.shape) < variant_missing_rates * sample_factors] = np.nan
