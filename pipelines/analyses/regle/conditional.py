"""Test the lead variant of each novel locus again, conditional on the known loci near it."""

import numpy as np
import pandas as pd

from compute.core.arrays import FloatArray, IntArray
from compute.genotypes.blocks import impute_mean_dosage, read_dosages
from compute.regle.conditional import condition_z_scores
from compute.stats.covariates import build_covariate_projection, find_complete_cases, residualize
from pipelines.analyses.cohort.data import Cohort
from pipelines.analyses.cohort.filtered_genotypes import FilteredGenotypes

WINDOW_BP = 10_000_000  # as in GCTA, variants further apart count as uncorrelated
MAX_LD_SAMPLES = 10_000
MAX_KNOWN_VARIANTS = 100


def select_known_variants(
    positions: IntArray, z_scores: FloatArray, entries: pd.DataFrame, max_distance: float
) -> IntArray:
    """Return the indices of the variants that represent known loci, the most significant first.

    An entry is represented by its most significant variant or, if it contains none, by the most
    significant one within `max_distance`.

    Args:
        positions: Of one chromosome's variants, ascending.
        z_scores: Shape (n_variants, n_traits), without NaN.
        entries: The `first_pos` and `last_pos` of that chromosome's known loci.
        max_distance: In base pairs.
    """
    strengths, indices = np.abs(z_scores).max(axis=1), set()
    for first, last in entries[["first_pos", "last_pos"]].drop_duplicates().to_numpy():
        for flank in (0, max_distance):
            start = positions.searchsorted(first - flank)
            stop = positions.searchsorted(last + flank, "right")
            if stop > start:
                indices.add(start + strengths[start:stop].argmax())
                break
    selected = np.array(sorted(indices), int)
    return selected[np.argsort(-strengths[selected], kind="stable")]


def condition_lead_variant(
    genotypes: FilteredGenotypes,
    cohort: Cohort,
    variants: pd.DataFrame,
    z_scores: pd.DataFrame,
    lead_index: int,
    known_indices: IntArray,
) -> tuple[FloatArray, int]:
    """Return a lead variant's conditional z-scores, and the number of variants conditioned on.

    Args:
        genotypes: The study's genotypes, which give the linkage disequilibrium (LD).
        cohort: Gives the scanned samples, and the covariates for which LD is adjusted.
        variants: The `variant` and `pos` of one chromosome's variants.
        z_scores: Their z-scores, with one column per trait.
        lead_index: The lead variant's row.
        known_indices: The result of `select_known_variants`.
    """
    positions = variants["pos"].to_numpy()
    is_near = np.abs(positions[known_indices] - positions[lead_index]) <= WINDOW_BP
    rows = np.append(known_indices[is_near][:MAX_KNOWN_VARIANTS], lead_index)
    covariates = cohort.covariates.to_numpy()
    trait = cohort.traits[z_scores.columns[0]].to_numpy()
    samples = np.flatnonzero(find_complete_cases(trait, covariates))
    samples = samples[:: len(samples) // (MAX_LD_SAMPLES + 1) + 1]
    indices = genotypes.find_variant_indices(list(variants["variant"].iloc[rows]))
    dosages = impute_mean_dosage(read_dosages(genotypes.source, indices, samples)).T
    residuals = residualize(
        dosages, build_covariate_projection(covariates[samples], min_df=1).basis
    )
    residuals /= np.linalg.norm(residuals, axis=0).clip(1e-6)
    return condition_z_scores(z_scores.to_numpy()[rows], residuals.T @ residuals)
