"""Tests of the PLINK 1 reader, and of combining several files."""

import numpy as np
import pytest

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame
from warehouse.common.errors import InterlociError

SAMPLES = list("abcde")
DOSAGES = np.random.default_rng(0).choice([0, 1, 2, np.nan], (12, 5))


def test_bed_specification_example_is_decoded(load_genotypes, tmp_path):
    (tmp_path / "x.bed").write_bytes(bytes([0x6C, 0x1B, 0x01, 0xDC, 0x0F]))
    (tmp_path / "x.bim").write_text("1 snp1 0 1 G A\n")
    (tmp_path / "x.fam").write_text(
        "".join(f"{family} {individual} 0 0 1 0\n" for family in (1, 2) for individual in (1, 2, 3))
    )
    genotypes, variants, dosages = load_genotypes("x.bed")
    np.testing.assert_equal(dosages, [[2, 0, np.nan, 0, 0, 0]])
    assert variants.iloc[0].tolist() == ["snp1", "1", 1, "G", "A"]
    assert genotypes.samples["sample"].tolist()[2:4] == ["1_3", "2_1"]


def test_allele_frequency_matches_1000_genomes(load_genotypes, data):
    _, variants, dosages = load_genotypes(data / "1000g-genomewide/1kg_phase1_thinned.bed")
    row = variants.index[variants["variant"] == "rs4970383"][0]
    assert dosages.shape == (14_079, 1092)
    assert (variants["effect_allele"][row], dosages[row].mean() / 2) == (
        "A",
        pytest.approx(0.303571, abs=1e-6),
    )


def test_variants_shuffled_over_several_files_are_sorted_in_genome_order(load_genotypes, tmp_path):
    rows_by_file = np.random.default_rng(1).permutation(12).reshape(2, 6)
    for name, rows in zip("ab", rows_by_file, strict=True):
        write_bed(
            tmp_path / f"part_{name}", build_variant_frame(12).iloc[rows], SAMPLES, [DOSAGES[rows]]
        )
    for file in ("part_*.bed", ["part_b.bed", "part_a.bed"]):
        _, variants, dosages = load_genotypes(file)
        assert variants["variant"].tolist() == [f"v{index}" for index in range(12)]
        np.testing.assert_array_equal(dosages, DOSAGES)


def test_missing_and_repeated_ids_are_replaced(load_genotypes, tmp_path):
    variants = build_variant_frame(5).assign(marker=["rs1", "rs1", ".", ".", "rs2"], chrom="chr23")
    variants = variants.assign(pos=[1, 1, 2, 2, 3], effect_allele=list("AGTTT"))
    write_bed(tmp_path / "x", variants, SAMPLES, [DOSAGES[:5]])
    ids = load_genotypes("x.bed", build="hg19").variants["variant"].tolist()
    assert ids == ["X:1:C:A", "X:1:C:G", "X:2:C:T#1", "X:2:C:T#2", "rs2"]


@pytest.mark.parametrize(
    ("suffix", "corrupt", "message"),
    [
        (".bed", lambda content: content[:-1], "One of the three is truncated"),
        (".bed", lambda content: b"chr1\t1\t2\n", "not a PLINK 1"),
        (".bim", lambda content: content[: content.rindex(b"10\tv11")], "the 11 variants"),
        (".bim", lambda content: content.replace(b"3000", b"3k"), "x.bim, line 3: column `POS`"),
        (".fam", lambda content: content.replace(b"b b", b"a a"), "x.fam, line 2: a sample's ID"),
    ],
)
def test_corrupt_file_sets_are_rejected(load_genotypes, tmp_path, suffix, corrupt, message):
    write_bed(tmp_path / "x", build_variant_frame(12), SAMPLES, [DOSAGES])
    file = tmp_path / f"x{suffix}"
    file.write_bytes(corrupt(file.read_bytes()))
    with pytest.raises(InterlociError, match=message):
        load_genotypes("x.bed")


def test_files_with_different_sample_orders_are_rejected(load_genotypes, tmp_path):
    write_bed(tmp_path / "a", build_variant_frame(12), SAMPLES, [DOSAGES])
    write_bed(tmp_path / "b", build_variant_frame(12), SAMPLES[::-1], [DOSAGES])
    with pytest.raises(InterlociError, match=r"b\.bed: its samples are not those of a\.bed"):
        load_genotypes("*.bed")


def test_bim_without_physical_positions_uses_centimorgans(load_genotypes, tmp_path):
    write_bed(tmp_path / "x", build_variant_frame(2), SAMPLES, [DOSAGES[:2]])
    (tmp_path / "x.bim").write_text("1 m10 12.5 0 A G\n1 m2 3 0 A G\n")
    genotypes, variants, _ = load_genotypes("x.bed")
    assert (genotypes.files[0].position_unit, variants["pos"].tolist()) == ("cM", [3e6, 12.5e6])
