"""Tests of the replication and pooling of genotypic interactions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

from compute.meta.genotypic import replicate_pattern, score_contrasts
from compute.meta.pooling import pool_joint_scores
from compute.mixed.null import Outcome
from compute.mixed.whole_genome import WholeGenomeNullModel

SAMPLE_COUNT = 500


def simulate_study(rng, effect, *, frequency=0.5, is_binary=False):
    """Return the null model and dosages of a dominant trait with a dominance x dominance term."""
    dosages = rng.binomial(2, frequency, (2, SAMPLE_COUNT)).astype(np.float32)
    liability = (dosages > 0).sum(axis=0) - 1.5 + effect * (dosages == 1).all(axis=0)
    values = liability + rng.normal(size=SAMPLE_COUNT)
    if is_binary:
        values = (liability + rng.logistic(size=SAMPLE_COUNT) > 0).astype(float)
    basis = np.full((SAMPLE_COUNT, 1), SAMPLE_COUNT**-0.5)
    outcome = Outcome(np.arange(SAMPLE_COUNT), values, basis, is_binary)
    return WholeGenomeNullModel.fit_independent(outcome), dosages


def pool_studies(*studies):
    evidence = [score_contrasts(*study) for study in studies]
    return pool_joint_scores(
        np.array([each.scores for each in evidence]),
        np.array([each.information for each in evidence]),
    )


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("empty_cell_count", [0, 1])
def test_the_contrasts_give_the_anova_interaction_test(empty_cell_count):
    model, dosages = simulate_study(np.random.default_rng(0), 1)
    if empty_cell_count:
        dosages[0, (dosages == 2).all(axis=0)] = np.nan
    table = pd.DataFrame({"a": dosages[0], "b": dosages[1], "y": model.null_model.outcome.values})
    fits = (smf.ols(f"y ~ C(a) {operator} C(b)", table.dropna()).fit() for operator in "+*")
    expected = anova_lm(*fits).iloc[1]
    evidence = score_contrasts(model, dosages)
    assert pool_studies((model, dosages))["df"] == expected["df_diff"] == 4 - empty_cell_count
    chi2 = evidence.coefficients @ evidence.scores
    assert chi2 == pytest.approx(expected["F"] * expected["df_diff"], rel=0.005)


@pytest.mark.parametrize("is_binary", [False, True])
def test_replication_and_pooling_are_calibrated_without_interaction(is_binary):
    rng, rejections = np.random.default_rng(0), []
    for _ in range(150):
        first, second = (
            simulate_study(rng, 0, frequency=frequency, is_binary=is_binary)
            for frequency in (0.5, 0.35)
        )
        pooled = pool_studies(first, second)
        z = replicate_pattern(*second, score_contrasts(*first).coefficients).z
        neglog10p = np.array([pooled["neglog10p"], pooled["heterogeneity_neglog10p"]])
        rejections.append([z > 1.645, *(neglog10p > -np.log10(0.05))])
    assert np.mean(rejections, axis=0) == pytest.approx(0.05, abs=0.045)


def test_a_pattern_replicates_at_its_size_whatever_the_allele_frequency():
    rng = np.random.default_rng(0)
    first, second = simulate_study(rng, 2), simulate_study(rng, 2, frequency=0.35)
    effect = replicate_pattern(*second, score_contrasts(*first).coefficients)
    assert effect.z > 6
    assert effect.beta == pytest.approx(1, abs=0.3)
    assert pool_studies(first, second)["neglog10p"] > 1.5 * pool_studies(first)["neglog10p"]
