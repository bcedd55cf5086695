"""A simulated haploid cross, with interactions of up to three markers."""

from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray
from compute.core.chunks import create_chunk_rng
from pipelines.demo.genomes import SEED, make_sample_ids, simulate_genome, standardize_dosages

_N_SAMPLES = 600
_VARIANT_COUNTS = [260, 310, 180, 340, 220, 150, 290, 200]  # by chromosome
_CAUSAL_MARKERS = ("m1_120", "m4_200", "m7_90", "m2_150", "m5_60")
_MEASUREMENT_HOURS = np.arange(2, 26, 2)


def write_cross(data_directory: Path) -> dict[str, object]:
    """Write the cross's genotype matrix, map, traits and growth curves, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    variants, dosages = simulate_genome(
        "cross",
        _VARIANT_COUNTS,
        _N_SAMPLES,
        spacing=3000,
        correlation=0.96,
        ploidy=1,
        maf=(0.5, 0.5),
    )
    causal_dosages = standardize_dosages(variants, dosages, *_CAUSAL_MARKERS)
    sample_ids = make_sample_ids("SEG", _N_SAMPLES, digit_count=3)
    rng = create_chunk_rng(SEED, "cross traits")

    traits = _simulate_traits(rng, causal_dosages)
    pd.DataFrame(traits, sample_ids).round(3).to_csv(data_directory / "cross_traits.tsv", sep="\t")
    time_labels = [f"{hour} h" for hour in _MEASUREMENT_HOURS]
    curves = pd.DataFrame(_simulate_growth_curves(rng, causal_dosages), sample_ids, time_labels)
    curves.round(2).to_csv(data_directory / "cross_growth.tsv", sep="\t")
    calls = pd.DataFrame(np.where(dosages, "B", "A"), variants["marker"], sample_ids)
    calls.to_csv(data_directory / "cross_genotypes.tsv", sep="\t")
    variants.to_csv(data_directory / "cross_map.tsv", sep="\t", index=False)
    return {
        "title": "Simulated haploid cross",
        "description": (
            "Segregants of two parents, A and B. Planted: heat_growth depends on m1_120, m4_200 "
            "and m7_90, with every pair and their triple; salt_growth on m2_150, m5_60 and their "
            "interaction; colony_size on m7_90 and m5_60, additively on a log scale; and the "
            "plateau of density on m1_120, m2_150 and m4_200, with every product."
        ),
        "build": "simulated-cross",
        "genotypes": {
            "file": "../data/cross_genotypes.tsv",
            "format": "matrix",
            "codes": {"A": 0, "B": 1},
            "map": "../data/cross_map.tsv",
        },
        "phenotypes": "../data/cross_traits.tsv",
        "gwas": {},
        "growth": {"file": "../data/cross_growth.tsv", "name": "density"},
        "pairwise": {"marginal": True},
        "iform": {"traits": [*traits, "density_a"], "order": 3, "resampling": {"permutations": 19}},
    }


def _simulate_traits(rng: np.random.Generator, causal_dosages: FloatArray) -> dict[str, FloatArray]:
    m1, m4, m7, m2, m5 = causal_dosages  # named by chromosome
    # With three equal signs, the trait would be a function of m1 + m4 + m7: a link, not epistasis.
    pair_products = m1 * m4 - m1 * m7 + m4 * m7
    noise = rng.normal(size=(3, _N_SAMPLES))
    return {
        "heat_growth": 0.6 * (m1 + m4 + m7) + 0.45 * pair_products + 0.45 * m1 * m4 * m7 + noise[0],
        "salt_growth": 0.6 * m2 + 0.45 * m5 - 0.45 * m2 * m5 + noise[1],
        "colony_size": 20 * np.exp(0.3 * (m7 + m5 + noise[2] / 2)),
    }


def _simulate_growth_curves(rng: np.random.Generator, causal_dosages: FloatArray) -> FloatArray:
    """Simulate logistic curves with a heritable plateau, shape (n_samples, n_times)."""
    m1, m4, _, m2, _ = causal_dosages
    products = m1 * m4 + m1 * m2 + m4 * m2 + m1 * m4 * m2
    plateaus = 10 + 0.5 * (m1 + m4 + m2) + 0.4 * products + rng.normal(0, 0.7, _N_SAMPLES)
    growth_rates = rng.normal(0.45, 0.03, (_N_SAMPLES, 1))
    densities = plateaus[:, None] / (1 + np.exp(-growth_rates * (_MEASUREMENT_HOURS - 11)))
    return densities + rng.normal(0, 0.2, densities.shape)
