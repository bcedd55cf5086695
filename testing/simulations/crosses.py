"""Simulated crosses, and the steps from a cross's files or calls to its scans."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from compute.mixed.null import Outcome
from compute.qtl.cross import MISSING, ChromosomeCalls, Cross
from compute.qtl.probabilities import compute_genotype_probabilities
from compute.simulation.crosses import simulate_gametes
from compute.stats.covariates import build_covariate_projection
from pipelines.analyses.qtl.cross import CrossGenotypes, build_cross
from pipelines.analyses.qtl.settings import QtlSettings
from pipelines.readers.genotypes.reader import read_genotypes


def simulate_cross(
    rng, cross_type, sample_count, *, chromosome_count=4, length_cm=80, spacing_cm=10, missing=0.0
):
    """Return a `bc` or `f2` cross of females, with evenly spaced autosomal markers."""
    positions = np.arange(0.0, length_cm + 1, spacing_cm)
    chromosomes = []
    for index in range(chromosome_count):
        calls = simulate_gametes(rng, positions, sample_count)
        if cross_type == "f2":
            calls = calls + simulate_gametes(rng, positions, sample_count)
        calls[rng.random(calls.shape) < missing] = MISSING
        variants = index * len(positions) + np.arange(len(positions))
        name = str(index + 1)
        chromosomes.append(ChromosomeCalls(name, positions, variants, calls.astype(np.int8)))
    return assemble_cross(cross_type, chromosomes)


def assemble_cross(cross_type, chromosomes, founder_names=("A", "B"), cross_info=()):
    """Return a cross of females from the forward direction, who all have the same `cross_info`."""
    sample_count = chromosomes[0].calls.shape[1]
    is_false = np.zeros(sample_count, bool)
    cross_info = np.tile(np.array(cross_info, np.int64), (sample_count, 1))
    return Cross(cross_type, chromosomes, is_false, is_false, cross_info, tuple(founder_names))


def write_rqtl_file(path, cross, traits):
    """Write `cross` in R/qtl's `csv` layout, after the columns of `traits`."""
    codes = np.array(["A", "H", "B", "D", "C", "-"])
    columns = {name: ["", "", *values] for name, values in traits.items()}
    for part in cross.chromosomes:
        for position, calls in zip(part.positions, part.calls, strict=True):
            columns[f"m{part.name}_{position:g}"] = [part.name, position, *codes[calls]]
    pd.DataFrame(columns).to_csv(path, index=False)


def read_cross(genotypes, **section):
    """Return the cross that the study keys `genotypes` and `qtl` give, its genotypes and notes."""
    settings = QtlSettings.model_validate({"genotypes": genotypes, "qtl": section})
    notes = []
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch_directory = Path(scratch_name)
        files = read_genotypes(settings.genotypes, Path(), None, scratch_directory)
        source = CrossGenotypes.from_files(files)
        return build_cross(source, settings, Path(), scratch_directory, notes.append), source, notes


def compute_all_probabilities(cross, step_cm, error_rate=1e-4, **options):
    """Return the genotype probabilities of every chromosome of `cross`."""
    return [
        compute_genotype_probabilities(
            cross, part, step_cm=step_cm, error_rate=error_rate, **options
        )
        for part in cross.chromosomes
    ]


def build_outcome(values, covariates=None, *, is_binary=False):
    """Return the trait `values` among the samples that have one, with any `covariates`."""
    values = np.asarray(values, float)
    samples = np.flatnonzero(~np.isnan(values))
    covariates = np.empty((len(values), 0)) if covariates is None else covariates
    basis = build_covariate_projection(covariates[samples], min_df=1).basis
    return Outcome(samples, values[samples], basis, is_binary)
