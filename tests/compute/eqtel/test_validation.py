"""Test motif disruption, and the comparison of variants with matched controls."""

import numpy as np
import pytest
import statsmodels.api as sm

from compute.eqtel.mapping import GeneRegression
from compute.eqtel.motifs import MOTIF_FLANK_BP, Motif
from compute.eqtel.validation import compare_with_controls, compute_subset_r2
from compute.stats.matching import find_matched_controls


def test_motif_is_disrupted_on_either_strand_and_only_within_a_match():
    consensus = np.array([0, 3, 2, 0, 2, 3, 1, 1])
    motif = Motif.from_counts(np.eye(4)[consensus] * 97 + 1)
    assert motif.neglog10p[-1] == pytest.approx(8 * np.log10(4))
    contexts = np.zeros((3, 2 * MOTIF_FLANK_BP + 1), np.uint8)
    contexts[0, MOTIF_FLANK_BP - 2 :][:8] = consensus
    contexts[1, MOTIF_FLANK_BP - 5 :][:8] = 3 - consensus[::-1]  # the reverse complement
    contexts[2, MOTIF_FLANK_BP + 1 :][:8] = consensus  # adjacent to the variant
    disruption = motif.compute_disruption(contexts, np.array([[2, 1], [2, 1], [2, 1]], np.uint8))
    assert list(disruption) == pytest.approx([np.log10(25), np.log10(25), 0])


def test_matched_controls_remove_confounding_by_distance():
    rng, pvalues = np.random.default_rng(9), []
    for _ in range(60):
        distances = np.r_[rng.exponential(0.1, 40), rng.random(4000)][:, None]
        in_annotation = (rng.random(4040) < 0.6 * np.exp(-4 * distances[:, 0])).astype(float)
        controls = 40 + find_matched_controls(distances[:40], distances[40:])
        matched_sets = np.column_stack([np.arange(40), controls])
        pvalues.append(compare_with_controls(in_annotation[matched_sets], rng)["p"])
    assert np.mean(np.less(pvalues, 0.05)) <= 0.1
    in_annotation[:40] = 1
    assert compare_with_controls(in_annotation[matched_sets], rng)["p"] < 0.001


def test_subset_of_correlated_variants_explains_their_joint_variance():
    rng = np.random.default_rng(0)
    dosages = rng.normal(size=200) + 0.5 * rng.normal(size=(3, 200))
    expression = dosages[0] + dosages[1] + rng.normal(size=200)
    regression = GeneRegression.from_residuals(dosages, expression)
    is_in_subset = np.array([[True, True, False], [True, False, False]])
    expected = [sm.OLS(expression, dosages[:count].T).fit().rsquared for count in (2, 1)]
    actual = compute_subset_r2(regression, np.array([0, 1]), is_in_subset)
    np.testing.assert_allclose(actual, [*expected, 0], atol=1e-5)
