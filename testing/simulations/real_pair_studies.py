"""Traits without epistasis, simulated or shuffled on real genotypes.

Each simulator takes a generator, a number of traits, and the directory of the real data sets.
"""

import numpy as np
import pandas as pd

from testing.simulations.confounding import standardize
from testing.simulations.pair_studies import PairStudy
from testing.studies.cohorts import read_bed

_MIN_FULLY_TYPED_CALLS = 100  # separates the two genotyping strata of the hypertension cross
_CAGE_COUNT = 200


def shuffle_blood_pressure(rng, trait_count, data_directory):
    """Shuffle blood pressure within the strata of a selectively genotyped backcross."""
    table = pd.read_csv(data_directory / "mouse-hypertension/hyper.csv", dtype=str)
    markers = table.loc[:, table.iloc[0].notna()]
    codes = {"BB": 0.0, "BA": 1.0, "AA": 1.0, "-": np.nan}
    dosages = markers[2:].map(codes.__getitem__).to_numpy(float).T
    positions = (1e6 * markers.iloc[1].astype(float)).astype(int) + 1
    variants = pd.DataFrame({"chrom": markers.iloc[0], "pos": positions}).reset_index(drop=True)
    is_fully_typed = np.count_nonzero(~np.isnan(dosages), axis=0) > _MIN_FULLY_TYPED_CALLS
    traits = np.tile(table["bp"][2:].to_numpy(float), (trait_count, 1))
    for stratum in (is_fully_typed, ~is_fully_typed):
        traits[:, stratum] = rng.permuted(traits[:, stratum], axis=1)
    return PairStudy(dosages, traits, variants=variants)


def read_stock_mice(data_directory):
    """Return the heterogeneous stock's variants, dosages and phenotypes."""
    directory = data_directory / "mouse-heterogeneous-stock"
    genetic_map = pd.read_csv(directory / "map.tsv", sep="\t", dtype={"chr": str})
    positions = (1e6 * genetic_map["position"]).astype(int) + 1
    variants = pd.DataFrame(
        {"marker": genetic_map["marker"], "chrom": genetic_map["chr"], "pos": positions}
    )
    dosages = pd.read_csv(directory / "genotypes.tsv.gz", sep="\t", index_col=0).to_numpy(float)
    return variants, dosages, pd.read_csv(directory / "phenotypes.tsv", sep="\t")


def simulate_untyped_cause(rng, trait_count, data_directory):
    """One marker of the heterogeneous stock explains 30%, and is not among those typed."""
    variants, dosages, _ = read_stock_mice(data_directory)
    dosages = dosages[:, rng.choice(dosages.shape[1], 1000, replace=False)]
    is_eligible = (np.abs(dosages.mean(axis=1) - 1) < 0.8) & (variants["chrom"] != "X")
    eligible = np.flatnonzero(is_eligible)
    typed = eligible[::25]
    causes = standardize(dosages[rng.choice(np.setdiff1d(eligible, typed), trait_count)])
    traits = np.sqrt(0.3) * causes + rng.normal(0, np.sqrt(0.7), causes.shape)
    return PairStudy(dosages[typed], traits, variants=variants.iloc[typed])


def simulate_cage_effects(rng, trait_count, data_directory):
    """A log-normal trait of related mice depends on five loci, and on their real cages."""
    variants, dosages, phenotypes = read_stock_mice(data_directory)
    cages, _ = pd.factorize(phenotypes["cage"])
    is_sampled = cages < _CAGE_COUNT
    dosages, cages = dosages[:, is_sampled], cages[is_sampled]
    eligible = np.flatnonzero(np.abs(dosages.mean(axis=1) - 1) < 0.8)
    loci = standardize(dosages[rng.choice(eligible, (trait_count, 5))])
    cage_effects = rng.normal(0, 0.55, (trait_count, _CAGE_COUNT))[:, cages]
    traits = 0.28 * loci.sum(axis=1) + cage_effects + rng.normal(0, 0.55, cage_effects.shape)
    typed = eligible[::25]
    return PairStudy(dosages[typed], np.exp(0.4 * traits), variants=variants.iloc[typed])


def simulate_population_specific_effect(rng, trait_count, data_directory):
    """In 1000 Genomes, one locus acts in one unrecorded continental group, whose mean differs."""
    directory = data_directory / "1000g-genomewide"
    variants, sample_ids, dosages = read_bed(directory / "1kg_phase1_thinned")
    panel_path = directory / "integrated_call_samples_v3.20130502.ALL.panel"
    panel = pd.read_csv(panel_path, sep=r"\s+", index_col="sample")
    is_labelled = sample_ids.isin(panel.index)
    groups, _ = pd.factorize(panel["super_pop"][sample_ids[is_labelled]])
    dosages = dosages[:, is_labelled]
    typed = np.flatnonzero(np.abs(dosages.mean(axis=1) - 1) < 0.8)[::20]
    is_in_group = groups == rng.integers(groups.max() + 1, size=(trait_count, 1))
    loci = standardize(dosages[rng.choice(typed, trait_count)])
    traits = is_in_group * (1 + 0.8 * loci) + rng.normal(size=loci.shape)
    positions = pd.read_csv(directory / "1kg_phase1_thinned.bim", sep=r"\s+", header=None)[3]
    variants = variants.assign(pos=positions).iloc[typed]
    return PairStudy(dosages[typed], traits, variants=variants)
