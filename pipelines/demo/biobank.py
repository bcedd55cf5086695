"""A simulated biobank, whose polygenic traits show coordinated epistasis or a scale artefact."""

from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.core.chunks import create_chunk_rng
from compute.simulation.genotypes import simulate_trait
from pipelines.demo.annotations import write_peaks
from pipelines.demo.genomes import (
    SEED,
    add_alleles,
    make_sample_ids,
    simulate_genome,
    standardize_dosages,
)
from pipelines.demo.plink_writer import write_bed

_N_SAMPLES = 8000
_VARIANT_COUNTS = [50] * 12  # by chromosome
_TISSUES = ("liver", "blood", "brain", "muscle", "fat")
_N_MAJOR_TISSUES = 3  # the first tissues have twice the main effect of the others


def write_biobank(data_directory: Path) -> dict[str, object]:
    """Write the biobank's genotypes, traits, tissues and PRS weights, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    rng = create_chunk_rng(SEED, "biobank traits")
    variants, dosages = simulate_genome(
        "biobank", _VARIANT_COUNTS, _N_SAMPLES, spacing=400_000, correlation=0, marker_prefix="b"
    )
    variants = add_alleles(variants)
    tissue_indices = np.arange(len(variants)) % len(_TISSUES)
    for index, tissue in enumerate(_TISSUES):
        write_peaks(data_directory / f"{tissue}.bed", variants[tissue_indices == index], flank=500)

    effects = rng.normal(size=len(variants))
    traits = _simulate_traits(rng, dosages, effects, tissue_indices)
    sample_ids = make_sample_ids("BIO", _N_SAMPLES)
    pd.DataFrame(traits | _simulate_bmi(variants, dosages), sample_ids).round(3).to_csv(
        data_directory / "biobank_traits.csv"
    )
    write_bed(data_directory / "biobank", variants, sample_ids, [dosages])

    true_weights = effects * np.where(tissue_indices < _N_MAJOR_TISSUES, 1, 0.5)
    weights = variants.assign(effect_weight=true_weights + rng.normal(0, 0.5, len(effects)))
    weights.round(4).to_csv(data_directory / "platelet_weights.tsv", sep="\t", index=False)
    return {
        "title": "Simulated biobank",
        "description": (
            "Planted: synergy between the liver's and the "
            "blood's variants for platelet_volume, and buffering between the blood's and the "
            "brain's for glucose. height is additive, and so is triglycerides on a log scale. "
            "Every variant affects those four. For bmi, b3_20 acts only in smokers, and b7_30 "
            "changes the variance."
        ),
        "build": "simulated-biobank",
        "genotypes": "../data/biobank.bed",
        "phenotypes": "../data/biobank_traits.csv",
        "gwas": {"traits": ["bmi"], "model": "linear", "strata": "smoking"},
        "gxe": {"traits": ["bmi"], "model": "linear", "exposures": ["smoking"]},
        "vqtl": {"traits": ["bmi"], "model": "linear"},
        "prediction": {"traits": ["height"], "folds": 5},
        "coordinated": {
            "traits": list(traits),
            "weights": [{"trait": "platelet_volume", "file": "../data/platelet_weights.tsv"}],
            "tissues": [f"../data/{tissue}.bed" for tissue in _TISSUES],
        },
    }


def _simulate_bmi(variants: pd.DataFrame, dosages: DosageArray) -> dict[str, FloatArray]:
    """Simulate an exposure, and a trait with one interaction and one effect on its variance."""
    rng = create_chunk_rng(SEED, "biobank exposure")
    smoking = (rng.random(_N_SAMPLES) < 0.3).astype(float)
    interacting, dispersing = standardize_dosages(variants, dosages, "b3_20", "b7_30")
    noise = np.exp(0.1 * dispersing + 0.2 * smoking) * rng.normal(size=_N_SAMPLES)
    return {"bmi": 27 + 4 * (0.25 * smoking * (interacting - 1) + noise), "smoking": smoking}


def _simulate_traits(
    rng: np.random.Generator, dosages: DosageArray, effects: FloatArray, tissue_indices: IntArray
) -> dict[str, FloatArray]:
    """Simulate two traits in which two tissues' genetic scores interact, and two additive ones."""
    tissue_masks = [tissue_indices == index for index in range(len(_TISSUES))]
    scores = np.array([effects[mask] @ dosages[mask] for mask in tissue_masks])
    scores = (scores - scores.mean(axis=1, keepdims=True)) / scores.std(axis=1, keepdims=True)
    liver, blood, brain = scores[:_N_MAJOR_TISSUES]
    main_effects = 0.4 * (liver + blood + brain) + 0.2 * scores[_N_MAJOR_TISSUES:].sum(axis=0)
    noise = rng.normal(0, 0.6, (2, _N_SAMPLES))
    height, _ = simulate_trait(rng, dosages, 0.5)
    log_triglycerides, _ = simulate_trait(rng, dosages, 0.5)
    return {
        "platelet_volume": 9.3 + main_effects + 0.3 * liver * blood + noise[0],
        "glucose": 5.1 + 0.6 * (main_effects - 0.2 * blood * brain + noise[1]),
        "height": 169 + 7 * height,
        "triglycerides": 1.5 * np.exp(0.4 * log_triglycerides),
    }
