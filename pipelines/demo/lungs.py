"""A simulated cohort with spirograms, which have a heritable shape that no expert feature shows."""

from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.core.chunks import create_chunk_rng
from compute.regle.simulate import simulate_spirograms
from pipelines.demo.genomes import (
    SEED,
    add_alleles,
    make_sample_ids,
    simulate_genome,
    standardize_dosages,
)
from pipelines.demo.plink_writer import write_bed

_N_SAMPLES = 3000
_VARIANT_COUNTS = [100] * 8  # by chromosome
_FOLLOW_UP_YEARS = 12
_CAUSAL_MARKERS = {  # by latent factor of the spirogram
    "size": ["l1_30", "l2_60"],
    "emptying": ["l3_50", "l4_20"],
    "onset": ["l5_70"],
    "notch": ["l6_40", "l7_80", "l8_50"],
}


def write_lungs(data_directory: Path) -> dict[str, object]:
    """Write the cohort's genotypes, spirograms and clinical outcomes, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    variants, dosages = simulate_genome(
        "lungs",
        _VARIANT_COUNTS,
        _N_SAMPLES,
        spacing=100_000,
        correlation=0.5,
        maf=(0.2, 0.5),
        marker_prefix="l",
    )
    genetic_values = np.array(
        [
            standardize_dosages(variants, dosages, *markers).sum(axis=0)
            for markers in _CAUSAL_MARKERS.values()
        ]
    )
    rng = create_chunk_rng(SEED, "lung traits")
    factors = 0.33 * genetic_values + 0.85 * rng.normal(size=genetic_values.shape)

    sample_ids = make_sample_ids("LUNG", _N_SAMPLES)
    volumes = pd.DataFrame(simulate_spirograms(rng, factors.T).astype(int), sample_ids)
    volumes.add_prefix("ml_").to_csv(data_directory / "blows.csv")
    outcomes = pd.DataFrame(_simulate_outcomes(rng, factors), sample_ids, dtype=float)
    outcomes.round(2).to_csv(data_directory / "lung_traits.csv")
    write_bed(data_directory / "lungs", add_alleles(variants), sample_ids, [dosages])
    return {
        "title": "Simulated lung cohort",
        "description": (
            "Planted: l1_30 to l5_70 change each blow's size and speed. l6_40, l7_80 and l8_50 "
            "move a dip in its flow that no expert feature shows, and that raises the risk of copd."
        ),
        "build": "simulated-lungs",
        "genotypes": "../data/lungs.bed",
        "phenotypes": "../data/lung_traits.csv",
        "gwas": {"traits": ["copd"], "model": "linear"},
        "regle": {
            "waveforms": "../data/blows.csv",
            "preset": "spirogram",
            "network": "pca_anchored",
            "steps": 600,
            "diseases": ["copd"],
            "survival": {"time": "follow_up_years", "event": "died"},
        },
    }


def _simulate_outcomes(rng: np.random.Generator, factors: FloatArray) -> dict[str, np.ndarray]:
    """Simulate COPD and right-censored survival from factors of shape (4, n_samples)."""
    size, emptying, _, notch = factors
    survival_years = rng.exponential(30 * np.exp(0.4 * (size - emptying)))
    copd_liability = 0.5 * emptying + 1.2 * notch + rng.normal(0, 0.6, _N_SAMPLES)
    return {
        "copd": copd_liability > 1.1,
        "follow_up_years": survival_years.clip(max=_FOLLOW_UP_YEARS),
        "died": survival_years < _FOLLOW_UP_YEARS,
    }
