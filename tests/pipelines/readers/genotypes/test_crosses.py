"""Tests of the R/qtl and R/qtl2 readers, and of real crosses from their files to the warehouse."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from warehouse.common.errors import InterlociError

CROSS = """weight,sex,id,m1,m2,m3
,,,1,1,X
,,,0,12.5,3
20.5,f,01,A,H,B
-,m,02,H,-,D
22,m,03,B,A,A
"""


def transpose_csv(text):
    rows = [line.split(",") for line in text.split()]
    return "\n".join(",".join(column) for column in zip(*rows, strict=True))


def query_lod_scores(lab):
    """Return the associations with their LOD scores, highest first."""
    return lab.query_frame("""
        SELECT trait, variant, chrom, pos, n, n / 2 * log10(1 + (beta / se) ^ 2 / (n - 2)) AS lod
        FROM associations ORDER BY lod DESC
    """)


@pytest.mark.parametrize(
    "text", [CROSS, transpose_csv(CROSS), "F2 mice\n\n" + CROSS.replace(",", ";")]
)
def test_rqtl_gives_genotypes_and_traits(load_genotypes, lab, tmp_path, text):
    (tmp_path / "c.csv").write_text(text)
    genotypes, variants, calls = load_genotypes("c.csv", format="rqtl")
    assert (genotypes.samples["sample"].tolist(), genotypes.ploidy) == (["01", "02", "03"], 2)
    assert variants.iloc[1].tolist() == ["m2", "1", 12_500_000, "B", "A"]
    np.testing.assert_equal(calls, [[0, 1, 2], [1, np.nan, 0], [2, np.nan, 0]])

    lab.write_study("c", genotypes={"file": "../../c.csv", "format": "rqtl"})
    assert lab.refresh_without_dagster("c") == []
    assert lab.query_rows("SELECT trait, n FROM traits") == [("weight", 2)]


def test_backcross_without_ids_or_positions_gets_defaults(load_genotypes, tmp_path):
    (tmp_path / "c.csv").write_text("y,m1,m2\n,1,1\n1.5,A,H\n2,H,H\n3,H,A\n")
    genotypes, variants, calls = load_genotypes("c.csv", format="rqtl")
    assert (genotypes.samples["sample"].tolist(), genotypes.ploidy) == (["1", "2", "3"], 2)
    assert (variants["variant"].tolist(), calls.tolist()) == (["m1", "m2"], [[0, 1, 1], [1, 1, 0]])


def test_rqtl2_with_several_transposed_files_and_a_physical_map(load_genotypes, tmp_path):
    for name, text in {
        "c.json": '{"crosstype": "f2", "geno": ["1.csv", "2.csv"], "geno_transposed": true, '
        '"pmap": "p.csv", '
        '"genotypes": {"SS": 1, "SB": 2, "BB": 3}, "alleles": ["S", "B"], "na.strings": "0"}',
        "1.csv": "# a comment\nmarker,a,b\nm1,SS,BB\n",
        "2.csv": "marker,a,b\nm2,SB,0\n",
        "p.csv": "marker,chr,pos\nm1,1,3\nm2,2,4.25\n",
    }.items():
        (tmp_path / name).write_text(text)
    _, variants, calls = load_genotypes("c.json")
    assert variants.values.tolist() == [
        ["m1", "1", 3_000_000, "B", "S"],
        ["m2", "2", 4_250_000, "B", "S"],
    ]
    np.testing.assert_equal(calls, [[0, 2], [1, np.nan]])


@pytest.mark.parametrize(
    ("codes", "alleles", "dosages"),
    [
        ("CC,CB,BB,not CC", ["B", "C"], [0, 1, 2, np.nan]),
        ("CC,cb,CB,Not cc", ["B", "C"], [0, 1, 1, np.nan]),
        ("AA,Aa,aa,-", ["a", "A"], [0, 1, 2, np.nan]),
        ("SS,SB,SB,NA", ["B", "S"], [0, 1, 1, np.nan]),
        ("B,D,H,U", ["D", "B"], [0, 2, 1, np.nan]),
        ("D2,B6,B6,-", ["D2", "B6"], [2, 0, 0, np.nan]),
        ("a,b,c,d", ["B", "A"], [0, 2, np.nan, np.nan]),
    ],
)
def test_rqtl_codes_named_after_strains_need_no_option(
    load_genotypes, tmp_path, codes, alleles, dosages
):
    rows = [f"{index},{code}" for index, code in enumerate(codes.split(","))]
    (tmp_path / "c.csv").write_text("\n".join(["y,m1", ",1", ",0", *rows, ""]))
    _, variants, calls = load_genotypes("c.csv", format="rqtl")
    assert variants.iloc[0, 3:].tolist() == alleles
    np.testing.assert_equal(calls, [dosages])


def test_rqtl_codes_of_three_alleles_are_refused(load_genotypes, tmp_path):
    (tmp_path / "c.csv").write_text("y,m1\n,1\n,0\n1,GG\n2,TT\n3,CC\n")
    with pytest.raises(InterlociError, match="3 calls are not among the codes"):
        load_genotypes("c.csv", format="rqtl")


@pytest.mark.parametrize(
    ("sexes", "expected"),
    [("0,1", ["female", "male"]), ("M,Female", ["male", "female"]), ("1,2", ["unknown"] * 2)],
)
def test_rqtl_gives_sex_and_direction(load_genotypes, tmp_path, sexes, expected):
    first, second = sexes.split(",")
    (tmp_path / "c.csv").write_text(f"y,Sex,pgm,m1\n,,,X\n,,,0\n1,{first},1,A\n2,{second},0,B\n")
    samples = load_genotypes("c.csv", format="rqtl")[0].samples
    assert samples["sex"].fillna("unknown").tolist() == expected
    assert samples["cross_direction"].tolist() == [1, 0]


QTL2_FILES = {
    "c.yaml": """
