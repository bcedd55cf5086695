"""Tests that a table's IDs, layout and missing-value codes are taken only with one reading."""

import numpy as np
import pytest

from pipelines.readers.samples.ids import build_sample_table
from pipelines.readers.samples.measurements import (
    CovariateFile,
    TraitFile,
    read_covariates,
    read_traits,
)
from warehouse.common.errors import InterlociError


@pytest.fixture
def read_text(tmp_path):
    """A function that reads text as a table of traits or, with `covariates`, of covariates."""

    def read_table(content, *, covariates=False, **options):
        (tmp_path / "t.txt").write_text(content, newline="")
        if covariates:
            return read_covariates(CovariateFile(file="t.txt", **options), tmp_path)
        return read_traits(TraitFile(file="t.txt", **options), tmp_path)

    return read_table


@pytest.mark.parametrize(
    "content",
    [
        '"","Line","y"\n"1",30,0.5\n"2",10,1.5\n"3",20,2.5\n',
        ",Line,y\n1,30,0.5\n2,10,1.5\n3,20,2.5\n,Total,4.5\n",
        "id y alleles\n30 0.5 G,T\n10 1.5 A,C\n20 2.5 A,T\n",
        "Line y\n1 30 0.5\n2 10 1.5\n3 20 2.5\n",
        ",y,Line\n0,0.5,30\n1,1.5,10\n2,2.5,20\n",
        "X,Line,y\n1,30,0.5\n2,10,1.5\n3,20,2.5\n",
        ",Unnamed: 0,Line,y\n0,0,30,0.5\n1,1,10,1.5\n2,2,20,2.5\n",
        "...1,id,y\n1,30,0.5\n2,10,1.5\n3,20,2.5\n",
        ",y\n30,0.5\n10,1.5\n20,2.5\n",
        "Traits\n0\t30\t0.5\n0\t10\t1.5\n0\t20\t2.5\n",
        "0 30 0.5\n0 10 1.5\n0 20 2.5\n",
        "f,30,0.5\r\nf,10,1.5\r\ng,20,2.5\r\n",
        "ID_1 ID_2 missing age y\n0 0 0 C P\nf 30 0 7 0.5\nf 10 0 8 1.5\nf 20 0 9 2.5\n",
    ],
)
def test_row_numbers_and_type_rows_are_neither_ids_nor_traits(read_text, content):
    traits = read_text(content)
    assert traits.samples["sample"].tolist() == ["30", "10", "20"]
    assert [values.tolist() for values in traits.values.values()] == [[0.5, 1.5, 2.5]]


@pytest.mark.parametrize(
    "content",
    [
        ",Line,y\n7,30,0.5\n2,10,1.5\n5,20,2.5\n",
        ",Plot,Line,y\n1,7,30,0.5\n2,8,10,1.5\n3,9,20,2.5\n",
        "sample,id,y,Line\n1,30,0.5,30\n2,10,1.5,10\n3,20,2.5,20\n",
    ],
)
def test_two_possible_id_columns_need_the_sample_option(read_text, content):
    with pytest.raises(InterlociError, match=r"could be in column . or in column .*`sample`"):
        read_text(content)
    assert read_text(content, sample="Line").samples["sample"].tolist() == ["30", "10", "20"]


@pytest.mark.parametrize("last_id", ["100", "NA"])
def test_repeated_or_missing_id_does_not_make_row_numbers_the_ids(read_text, last_id):
    ids = [*range(100, 120), last_id]
    rows = "".join(f"{number},{line},0.{number}\n" for number, line in enumerate(ids, start=1))
    with pytest.raises(InterlociError, match="could be in column 1 or in column 2"):
        read_text(f",Line,y\n{rows}")


def test_row_numbers_are_ids_with_a_note_if_nothing_else_fits(read_text):
    traits = read_text(",x,y\n1,0.1,0.5\n2,0.2,1.5\n3,0.3,2.5\n")
    assert traits.samples["sample"].tolist() == ["1", "2", "3"]
    assert "row numbers are read as the sample IDs" in traits.notes[0][1]


