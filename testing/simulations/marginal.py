"""Simulated studies in which one variant shows marginal epistasis, for a real or a false reason."""

import numpy as np
import pandas as pd

from compute.core.chunks import Runner
from compute.genome.intervals import compute_genomic_positions
from compute.kinship.matrix import Kinship
from compute.mixed.whole_genome import WholeGenomeNullFitter
from compute.pairwise.grm_operator import OffDiagonalGrm
from compute.pairwise.marginal_verdicts import validate_marginal_findings
from compute.pairwise.randomized_marginal import RandomizedMarginalTest
from compute.verdicts.context import GenomeContext
from testing.gwas import centre_dosages, fit_pair_model

FOCAL_VARIANT = 5
THRESHOLD = 3  # as -log10 p
CAUSES = (
    "epistasis",
    "polygenic modifier",
    "untyped cause",
    "effect in one population",
    "heritable covariate",
    "variance",
    "exponential scale",
    "link",
)


def simulate_marginal_study(rng, cause, n_samples=900):
    """Return the dosages, chromosomes, trait and covariates of a study.

    Args:
        rng: The random generator.
        cause: One of `CAUSES`. Only the first two have interactions between variants.
        n_samples: The number of samples.
    """
    chroms, populations = np.arange(120) // 20, np.arange(n_samples) % 2
    is_structured = cause in ("untyped cause", "effect in one population")
    frequencies = np.clip(0.5 + is_structured * rng.normal(0, 0.15, (120, 2)), 0.05, 0.95)
    frequencies[:20] = 0.5
    dosages = rng.binomial(2, frequencies[:, populations]).astype(float)
    focal, signs = centre_dosages(dosages[FOCAL_VARIANT]), 2 * populations - 1
    polygenic, partners = rng.normal(size=(2, 100)) @ centre_dosages(dosages[20:]) / np.sqrt(50)
    noise, covariate = rng.normal(size=(2, n_samples))
    if cause == "untyped cause":  # whose phase with the focal variant differs by population
        untyped = np.where(populations, dosages[FOCAL_VARIANT], 2 - dosages[FOCAL_VARIANT])
        dosages[6] = np.where(rng.random(n_samples) < 0.4, untyped, dosages[6])
    if cause == "heritable covariate":
        covariate = partners + covariate / 2
    additive = 1.5 * focal + polygenic
    traits = {
        "epistasis": polygenic / 2 + 0.8 * focal * partners + noise,
        "polygenic modifier": 0.3 * focal + polygenic * (1 + 0.6 * focal) + noise,
        "untyped cause": 0.8 * focal * signs + polygenic / 2 + noise,
        "effect in one population": focal * (1 + signs) / 2 + polygenic / 2 + noise,
        "heritable covariate": 0.8 * focal * covariate + polygenic / 2 + noise,
        "variance": (polygenic + noise / 2) * (1 + 0.6 * focal),
        "exponential scale": np.exp(0.3 * (additive + noise / 2)),
        "link": 0.2 * additive**2 + additive + noise,
    }
    return dosages, chroms, traits[cause], covariate[:, None]


def build_randomized_test(dosages, trait, chroms, covariates=None):
    """Return a genotype source, and the test of `trait` with all `dosages` in the GRM."""
    source, model = fit_pair_model(dosages, trait, covariates, chroms=chroms)
    kinship = Kinship.of(source, np.arange(len(chroms)), chroms)
    grm = OffDiagonalGrm(kinship, model.null_model.outcome.samples, Runner())
    return source, RandomizedMarginalTest(model, grm, seed=1)


def judge_focal_variant(dosages, chroms, trait, covariates):
    """Return the -log10 p of `FOCAL_VARIANT` in a simulated study, and its verdict if any."""
    source, test = build_randomized_test(dosages, trait, chroms, covariates)
    variants = np.array([FOCAL_VARIANT])
    neglog10p = test.scan_variants(source, variants, chroms)["neglog10p"][0]
    if neglog10p < THRESHOLD:
        return neglog10p, "not_significant"
    positions = pd.DataFrame({"chrom": (chroms + 1).astype(str), "pos": np.arange(len(chroms)) + 1})
    fitter = WholeGenomeNullFitter(test.grm.kinship, 1, Runner())
    genome = GenomeContext(source, compute_genomic_positions(positions), fitter)
    verdicts = validate_marginal_findings(test, genome, variants, chroms, THRESHOLD)
    return neglog10p, verdicts["verdict"][0]
