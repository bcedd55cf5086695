"""Test the preparation of lo-siRF's inputs: classes, hard calls, allele orientation and loci."""

import numpy as np
import pandas as pd
import pytest

from compute.losirf.inputs import (
    DROPPED,
    BinarizedData,
    LosirfSamples,
    binarize_trait,
    find_allele_flips,
    round_to_hard_calls,
)
from compute.losirf.screen import assign_gene_loci


def test_tails_are_cut_within_strata_at_the_training_quantiles():
    rng = np.random.default_rng(0)
    sex, is_training = rng.integers(2, size=2000), np.arange(2000) < 1500
    values = 10 * sex + rng.normal(size=2000) + np.where(is_training, 0, 0.5)
    classes = binarize_trait(LosirfSamples(values, False, is_training, sex), 0.2)
    for in_stratum in (sex == 0, sex == 1):
        lower, upper = np.quantile(values[in_stratum & is_training], [0.2, 0.8])
        np.testing.assert_array_equal(classes[in_stratum] == 0, values[in_stratum] <= lower)
        np.testing.assert_array_equal(classes[in_stratum] == 1, values[in_stratum] >= upper)
    assert np.mean(classes[is_training] == DROPPED) == pytest.approx(0.6, abs=0.002)


@pytest.mark.parametrize("sign", [1, -1])
def test_value_tied_across_both_tails_is_assigned_to_one(sign):
    values = sign * np.r_[np.zeros(90), np.arange(1, 11)]
    samples = LosirfSamples(values, False, np.ones(100, bool), np.zeros(100, int))
    np.testing.assert_array_equal(binarize_trait(samples, 0.25), (values != 0) == (sign > 0))


@pytest.mark.parametrize("is_binary", [False, True])
def test_ancestry_does_not_predict_the_class_of_the_fitted_samples(is_binary):
    rng = np.random.default_rng(0)
    is_minority = rng.random(4000) < 0.13
    values = 2 * is_minority + rng.normal(size=4000)
    values = (values > 1).astype(float) if is_binary else values.clip(0)  # half are tied
    samples = LosirfSamples(values, is_binary, np.arange(4000) < 3000, np.zeros(4000, int))
    pcs = is_minority[:, None] + 0.1 * rng.normal(size=(4000, 1))

    def compute_class_difference(samples):
        data = BinarizedData.from_samples(None, samples, 0.2, rng.permutation(4000))
        training = np.r_[data.fit_indices, data.selection_indices]
        classes, in_minority = data.classes[training], is_minority[training]
        return classes[in_minority].mean() - classes[~in_minority].mean()

    assert abs(compute_class_difference(samples.with_ancestry(pcs))) < 0.05
    assert compute_class_difference(samples) > 0.5


def test_missing_genotypes_are_imputed_separately_in_the_training_set():
    dosages = np.array([[0, 0.2, 0, np.nan, 2, 1.8, np.nan]], np.float32)
    assert round_to_hard_calls(dosages, np.arange(7) < 4).tolist() == [[0, 0, 0, 0, 2, 2, 2]]


def test_imputed_genotypes_do_not_reveal_missingness():
    dosages = np.random.default_rng(0).binomial(2, 0.2, (1, 4000)).astype(np.float32)
    dosages[0, :2000] = np.nan
    calls = round_to_hard_calls(dosages, np.ones(4000, bool))[0]
    np.testing.assert_allclose(np.bincount(calls[:2000]) / 2000, [0.64, 0.32, 0.04], atol=0.04)


def test_minority_orientation_is_flipped_within_each_locus():
    variant, constant = np.array([0, 1, 2, 2, 0], np.uint8), np.ones(5, np.uint8)
    calls = np.array([variant, 2 - variant, constant, variant, 2 - variant, 2 - variant])
    assert find_allele_flips(calls, np.array([0, 0, 0, 1, 1, 1])).tolist() == [0, 1, 0, 1, 0, 0]


def test_locus_names_follow_annovar():
    genes = pd.DataFrame(
        [
            ("1", 20_000, 21_000, "INNER"),
            ("1", 10_000, 90_000, "LONG"),
            ("1", 200_000, 210_000, "B"),
            ("3", 5, 9, "C"),
        ],
        columns=["chrom", "first_pos", "last_pos", "name"],
    )
    positions = [500, 9000, 20_500, 91_000, 91_001, 199_000, 300_000]
    variants = pd.DataFrame({"chrom": ["1"] * 7 + ["2"], "pos": [*positions, 7]})
    expected = ["NONE;LONG", "LONG", "INNER", "LONG", "LONG;B", "B", "B;NONE", ""]
    assert list(assign_gene_loci(variants, genes).fillna("")) == expected
