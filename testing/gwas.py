"""Helpers that run the association and pair scans on arrays, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy import stats

from compute import gwas
from compute.calls import Calls
from compute.core.chunks import Runner
from compute.device.selection import CUDA, TORCH_CPU, resolve_device
from compute.genotypes.blocks import InMemoryGenotypes
from compute.kinship.matrix import Kinship
from compute.mixed.models import fit_nulls
from compute.mixed.whole_genome import WholeGenomeNullFitter

# Where the tests run the torch kernels: on a GPU if there is one, and otherwise on the CPU.
TORCH_DEVICE = CUDA if resolve_device(CUDA).name == CUDA else TORCH_CPU


def make_genotype_source(dosages, ploidy=2):
    """Pack dosages into an in-memory genotype source.

    Args:
        dosages: Shape (n_variants, n_samples), with NaN for a missing call.
        ploidy: The dosage of a sample that carries only the effect allele.
    """
    return InMemoryGenotypes(Calls.from_dosages(np.asarray(dosages, float)), ploidy)


def _build_kinship(source, chroms):
    return None if chroms is None else Kinship.of(source, np.arange(len(chroms)), chroms)


def fit_null_models(dosages, traits, covariates=None, *, chroms=None, **options):
    """Return a genotype source and the traits' null models for the association scan.

    Args:
        dosages: Shape (n_variants, n_samples).
        traits: Shape (n_samples,) or (n_samples, n_traits).
        covariates: Shape (n_samples, n_covariates), or None.
        chroms: Each variant's chromosome index. If given, the models are mixed.
        **options: Passed to `fit_nulls`.
    """
    source = make_genotype_source(dosages)
    traits = np.reshape(traits, (source.n_samples, -1)).astype(float)
    return source, fit_nulls(traits, covariates, kinship=_build_kinship(source, chroms), **options)


def fit_pair_model(dosages, trait, covariates=None, *, chroms=None, binary=(), **options):
    """Return a genotype source and one trait's null model for the pair scan.

    Args:
        dosages: Shape (n_variants, n_samples).
        trait: Shape (n_samples,).
        covariates: Shape (n_samples, n_covariates), or None.
        chroms: Each variant's chromosome index. If given, the model is mixed.
        binary: `[0]` if the trait is binary.
        **options: Passed to the whole-genome model's `fit`.
    """
    source, models = fit_null_models(dosages, trait, covariates, binary=binary)
    fitter = WholeGenomeNullFitter(_build_kinship(source, chroms), 1, Runner())
    return source, fitter.fit(models.fitted[0].outcome, **options)


def run_gwas(dosages, traits, covariates=None, *, chroms=None, min_maf=0, runner=None, **options):
    """Fit the null models and scan, returning one frame indexed by variant and trait.

    Args:
        dosages: Shape (n_variants, n_samples).
        traits: Shape (n_samples,) or (n_samples, n_traits).
        covariates: Shape (n_samples, n_covariates), or None.
        chroms: Each variant's chromosome index. If given, the models are mixed.
        min_maf: Rarer variants get no row.
        runner: Runs both steps.
        **options: Passed to `fit_nulls`.
    """
    runner = runner or Runner()
    source, models = fit_null_models(
        dosages, traits, covariates, chroms=chroms, runner=runner, **options
    )
    frames = gwas.scan(source, models, chroms, min_maf=min_maf, runner=runner)
    return pd.concat(frames).set_index(["variant", "trait"]).sort_index()


def compute_mean_chi_square(results):
    """Return the mean chi-square statistic of the tests that have a p-value.

    Args:
        results: A frame with a `neglog10p` column.
    """
    return stats.chi2.isf(10 ** -results["neglog10p"].dropna(), 1).mean()


def compute_dense_grm(dosages):
    """Compute the genetic relationship matrix directly, with missing calls at the mean.

    Args:
        dosages: Shape (n_variants, n_samples).
    """
    frequency = np.nanmean(dosages, axis=1, keepdims=True, dtype=float) / 2
    standard_deviation = np.sqrt(2 * frequency * (1 - frequency))
    standardized = np.nan_to_num((dosages - 2 * frequency) / standard_deviation)
    return standardized.T @ standardized / len(standardized)


def centre_dosages(dosages):
    """Subtract each variant's mean, and set missing calls to 0.

    Args:
        dosages: Samples are on the last axis.
    """
    return np.nan_to_num(dosages - np.nanmean(dosages, axis=-1, keepdims=True))