def test_oxford_types_select_and_encode_covariates(read_text):
    rows = "".join(f"s{index} 0 {index % 3 + 1} {index} 0.5\n" for index in range(6))
    covariates = read_text(f"ID missing site age y\n0 0 D C P\n{rows}", covariates=True)
    assert list(covariates.values) == ["site=2", "site=3", "age"]
    assert covariates.unused_columns == ["missing", "y"]


@pytest.mark.parametrize(
    "content",
    [
        "0.5\nNA\n2.25\n",
        "\ufeff0.5\t1\t\r\nNA\t0\t\r\n2.25\t1\t\r\n\r\n",
        "0,5;1\nNA;0\n2,25;1\n",
        "0,5\nNA\n2,25\n",
        "0.5 0.1 1.5 2.5\nNA 0.2 1.52.5\n2.25 0.3 1 2\n",
    ],
)
def test_table_without_ids_is_matched_by_row(read_text, content):
    traits = read_text(content)
    np.testing.assert_array_equal(traits.values["PHENO1"], [0.5, np.nan, 2.25])
    samples = build_sample_table(None, ["3", "1", "2"])
    assert traits.match_rows(samples, "genotypes")[0].tolist() == [0, 1, 2]
    with pytest.raises(InterlociError, match="one row for each of the 2 samples"):
        traits.match_rows(samples[:2], "genotypes")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,5\n1,5\n2,25\n", "mark decimals or separate two columns"),
        ("31 0.5\n12 1.5\n23 2.5\n", "there is no header"),
        ("7 1 0.5\n7 2 1.5\n8 1 2.5\n8 2 3.5\n", "there is no header"),
        ("0.5 1.5\n2.5\n3.5 4.5\n", "line 2: this row has"),
    ],
)
def test_ambiguous_headerless_tables_are_rejected(read_text, content, message):
    with pytest.raises(InterlociError, match=message):
        read_text(content)


def test_header_of_numeric_names_is_kept_despite_a_plink_suffix(tmp_path):
    (tmp_path / "t.pheno").write_text("FID IID 21001 50\na a 22.5 170\nb b 27.5 160\nc c 31 181\n")
    traits = read_traits(TraitFile(file="t.pheno"), tmp_path)
    assert list(traits.values) == ["21001", "50"]
    assert traits.samples["sample"].tolist() == ["a", "b", "c"]


def format_column(values):
    return "id,y\n" + "".join(f"s{index},{value}\n" for index, value in enumerate(values))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([6, 7, 8, 9] * 10, [-3, -1]),
        ([0, 1] * 20, [-3, -1]),
        ([0, 1] * 20, [-1]),
        (np.linspace(0.01, 30, 40), [-1]),
        (range(20, 60), [999]),
        ([1, 2] * 20, [9]),
    ],
)
def test_answer_codes_must_be_declared(read_text, values, codes):
    content = format_column([*values, *codes * 3])
    with pytest.raises(InterlociError) as caught:
        read_text(content)
    assert f"`missing: {codes}`" in caught.value.message
    missing = [str(code) for code in codes]
    assert np.isnan(read_text(content, missing=missing).values["y"]).sum() == 3 * len(codes)
    assert not np.isnan(read_text(content, real=codes).values["y"]).any()


@pytest.mark.parametrize(
    "values",
    [
        [-1, 1] * 20,
        [-1, 0, 1] * 20,
        [-4, -2, 0, 2, 4] * 8,
        [-3, -1, 1, 3] * 8,
        [-6, -5, 0, 1, 7, 8, 14, 15] * 5,
        range(-5, 100),
        [-6, -6, -6, -4, -3, -2, -1, *range(10), *range(6)],
        *(np.random.default_rng(seed).normal(8, 5, 300).round() for seed in range(5)),
    ],
)
def test_values_that_continue_the_scale_are_not_codes(read_text, values):
    np.testing.assert_array_equal(read_text(format_column(values)).values["y"], values)


def test_frequent_minus_one_below_counts_must_be_declared(read_text):
    with pytest.raises(InterlociError, match=r"`missing: \[-1\]`"):
        read_text(format_column([0, 1, 2, 3] * 40 + [-1] * 10))
