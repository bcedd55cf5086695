"""The covariates of tests on X in a cross that records no sex."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from compute.genotypes.cross_sex import estimate_sex_covariates
from compute.genotypes.sex import group_by_genotype_classes
from pipelines.analyses.cohort.sex import SexSources
from testing.gwas import make_genotype_source
from testing.simulations.association import simulate_f2


def build_covariates(dosages):
    is_autosomal, sample_count = np.arange(40) < 20, dosages.shape[1]
    variants = {"chrom": np.where(is_autosomal, "1", "X"), "eaf": dosages.mean(axis=1) / 2}
    genotypes = SimpleNamespace(
        source=make_genotype_source(dosages),
        variant_frame=pd.DataFrame(variants),
        chromosome_indices=1 - is_autosomal,
        is_autosomal=is_autosomal,
        sample_indices=np.arange(sample_count),
    )
    return SexSources((), pd.DataFrame(index=range(sample_count)), genotypes).build_covariates()


@pytest.mark.parametrize(
    ("male_dosage", "flipped_proportion", "error_rate"),
    [(1, 0, 0), (2, 0, 0), (2, 0.5, 0), (1, 0, 0.01), (2, 0.5, 0.01)],
)
def test_sex_difference_is_no_x_locus_without_recorded_sex(
    male_dosage, flipped_proportion, error_rate
):
    rng = np.random.default_rng(0)
    is_male = rng.random(400) < 0.5
    directions = rng.integers(2, size=400) if male_dosage == 1 else 0
    dosages = simulate_f2(rng, 1, 20, is_male, directions)
    dosages[20:, is_male] *= male_dosage / 2
    null_trait = 3 * is_male + rng.normal(size=400)
    dosages = np.where(rng.random((40, 1)) < flipped_proportion, 2 - dosages, dosages)
    dosages = np.where(rng.random(dosages.shape) < error_rate, (dosages + 1) % 3, dosages)
    covariates = build_covariates(dosages).to_numpy()

    def compute_z(trait, *columns):
        return abs(sm.OLS(trait, sm.add_constant(np.column_stack(columns))).fit().tvalues[1])

    assert max(compute_z(null_trait, dosage, covariates) for dosage in dosages[20:]) < 3
    assert max(compute_z(null_trait, dosage) for dosage in dosages[20:]) > 5
    assert compute_z(null_trait + 2 / male_dosage * dosages[30], dosages[30], covariates) > 8


@pytest.mark.parametrize("direction_count", [1, 2])
def test_males_with_one_copy_of_either_allele_give_no_x_locus(direction_count):
    max_z = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        is_male = rng.random(400) < 0.5
        dosages = simulate_f2(rng, 1, 20, is_male, rng.integers(direction_count, size=400))
        dosages = np.where(rng.random((40, 1)) < 0.3, 2 - dosages, dosages)
        dosages[20:, is_male] /= 2
        dosages = np.where(rng.random(dosages.shape) < 0.01, (dosages + 1) % 3, dosages)
        covariates = sm.add_constant(build_covariates(dosages).to_numpy())
        residuals = sm.OLS(np.vstack([1.5 * is_male, dosages[20:]]).T, covariates).fit().resid.T
        expected_z = residuals[1:] @ residuals[0] / np.linalg.norm(residuals[1:], axis=1)
        max_z.append(np.abs(expected_z).max())
    assert max(max_z) < 1


def test_cross_of_one_sex_gets_no_covariate():
    for is_male in (np.zeros(200, bool), np.ones(200, bool)):
        assert build_covariates(simulate_f2(np.random.default_rng(1), 1, 20, is_male, 0)).empty


def test_females_with_two_recombinant_copies_and_a_lone_marker_get_no_covariate():
    rng = np.random.default_rng(0)
    dosages = simulate_f2(rng, 1, 8, rng.random(300) < 0.5, rng.integers(2, size=300))
    assert estimate_sex_covariates(dosages[:8]).shape == (300, 0)
    assert estimate_sex_covariates(dosages[-1:]) is None


def test_sex_difference_is_no_x_locus_in_real_mice_with_heterozygous_miscalls(data):
    directory = data / "mouse-heterogeneous-stock"
    is_x = pd.read_csv(directory / "map.tsv", sep="\t", dtype=str)["chr"] == "X"
    other_rows = np.flatnonzero(~is_x) + 1
    table = pd.read_csv(directory / "genotypes.tsv.gz", sep="\t", index_col=0, skiprows=other_rows)
    dosages = table.to_numpy(np.float32)
    is_male = pd.read_csv(directory / "phenotypes.tsv", sep="\t")["GENDER"].to_numpy() == "M"
    indices = map(np.arange, dosages.shape)
    strata = group_by_genotype_classes(make_genotype_source(dosages), *indices)

    def compute_max_z(groups):
        """Return the largest expected z-score of a sex difference of 2 SD."""
        frame = pd.DataFrame(np.vstack([2 * is_male, dosages]).T)
        residuals = (frame - frame.groupby(groups).transform("mean")).to_numpy().T
        return np.abs(residuals[1:] @ residuals[0] / np.linalg.norm(residuals[1:], axis=1)).max()

    assert estimate_sex_covariates(dosages) is None  # they have eight founders
    assert compute_max_z(np.zeros_like(strata)) > 8
    assert compute_max_z(strata) < 1.5
