"""A simulated F2 of mice in R/qtl's format, with complementary epistasis and a QTL on X."""

from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.chunks import create_chunk_rng
from compute.simulation.crosses import simulate_gametes
from pipelines.demo.genomes import SEED, make_sample_ids

_N_SAMPLES = 400
_LENGTHS_CM = {"1": 100, "2": 90, "3": 80, "4": 70, "5": 60, "X": 60}
_MARKER_SPACING_CM = 10
_MISSING_RATE = 0.03
_GENOTYPE_CODES = np.array(["CC", "CB", "BB"])


def write_intercross(data_directory: Path) -> dict[str, object]:
    """Write the F2's file, and return its study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    rng = create_chunk_rng(SEED, "intercross")
    is_male = np.arange(_N_SAMPLES) % 2 == 1
    dosages, markers = {}, {}  # `dosages` has one row per cM
    for chromosome, length in _LENGTHS_CM.items():
        positions = np.arange(length + 1.0)
        maternal, paternal = (simulate_gametes(rng, positions, _N_SAMPLES) for _ in range(2))
        if chromosome == "X":  # a female's father gives C, and a male's one allele counts twice
            paternal = maternal * is_male
        dosages[chromosome] = maternal + paternal
        for position in range(0, length + 1, _MARKER_SPACING_CM):
            calls = _GENOTYPE_CODES[dosages[chromosome][position]]
            calls[rng.random(_N_SAMPLES) < _MISSING_RATE] = "-"
            markers[f"D{chromosome}Sim{position}"] = [chromosome, position, *calls]

    noise = rng.normal(size=(2, _N_SAMPLES))
    has_both_enzymes = (dosages["2"][30] > 0) & (dosages["4"][50] > 0)
    genetic_weight = 1.2 * dosages["1"][44] + 1.5 * (dosages["X"][25] > 0)
    traits = {
        "id": make_sample_ids("F2_", _N_SAMPLES, digit_count=3),
        "sex": np.where(is_male, "male", "female"),
        "body_weight": (22 + 3 * is_male + genetic_weight + 2 * noise[0]).round(1),
        "pigment": (10 + 2.5 * has_both_enzymes + noise[1]).round(2),
    }
    columns = {name: ["", "", *values] for name, values in traits.items()} | markers
    pd.DataFrame(columns).to_csv(data_directory / "intercross.csv", index=False)
    cross_file = {"file": "../data/intercross.csv", "format": "rqtl"}
    return {
        "title": "Simulated F2 intercross",
        "description": (
            "Mice from strains C and B, typed every 10 cM. Planted: body_weight depends on sex, "
            "on chromosome 1 at 44 cM and on X at 25 cM; pigment needs a B allele both on "
            "chromosome 2 at 30 cM and on chromosome 4 at 50 cM (complementary epistasis, 9:7)."
        ),
        "build": "simulated-intercross",
        "genotypes": cross_file,
        "covariates": cross_file | {"columns": ["sex"]},
        "qtl": {"pairs": True, "pair_step_cm": 5, "pair_permutations": 200},
    }
