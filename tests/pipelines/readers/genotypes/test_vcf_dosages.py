"""Tests of the VCF fields that give dosages, and of alleles that are not variants."""

import numpy as np
import pytest

from warehouse.common.errors import InterlociError


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("1 5 v A G . . . GT:DS 0/1:0.8 1/1 ./.", [[0.8, 2, np.nan]]),
        ("1 5 v A G . . . GT:DS 0/1 1/1 0/0", [[1, 2, 0]]),
        ("1 5 v A G . . . GT:GP 0/0:0.7,0.3,0 1/1:. ./.:0,0,0", [[0.3, 2, np.nan]]),
        ("1 5 v A G . . . GP 0.25,0.25,0 0,0.5,0.5 .", [[0.5, 1.5, np.nan]]),
        ("1 5 v A G . . . GP 0,10,990 990,0,0 990,990,0", [[1 / 11, 1.5, 2]]),
        ("1 5 v A G,T . . . GP 0,0,0,0,1,0 0,0.5,0,0,0,0.5 .", [[1, 0.5, np.nan], [1, 1, np.nan]]),
        ("X 5 v A G . . . GP 0.2,0.8 0,1,0 1,0", [[1.6, 1, 0]]),
        ("X 5 v A G . . . HDS 0.8 0.1,0.9 .", [[1.6, 1, np.nan]]),
        ("1 5 v A G . . . GT:DS:HDS 0|1:.:0.1,0.7 0/1:1.2 1|1", [[0.8, 1.2, 2]]),
        ("X 5 v A G . . . GT:DS .:0.8 0/1:1 0:0", [[1.6, 1, 0]]),
        ("chrX 5 v A G . . . GT:DS .:0.8 0/1:1 ./.:0.5", [[1.6, 1, 0.5]]),
        ("X 5 v A G . . . GT:DS .:0.8 .:1.5 0/0:0", [[0.8, 1.5, 0]]),
        ("1 5 v A G . . . GT:DS .:0.8 0/1:1 0/0:0", [[0.8, 1, 0]]),
    ],
)
def test_each_field_gives_diploid_dosages(load_genotypes, write_vcf, record, expected):
    np.testing.assert_allclose(load_genotypes(write_vcf(record)).dosages, expected, atol=1e-4)


def test_field_option_selects_the_field(load_genotypes, write_vcf):
    file = write_vcf("1 5 v A G . . . GT:DS:GP:HDS" + " 1/1:1.9:0,0.2,0.8:0.8,0.9" * 3)
    for field, expected in {"GT": 2, "DS": 1.9, "GP": 1.8, "HDS": 1.7}.items():
        assert load_genotypes(file, field=field).dosages[0, 0] == pytest.approx(expected)


def test_wrong_number_of_probabilities_is_rejected(load_genotypes, write_vcf):
    with pytest.raises(InterlociError, match="GP should hold a probability for each"):
        load_genotypes(write_vcf("1 5 v A G . . . GP 0,1,0,0 0,1,0 0,1,0"))


@pytest.mark.parametrize("mode", ["DS", "HDS", "GP"])
def test_plink2_dosage_exports_give_its_dosages(load_genotypes, write_vcf, run_plink2, mode):
    file = write_vcf("1 5 v A G . . . DS 0.3 1 1.95", "1 9 w A G . . . DS 0 2 .")
    run_plink2(f"--vcf {file} dosage=DS --export vcf vcf-dosage={mode} --out exported")
    expected = [[0.3, 1, 1.95], [0, 2, np.nan]]
    np.testing.assert_allclose(load_genotypes("exported.vcf").dosages, expected, atol=1e-3)


def test_leading_phase_marks_are_read(load_genotypes, write_vcf):
    file = write_vcf("X 5 v A G . . . GT |0|1 /1/1 |1", version="4.4")
    np.testing.assert_array_equal(load_genotypes(file).dosages, [[1, 2, 2]])


def test_placeholder_alleles_are_omitted_and_quality_is_per_allele(
    load_genotypes, write_vcf, run_plink2
):
    file = write_vcf(
        "1 5 v A *,G . . DR2=0.1,0.9 GT 0/1 1/2 2/2",
        "1 7 . A <NON_REF> . . . GT 0/0 0/0 0/0",
        "1 9 m A C,T . . DR2=0.3,0.7 GT 0/1 0/2 0/0",
    )
    run_plink2(f"--vcf {file} --make-pgen --out g")
    for name in (file, "g.pgen"):
        genotypes, variants, dosages = load_genotypes(name)
        assert variants["variant"].tolist() == ["v", "1:9:A:C", "1:9:A:T"]
        assert genotypes.variants["info"].to_pylist() == [0.9, 0.3, 0.7]
        np.testing.assert_array_equal(dosages, [[0, 1, 2], [1, 0, 0], [0, 1, 0]])
        assert genotypes.notes[0].startswith("2 alleles are `*` or `<NON_REF>`")


def test_pseudoautosomal_region_is_x_in_every_format(load_genotypes, write_vcf, run_plink2):
    file = write_vcf("X 70000 v A G . . . GT 0/1 0/0 1/1")
    run_plink2(f"--vcf {file} --split-par hg38 --make-bed --out g")
    assert load_genotypes("g.bed").variants.equals(load_genotypes(file).variants)
