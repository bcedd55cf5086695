"""Go from genotype probabilities back to markers, for the methods that work on calls."""

import numpy as np

from compute.core.arrays import DosageArray, FloatArray, IntArray
from compute.qtl.cross import ChromosomeCalls
from compute.qtl.probabilities import GenotypeProbabilities

_MAX_CANDIDATES = 50


def rank_proxy_markers(
    calls: ChromosomeCalls, probabilities: GenotypeProbabilities, index: int, samples: IntArray
) -> IntArray:
    """Return the variant indices of the markers near a position, the best proxy for it first.

    A proxy's effective sample size is its number of calls times the proportion of their variance
    that the probabilities explain. So a fully typed marker can outrank a closer, sparse one.

    Args:
        calls: The chromosome's markers.
        probabilities: Its genotype probabilities.
        index: The position.
        samples: The samples that count.
    """
    distances = np.abs(calls.positions - probabilities.positions[index])
    candidates = np.argsort(distances, kind="stable")[:_MAX_CANDIDATES]
    design = probabilities.values[index][samples]
    groups = np.c_[np.ones(len(samples)), probabilities.build_group_indicators(samples)]
    sizes = [
        _compute_effective_size(dosages, design, groups)
        for dosages in calls.select_markers(candidates).dosages[:, samples]
    ]
    return calls.variants[candidates[np.argsort(-np.round(sizes, 1), kind="stable")]]


def _compute_effective_size(dosages: FloatArray, design: FloatArray, groups: FloatArray) -> float:
    is_called = ~np.isnan(dosages)
    called = dosages[is_called]
    if len(called) <= design.shape[1]:
        return 0.0
    full_rss, null_rss = (
        np.sum((called - columns @ np.linalg.lstsq(columns, called)[0]) ** 2)
        for columns in (design[is_called], groups[is_called])
    )
    return float(len(called) * (1 - full_rss / null_rss)) if null_rss > 1e-6 else 0.0


def impute_missing_dosages(dosages: DosageArray, probabilities: FloatArray) -> FloatArray:
    """Fill in missing calls with their expectation.

    Each genotype class's dosage is regressed from the calls, so the result counts the same allele
    as they do. A marker without calls stays missing.

    Args:
        dosages: Shape (n_markers, n_samples). NaN is missing.
        probabilities: At those markers, shape (n_markers, n_samples, n_classes).
    """
    imputed = dosages.astype(float)
    for row, design in zip(imputed, probabilities, strict=True):
        is_called = ~np.isnan(row)
        if is_called.any() and not is_called.all():
            called = row[is_called]
            deviations = np.linalg.lstsq(design[is_called], called - called.mean(), rcond=1e-3)[0]
            expected = called.mean() + design[~is_called] @ deviations
            row[~is_called] = expected.clip(called.min(), called.max())
    return imputed
