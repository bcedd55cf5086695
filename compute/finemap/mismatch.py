"""Detection of an LD reference that does not fit a locus's summary statistics.

Any method that conditions on a variant turns such a misfit into false signals. The signals are
first fitted by stepwise selection. What they leave is then compared with the reference's LD,
allowing for its sampling error.
"""

import numpy as np

from compute.core.arrays import FloatArray
from compute.loci.joint import MAX_SIGNALS, LocusScoreStatistics, select_signals

MAX_CHECKED_VARIANTS = 1500
_MIN_MINOR_ALLELE_COUNT = 20  # a rarer variant's LD is too uncertain to contradict anything
MAX_FST = 0.005  # between the reference and the statistics' samples
_MIN_FREQUENCY_COUNTS = 10, 20  # in a locus whose variants all have one, and in any locus
_SIGNAL_NEGLOG10P = 5
# Imputation errors and unequal sample sizes add this variance to the z-scores of perfect proxies,
# and this relative SD.
_VARIANCE_FLOOR, _RELATIVE_ERROR = 0.03, 0.03
_OUTLIER_Z = 5.5
_MAX_FLIPPED_Z = 2  # of a signal's residual, once its sign is reversed
_SUPPORTING_NEGLOG10P = 4
_PROXY_R2 = 0.8
_DISCORDANT_Z = 3.5
_MIN_DISCORDANT_COUNT, _MAX_DISCORDANT_PROPORTION = 4, 0.02


def has_enough_frequencies(eaf: FloatArray) -> bool:
    """Return whether `eaf` has enough known frequencies to estimate Fst with the reference."""
    return bool(np.isfinite(eaf).sum() >= np.clip(len(eaf), *_MIN_FREQUENCY_COUNTS))


def describe_unverified_reference(section: str) -> str:
    """Return the reason for withholding a result of `section` that lacks enough frequencies."""
    return (
        "too few variants have an allele frequency to verify the ancestry of the LD reference. "
        f"Import the frequencies, or set `same_ancestry` under `{section}` if the ancestries match"
    )


def find_reference_mismatch(
    z: FloatArray, dosages: FloatArray, eaf: FloatArray | None = None
) -> str | None:
    """Return why the reference does not fit, as a clause, or None if no misfit is found.

    Args:
        z: The z-scores of up to `MAX_CHECKED_VARIANTS` of the locus's most significant variants.
        dosages: The reference's dosages of the same alleles, shape (n_variants, n_samples),
            without missing values. They may be negated instead of counting the other allele.
        eaf: The frequencies that the statistics report, of either allele. NaN is unknown.
    """
    minor_counts = np.minimum(
        (dosages - dosages.min(axis=1, keepdims=True)).sum(axis=1),
        (dosages.max(axis=1, keepdims=True) - dosages).sum(axis=1),
    )
    if eaf is not None and has_enough_frequencies(eaf):
        allele_count = np.ceil(np.ptp(dosages, axis=1).max()).clip(1) * dosages.shape[1]
        fst = _estimate_fst(np.minimum(eaf, 1 - eaf), minor_counts / allele_count, allele_count)
        if fst > MAX_FST:
            return f"its allele frequencies are those of another population (Fst {fst:.3f})"
    is_checked = minor_counts >= _MIN_MINOR_ALLELE_COUNT
    if is_checked.sum() < 2:
        return None
    z, reference_size = z[is_checked], dosages.shape[1]
    correlations = np.corrcoef(dosages[is_checked], dtype=np.float32).astype(float)
    statistics = LocusScoreStatistics(z, correlations, np.ones(len(z)), n_reference=reference_size)
    signals = select_signals(statistics, _SIGNAL_NEGLOG10P).index.to_numpy(np.int64)
    if len(signals) == MAX_SIGNALS:
        return f"{MAX_SIGNALS} signals do not explain the statistics"

    inverse = np.linalg.inv(correlations[np.ix_(signals, signals)])
    slopes, effects = correlations[:, signals] @ inverse, inverse @ z[signals]
    predicted = slopes @ z[signals]
    inflation = 1 + effects @ z[signals] / reference_size

    def standardize(residuals: FloatArray, variance: FloatArray, mean: FloatArray) -> FloatArray:
        total = (variance + _VARIANCE_FLOOR) * inflation + (_RELATIVE_ERROR * mean) ** 2
        return np.abs(residuals) / np.sqrt(total)

    unexplained = 1 - np.vecdot(slopes, correlations[:, signals])
    if outlier_count := np.sum(standardize(z - predicted, unexplained, predicted) > _OUTLIER_Z):
        return f"{outlier_count} variant(s) contradict their LD with the locus's signals"

    signal_variances = 1 / inverse.diagonal()
    from_others = z[signals] - effects * signal_variances
    is_flipped = (
        standardize(z[signals] + from_others, signal_variances, from_others) < _MAX_FLIPPED_Z
    )
    is_flipped &= standardize(z[signals] - from_others, signal_variances, from_others) > _OUTLIER_Z
    for signal in signals[is_flipped]:
        # A true signal's proxies show it too, whereas a swapped variant stands alone.
        conditional = statistics.compute_conditional_neglog10p(list(signals[signals != signal]))
        if np.delete(conditional, signal).max() < _SUPPORTING_NEGLOG10P:
            return "a variant's effect has the opposite sign to the one that its LD predicts"

    np.fill_diagonal(correlations, 0)
    proxies = np.abs(correlations).argmax(axis=1)
    r = correlations[np.arange(len(z)), proxies]
    contrasts = (z - predicted) - r * (z - predicted)[proxies]
    is_discordant = (standardize(contrasts, 1 - r**2, predicted) > _DISCORDANT_Z)[r**2 > _PROXY_R2]
    limit = max(_MIN_DISCORDANT_COUNT, _MAX_DISCORDANT_PROPORTION * len(is_discordant))
    if is_discordant.sum() >= limit:
        return (
            f"{is_discordant.sum()} of {len(is_discordant)} variants disagree with their closest "
            "proxy in the reference"
        )
    return None


def _estimate_fst(maf: FloatArray, reference_maf: FloatArray, allele_count: float) -> float:
    """Return Hudson's estimate, corrected for the sampling error of the reference's frequencies."""
    is_known = np.isfinite(maf)
    first, second = maf[is_known], reference_maf[is_known]
    squares = (first - second) ** 2 - second * (1 - second) / (allele_count - 1)
    return float(squares.sum() / max(np.sum(first + second - 2 * first * second), 1e-9))
