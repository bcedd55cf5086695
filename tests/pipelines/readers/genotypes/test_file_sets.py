"""Tests of PLINK prefixes, patterns with missing members, companion files and exclusion lists."""

import gzip

import numpy as np
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame
from warehouse.common.errors import InterlociError

DOSAGES = np.array([[0, 1, 2.0]])


@pytest.fixture(autouse=True)
def write_chromosomes(tmp_path):
    """Write the file sets `chr1` to `chr3`, each with one variant."""
    for chrom in "123":
        variants = build_variant_frame(1).assign(chrom=chrom, marker=f"rs{chrom}")
        write_bed(tmp_path / f"chr{chrom}", variants, "abc", [DOSAGES])
        (tmp_path / f"chr{chrom}.log").touch()


@pytest.mark.parametrize(("pattern", "expected"), [("chr2", ["2"]), ("chr*", ["1", "2", "3"])])
def test_prefix_selects_its_file_sets(load_genotypes, pattern, expected):
    assert load_genotypes(pattern).genotypes.chromosomes == expected


def test_prefix_of_two_formats_needs_a_format(load_genotypes, run_plink2):
    run_plink2("--bfile chr1 --make-pgen --out chr1")
    with pytest.raises(InterlociError, match="Set `format` to bed or pgen"):
        load_genotypes("chr1")
    assert load_genotypes("chr1", format="pgen").genotypes.files[0].format == "PLINK 2"


@pytest.mark.parametrize("pattern", ["chr*.bed", "chr*"])
@pytest.mark.parametrize("suffixes", [["bed"], ["bim"], ["fam"], ["bed", "bim"]])
def test_missing_part_of_a_member_is_rejected(load_genotypes, tmp_path, pattern, suffixes):
    for suffix in suffixes:
        (tmp_path / f"chr2.{suffix}").unlink()
    with pytest.raises(InterlociError, match=rf"chr2\.{suffixes[0]}: .*(missing|no such file)"):
        load_genotypes(pattern)


def test_index_without_its_vcf_is_rejected(load_genotypes, write_vcf, tmp_path):
    write_vcf("1 5 v A G . . . GT 0/0 0/1 1/1")
    (tmp_path / "y.vcf.csi").touch()
    with pytest.raises(InterlociError, match=r"y\.vcf: it is missing"):
        load_genotypes("*.vcf")


def test_compressed_file_set_is_read(load_genotypes, tmp_path):
    for path in tmp_path.glob("chr1.*"):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    for name in ("chr1.bed.gz", "chr1"):
        np.testing.assert_array_equal(load_genotypes(name).dosages, DOSAGES)


def test_five_column_pvar_and_extra_fam_columns_are_read(load_genotypes, run_plink2, tmp_path):
    run_plink2("--bfile chr1 --make-pgen --out g")
    (tmp_path / "g.pvar").write_text("1 rs1 50 G A\n")
    assert load_genotypes("g.pgen").variants.to_numpy().tolist() == [["rs1", "1", 50, "G", "A"]]
    (tmp_path / "chr1.fam").write_text("a a 0 0 1 3 NA\nb b 0 0 2 4 5\nc c 0 0 0 5 6\n")
    sexes = load_genotypes("chr1.bed").genotypes.samples["sex"]
    assert sexes.fillna("").tolist() == ["male", "female", ""]


@pytest.mark.parametrize("content", ["rs2\nabsent\n", "CHR,SNP\r\n2,rs2\r\n9,absent"])
def test_listed_variants_are_excluded(load_genotypes, tmp_path, content):
    (tmp_path / "bad.txt").write_text(content, newline="")
    genotypes, variants, _ = load_genotypes("chr*.bed", exclude="bad.txt")
    assert variants["variant"].tolist() == ["rs1", "rs3"]
    assert genotypes.notes == ["1 variants are excluded, by a list of 2 IDs."]


@pytest.mark.parametrize("alleles", ["* A", "A *", "A <NON_REF>"])
def test_placeholder_allele_is_omitted_in_either_column(load_genotypes, tmp_path, alleles):
    (tmp_path / "chr2.bim").write_text(f"2 rs2 0 5 {alleles}\n")
    assert load_genotypes("chr*.bed").genotypes.chromosomes == ["1", "3"]


def test_unrelated_fam_is_not_a_missing_member(load_genotypes, tmp_path):
    (tmp_path / "keep.fam").write_text("a a 0 0 1 -9\n")
    assert load_genotypes("*.bed").genotypes.chromosomes == ["1", "2", "3"]
