"""Inference of sex and cross direction from the X (or Z) chromosome of a cross of two founders.

Every sample has one recombinant copy. A female also has one founder's whole copy, which the cross
direction decides, or after the F2 a second recombinant one. A male is coded 0 or 1, or 0 or 2. A
hidden Markov model gives the probability of each of these five types. A trait's mean given the
genotypes is linear in those probabilities, so as covariates they remove a sex difference even
where the type is uncertain.
"""

import numpy as np
from scipy import special

from compute.calls import MISSING_CALL
from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.genotypes.coding import encode_additive

MAX_CROSS_VARIANTS = 200
_MIN_VARIANTS = 2  # with fewer, several mixtures of types fit equally well
_TYPE_COUNT = 5
_ERROR_RATE = 0.02
_MIN_RECOMBINATION_FRACTION = 0.005
_MIN_PHASE_CORRELATION = 0.2
_EM_ITERATIONS = 100
_MAX_LOG_LIKELIHOOD_DEFICIT = 0.1  # per call, against an unrestricted Markov chain of genotypes
_MIN_COMPONENT_SD = 0.1  # a type of 1 in 200 samples gives this


def estimate_sex_covariates(dosages: DosageArray) -> FloatArray | None:
    """Return covariates for sex and cross direction, or None if the samples are not such a cross.

    Args:
        dosages: Common variants of the chromosome in map order, shape (n_variants, n_samples).

    Returns:
        The principal components of the types' probabilities, shape (n_samples, n_components).
        There are none if all samples are of one type.
    """
    if len(dosages) < _MIN_VARIANTS:
        return None
    codes = np.nan_to_num(np.rint(dosages), nan=MISSING_CALL).astype(np.int64)
    log_likelihoods = _compute_type_log_likelihoods(codes, _correlate_neighbours(dosages))
    log_likelihood, probabilities = _select_mixture(log_likelihoods)
    deficit = _compute_chain_log_likelihood(codes) - log_likelihood
    if deficit > _MAX_LOG_LIKELIHOOD_DEFICIT * np.sum(codes != MISSING_CALL):
        return None
    axes, singular_values, _ = np.linalg.svd(
        probabilities - probabilities.mean(axis=0), full_matrices=False
    )
    return (axes * singular_values)[:, singular_values > _MIN_COMPONENT_SD * np.sqrt(len(axes))]


def _select_mixture(log_likelihoods: FloatArray) -> tuple[float, FloatArray]:
    """Return the result of `_fit_mixture` after backward elimination of the types.

    A type that is absent would otherwise claim the samples with extreme genotypes, and its
    probability would absorb part of a true effect.
    """
    best = _fit_mixture(log_likelihoods)
    while (type_count := log_likelihoods.shape[1]) > 1:
        subsets = [np.delete(log_likelihoods, index, axis=1) for index in range(type_count)]
        fits = list(map(_fit_mixture, subsets))
        index = int(np.argmax([log_likelihood for log_likelihood, _ in fits]))
        if best[0] - fits[index][0] > np.log(len(log_likelihoods)):
            break
        best, log_likelihoods = fits[index], subsets[index]
    return best


def _fit_mixture(log_likelihoods: FloatArray) -> tuple[float, FloatArray]:
    """Fit the types' proportions, and return the log likelihood and each sample's probabilities."""
    likelihoods = special.softmax(log_likelihoods, axis=1)
    proportions = np.ones(likelihoods.shape[1])
    for _ in range(_EM_ITERATIONS):
        totals = likelihoods @ proportions
        proportions = (proportions * (1 / totals @ likelihoods) / len(totals)).clip(1e-9)
    joint = log_likelihoods + np.log(proportions)
    return float(special.logsumexp(joint, axis=1).sum()), special.softmax(joint, axis=1)


def _correlate_neighbours(dosages: DosageArray) -> FloatArray:
    """Return each variant's correlation with the previous one, which is 0 for the first."""
    centred = encode_additive(dosages)
    normalized = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
    return np.append(0, np.vecdot(normalized[1:], normalized[:-1]))


def _compute_type_log_likelihoods(codes: IntArray, correlations: FloatArray) -> FloatArray:
    """Run the forward algorithm for each type, and return shape (n_samples, n_types)."""
    fractions = np.maximum((1 - np.abs(correlations)) / 2, _MIN_RECOMBINATION_FRACTION)
    first_founder_alleles = np.cumsum(correlations < -_MIN_PHASE_CORRELATION) % 2
    log_likelihoods = np.zeros((codes.shape[1], _TYPE_COUNT))
    states = np.full((*log_likelihoods.shape, 2, 2), 0.25)  # each recombinant copy's founder
    for row, fraction, allele in zip(codes, fractions, first_founder_alleles, strict=True):
        first, second = np.meshgrid([allele, 1 - allele], [allele, 1 - allele])
        genotypes = np.array([first + allele, first + 1 - allele, first + second, first, 2 * first])
        is_expected = genotypes == np.arange(4)[:, None, None, None]  # by code, type and founders
        emissions = np.where(is_expected, 1 - _ERROR_RATE, _ERROR_RATE / 2)
        emissions[MISSING_CALL] = 1
        for axis in (2, 3):
            states += fraction * (np.flip(states, axis) - states)
        states *= emissions[row]
        totals = states.sum(axis=(2, 3))
        states /= totals[:, :, None, None]
        log_likelihoods += np.log(totals)
    return log_likelihoods


def _compute_chain_log_likelihood(codes: IntArray) -> float:
    """Return the log likelihood of the calls if each depends freely on the previous one."""
    previous = np.vstack([np.full(codes.shape[1], MISSING_CALL), codes[:-1]])
    counts = np.array([np.bincount(row, minlength=16) for row in 4 * previous + codes])
    counts = counts.reshape(-1, 4, 4)[:, :, :MISSING_CALL]
    return float(special.xlogy(counts, counts / counts.sum(axis=2, keepdims=True).clip(1)).sum())
