"""Simulated expression in heart tissue, on the cardiac cohort's build and variants."""

from pathlib import Path

import numpy as np
import pandas as pd

from compute.core.arrays import BoolArray, FloatArray
from compute.core.chunks import create_chunk_rng
from pipelines.demo.annotations import write_peaks
from pipelines.demo.cardiac import CardiacGenome, simulate_cardiac_genome
from pipelines.demo.genomes import SEED, make_sample_ids
from pipelines.demo.plink_writer import write_bed

_N_SAMPLES = 300
_CIS_WINDOW = 150_000  # base pairs on each side of a gene's start
# For each assay, the probability of a peak at a regulatory variant and at any other variant.
_PEAK_PROBABILITIES = {"dnase": (0.9, 0.04), "h3k27me3": (0.1, 0.1), "footprints": (0.5, 0.03)}


def write_tissue(data_directory: Path) -> dict[str, object]:
    """Write the donors' genotypes and expression and three peak files, and return their study.

    Args:
        data_directory: The workspace's `data` directory.
    """
    rng = create_chunk_rng(SEED, "tissue")
    genome = simulate_cardiac_genome("tissue", _N_SAMPLES)
    variants = genome.variants
    is_regulatory = rng.random(len(variants)) < 0.06
    is_regulatory[genome.causal_indices] = True

    sample_ids = make_sample_ids("DONOR", _N_SAMPLES, digit_count=3)
    levels = np.exp(3 + _simulate_log_expression(rng, genome, is_regulatory) / 2)
    expression = pd.DataFrame(levels.round(2), genome.genes["gene"], sample_ids)
    expression.to_csv(data_directory / "tissue_expression.tsv", sep="\t")
    write_bed(data_directory / "tissue", variants, sample_ids, [genome.dosages])
    for assay, (regulatory_probability, other_probability) in _PEAK_PROBABILITIES.items():
        probabilities = np.where(is_regulatory, regulatory_probability, other_probability)
        has_peak = rng.random(len(variants)) < probabilities
        write_peaks(data_directory / f"{assay}.bed", variants[has_peak], flank=20)
    return {
        "title": "Simulated heart tissue",
        "description": (
            "Most genes have one or two causal variants, which tend to lie in DNase peaks and "
            "footprints; H3K27me3 says nothing. Each SIMHEART gene shares its variant with the "
            "cardiac cohort's traits."
        ),
        "build": "simulated-cardiac",
        "genotypes": "../data/tissue.bed",
        "genes": "../data/cardiac_genes.tsv",
        "eqtel": {
            "expression": "../data/tissue_expression.tsv",
            "annotations": ["../data/dnase.bed", "../data/h3k27me3.bed"],
            "footprints": "../data/footprints.bed",
        },
    }


def _simulate_log_expression(
    rng: np.random.Generator, genome: CardiacGenome, is_regulatory: BoolArray
) -> FloatArray:
    """Simulate expression with unit noise, shape (n_genes, n_samples).

    A SIMHEART gene's eQTL is its causal variant for the cardiac traits. Any other gene has up to
    two eQTLs, drawn from the regulatory variants in its cis window.
    """
    variants, causal_indices = genome.variants, genome.causal_indices
    expression = rng.normal(size=(len(genome.genes), _N_SAMPLES))
    for gene_expression, gene in zip(expression, genome.genes.itertuples(), strict=True):
        if gene.gene.startswith("SIMHEART"):
            eqtl_indices = causal_indices[np.abs(causal_indices - gene.Index) < 20]
        else:
            distances = (variants["pos"] - gene.start).abs()
            is_cis = (variants["chrom"] == gene.chrom) & (distances < _CIS_WINDOW)
            candidates = rng.permutation(np.flatnonzero(is_cis & is_regulatory))
            eqtl_indices = candidates[: rng.integers(3)]
        for dosage in genome.dosages[eqtl_indices]:
            effect = rng.choice([-1, 1]) * rng.uniform(0.4, 0.7)
            gene_expression += effect * dosage / dosage.std()
    return expression
