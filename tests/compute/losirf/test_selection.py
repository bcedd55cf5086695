"""Test lo-siRF's prediction check, stability filter, permutation test and ranking."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from compute.losirf.importance import run_permutation_test
from compute.losirf.intersections import summarize_replicates
from compute.losirf.prediction import run_van_elteren_test
from compute.losirf.ranking import rank_sets


def test_van_elteren_test_matches_mann_whitney_and_ignores_stratum_differences():
    rng = np.random.default_rng(2)
    scores, sex = rng.integers(20, size=400), rng.integers(2, size=400)
    is_high = rng.random(400) < 0.3 + scores / 100
    expected = stats.mannwhitneyu(
        scores[is_high],
        scores[~is_high],
        use_continuity=False,
        alternative="greater",
        method="asymptotic",
    )
    single_stratum = np.zeros(400, int)
    assert run_van_elteren_test(scores, is_high, single_stratum) == pytest.approx(expected.pvalue)
    null_pvalues = [
        run_van_elteren_test(scores + 50 * sex, rng.random(400) < 0.2 + 0.6 * sex, sex)
        for _ in range(150)
    ]
    assert stats.kstest(null_pvalues, "uniform").pvalue > 0.01


def test_summary_excludes_infinite_replicates_and_applies_the_stability_filter():
    # The columns are prevalence, precision, cpe, fsd, mip, and whether the set was found again.
    stable = [0.2, 0.6, 0.1, 0.1, 0.1, 1]
    infinite = [0, 0, -np.inf, 0, 0, 0]
    not_recovered = [0.4, 0.6, 0.1, -0.3, -0.1, 0]
    negative_mip = [0.2, 0.6, 0.1, 0.1, -0.1, 1]
    replicates = np.array(
        [
            [stable, negative_mip, stable],
            [not_recovered, negative_mip, not_recovered],
            [infinite, negative_mip, not_recovered],
        ]
    )
    summary = summarize_replicates([(0, 2), (0, 4), (2, 4)], replicates)
    assert list(summary["n_replicates"]) == [2, 3, 3]
    first_set = summary.loc[0, ["prevalence", "fsd", "stability", "mip_stability"]]
    assert list(first_set) == pytest.approx([0.3, -0.1, 0.5, 0.5])
    assert list(summary["is_stable"]) == [True, False, False]


def test_pair_whose_second_locus_is_only_split_below_the_first_is_tested():
    masked_pair = [0.8, 0.99, 4.0, 0, 0, 1]
    assert summarize_replicates([(0, 2)], np.array([[masked_pair]]))["is_stable"].item()


def test_most_prevalent_sets_of_each_degree_are_tested():
    sets = [(0, 2 * locus) for locus in range(1, 31)] + [(0, 2, 4)]
    scores = [[0.5 - index / 100, 0.6, 0.1, 0.1, 0.1, 1] for index in range(len(sets))]
    is_tested = summarize_replicates(sets, np.array([scores]))["is_stable"]
    assert list(is_tested) == [True] * 25 + [False] * 5 + [True]


def test_permutation_test_is_exact_and_calibrated():
    rng = np.random.default_rng(1)
    counts = np.array([[0, 0, 1, 3, 1, 4, 9, 2, 5, 5], [7] * 10], float).T
    is_high = np.arange(10) > 5
    exact = stats.permutation_test(
        (counts[is_high, 0], counts[~is_high, 0]),
        lambda high, low: abs(high.mean() - low.mean()),
        alternative="greater",
    )
    actual = run_permutation_test(counts, is_high, np.zeros(10), 100_000, rng)
    assert list(actual["p"]) == pytest.approx([exact.pvalue, 1], abs=0.002)

    sex = np.arange(300) % 2  # confounds the counts and the classes
    counts = rng.poisson(9 + 5 * sex, (2000, 300)).T.astype(float)
    is_high = rng.random(300) < 0.1 + 0.4 * sex
    null_tests = run_permutation_test(counts, is_high, sex, 999, rng)
    assert np.mean(null_tests["p"] <= 0.1) == pytest.approx(0.1, abs=0.02)
    assert null_tests["z"].std() == pytest.approx(1, abs=0.05)


def test_selection_requires_the_same_signs_at_every_threshold():
    pvalues_by_set = {
        (0,): [0.05, 0.1, 0.06],
        (1,): [0.01, 0.01, 0.04],  # the more significant sign of the same locus
        (2,): [0.001, 0.001, 0.11],
        (4,): [0.001, 0.001],
        (5,): [0.001],
        (1, 2): [0.09, 0.09, 0.09],
    }
    rows = []
    for signed_set, pvalues in pvalues_by_set.items():
        rows += [{"signed": signed_set, "p": pvalue, "z": 1} for pvalue in pvalues]
    ranking = rank_sets(pd.DataFrame(rows), n_thresholds=3).set_index("signed")
    assert list(ranking.index) == [(1,), (1, 2), (2,), (4,)]
    assert list(ranking["rank"]) == [1, 1, 2, 3]
    assert list(ranking["selected"]) == [True, True, False, False]
    assert ranking["mean_p"].iloc[0] == pytest.approx(0.02)