crosstype: f2
geno: [1.csv, 2.csv]
gmap: map.csv
pheno: [p1.csv, p2.csv]
covar: covar.csv
sex: {covar: gender, F: female, M: male}
cross_info: {file: direction.csv, AxB: 0, BxA: 1}
x_chr: 20
""",
    "1.csv": "mouse,m1\na,A\nb,H\nc,B\n",
    "2.csv": "mouse,m2\nc,A\na,B\n",
    "map.csv": "name,group_id,location\nm1,1,3\nm2,20,4\n",
    "p1.csv": "id,y\na,1.5\nb,2.5\nc,-\n",
    "p2.csv": "id,z\nc,7\nb,9\na,8\n",
    "covar.csv": "id,gender\nc,M\nb,F\na,F\n",
    "direction.csv": "id,cross\na,BxA\nb,AxB\nc,AxB\n",
}


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def test_rqtl2_zip_joins_its_files_by_sample_id(load_genotypes, lab, tmp_path):
    files = {f"cross/{name}": text for name, text in QTL2_FILES.items()}
    write_zip(tmp_path / "c.zip", files | {"__MACOSX/cross/._c.yaml": "metadata"})
    genotypes, variants, calls = load_genotypes("c.zip")
    assert variants[["chrom", "pos"]].values.tolist() == [["1", 3_000_000], ["X", 4_000_000]]
    np.testing.assert_equal(calls, [[0, 1, 2], [2, np.nan, 0]])
    assert genotypes.samples["sex"].tolist() == ["female", "female", "male"]
    assert genotypes.samples["cross_direction"].tolist() == [1, 0, 0]

    lab.write_study("c", genotypes="../../c.zip")
    assert lab.refresh_without_dagster("c") == []
    assert lab.query_rows("SELECT trait, n FROM traits") == [("y", 2), ("z", 3)]


def test_zip_without_a_control_file_or_truncated_is_refused(load_genotypes, tmp_path):
    write_zip(tmp_path / "c.zip", {"1.csv": QTL2_FILES["1.csv"]})
    with pytest.raises(InterlociError, match="should hold one control file"):
        load_genotypes("c.zip")
    (tmp_path / "c.zip").write_bytes((tmp_path / "c.zip").read_bytes()[:50])
    with pytest.raises(InterlociError, match="truncated"):
        load_genotypes("c.zip")


@pytest.mark.parametrize(
    ("codes", "dosages"),
    [("{A: 1, H: 2, B: 3}", [0, 1, 2]), ("{A: 1, B: 2, H: 0}", [0, np.nan, 2])],
)
def test_rqtl2_inbred_lines_with_two_or_three_codes(load_genotypes, tmp_path, codes, dosages):
    (tmp_path / "c.yaml").write_text(f"crosstype: riself\ngeno: 1.csv\ngenotypes: {codes}\n")
    (tmp_path / "1.csv").write_text(QTL2_FILES["1.csv"])
    np.testing.assert_equal(load_genotypes("c.yaml")[2], [dosages])


def count_missing_calls(lab):
    return lab.query_rows("SELECT round(sum((1 - call_rate) * n_samples)) FROM variants, studies")[
        0
    ][0]


def test_grav2_cross_gives_known_means_and_lod_score(lab, data):
    lab.write_study(
        "s",
        genotypes=str(data / "growth-crosses/grav2/grav2.yaml"),
        gwas={"model": "linear"},
        qc={},
    )
    assert lab.refresh_without_dagster("s") == []
    means = dict(lab.query_rows("SELECT trait, round(mean, 3) FROM traits"))
    assert count_missing_calls(lab) == 545
    assert (len(means), means["T0"], means["T480"]) == (241, 8.338, 100.955)
    assert query_lod_scores(lab).iloc[0].tolist() == [
        "T264",
        "CC.266L",
        "3",
        pytest.approx(15.05e6, abs=5e3),
        159,
        pytest.approx(5.256, abs=5e-4),
    ]
    assert lab.query_rows("SELECT n_unrelated >= 158 FROM relatedness") == [(True,)]


def test_poplar_backcross_gives_known_lod_score(lab, data):
    get_path = str(data / "growth-crosses/poplar-funmap2/populus.BC.{}.csv").format
    genotypes = {
        "file": get_path("geno"),
        "map": get_path("marker"),
        "codes": {0: 0, 1: 1, -1: None},
    }
    lab.write_study(
        "s",
        genotypes=genotypes,
        phenotypes=get_path("pheno"),
        gwas={"model": "linear", "traits": "11th Year"},
    )
    assert lab.refresh_without_dagster("s") == []
    assert count_missing_calls(lab) == 1270
    assert lab.query_rows("SELECT count(DISTINCT chrom) FROM variants") == [(22,)]
    assert query_lod_scores(lab).iloc[0][["variant", "n", "lod"]].tolist() == [
        "marker118",
        77,
        pytest.approx(1.906, abs=5e-4),
    ]


@pytest.mark.parametrize(
    ("file_number", "last_trait", "expected_mean"),
    [(10, "T18", 271.581), (11, "T14", 20.046), (12, "T14", 11.776)],
)
def test_euphrates_full_sib_cross_is_read_with_joinmap_codes(
    lab, data, file_number, last_trait, expected_mean
):
    directory = data / "growth-crosses/euphrates-fullsib"
    genotypes = {"file": str(directory / "Map-Genotype.csv"), "format": "matrix"}
    lab.write_study(
        "s", genotypes=genotypes, phenotypes=str(directory / f"final {file_number}.csv"), qc={}
    )
    assert "give its encoding" in lab.run_command("check", expect_success=False)
    lab.edit_study("s", genotypes=genotypes | {"encoding": "latin-1"})
    assert lab.refresh_without_dagster("s") == []
    assert count_missing_calls(lab) == 6047
    means = lab.query_rows("SELECT round(mean, 3) FROM traits WHERE trait = ?", last_trait)
    assert means == [(expected_mean,)]
    assert lab.query_rows(
        "SELECT other_allele, count(*), max(pos) <= 53.55e6 FROM variants GROUP BY 1 ORDER BY 1"
    ) == [("h", 24, True), ("l", 25, True), ("n", 50, True)]
    assert lab.query_rows("SELECT n_unrelated FROM relatedness") == [(542,)]


@pytest.mark.parametrize(
    ("name", "kind", "expected_count"),
    [
        ("phenotype", "quantitative", 500),
        ("phenotype_bin", "binary", 500),
        ("phenotype_bin_wNA", "binary", None),
    ],
)
def test_regenie_example_traits_have_the_expected_kinds_and_counts(
    lab, data, name, kind, expected_count
):
    directory = data / "genotype-formats/regenie-example"
    inputs = {
        "genotypes": "example.bgen",
        "phenotypes": f"{name}.txt",
        "covariates": "covariates.txt",
    }
    lab.write_study("s", **{key: str(directory / file) for key, file in inputs.items()})
    assert lab.refresh_without_dagster("s") == []
    counts = pd.read_csv(directory / f"{name}.txt", sep=" ").count()
    assert lab.query_rows("SELECT trait, kind, n FROM traits") == [
        (trait, kind, expected_count or counts[trait]) for trait in ("Y1", "Y2")
    ]
