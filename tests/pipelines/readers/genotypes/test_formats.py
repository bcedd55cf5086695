"""Tests of the genotype formats against each other, against PLINK 2, and against known values."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
from bgen import BgenWriter
from cyvcf2 import VCF, Writer

from pipelines.demo.plink_writer import write_bed
from testing.studies.cohorts import build_variant_frame
from warehouse.common.errors import InterlociError


@pytest.fixture
def format_examples(data):
    """The directory of example files in each genotype format."""
    return data / "genotype-formats"


def test_every_format_gives_the_same_calls(load_genotypes, run_plink2, tmp_path):
    dosages = np.random.default_rng(0).choice([0, 1, 2, np.nan], (30, 9))
    ids = [f"0{index}" for index in range(9)]
    markers = build_variant_frame(30)
    write_bed(tmp_path / "g", markers, ids, [dosages])
    run_plink2("--bfile g --make-pgen vzs --out g")
    run_plink2("--bfile g --export vcf bgz id-paste=iid --out g")
    run_plink2("--bfile g --export bgen-1.2 ref-first --out g12")
    run_plink2("--bfile g --export bgen-1.3 bits=8 --out g13")
    source = VCF(str(tmp_path / "g.vcf.gz"))
    bcf = Writer(str(tmp_path / "g.bcf"), source, mode="wb")
    for record in source:
        bcf.write_record(record)
    bcf.close()
    markers.to_csv(tmp_path / "map.csv", index=False)
    matrix = pd.DataFrame(dosages, markers["marker"], ids)
    matrix.to_excel(tmp_path / "g.xlsx")
    matrix.T.to_parquet(tmp_path / "g.parquet")

    expected = load_genotypes("g.bed").variants
    for file, options in {
        **{name: {} for name in ("g.bed", "g.pgen", "g.vcf.gz", "g.bcf", "g12.bgen")},
        "g13.bgen": {"ref": "last"},
        "g.xlsx": {"map": "map.csv"},
        "g.parquet": {"map": "map.csv"},
    }.items():
        genotypes, variants, calls = load_genotypes(file, **options)
        assert (genotypes.samples["sample"].tolist(), genotypes.ploidy) == (ids, 2), file
        pd.testing.assert_frame_equal(variants, expected, obj=file)
        np.testing.assert_array_equal(calls, dosages, file)


def test_dosages_multiallelic_sites_and_x_agree_between_vcf_and_pgen(
    load_genotypes, write_vcf, run_plink2
):
    file = write_vcf(
        "1 5 d A G . . R2=0.4 GT:DS 0/0:0.123 0/1:1.4567 ./.:.",
        "1 9 m A G,T . . . GT 1/2 0/1 2|2",
        "X 5000000 x C T . . . GT 1 0/1 .",
    )
    genotypes, variants, calls = load_genotypes(file)
    assert variants["variant"].tolist() == ["d", "1:9:A:G", "1:9:A:T", "x"]
    assert genotypes.variants["info"].to_pylist() == [0.4, None, None, None]
    np.testing.assert_allclose(
        calls, [[0.123, 1.4567, np.nan], [1, 1, 0], [1, 0, 2], [2, 1, np.nan]]
    )

    run_plink2("--vcf x.vcf --make-pgen --out hard")
    hard_called = load_genotypes("hard.pgen")
    assert hard_called.genotypes.variants.equals(genotypes.variants)
    np.testing.assert_array_equal(hard_called.dosages[1:], calls[1:])
    assert load_genotypes(file, field="GT").dosages[0, 1] == 1
    # PLINK 2 cannot import dosages from a file that has multi-allelic sites.
    write_vcf("1 5 d A G . . . DS 0.123 1.4567 .")
    run_plink2("--vcf x.vcf dosage=DS --make-pgen --out dosages")
    np.testing.assert_allclose(load_genotypes("dosages.pgen").dosages, calls[:1], atol=1e-4)


def test_haploid_organism_is_coded_0_or_1(load_genotypes, write_vcf, run_plink2):
    file = write_vcf("chrIV 5 v A G . . . GT 0 1 ./.")
    genotypes, variants, calls = load_genotypes(file, build="sacCer3")
    assert (genotypes.ploidy, variants["chrom"][0]) == (1, "4")
    np.testing.assert_equal(calls, [[0, 1, np.nan]])
    run_plink2("--vcf x.vcf --allow-extra-chr --make-bed --out b")
    np.testing.assert_equal(load_genotypes("b.bed", ploidy=1).dosages, calls)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 5 v A G . . . GT 0/0 0/1", "record after the header is malformed"),
        ("1 5 v A G . . . GT 0/0 0/1 2/2", "names an allele that the record lacks"),
        ("1 5 v A G . . . DS 0 -1 2", "at 1:5, a dosage is negative"),
        ("1 5 v A G . . . ES 0 1 2", "no GT or DS field"),
        ("1 5 v A G . . . GT 0/0/1 0/1 0/0", "ploidy above 2"),
    ],
)
def test_invalid_vcf_records_are_rejected(load_genotypes, write_vcf, record, message):
    with pytest.raises(InterlociError, match=message):
        load_genotypes(write_vcf(record))


def test_vcf_header_on_another_build_is_rejected(load_genotypes, write_vcf):
    file = write_vcf(
        "1 5 v A G . . . GT 0/0 0/1 1/1", "", header="##contig=<ID=1,length=248956422>\n"
    )
    assert load_genotypes(file, build="hg38").genotypes.build == "GRCh38"
    with pytest.raises(InterlociError, match="it is on GRCh38, and the study is on hg19"):
        load_genotypes("x.vcf", build="hg19")


def test_bgen_without_ids_requires_a_sample_file(load_genotypes, tmp_path):
    with BgenWriter(str(tmp_path / "x.bgen"), n_samples=2) as writer:
        writer.add_variant(
            "v", "v", "1", 1, ["A", "G"], np.array([[0, 0.5, 0.5], [1, 0, 0]]), bit_depth=16
        )
    with pytest.raises(InterlociError, match="holds no sample IDs"):
        load_genotypes("x.bgen")
    (tmp_path / "ids").write_text("ID_1 ID_2 missing\n0 0 0\nf 01 0\nf 02 0\n")
    genotypes, _, calls = load_genotypes("x.bgen", sample="ids")
    assert genotypes.samples["sample"].tolist() == ["01", "02"]
    np.testing.assert_allclose(calls, [[1.5, 0]], atol=1e-4)


def test_regenie_example_files_agree(load_genotypes, format_examples):
    directory = format_examples / "regenie-example"
    _, variants, calls = load_genotypes(directory / "example.bed")
    assert variants["effect_allele"][:2].tolist() == ["1", "1"]
    np.testing.assert_allclose(calls[:2].mean(axis=1) / 2, [0.214, 0.217], rtol=1e-6)
    for name, options in {"example.pgen": {}, "example.bgen": {"ref": "last"}}.items():
        np.testing.assert_array_equal(load_genotypes(directory / name, **options).dosages, calls)
    _, variants, zlib_dosages = load_genotypes(directory / "example_3chr.bgen")
    zstd_dosages = load_genotypes(
        directory / "example_3chr_zstd.bgen", sample=str(directory / "example_3chr.sample")
    ).dosages
    assert variants["chrom"].value_counts(sort=False).tolist() == [50, 400, 50]
    np.testing.assert_array_equal(zstd_dosages, zlib_dosages)


def test_bgen_reference_files_give_known_dosages(load_genotypes, format_examples):
    _, variants, calls = load_genotypes(format_examples / "bgen/example.8bits.bgen")
    row = variants.index[variants["variant"] == "RSID_2"][0]
    assert (variants["effect_allele"][row], np.isnan(calls[row]).sum()) == ("G", 1)
    assert np.nanmean(calls[row]) / 2 == pytest.approx(0.8021, abs=5e-5)

    haplotypes = pd.read_csv(format_examples / "bgen/haplotypes.haps", sep=" ", header=None).iloc[
        :, 6:
    ]
    expected = haplotypes.to_numpy().reshape(4, 4, 2).sum(axis=2)
    np.testing.assert_array_equal(
        load_genotypes(format_examples / "bgen/haplotypes.bgen").dosages, expected
    )

    from_bgen, from_vcf = (
        load_genotypes(format_examples / f"bgen/complex.{suffix}") for suffix in ("bgen", "vcf")
    )
    pd.testing.assert_frame_equal(from_bgen.variants.iloc[:, 1:], from_vcf.variants.iloc[:, 1:])
    np.testing.assert_array_equal(from_bgen.dosages, from_vcf.dosages)
    assert "2 sites have samples with a ploidy above 2" in from_bgen.genotypes.notes[0]


def test_real_vcfs_give_known_counts(load_genotypes, format_examples):
    _, variants, calls = load_genotypes(format_examples / "vcf/CEU_Exon.vcf.gz", build="NCBI36")
    is_first_alt = ~variants.duplicated(["chrom", "pos"]).to_numpy()
    assert (calls.shape, is_first_alt.sum(), np.isnan(calls[is_first_alt]).sum()) == (
        (1350, 90),
        1348,
        8608,
    )

    genotypes, _, calls = load_genotypes(format_examples / "vcf/small.chrX.vcf.gz")
    with gzip.open(format_examples / "vcf/small.chrX.vcf.gz", "rt") as lines:
        records = [line.split() for line in lines if not line.startswith("#")]
    text = pd.Series([call for fields in records for call in fields[9:]])
    is_haploid = ~text.str.contains("[|/]")
    assert (calls.shape, genotypes.ploidy, is_haploid.sum()) == ((51_608, 26), 2, 550_473)
    assert calls.sum() == (text.str.count("1") * np.where(is_haploid, 2, 1)).sum()

    assert load_genotypes(format_examples / "vcf/dosage_10markers.vcf.gz").dosages.shape == (
        10,
        1000,
    )
    _, variants, calls = load_genotypes(
        format_examples / "vcf/genotype_10markers_triallelic.missing.vcf.gz"
    )
    assert (variants["variant"][:2].tolist(), np.isnan(calls).sum()) == (["1:4:A:C", "1:4:A:T"], 4)


@pytest.mark.parametrize("kept_fraction", [0, 0.001, 0.5, 0.999])
@pytest.mark.parametrize(
    "name", ["vcf/CEU_Exon.vcf.gz", "bgen/example.8bits.bgen", "regenie-example/example.pgen"]
)
def test_truncated_files_are_rejected(
    load_genotypes, format_examples, tmp_path, name, kept_fraction
):
    source = format_examples / name
    for companion in source.parent.glob("example.p[sv]a?"):
        shutil.copy(companion, tmp_path)
    (tmp_path / source.name).write_bytes(
        source.read_bytes()[: int(kept_fraction * source.stat().st_size)]
    )
    with pytest.raises(InterlociError, match=r"truncated|valid header"):
        load_genotypes(source.name)


def test_female_y_calls_are_missing_in_a_plink2_bcf(load_genotypes, run_plink2, tmp_path):
    write_bed(
        tmp_path / "y",
        build_variant_frame(1).assign(chrom="Y"),
        "abc",
        [np.array([[2, 0, np.nan]])],
    )
    (tmp_path / "y.fam").write_text("a a 0 0 1 -9\nb b 0 0 1 -9\nc c 0 0 2 -9\n")
    run_plink2("--bfile y --export bcf --out y")
    np.testing.assert_equal(load_genotypes("y.bcf").dosages, [[2, 0, np.nan]])


def test_vcf_truncated_within_its_last_call_is_rejected(load_genotypes, write_vcf, tmp_path):
    file = tmp_path / write_vcf("1 5 v A G . . . GT 0/0 0/1 0/1")
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.raises(InterlociError, match="truncated"):
        load_genotypes(file)
