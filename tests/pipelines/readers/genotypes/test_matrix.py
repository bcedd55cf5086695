"""Tests of the genotype matrix reader: layouts, codes and marker maps."""

import numpy as np
import pytest

from warehouse.common.errors import InterlociError

CODES = {"AA": 0, "AB": 1, "BB": 2}
MAP = "marker,chr,pos\nm2,chr1,1e+06\nm1,chr2,5\nunused,3,1\n"


@pytest.fixture
def load_matrix(load_genotypes, tmp_path):
    """A function that writes a matrix and an optional marker map, and reads the genotypes."""

    def write_and_load(content, map=MAP, **options):
        (tmp_path / "g.txt").write_text(content)
        if map:
            (tmp_path / "map.csv").write_text(map)
            options["map"] = "map.csv"
        return load_genotypes("g.txt", format="matrix", **options)

    return write_and_load


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("x\t01\t02\t03\nm1\tAA\tAB\tBB\nm2\tBB\t-\tAA\n", {"codes": CODES}),
        ("My cross\n\n01 02 03\nm1 aa ab bb\n\nm2 bb NA aa\n", {"codes": CODES}),
        ("line,m1,m2\n01,AA,BB\n02,AB,U\n03,BB,AA\n", {"codes": CODES | {"U": None}}),
        (",01,02,03,Notes\nm1,0,1,2,ok\nm2,2,,0,redo\n", {}),
        (",01,02,03\nm1,0,1.0,2\nm2,2,,0\n", {}),
        (",01,02,03\nm1,-1,0,1\nm2,1,NA,-1\n", {"codes": {"-1": 0, "0": 1, "1": 2}}),
        (",01,02,03\nm1,aa,Aa,AA\nm2,AA,.,aa\n", {"codes": {"aa": 0, "Aa": 1, "AA": 2}}),
        ("SNP;Chr;Pos;01;02;03\nm1;2;5;0;1;2\nm2;1;1.000.000;2;NA;0\n", {"map": None}),
    ],
)
def test_every_layout_gives_the_same_genotypes(load_matrix, content, options):
    genotypes, variants, dosages = load_matrix(content, **options)
    assert genotypes.samples["sample"].tolist() == ["01", "02", "03"]
    assert variants[["variant", "chrom", "pos"]].values.tolist() == [
        ["m2", "1", 10**6],
        ["m1", "2", 5],
    ]
    np.testing.assert_equal(dosages, [[2, np.nan, 0], [0, 1, 2]])
    assert genotypes.ploidy == 2


def test_codes_for_dosages_0_and_1_imply_haploidy_and_name_the_alleles(load_matrix):
    genotypes, variants, _ = load_matrix("x,a,b\nm1,B,R\nnew,R,R\n", codes={"B": 0, "R": 1})
    assert genotypes.ploidy == 1
    assert variants.values.tolist() == [["m1", "2", 5, "R", "B"], ["new", "0", 0, "R", "B"]]


def test_genetic_map_is_stored_in_centimorgans(load_matrix):
    genotypes, variants, _ = load_matrix(
        "x,a,b\nm1,0,1\nm2,1,0\n", "marker,chr,pos\nm1,1,0\nm2,1,12.125\n"
    )
    assert (genotypes.files[0].position_unit, variants["pos"].tolist()) == ("cM", [0, 12_125_000])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "x,a,b\nm1,AA,AB\nm2,Z,Z\n",
            {"codes": CODES},
            r"line 3: 2 calls are not among.*'Z' \(2\)",
        ),
        ("x,a,b\nm1,0,-1\n", {}, "1 calls are not dosages"),
        ("x,a,b\nq1,0,1\n", {}, "none of its markers is in the map"),
        ("x,a,b\nm1,0,1\n", {"map": None}, "markers or samples are in the rows"),
        ("x,a,a\nm1,0,1\n", {}, "ID is repeated"),
        ("x,a,b,c\nm1,0,1,2\n", {"ploidy": 1}, "some calls are heterozygous"),
        ("x,a,b\nm1,1,2\n", {}, "1 and 2, with no 0"),
        ("x,a,b\nm1,0,1\n", {"map": MAP + "m1,3,9\n"}, "also placed elsewhere"),
        ("x,a,b\nm1,0,1\n", {"map": "m1,1,5\nm2,1,6\n"}, "a map needs a header"),
    ],
)
def test_invalid_matrices_are_rejected(load_matrix, content, options, message):
    with pytest.raises(InterlociError, match=message):
        load_matrix(content, **options)


def test_declared_codes_override_ref_and_alt_and_metadata_columns_are_not_samples(load_matrix):
    content = "sample,chr,pos,REF,ALT,maf,a,b\nrs1,1,5,A,G,0.25,AA,AG\n"
    genotypes, variants, dosages = load_matrix(content, None, codes={"GG": 0, "AG": 1, "AA": 2})
    assert (genotypes.samples["sample"].tolist(), dosages.tolist()) == (["a", "b"], [[2, 1]])
    assert variants.iloc[0].tolist() == ["rs1", "1", 5, "A", "G"]
    assert load_matrix("sample,a,b\nrs1,0,1\nrs2,1,2\n", None).variants["variant"].tolist() == [
        "rs1",
        "rs2",
    ]
