"""Tests of recognising a numbered X chromosome when the species is unknown."""

import numpy as np
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame
from warehouse.common.errors import InterlociError


def write_cohort(directory, last_chromosome, *, is_x, has_sex):
    dosages = np.random.default_rng(0).binomial(2, 0.5, (200, 40)).astype(float)
    if is_x:
        dosages[100:, :20] = np.random.default_rng(1).choice([0, 2], (100, 20))
    chroms = np.repeat([last_chromosome - 1, last_chromosome], 100)
    ids = [f"s{index}" for index in range(40)]
    write_bed(directory / "g", build_variant_frame(200).assign(chrom=chroms), ids, [dosages])
    sexes = np.repeat([1, 2], 20) * has_sex
    lines = (f"0 {sample} 0 0 {sex} -9\n" for sample, sex in zip(ids, sexes, strict=True))
    (directory / "g.fam").write_text("".join(lines))


@pytest.mark.parametrize(
    ("number", "is_x", "has_sex", "build", "expected"),
    [
        (23, True, True, None, "X"),
        (23, True, False, None, "X"),
        (23, False, True, None, "23"),
        (20, True, True, None, "X"),
        (20, False, False, None, "20"),
        (30, True, True, None, "X"),
        (23, False, False, "GRCh37", "X"),
        (23, False, False, "unknown build (other)", "23"),
    ],
)
def test_calls_or_species_decide_whether_a_number_is_x(
    load_genotypes, tmp_path, number, is_x, has_sex, build, expected
):
    write_cohort(tmp_path, number, is_x=is_x, has_sex=has_sex)
    assert load_genotypes("g.bed", build).genotypes.chromosomes == [str(number - 1), expected]


def test_chromosome_23_without_evidence_needs_a_species(load_genotypes, tmp_path):
    write_cohort(tmp_path, 23, is_x=False, has_sex=False)
    with pytest.raises(InterlociError, match=r"chromosome 23 is X in humans.*Set `species`"):
        load_genotypes("g.bed")
